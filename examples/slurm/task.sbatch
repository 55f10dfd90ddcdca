#!/usr/bin/env bash
# One task of submit.sh: MODEL VOLUME_FOLDER TASKS pack|unpack|verify [WEIGHTMILL FLAG...]
#SBATCH --output=%x-%A-%a.log
#SBATCH --open-mode=append
set -uo pipefail
model=$1 volumes=$2 tasks=$3 action=$4
shift 4

volume() { printf '%s/part-%05d-of-%05d.mill' "$volumes" "$1" "$tasks"; }
part=${SLURM_ARRAY_TASK_ID:-}

case $action in
  pack) "$WEIGHTMILL" pack "$model" --part "$part/$tasks" -o "$(volume "$part")" --force "$@" ;;
  unpack) "$WEIGHTMILL" unpack "$(volume "$part")" --part "$part/$tasks" -o "$model" --force "$@" ;;
  verify)
    # Of the tasks' flags, only those that say what the model is and how to read it apply here.
    flags=()
    while (($#)); do
      case $1 in
        --base | --exclude | --plugin-dir) flags+=("$1" "$2") && shift ;;
        --base=* | --exclude=* | --plugin-dir=*) flags+=("$1") ;;
      esac
      shift
    done
    "$WEIGHTMILL" verify "$volumes"/part-*-of-"$(printf %05d "$tasks")".mill --against "$model" \
      "${flags[@]}"
    ;;
esac
status=$?

# Slurm requeues after a node fails or is preempted. A process that is killed asks for it here.
if ((status == 137 && ${SLURM_RESTART_COUNT:-0} < 3)); then
  job=$SLURM_JOB_ID
  if [[ -n $part ]]; then job=${SLURM_ARRAY_JOB_ID}_$part; fi
  echo "killed; requeueing $job"
  scontrol requeue "$job" && sleep 60
fi
exit "$status"
