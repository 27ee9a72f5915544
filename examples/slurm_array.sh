#!/bin/bash
#SBATCH --job-name=rollbook
#SBATCH --array=1-16
#SBATCH --cpus-per-task=4
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#
# One shard of a study for each task of a job array:
#
#     sbatch slurm_array.sh                                  the study below
#     sbatch slurm_array.sh study.py:f n=10,30 --rounds 1e9  or your own, as for `rollbook run`
#     sbatch --array=3,7-9 slurm_array.sh                    only the shards that merge lists
#     rollbook merge parts/part-*.sqlite --db all.sqlite     when they are done
#
# A task that is requeued, or submitted again, goes on from its last commit.
set -euo pipefail

# Not the size of the array: submitting only some tasks again must not cut the study anew.
shards=${SHARDS:-16}
parts=${PARTS:-parts}
shard=${SLURM_ARRAY_TASK_ID:?submit this with sbatch, as a job array}
if (($# == 0)); then
    set -- craps --rounds "${ROUNDS:-1e8}"
fi

mkdir -p "$parts"
# With exec, Slurm's SIGTERM reaches rollbook, which stops between two commits.
# Your own --seed comes later on the line, so it wins.
exec rollbook run --seed "${SEED:-1212}" "$@" \
    --shard "$shard/$shards" \
    --jobs "${SLURM_CPUS_PER_TASK:-1}" \
    --db "$parts/part-$shard.sqlite"
