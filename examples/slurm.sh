#!/bin/sh
# Submits an experiment to Slurm as a job array of shards, and a final job that writes the results.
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

# The job script goes in on standard input, so that the arguments reach it as they are.
submit() {
    sbatch --parsable --job-name=trainer --cpus-per-task="${CPUS:-1}" "$place" /dev/stdin "${TRAINER:-trainer}" "$@" <<'JOB'
#!/bin/sh
export RAYON_NUM_THREADS="$SLURM_CPUS_PER_TASK"
exec "$@" ${SLURM_ARRAY_TASK_ID:+--shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"}
JOB
}

place="--array=1-$shards"
array=$(submit "$@")
# `afterany`, because the final job also trains whatever a failed shard left.
place="--dependency=afterany:${array%%;*}"
final=$(submit "$@")
echo "Shards: job ${array%%;*}. Results: job ${final%%;*}, which prints them to slurm-${final%%;*}.out."
