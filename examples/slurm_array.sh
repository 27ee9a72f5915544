#!/bin/bash
#SBATCH --job-name=rollbook
#SBATCH --array=1-16
#SBATCH --cpus-per-task=4
#SBATCH --time=01:00:00
#SBATCH --signal=B:USR1@300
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
# SQLite is not safe on a network share, so a task plays on its node's own disk. It copies its shard
# to parts/ every ten minutes, when it ends, and when Slurm warns that five minutes are left.
# A task that is requeued, or submitted again, goes on from that copy.
set -euo pipefail

# Not the size of the array: submitting only some tasks again must not cut the study anew.
shards=${SHARDS:-16}
parts=${PARTS:-parts}
copy_seconds=${COPY_SECONDS:-600}
shard=${SLURM_ARRAY_TASK_ID:?submit this with sbatch, as a job array}
if (($# == 0)); then
    set -- craps --rounds "${ROUNDS:-1e8}"
fi

mkdir -p "$parts"
work=$(mktemp -d "${NODE_DISK:-${SLURM_TMPDIR:-${TMPDIR:-/tmp}}}/rollbook-XXXXXX")
playing=$work/part-$shard.sqlite
kept=$parts/part-$shard.sqlite
arriving=$parts/.arriving-$shard-${work##*-}
if [[ -e $kept ]]; then
    cp "$kept" "$playing"
fi

# The last step is a rename, so a kill at any moment leaves the old copy or the new one, whole.
copy_back() (
    trap '' USR1 TERM INT
    [[ -s $playing ]] || exit 0
    rollbook backup --db "$playing" --out "$work/copy.sqlite" --force 2>"$work/said" ||
        { cat "$work/said" >&2 && exit 1; }
    cp "$work/copy.sqlite" "$arriving" && sync "$arriving" && mv "$arriving" "$kept" ||
        { rm -f "$arriving" && exit 1; }
)

# Your own --seed comes later on the line, so it wins.
rollbook run --seed "${SEED:-1212}" "$@" \
    --shard "$shard/$shards" \
    --jobs "${SLURM_CPUS_PER_TASK:-1}" \
    --db "$playing" &
player=$!
trap 'kill -TERM "$player" 2>/dev/null || true' USR1 TERM INT

SECONDS=0
while kill -0 "$player" 2>/dev/null; do
    sleep 0.2 || true
    if ((SECONDS >= copy_seconds)); then
        copy_back || true
        SECONDS=0
    fi
done
trap '' USR1 TERM INT
status=0
wait "$player" || status=$?

# Twice, as Slurm's last SIGTERM goes to every process, and may stop the first backup.
if ! copy_back && ! copy_back; then
    echo "Could not copy shard $shard to $parts. Its rounds are in $playing on $HOSTNAME." >&2
    exit 1
fi
rm -r "$work"
if ((status > 128)); then
    echo "Shard $shard was stopped. To finish it, submit it again with --array=$shard." >&2
fi
exit "$status"
