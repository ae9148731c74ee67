#!/usr/bin/env bash
# One run over the GPUs of several Slurm nodes, a task for each GPU. The folders must be shared.
#   sbatch scripts/slurm.sh --data DIR --out RUN --preset paper
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --time=01:00:00
#SBATCH --signal=TERM@60
#SBATCH --requeue
set -euo pipefail
srun gw-jax reproduce "$@"
