#!/usr/bin/env bash
# Several CPU processes on this machine, joined over loopback: a rehearsal of a multi-host run.
#   scripts/local_processes.sh 2 --out RUN
set -euo pipefail
count=$1
shift
pids=()
trap 'kill "${pids[@]}" 2>/dev/null || true' EXIT
for ((id = 0; id < count; id++)); do
  JAX_PLATFORMS=cpu gw-jax reproduce --cpu-devices 1 \
    --coordinator "127.0.0.1:${PORT:-29500}" --processes "$count" --process-id "$id" "$@" &
  pids+=($!)
done
for pid in "${pids[@]}"; do wait "$pid"; done
