//! The verdict on tables whose truth is known, and the ways of holding rows out.

use std::collections::{HashMap, HashSet};

use rand::RngExt;
use serde_json::{Value, json};

use crate::sandbox::*;

const SMALL_GRID: &str =
    "--data t.csv --target y --out run --set model.depths=[1,2] --set model.widths=[8,16] --set output.report=false";

/// Four normal inputs, and a label drawn with the log-odds that `truth` gives.
fn generated(seed: u64, rows: usize, truth: impl Fn([f64; 4]) -> f64) -> Sandbox {
    let mut random = Random::new(seed);
    Sandbox::with(table("a,b,c,d,y", rows, |_| {
        let x = [0; 4].map(|_| random.normal());
        let label = random.0.random_bool(1.0 / (1.0 + (-truth(x)).exp()));
        format!("{:.4},{:.4},{:.4},{:.4},{}", x[0], x[1], x[2], x[3], u8::from(label))
    }))
}

fn linear([a, b, c, _]: [f64; 4]) -> f64 {
    1.5 * a - b + 0.5 * c
}

fn answer(results: &Value) -> &str {
    results["verdict"]["answer"].as_str().unwrap()
}

#[test]
fn a_linear_truth_seldom_calls_for_a_network_and_enough_rows_prove_it() {
    let false_alarms =
        (0..20).filter(|&seed| answer(&generated(seed, 300, linear).json(SMALL_GRID)) == "network-is-better");
    assert!(false_alarms.count() <= 1);
    assert_eq!(answer(&generated(20, 8000, linear).json(SMALL_GRID)), "linear-is-enough");
}

#[test]
fn an_interaction_calls_for_a_network_and_its_columns_matter_most() {
    let results = generated(0, 600, |[a, b, ..]| 20.0 * a * b).json(&format!("{SMALL_GRID} --set output.report=true"));
    assert_eq!(answer(&results), "network-is-better");
    let lost = |rank: usize| {
        (
            results["importance"][rank]["column"].as_str().unwrap(),
            results["importance"][rank]["score_lost"].as_f64().unwrap(),
        )
    };
    assert_eq!(HashSet::from([lost(0).0, lost(1).0]), HashSet::from(["a", "b"]));
    assert!(lost(1).1 > 0.3 && lost(2).1 < 0.05);
}

#[test]
fn on_random_labels_the_corrected_accuracy_is_chance() {
    let accuracy = |seed| {
        let mut random = Random::new(seed);
        let noise = table("a,b,y", 100, |row| format!("{:.4},{:.4},{}", random.normal(), random.normal(), row % 2));
        Sandbox::with(noise).json(&format!("{SMALL_GRID} --set evaluation.repeats=1"))["verdict"]["accuracy"]
            .as_f64()
            .unwrap()
    };
    // One table's estimate has a spread of about 0.06, so the mean of 40 has one of 0.01.
    assert_near(&[(0..40).map(accuracy).sum::<f64>() / 40.0], &[0.5], 0.03);
}

#[test]
fn rare_positives_are_judged_by_auc() {
    let results = generated(1, 3000, |[a, b, ..]| 1.5 * a * b - 5.5).json(SMALL_GRID);
    assert!(results["data"]["classes"][1][1].as_u64().unwrap() < 100);
    assert_eq!((&results["metric"], answer(&results)), (&json!("auc"), "network-is-better"));
}

#[test]
fn two_classes_get_odds_ratios_and_a_threshold() {
    let sandbox = generated(2, 6000, linear);
    let results = sandbox.quick("--target y --set evaluation.threshold=0.2 --set evaluation.positive=0");
    let slopes: Vec<f64> =
        (0..4).map(|input| results["odds_ratios"][input]["odds_ratio"].as_f64().unwrap().ln()).collect();
    assert_near(&slopes, &[-1.5, 1.0, -0.5, 0.0], 0.15);
    let rate = |name: &str| results["binary"][name]["value"].as_f64().unwrap();
    assert!(rate("sensitivity") > 0.9 && rate("specificity") < 0.6);
    for row in csv_numbers(&sandbox.ok("predict run/model.safetensors t.csv")).chunks(3) {
        assert_eq!(row[0] == 0.0, row[1] >= 0.2);
    }
}

#[test]
fn weighted_and_smoothed_training_still_gives_honest_probabilities() {
    let command = format!(
        "{SMALL_GRID} --set model.hidden=[[16]] --set training.class_weights=balanced --set evaluation.repeats=1"
    );
    let results = generated(3, 4000, |x| linear(x) - 2.0).json(&command);
    assert!(candidate(&results, "16")["calibration_error"].as_f64().unwrap() < 0.045);
}

/// Each held-out row's line in the table, with its fold in the first repeat.
fn folds(sandbox: &Sandbox) -> HashMap<usize, usize> {
    let text = sandbox.text("run/held_out.csv");
    let rows = text.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()).filter(|row| row[1] == "1");
    rows.map(|row| (row[4].parse().unwrap(), row[3].parse().unwrap())).collect()
}

