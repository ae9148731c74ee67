#!/usr/bin/env bash
# The tests of all code that runs on a device, then the benchmark alone and beside its peers.
#   pip install ".[cuda,test,peers]" && scripts/check_accelerator.sh OUT
set -euo pipefail
out=$(realpath "${1:?give a folder for the results}")
cd "$(dirname "$0")/.."
mkdir -p "$out"
export XLA_PYTHON_CLIENT_PREALLOCATE=false # PyTorch shares the card
python -m pytest -q tests/core tests/training
python -m gw_jax bench --json >"$out/bench.json"
python -m gw_jax bench --json --only dagger reinforce --games 65536 >"$out/bench-large.json"
python scripts/compare_peers.py --only expert reinforce >"$out/peers.jsonl"
