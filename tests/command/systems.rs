//! Limits on memory, file systems that fail, killed commands and Slurm.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};
use std::time::{Duration, SystemTime};

use crate::sandbox::*;

const TRAINER: &str = env!("CARGO_BIN_EXE_trainer");

/// Runs a shell script in the sandbox, with the command as `$TRAINER`.
fn shell(sandbox: &Sandbox, script: &str) -> Output {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).current_dir(sandbox.path("")).env("TRAINER", TRAINER);
    shell.envs(sandbox.command("").get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.output().unwrap()
}

#[track_caller]
fn assert_ends(output: &Output, status: i32, words: &[&str]) {
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{text}");
    assert_mentions(&text, words);
}

/// Runs the command on a file system where this call of the C library fails with this error number.
fn with_failing(sandbox: &Sandbox, call: &str, error: i32, arguments: &str) -> Output {
    sandbox.write("fail.c", format!("#include <errno.h>\nint {call}() {{ errno = {error}; return -1; }}\n"));
    shell(sandbox, &format!(r#"cc -shared -fPIC -o fail.so fail.c && LD_PRELOAD=./fail.so "$TRAINER" {arguments}"#))
}

fn partial_files(sandbox: &Sandbox) -> Vec<String> {
    let names = fs::read_dir(sandbox.path("")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with(".partial-")).collect()
}

#[test]
fn a_file_system_without_locks_stops_nothing() {
    let sandbox = Sandbox::with(IRIS);
    // ENOLCK, and the kernel's own ENOTSUPP.
    for error in [37, 524] {
        assert_ends(&with_failing(&sandbox, "flock", error, &format!("{QUICK} --target species --fresh")), 0, &[]);
    }
    assert!(sandbox.path("run.1/results.json").exists() && sandbox.path("run/results.json").exists());
}

#[test]
fn a_quota_that_shows_only_on_syncing_is_an_error_and_keeps_the_old_file() {
    const EDQUOT: i32 = 122;
    const EINVAL: i32 = 22;
    let sandbox = Sandbox::with(IRIS);
    sandbox.quick("--target species");
    sandbox.write("out.csv", "earlier");
    let predict = "predict run/model.safetensors t.csv -o out.csv";
    assert_ends(&with_failing(&sandbox, "fsync", EDQUOT, predict), 1, &["out.csv", "os error 122"]);
    assert_eq!(sandbox.text("out.csv"), "earlier");
    assert!(partial_files(&sandbox).is_empty());
    assert_ends(&with_failing(&sandbox, "fsync", EDQUOT, &format!("{QUICK} --target species")), 1, &["os error 122"]);
    // This one says only that the file system cannot sync.
    assert_ends(&with_failing(&sandbox, "fsync", EINVAL, predict), 0, &[]);
}

#[test]
fn what_a_killed_command_left_is_cleared_by_the_next() {
    let sandbox = Sandbox::with(IRIS);
    sandbox.quick("--target species");
    let predict = |output: &str| format!("predict run/model.safetensors t.csv -o {output}");
    // Past this size of file, the system kills the command.
    let kill_while_writing = |output: &str| {
        let before = partial_files(&sandbox);
        let killed = shell(&sandbox, &format!(r#"ulimit -c 0; ulimit -f 1; exec "$TRAINER" {}"#, predict(output)));
        assert_eq!(killed.status.code(), None);
        File::open(sandbox.path(partial_files(&sandbox).iter().find(|name| !before.contains(name)).unwrap())).unwrap()
    };
    let alive = kill_while_writing("a.csv");
    alive.lock().unwrap();
    let of_another_output = kill_while_writing("b.csv");
    sandbox.ok(&predict("a.csv"));
    assert_eq!(partial_files(&sandbox).len(), 2);
    alive.unlock().unwrap();
    sandbox.ok(&predict("a.csv"));
    assert_eq!(partial_files(&sandbox).len(), 1);

    let last_week = SystemTime::now() - Duration::from_secs(7 * 24 * 60 * 60);
    of_another_output.set_modified(last_week).unwrap();
    File::create(sandbox.path(".partial-results")).unwrap().set_modified(last_week).unwrap();
    sandbox.ok(&predict("a.csv"));
    assert_eq!(partial_files(&sandbox), [".partial-results"]);
}

#[test]
fn work_past_a_cap_on_memory_is_refused_with_the_figure() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all("1,2,3,4\n5,6,7,8\n".repeat(50_000).as_bytes()).unwrap();
    let sandbox = Sandbox::with(gzip.finish().unwrap().repeat(2000));
    let capped = |arguments: &str| {
        let threads = "RAYON_NUM_THREADS=2 POLARS_MAX_THREADS=2";
        shell(&sandbox, &format!(r#"ulimit -v 1500000; {threads} "$TRAINER" {arguments}"#))
    };
    assert_ends(&capped("init t.csv --target 4 --set data.header=false"), 1, &["rows of t.csv", "GB of memory"]);
    let plan = "--set data.builtin=xor --set model.hidden=[[7000,7000]] --set training.epochs=1";
    assert_ends(&capped(plan), 1, &["this plan", "GB of memory"]);
}

/// Runs each job at once, honours `afterok`, and answers as Slurm does when it has chosen one of several clusters.
const SBATCH: &str = r#"#!/bin/sh
job=$(($(wc -l < submitted) + 1))
options= tasks=
while [ "$1" != /dev/stdin ]; do
    case $1 in
        --array=1-*) tasks=${1#*-array=1-} ;;
        --dependency=afterok:*) needed=${1#*afterok:}; [ -e "ok-${needed%%,*}" ] || cancelled=yes ;;
    esac
    options="$options $1"
    shift
done
shift
echo "$options" >> submitted
cat > job.sh
export SLURM_CPUS_PER_TASK=1 SLURM_ARRAY_TASK_COUNT=$tasks
if [ -n "$cancelled" ]; then
    :
elif [ -n "$tasks" ]; then
    for task in $(seq "$tasks"); do SLURM_ARRAY_TASK_ID=$task sh job.sh "$@" || echo failed; done > "slurm-$job.out" 2>&1
else
    sh job.sh "$@" > "slurm-$job.out" 2>&1 && touch "ok-$job"
fi
echo "$job;north"
"#;

#[test]
fn slurm_shards_train_everything_though_the_config_has_changed() {
    let sandbox = Sandbox::with(IRIS);
    sandbox.write("slurm.sh", include_str!("../../examples/slurm.sh"));
    sandbox.write("sbatch", SBATCH);
    fs::set_permissions(sandbox.path("sbatch"), fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.write("submitted", "");
    let submit = |more: &str| shell(&sandbox, &format!(r#"set -f; PATH="$PWD:$PATH" sh slurm.sh 2 {QUICK} {more}"#));
    sandbox.quick("--target species");

    for (earlier, more) in ["--set seed=1", "--fresh --set seed=1"].into_iter().enumerate() {
        assert_ends(&submit(&format!("--target species {more}")), 0, &["on north"]);
        assert!(sandbox.path(&format!("run.{}/results.json", earlier + 1)).exists());
        let [prepared, shards] = [1, 2].map(|job| sandbox.text(&format!("slurm-{}.out", 3 * earlier + job)));
        assert!(!prepared.contains("Trained"), "{prepared}");
        assert_eq!(shards.matches("Trained").count(), 2, "{shards}");
        let run = sandbox.json_file("run/run.json");
        assert_eq!(run["runs_trained"], 0);
        assert_ne!(run["runs_reused"], 0);
    }
    let submitted = sandbox.text("submitted");
    let options: Vec<&str> = submitted.lines().collect();
    assert_mentions(&options[1], &["--clusters=north", "--dependency=afterok:1 "]);
    assert_mentions(&options[2], &["--clusters=north", "--dependency=afterok:1,afterany:2 "]);

    assert_ends(&submit("--target specis"), 0, &[]);
    assert_mentions(&sandbox.text("slurm-7.out"), &["`specis`"]);
    assert!(!sandbox.path("slurm-8.out").exists() && !sandbox.path("slurm-9.out").exists());
}