#[test]
fn groups_stay_together_so_that_memorising_them_gains_nothing() {
    let mut random = Random::new(4);
    let patients: Vec<[f64; 3]> = (0..60).map(|_| [0; 3].map(|_| 3.0 * random.normal())).collect();
    let sandbox = Sandbox::with(table("patient,a,b,c,y", 360, |row| {
        let [a, b, c] = patients[row / 6].map(|value| value + 0.01 * random.normal());
        format!("p{},{a:.4},{b:.4},{c:.4},{}", row / 6, row / 6 % 2)
    }));
    let accuracy = |more: &str| {
        let command = format!("{SMALL_GRID} --set model.hidden=[[64,64]] --set evaluation.repeats=1 {more}");
        candidate(&sandbox.json(&command), "64-64")["accuracy"].as_f64().unwrap()
    };
    assert!(accuracy("--set evaluation.dependence=none") > 0.85);
    assert!(accuracy("--set evaluation.groups=patient") < 0.7);
    let folds = folds(&sandbox);
    assert!((0..360).all(|row| folds[&(row + 2)] == folds[&(row / 6 * 6 + 2)]));
}

#[test]
fn folds_can_be_given_and_a_holdout_is_stratified() {
    let sandbox = Sandbox::with(iris_with("part", |row| (row % 3 + 1).to_string()));
    assert_eq!(sandbox.quick("--target species --set evaluation.fold_column=part")["features"][0], "sepal_length");
    assert!(folds(&sandbox).into_iter().all(|(line, fold)| fold == (line - 2) % 3 + 1));
    let results = sandbox.quick("--target species --set evaluation.test_fraction=0.2");
    let counts = numbers(&candidate(&results, "cca")["confusion"]);
    assert!(counts.chunks(3).all(|class| class.iter().sum::<f64>() == 10.0));
}

#[test]
fn nothing_is_fitted_on_a_test_file() {
    let sandbox = generated(5, 150, linear);
    let models = |test: String| {
        sandbox.write("test.csv", test);
        let results = sandbox.quick("--target y --set evaluation.test=test.csv --set training.patience=2");
        assert_eq!(results["data"]["test_rows"], 80);
        ["4", "cca", "logistic"].map(|name| sandbox.bytes(&format!("run/models/{name}.safetensors")))
    };
    let wild = table("a,b,c,d,y", 80, |row| format!("{row}000.1,,3,-900,{}", row % 2));
    assert!(models(generated(6, 80, linear).text("t.csv")) == models(wild));
}

#[test]
fn test_rows_and_groups_that_training_saw_are_left_out() {
    let mut random = Random::new(7);
    let all = table("site,x,y", 300, |row| format!("s{},{:.5},{}", row / 20, random.normal(), row % 2));
    let part = |rows: std::ops::Range<usize>| {
        table("site,x,y", rows.len(), |row| all.lines().nth(1 + rows.start + row).unwrap().into())
    };
    let sandbox = Sandbox::with(part(0..210));
    let test_rows = |rows, more: &str| {
        sandbox.write("test.csv", part(rows));
        sandbox.quick(&format!("--target y --set evaluation.test=test.csv {more}"))["data"]["test_rows"].clone()
    };
    assert_eq!(test_rows(200..300, ""), 90);
    assert_eq!(test_rows(210..300, "--set evaluation.groups=site"), 80);
    sandbox.refuses(
        &format!("{QUICK} --target y --set evaluation.test=t.csv"),
        2,
        &["evaluation.test", "all of its rows"],
    );
}

#[test]
fn a_few_held_out_rows_give_wide_but_possible_intervals() {
    let results = Sandbox::with(IRIS).quick("--target species --set evaluation.test_fraction=0.02");
    assert!(numbers(&results["verdict"]["gains"][0]["interval"]).iter().all(|end| end.abs() <= 1.0));
    assert!(numbers(&results["recommendation"]["interval"])[0] < 0.5);
}

#[test]
fn depths_can_be_matched_in_parameters() {
    let results = Sandbox::with(IRIS).quick("--target species --set model.parameters=[600] --set model.depths=[1,3]");
    assert_eq!(["75", "15-15-15"].map(|name| candidate(&results, name)["parameters"].clone()), [603, 603]);
    assert_eq!((&results["depth_effects"][0]["from"], &results["depth_effects"][0]["to"]), (&json!(1), &json!(3)));
}

/// Networks can ignore useless columns, which must not pass for a bend or an interaction.
#[test]
fn a_sparse_linear_truth_among_many_columns_is_no_win_for_a_network() {
    let mut random = Random::new(0);
    let header = String::from_iter((0..150).map(|column| format!("g{column},"))) + "y";
    let sandbox = Sandbox::with(table(&header, 200, |_| {
        let cells: Vec<f64> = (0..150).map(|_| random.normal()).collect();
        let target = 2.0 * cells[20] - 1.5 * cells[70] + cells[140] + random.normal();
        String::from_iter(cells.iter().map(|cell| format!("{cell:.3},"))) + &format!("{target:.3}")
    }));
    let settings = "--set model.hidden=[[16]] --set training.strength=strong --set evaluation.repeats=1";
    let results = sandbox.json(&format!("--data t.csv --target y {settings} --out run"));
    assert_ne!(results["verdict"]["answer"], "network-is-better");
    assert_eq!(results["verdict"]["baseline"], "lasso");
    // The noise is 1.
    let rmse = |name: &str| candidate(&results, name)["rmse"].as_f64().unwrap();
    assert!(rmse("lasso") < 1.15 && rmse("additive") < 1.25 && rmse("ridge") > 1.5);
}
