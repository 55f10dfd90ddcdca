#!/usr/bin/env bash
# Packs or restores a model as a Slurm job array, then verifies it in a dependent job.
set -euo pipefail

usage() {
  cat >&2 <<'TEXT'
Usage: submit.sh [--force] pack MODEL VOLUME_FOLDER TASKS [WEIGHTMILL FLAG...]
       submit.sh [--force] unpack VOLUME_FOLDER MODEL [WEIGHTMILL FLAG...]

Every node must see both folders and the program (WEIGHTMILL, or weightmill on PATH).
The destination must be empty, unless --force. Logs go to the working folder.
SBATCH_PARTITION, SBATCH_TIMELIMIT and the like apply; CPUS sets the cores of each task (8).
Prints the verify job's id: when that job has completed, the two folders are identical.
TEXT
  exit 2
}

force=false
if [[ ${1:-} == --force ]]; then force=true && shift; fi
if (($# < 3)); then usage; fi
action=$1 source=$(realpath -e "$2") destination=$(realpath -m "$3")
shift 3

case $action in
  pack)
    if [[ ! ${1:-} =~ ^[1-9][0-9]*$ ]]; then usage; fi
    model=$source volumes=$destination tasks=$1
    shift
    ;;
  unpack)
    model=$destination volumes=$source
    # The count in a name, unlike a count of the files, still holds when one is missing.
    first=$(find "$volumes" -maxdepth 1 -name 'part-*-of-*.mill' -print -quit)
    if [[ ! $first =~ -of-0*([0-9]+)\.mill$ ]]; then
      echo "$volumes holds no part-*-of-*.mill" >&2
      exit 2
    fi
    tasks=${BASH_REMATCH[1]}
    ;;
  *) usage ;;
esac

# Tasks replace what they find, so that a requeued one is harmless. This is the one check.
if ! $force && [[ -d $destination && -n $(ls -A "$destination") ]]; then
  echo "$destination is not empty; --force replaces what is there" >&2
  exit 2
fi

if ! WEIGHTMILL=$(command -v "${WEIGHTMILL:-weightmill}"); then
  echo "weightmill is not on PATH; set WEIGHTMILL" >&2
  exit 2
fi
export WEIGHTMILL

submit() {
  sbatch --parsable --requeue --cpus-per-task="${CPUS:-8}" "$@" | cut -d';' -f1
}
task=("$(dirname "$0")/task.sbatch" "$model" "$volumes" "$tasks")
array=$(submit --job-name="weightmill-$action" --array="1-$tasks" "${task[@]}" "$action" "$@")
submit --job-name=weightmill-verify --dependency="afterok:$array" --kill-on-invalid-dep=yes \
  "${task[@]}" verify "$@"
