#!/usr/bin/env bash
# Test and time gw_jax on an accelerator, in parts that are each stopped within 10 minutes.
#   pip install ".[cuda13,test,peers]"            # CUDA 13, as PyTorch's wheels have
#   scripts/check_accelerator.sh OUT [PART...]    # every part by default
# DATA=FOLDER gives the paper part a corpus; without it, that plays the generated world.
# REHEARSE=1 runs the accelerator's choices on any machine, at small sizes.
set -euo pipefail
all=(core training bench large experts learners paper)
mkdir -p "${1:?give a folder for the results, then any of: ${all[*]}}"
out=$(cd "$1" && pwd)
shift
parts=("${@:-${all[@]}}")
for part in "${parts[@]}"; do
  [[ " ${all[*]} " == *" $part "* ]] || { echo "no part is called '$part': ${all[*]}" >&2 && exit 2; }
done
preset=(--preset paper)
[[ -z ${DATA:-} ]] || preset+=(--data "$(cd "$DATA" && pwd)")
cd "$(dirname "$0")/.."
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
export XLA_PYTHON_CLIENT_PREALLOCATE=false # PyTorch and the tests' subprocesses share the card
python=${PYTHON:-python3}

usual=() large=(--games 16384 --width 512)
if [[ -n ${REHEARSE:-} ]]; then
  usual=(--games 64 --scenes 50 --width 8) large=(--games 128 --scenes 50 --width 8)
  preset=(--config tests/tiny.toml --dtype bfloat16 --recipe paper --paper.settings trueA)
elif ! "$python" -c 'import jax, sys; sys.exit(jax.default_backend() == "cpu")'; then
  echo "JAX finds no accelerator; REHEARSE=1 tries this script without one" >&2 && exit 2
fi

run() { timeout --foreground --kill-after 30 540 "$python" "$@" --tuning accelerator; }
core() { run -m pytest -q -n 0 -m "" tests/core tests/runtime tests/agents/test_tree.py; }
training() { run -m pytest -q -n 0 -m "" tests/training tests/answers tests/experiment/test_devices.py; }
bench() { run -m gw_jax bench --json "${usual[@]}"; }
large() { run -m gw_jax bench --json --only dagger reinforce --dtype bfloat16 "${large[@]}"; }
experts() { run scripts/compare_peers.py --only expert tpe "${usual[@]}"; }
learners() { run scripts/compare_peers.py --only reinforce --dtype bfloat16 "${large[@]}"; }
paper() { run -m gw_jax reproduce "${preset[@]}" --out "$out/run"; } # it resumes if it was stopped

trap 'exit 130' INT
failed=0
for part in "${parts[@]}"; do
  SECONDS=0 status=0
  "$part" >"$out/$part.out" 2>"$out/$part.log" || status=$?
  case $status in
    0) echo "$part: done in $SECONDS s" ;;
    124 | 137) echo "$part: out of time; see $out/$part.out and .log" ;;
    *) echo "$part: failed with status $status; see $out/$part.out and .log" ;;
  esac
  ((status == 0)) || failed=1
done
exit $failed
