#!/usr/bin/env bash
#SBATCH --job-name=clpool
# Forms a pool of the allocation's nodes, runs one command in it, and leaves nothing behind:
#
#   sbatch --nodes=4 --gres=gpu:2 clpool.sbatch clpool run heat.toml --split --publish
#
# Each node allows the shipped kernels, and those that the command publishes. clpool must be on PATH on all of them.
set -euo pipefail

end_node() {
  trap '' TERM INT
  # This ends the workers gently. A signal to srun would kill them before they had cleaned up.
  exec 3>&-
  [[ -z ${srun_pid:-} ]] || wait "$srun_pid" || true
  jobs -p | xargs -r kill 2>/dev/null || true
  wait
  rm -rf "$CLPOOL_HOME"
}

# Gives this shell a new node, which ends with it.
make_node() {
  CLPOOL_HOME=$(mktemp -d -t clpool-slurm.XXXXXX)
  export CLPOOL_HOME
  trap end_node EXIT
  trap 'exit 143' TERM INT
  # Any free port, as other allocations may share the machine.
  printf '%s\n' 'listen = "[::]:0"' 'mdns = false' 'drain_seconds = 0' "devices = $1" 'limits.cache_mib = 0' \
    >"$CLPOOL_HOME/config.toml"
}

# Runs once on each machine. It prints its name and its number of GPUs, takes a link from stdin, and serves until
# stdin ends.
serve() {
  IFS=, read -ra gpus <<<"${SLURM_STEP_GPUS:-}"
  echo "$SLURMD_NODENAME ${#gpus[@]}"
  # Slurm hides the other GPUs by a variable for each vendor's driver, but sets none of them if it assigned no GPU.
  if ((${#gpus[@]})); then make_node '["all"]'; else make_node '["cpu"]'; fi
  # Slurm numbers NVIDIA's GPUs by their bus, and the driver by their speed unless it is told.
  export CUDA_DEVICE_ORDER=PCI_BUS_ID
  # AMD's driver would apply the second to what the first has left, and so miss the GPU.
  [[ -z ${ROCR_VISIBLE_DEVICES:-} ]] || unset GPU_DEVICE_ORDINAL
  export POCL_MAX_PTHREAD_COUNT=$SLURM_CPUS_ON_NODE POCL_CPU_MAX_CU_COUNT=$SLURM_CPUS_ON_NODE
  read -r link
  clpool join --name "$SLURMD_NODENAME" - <<<"$link"
  clpool allow --builtin --from-authors >/dev/null
  clpoold &
  cat <&0 >/dev/null &
  wait -n
}

# Prints how many GPUs the job asked for with each task, or 0. Up to Slurm 23.02 that is a list such as "a100:2". Later
# it is part of one such as "cpu=4,gres/gpu:a100=2", in which 23.11 has colons for the other signs.
gpus_per_task() {
  local requests request count=0 older=${SLURM_GPUS_PER_TASK:-}
  IFS=, read -ra requests <<<"${SLURM_TRES_PER_TASK:-${older:+gres/gpu:${older//,/,gres/gpu:}}}"
  for request in "${requests[@]}"; do
    [[ $request =~ ^gres[/:]gpu([:=]|$) ]] || continue
    if [[ $request =~ [:=]([0-9]+)$ ]]; then count=$((count + BASH_REMATCH[1])); else count=$((count + 1)); fi
  done
  echo "$count"
}

# Becomes a step with one task on each node, which has all of the job's GPUs there, however the job asked for them.
start_workers() {
  local nodes=$SLURM_JOB_NUM_NODES per_task
  per_task=$(gpus_per_task)
  ((per_task == 0)) || export SLURM_GPUS=$((per_task * ${SLURM_NTASKS:-$nodes}))
  # srun would apply these to the step's one task, which would then get only one task's GPUs.
  unset SLURM_GPUS_PER_TASK SLURM_NTASKS_PER_GPU SLURM_NTASKS_PER_TRES SLURM_TRES_PER_TASK SLURM_TRES_BIND SLURM_GPU_BIND
  exec srun --nodes="$nodes" --ntasks="$nodes" --ntasks-per-node=1 --whole --kill-on-bad-exit \
    bash -euc "$(declare -f end_node make_node serve); serve"
}

# Waits for a condition, for as long as the process that is to bring it about lives.
await() {
  local what=$1 process=$2 deadline=$((SECONDS + 600))
  until "${@:3}"; do
    if ((SECONDS > deadline)) || ! kill -0 "$process" 2>/dev/null; then
      echo "clpool.sbatch: $what did not start" >&2
      exit 1
    fi
    sleep 0.2
  done
}

hub_is_ready() { grep -q 'ready:' "$CLPOOL_HOME/log"; }
all_are_online() {
  (($(wc -l <"$CLPOOL_HOME/assigned") == SLURM_JOB_NUM_NODES)) &&
    (($(clpool status --json | grep -o '"online": *true' | wc -l) > SLURM_JOB_NUM_NODES))
}

# Not every driver reads Slurm's variables, and a site may set none of them.
require_assigned_gpus() {
  local status node assigned shown
  status=$(clpool status)
  while read -r node assigned; do
    shown=$(grep -c "^  $node:.* (gpu)" <<<"$status" || true)
    ((shown == assigned)) || echo "clpool.sbatch: on $node, Slurm assigned $assigned GPUs, and OpenCL shows $shown" >&2
    if ((shown > assigned)); then
      echo "clpool.sbatch: the rest may be another job's. Take whole nodes, name one driver in OCL_ICD_VENDORS, or have" \
        "the site set ConstrainDevices in cgroup.conf" >&2
      exit 1
    fi
  done <"$CLPOOL_HOME/assigned"
}

if (($# == 0)) || [[ -z ${SLURM_JOB_ID:-} ]]; then
  echo "usage: sbatch [OPTION...] clpool.sbatch COMMAND [ARGUMENT...]" >&2
  exit 2
fi

# The hub admits the workers and submits the command's jobs. It lends no device itself.
make_node '[]'
clpool init --name "slurm-job-$SLURM_JOB_ID" 2>/dev/null
touch "$CLPOOL_HOME/log" "$CLPOOL_HOME/assigned"
clpoold 2>>"$CLPOOL_HOME/log" &
await "the hub" $! hub_is_ready

# srun hands the link to every task through stdin, where no other user sees it.
mkfifo "$CLPOOL_HOME/to-workers"
start_workers <"$CLPOOL_HOME/to-workers" >"$CLPOOL_HOME/assigned" &
srun_pid=$!
exec 3>"$CLPOOL_HOME/to-workers"
clpool invite --role worker --count "$SLURM_JOB_NUM_NODES" --expires 15m >&3 2>/dev/null
await "a worker" "$srun_pid" all_are_online
require_assigned_gpus

"$@" 3>&-
