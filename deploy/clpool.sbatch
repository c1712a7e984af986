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

# Runs once on each machine. It takes a link from stdin, and serves until stdin ends.
serve() {
  # Slurm hides the other GPUs by CUDA_VISIBLE_DEVICES and its like, but sets none of them if it assigned no GPU.
  if [[ -n ${SLURM_STEP_GPUS:-} ]]; then make_node '["all"]'; else make_node '["cpu"]'; fi
  export POCL_MAX_PTHREAD_COUNT=$SLURM_CPUS_ON_NODE
  read -r link
  clpool join --name "$SLURMD_NODENAME" - <<<"$link"
  clpool allow --builtin --from-authors >/dev/null
  clpoold &
  cat <&0 >/dev/null &
  wait -n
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
all_are_online() { (($(clpool status --json | grep -o '"online": *true' | wc -l) > SLURM_JOB_NUM_NODES)); }

if (($# == 0)) || [[ -z ${SLURM_JOB_ID:-} ]]; then
  echo "usage: sbatch [OPTION...] clpool.sbatch COMMAND [ARGUMENT...]" >&2
  exit 2
fi

# The hub admits the workers and submits the command's jobs. It lends no device itself.
make_node '[]'
clpool init --name "slurm-job-$SLURM_JOB_ID" 2>/dev/null
touch "$CLPOOL_HOME/log"
clpoold 2>>"$CLPOOL_HOME/log" &
await "the hub" $! hub_is_ready

# srun hands the link to every task through stdin, where no other user sees it.
mkfifo "$CLPOOL_HOME/to-workers"
srun --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --whole --kill-on-bad-exit \
  bash -euc "$(declare -f end_node make_node serve); serve" <"$CLPOOL_HOME/to-workers" &
srun_pid=$!
exec 3>"$CLPOOL_HOME/to-workers"
clpool invite --role worker --count "$SLURM_JOB_NUM_NODES" --expires 15m >&3 2>/dev/null
await "a worker" "$srun_pid" all_are_online

"$@" 3>&-
