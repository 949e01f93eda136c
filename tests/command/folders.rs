//! The run folder: nothing is lost, and the same experiment always ends with the same bytes.

use std::process::{Child, Stdio};
use std::time::Duration;

use crate::sandbox::*;

const SWEEP: &str =
    "--set data.builtin=spirals --set model.depths=[1,2] --set model.widths=[8,48] --set evaluation.repeats=2";

fn spawn(sandbox: &Sandbox, arguments: &str) -> Child {
    sandbox.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Waits until the child has put a file with this ending among a folder's runs.
fn wait_for(sandbox: &Sandbox, child: &mut Child, folder: &str, ending: &str) {
    let files = || std::fs::read_dir(sandbox.path(folder).join("runs")).into_iter().flatten().flatten();
    while !files().any(|file| file.file_name().to_string_lossy().ends_with(ending)) {
        assert!(child.try_wait().unwrap().is_none(), "it ended without writing a {ending}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

#[track_caller]
fn assert_same_outputs(sandbox: &Sandbox, [a, b]: [&str; 2]) {
    for file in ["results.json", "model.safetensors", "history.csv", "held_out.csv", "report.html"] {
        assert!(sandbox.bytes(&format!("{a}/{file}")) == sandbox.bytes(&format!("{b}/{file}")), "{file} differs");
    }
}

#[test]
fn threads_reruns_and_the_saved_config_change_nothing() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{SWEEP} --threads 1 --out one"));
    sandbox.ok(&format!("{SWEEP} --threads 2 --out two"));
    assert_same_outputs(&sandbox, ["one", "two"]);
    assert_eq!(sandbox.ok("--config one/config.toml --out again --json"), sandbox.text("one/results.json"));
    assert_mentions(&sandbox.run(&format!("{SWEEP} --out two"), 0)[1], &["reusing 44"]);
    assert_eq!(sandbox.json_file("two/run.json")["runs_trained"], 0);
    assert_same_outputs(&sandbox, ["one", "two"]);
}

#[test]
fn threads_that_share_one_network_change_nothing() {
    let sandbox = Sandbox::new();
    let large = "--set data.builtin=xor --set data.rows=3000 --set model.hidden=[[256,256]] --set training.batch_size=1024 \
                 --set training.epochs=3 --set evaluation.method=holdout";
    sandbox.ok(&format!("{large} --threads 1 --out one"));
    sandbox.ok(&format!("{large} --threads 5 --out five"));
    assert_same_outputs(&sandbox, ["one", "five"]);
}

#[test]
fn shards_give_the_results_of_one_process_though_one_is_killed() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{SWEEP} --out whole"));
    let shard = |number: usize| spawn(&sandbox, &format!("{SWEEP} --out shared --threads 1 --shard {number}/3"));
    let [mut doomed, second, third] = [1, 2, 3].map(shard);
    while !sandbox.path("shared/runs").exists() {
        assert!(doomed.try_wait().unwrap().is_none_or(|status| status.success()));
    }
    kill(doomed);
    for mut child in [shard(1), second, third] {
        assert!(child.wait().unwrap().success());
    }
    sandbox.refuses(
        &format!("{SWEEP} --out shared --shard 1/3 --set seed=1 --quiet"),
        1,
        &["every shard needs the same"],
    );
    sandbox.ok(&format!("{SWEEP} --out shared"));
    assert_eq!(sandbox.json_file("shared/run.json")["runs_trained"], 0);
    assert_same_outputs(&sandbox, ["whole", "shared"]);
}

#[test]
fn a_killed_sweep_resumes_and_damaged_records_are_redone() {
    let sandbox = Sandbox::new();
    let command = format!("{SWEEP} --set training.epochs=300 --threads 1 --out");
    sandbox.ok(&format!("{command} whole"));
    let mut child = spawn(&sandbox, &format!("{command} broken"));
    wait_for(&sandbox, &mut child, "broken", "48-48.0.safetensors");
    kill(child);
    sandbox.write("broken/runs/cca.0.safetensors", "cut short by a full disk");
    sandbox.ok(&format!("{command} broken"));
    assert_ne!(sandbox.json_file("broken/run.json")["runs_reused"], 0);
    assert_same_outputs(&sandbox, ["whole", "broken"]);
}

#[test]
fn a_long_run_saves_its_place_and_keeps_others_out() {
    let sandbox = Sandbox::new();
    let command = "--set data.builtin=xor --set model.hidden=[[64]] --set training.epochs=10000000 --out run --quiet";
    let mut child = spawn(&sandbox, command);
    wait_for(&sandbox, &mut child, "run", ".state");
    sandbox.refuses(command, 1, &["in use by another trainer"]);
    sandbox.refuses(&format!("{command} --fresh"), 1, &["in use by another trainer"]);
    kill(child);
}

#[test]
fn nothing_in_a_folder_is_overwritten() {
    let sandbox = Sandbox::with(IRIS);
    let first = sandbox.quick("--target species");
    assert_mentions(&sandbox.run(&format!("{QUICK} --target species --set seed=1"), 0)[1], &["run.1", "settings"]);
    sandbox.quick("--target species --set seed=1 --fresh");
    assert_eq!(sandbox.json_file("run.1/results.json"), first);
    assert_same_outputs(&sandbox, ["run", "run.2"]);
    sandbox.write("t.csv", IRIS.replacen("5.1", "5.2", 1));
    assert_mentions(&sandbox.run(&format!("{QUICK} --target species --set seed=1"), 0)[1], &["run.3", "data"]);
    sandbox.refuses("--data t.csv --target species --out .", 1, &["not a run folder"]);
}

#[test]
fn a_table_inside_the_run_folder_is_never_overwritten() {
    let sandbox = Sandbox::with(IRIS);
    sandbox.quick("--target species");
    for table in ["run/scores.csv", "run/models/4.safetensors"] {
        sandbox.write(table, IRIS);
        sandbox.refuses(&format!("{} --target species", QUICK.replace("t.csv", table)), 1, &["its own input", table]);
        assert_eq!(sandbox.text(table), IRIS);
    }
    // Another experiment moves it aside with the rest, and says where its table now is.
    sandbox.ok(&format!("{} --target species --set seed=1", QUICK.replace("t.csv", "run/scores.csv")));
    assert_eq!(sandbox.text("run.1/scores.csv"), IRIS);
    assert_mentions(&sandbox.text("run/config.toml"), &["run.1"]);
}

#[test]
fn a_folder_is_not_moved_aside_from_within() {
    let sandbox = Sandbox::with(IRIS);
    sandbox.quick("--target species");
    let mut command = sandbox.command("--data ../t.csv --target species --out . --fresh");
    let refusal = command.current_dir(sandbox.path("run")).output().unwrap().stderr;
    assert_mentions(&String::from_utf8(refusal).unwrap(), &["from within"]);
}

#[test]
fn training_can_start_from_a_checkpoint() {
    let sandbox = Sandbox::with(IRIS);
    sandbox.quick("--target species");
    let before = sandbox.json("evaluate run/models/4.safetensors t.csv")["log_loss"].as_f64().unwrap();
    let more = "--data t.csv --target species --set training.start_from=run/models/4.safetensors --set training.recipe=plain --out more";
    let after = |epochs: usize| {
        candidate(&sandbox.json(&format!("{more} --set training.epochs={epochs}")), "4")["log_loss"].as_f64().unwrap()
    };
    assert_near(&[after(1)], &[before], 0.01);
    assert!(after(300) < 0.8 * before);
    sandbox.refuses(&format!("{more} --set evaluation.method=cross-validation"), 2, &["leak"]);
}

/// `tests/fixtures/README.md` says how these were made. They must never be made again.
#[test]
fn format_1_opens() {
    let sandbox = Sandbox::with_copy_of("tests/fixtures/format-1");
    let at = "tests/fixtures/format-1";
    let found = sandbox.ok(&format!("predict {at}/run/models/3.safetensors {at}/table.csv"));
    assert_near(&csv_numbers(&found), &csv_numbers(&sandbox.text(&format!("{at}/predictions.csv"))), 1e-5);
    for model in ["model", "models/cca", "models/cca-pooled", "models/logistic"] {
        assert_eq!(
            sandbox.json(&format!("evaluate {at}/run/{model}.safetensors {at}/table.csv"))["is_training_table"],
            true
        );
    }
    let stored = sandbox.json_file(&format!("{at}/run/results.json"));
    let results = trainer::Results::load(sandbox.path(&format!("{at}/run/results.json"))).unwrap();
    assert_eq!(results.verdict.unwrap().recommended, stored["verdict"]["recommended"]);

    // This release would compute something else, so it trains afresh and keeps every file of the older run.
    let before = sandbox.bytes(&format!("{at}/run/runs/3.0.safetensors"));
    let again = sandbox.json(&format!("--config {at}/run/config.toml --out {at}/run"));
    assert_ne!(sandbox.json_file(&format!("{at}/run/run.json"))["runs_trained"], 0);
    assert_eq!(again["format"], 2);
    assert_eq!(sandbox.bytes(&format!("{at}/run.1/runs/3.0.safetensors")), before);
}

#[test]
fn format_2_opens() {
    let at = "tests/fixtures/format-2";
    let sandbox = Sandbox::with_copy_of(at);
    for (model, predictions) in [("run/models/3-3", "numbers"), ("classes", "classes"), ("twin/ensemble", "twin")] {
        let found = sandbox.ok(&format!("predict {at}/{model}.safetensors {at}/table.csv"));
        assert_near(&csv_numbers(&found), &csv_numbers(&sandbox.text(&format!("{at}/{predictions}.csv"))), 1e-5);
    }
    for model in ["model", "models/cca", "models/ridge", "models/additive"] {
        let scores = sandbox.json(&format!("evaluate {at}/run/{model}.safetensors {at}/table.csv"));
        assert_eq!(scores["is_training_table"], true);
    }
    for (folder, pointers) in
        [("run", ["/verdict/recommended", "/rows"]), ("twin", ["/tuning/saved", "/equation/summary"])]
    {
        let stored = sandbox.json_file(&format!("{at}/{folder}/results.json"));
        let results = trainer::Results::load(sandbox.path(&format!("{at}/{folder}/results.json"))).unwrap();
        let again: serde_json::Value = serde_json::from_str(&trainer::to_json(&results)).unwrap();
        for pointer in pointers {
            assert_eq!(again.pointer(pointer), stored.pointer(pointer), "{folder}{pointer}");
        }
    }
}
