//! Work that is spared: settled repeats, runs that are reused, and very wide tables. Nothing here is timed.

use crate::sandbox::{IRIS, Random, Sandbox, assert_mentions, candidate, table};

const SMALL: &str = "--data t.csv --target y --set model.hidden=[[16]] --set training.epochs=30 --quiet";

/// The class is the sign of a product, so a network wins beyond doubt.
fn product_table() -> String {
    let mut random = Random::new(0);
    table("a,b,y", 600, |_| {
        let a = random.normal();
        let b = random.normal();
        format!("{a:.4},{b:.4},{}", if a * b > 0.0 { "yes" } else { "no" })
    })
}

#[test]
fn repeats_end_once_the_verdict_is_settled_whoever_trained_them() {
    let sandbox = Sandbox::with(product_table());
    let settled = sandbox.json(&format!("{SMALL} --out settled"));
    assert_eq!(settled["verdict"]["answer"], "network-is-better");
    assert_eq!(settled["scheme"]["repeats"], 2);
    assert_eq!(candidate(&settled, "16")["runs"], 10);

    let all = sandbox.json(&format!("{SMALL} --out all --set evaluation.until_settled=false"));
    assert_eq!(all["scheme"]["repeats"], 5);
    assert_eq!(candidate(&all, "cca")["split_scores"][9], candidate(&settled, "cca")["split_scores"][9]);

    // A shard trains every repeat, and the results still stand on the first two.
    sandbox.ok(&format!("{SMALL} --out shards --shard 1/1"));
    sandbox.ok(&format!("{SMALL} --out shards"));
    sandbox.ok("--config settled/config.toml --out again --quiet");
    for folder in ["shards", "again"] {
        for file in ["results.json", "model.safetensors", "held_out.csv"] {
            assert!(sandbox.bytes(&format!("{folder}/{file}")) == sandbox.bytes(&format!("settled/{file}")), "{file}");
        }
    }
}

#[test]
fn another_threshold_margin_score_or_report_reuses_the_runs_and_keeps_the_earlier_results() {
    let sandbox = Sandbox::with(product_table());
    let base = format!("{SMALL} --set evaluation.repeats=1");
    sandbox.ok(&format!("{base} --out run"));
    let first = sandbox.bytes("run/results.json");
    let changes =
        ["evaluation.threshold=0.2", "evaluation.margin=0.03", "evaluation.metric=auc", "output.report=false"];
    for (number, change) in changes.iter().enumerate() {
        sandbox.ok(&format!("{base} --out run --set {change}"));
        assert_eq!(sandbox.json_file("run/run.json")["runs_trained"], 0, "{change}");
        sandbox.ok(&format!("{base} --out fresh{number} --set {change}"));
        for file in ["results.json", "model.safetensors"] {
            assert!(
                sandbox.bytes(&format!("run/{file}")) == sandbox.bytes(&format!("fresh{number}/{file}")),
                "{change}"
            );
        }
    }
    assert!(sandbox.bytes("run.1/results.json") == first);
    sandbox.ok(&format!("{base} --out run --set training.learning_rate=0.01"));
    assert_eq!(sandbox.json_file("run/run.json")["runs_reused"], 0);
}

#[test]
fn a_dry_run_gives_the_plan_and_writes_nothing() {
    let sandbox = Sandbox::with(IRIS);
    let command = "--data t.csv --target species --set model.hidden=[[4],[4,4]] --out run --dry-run";
    assert_mentions(&sandbox.ok(command), &["150 rows", "logistic, additive, 4, 4-4", "22 to 52", "Time", "MB"]);
    assert!(sandbox.json(command)["seconds"].as_f64().unwrap() > 0.0);
    assert!(!sandbox.path("run").exists());
}

#[test]
fn networks_find_the_telling_column_among_far_more_columns_than_rows() {
    let mut random = Random::new(0);
    let header = String::from_iter((0..1200).map(|column| format!("g{column},"))) + "y";
    let sandbox = Sandbox::with(table(&header, 160, |row| {
        let mut cells: Vec<f64> = (0..1200).map(|_| random.normal()).collect();
        cells[700] += if row % 2 == 0 { 1.0 } else { -1.0 };
        String::from_iter(cells.iter().map(|cell| format!("{cell:.3},"))) + ["no", "yes"][row % 2]
    }));
    let command =
        "--data t.csv --target y --set model.hidden=[[16]] --set evaluation.repeats=1 --set evaluation.folds=2";
    let results = sandbox.json(&format!("{command} --set output.baselines=false --out run"));
    assert_eq!(candidate(&results, "16")["parameters"], 257 * 16 + 17 * 2);
    assert_eq!(results["importance"][0]["column"], "g700");
    assert_eq!(results["importance"].as_array().unwrap().len(), 1200);
    let explained = sandbox.ok("explain run/model.safetensors t.csv");
    assert!(explained.lines().count() > 160);
}

#[test]
fn a_divergence_gives_its_epoch() {
    let sandbox = Sandbox::with(product_table());
    let results =
        sandbox.json(&format!("{SMALL} --set evaluation.repeats=1 --set training.learning_rate=1e30 --out run"));
    assert_mentions(&results["notes"], &["diverged", "in epoch 1;"]);
}
