#!/usr/bin/env bash
# A sweep on a SLURM cluster, through Dask. This has not been run under SLURM itself.
#
#     sbatch deploy/cluster.sbatch sweep cora pubmed --seeds 20 --out runs/sweep
#
# `active`, `simulate` and `predict` go the same way. Every node needs this environment, with
# neurograph[cluster], and the data at the same path. Submit it again to resume a sweep.
#SBATCH --ntasks=16 --cpus-per-task=2 --mem-per-cpu=4G --time=04:00:00
set -euo pipefail

# Whoever can reach Dask's ports can run code as you. Use the cluster's private network, and on a
# shared one set up Dask's TLS through its DASK_DISTRIBUTED__COMM__TLS__* variables.
interface=${DASK_INTERFACE:-ib0}
threads=${SLURM_CPUS_PER_TASK:-1}
work=$(mktemp -d -p "$PWD" .dask.XXXXXX)  # on the file system that the nodes share
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$work"' EXIT
address=$work/scheduler.json

dask scheduler --interface "$interface" --port 0 --scheduler-file "$address" \
    --no-dashboard --dashboard-address 127.0.0.1:0 &
until [ -s "$address" ]; do kill -0 $!; sleep 1; done

# One task at a time in each worker; the kernels use its cores.
NUMBA_NUM_THREADS=$threads srun --cpus-per-task="$threads" dask worker --scheduler-file "$address" \
    --interface "$interface" --nthreads 1 --memory-limit 0 \
    --no-dashboard --dashboard-address 127.0.0.1:0 &

scheduler=$(python -c 'import json, sys; print(json.load(sys.stdin)["address"])' < "$address")
neurograph "$@" --scheduler "$scheduler"
