#!/usr/bin/env bash
# Runs a suite on a Ray cluster made of this job's nodes. Pre-empted or out of time, it requeues and resumes.
#
# Usage, in an environment that has Unswayed, after `unswayed fetch SUITE` on a machine that is online:
#   sbatch --nodes 4 scripts/cluster/slurm.sbatch SUITE --out RUN [further options of `unswayed run`]
#
#SBATCH --job-name=unswayed
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append
set -euo pipefail

RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=
export RAY_process_group_cleanup_enabled=true
export HF_HUB_OFFLINE=${HF_HUB_OFFLINE:-1}

# The batch script runs on the first node, which is the head and has the driver.
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
port=$((20000 + SLURM_JOB_ID % 10000))
address=${nodes[0]}:$port

on() { srun --overlap --nodes=1 --ntasks=1 --nodelist="$1" "${@:2}"; }

on "${nodes[0]}" ray start --head --port="$port" --include-dashboard=false --block &
for _ in {1..60}; do
    ray health-check --address="$address" 2>/dev/null && break
    sleep 2
done
for node in "${nodes[@]:1}"; do
    on "$node" ray start --address="$address" --block &
done

unswayed run "$@" --address "$address" --wait 300 &
driver=$!

# shellcheck disable=SC2317,SC2329  # The trap calls it.
requeue() {
    kill -TERM "$driver"
    wait "$driver" || true
    scontrol requeue "$SLURM_JOB_ID"
}
trap requeue USR1
wait "$driver"
