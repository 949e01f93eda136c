#!/bin/sh
# Submits an experiment to Slurm: a job that prepares the run folder, an array of shards, and a job for the results.
#
#   slurm.sh SHARDS TRAINER-ARGUMENTS...      slurm.sh 20 --config sweep.toml --out /shared/sweep
#
# sbatch takes its own options from SBATCH_* variables, such as SBATCH_PARTITION and SBATCH_TIMELIMIT.
# CPUS is the cores for each job (default 1), and TRAINER the binary (default: trainer on the PATH).
set -eu

if [ $# -lt 2 ]; then
    sed -n '2,7s/^# \{0,1\}//p' "$0" >&2
    exit 2
fi
shards=$1
shift

# Submits trainer with the sbatch options in $place, and sets $job. The job script goes in on standard input, so that
# the arguments reach it as they are.
submit() {
    # shellcheck disable=SC2086 # $place holds several options, none with a space.
    answer=$(sbatch --parsable --job-name=trainer --cpus-per-task="${CPUS:-1}" ${cluster:+"--clusters=$cluster"} $place \
        /dev/stdin "${TRAINER:-trainer}" "$@" <<'JOB'
#!/bin/sh
export RAYON_NUM_THREADS="$SLURM_CPUS_PER_TASK"
exec "$@" ${SLURM_ARRAY_TASK_ID:+--shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"}
JOB
    )
    # The answer is JOB or JOB;CLUSTER. A job's number means something only on its own cluster, so all must go there.
    job=${answer%%;*}
    case $answer in *\;*) cluster=${answer#*;} ;; esac
}

# Shards refuse a folder that holds another experiment, so one job first moves that aside.
cluster=
place=
submit "$@" --prepare
prepared=$job

# Only that job may start afresh.
for argument; do
    shift
    [ "$argument" = --fresh ] || set -- "$@" "$argument"
done

place="--array=1-$shards --dependency=afterok:$prepared --kill-on-invalid-dep=yes"
submit "$@"
array=$job

# `afterany`, because the final job also trains whatever a failed shard left.
place="--dependency=afterok:$prepared,afterany:$array --kill-on-invalid-dep=yes"
submit "$@"
echo "Check: job $prepared. Shards: job $array. Results: job $job${cluster:+ on $cluster}, in slurm-$job.out."
