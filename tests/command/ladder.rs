//! The rungs from a linear model to an ensemble, on tables whose truth is known.

use serde_json::{Value, json};

use crate::numbers::column;
use crate::sandbox::*;
use crate::units::{cells, figure, header, normals, yes_if};

const SCORED: &str = "--target y --set evaluation.repeats=1 --set output.report=false";
const ENSEMBLE: &str = "run/models/ensemble.safetensors";
/// A generated row has this many features, and then the noise of its outcome.
const FEATURES: usize = 4;
/// Most of them are pooled, at five rows each.
const LEVELS: usize = 300;

/// What the outcome is before its noise, which is standard normal.
type Truth = fn(&[f64]) -> f64;

fn straight(x: &[f64]) -> f64 {
    x[0] - x[1] + 0.5 * x[2]
}

fn bent(x: &[f64]) -> f64 {
    x[0] + 1.5 * (x[2] * x[2] - 1.0)
}

fn product(x: &[f64]) -> f64 {
    x[0] + 2.0 * x[1] * x[3]
}

fn bent_with_product(x: &[f64]) -> f64 {
    x[0] + (x[2] * x[2] - 1.0) + x[1] * x[3]
}

fn generated(seed: u64, count: usize, truth: Truth, spell: fn(f64) -> String) -> String {
    let rows = normals(seed, count, FEATURES + 1);
    table(&header(FEATURES), count, |row| {
        let row = &rows[row];
        format!("{},{}", cells(&row[..FEATURES]), spell(truth(row) + row[FEATURES]))
    })
}

fn with_classes(seed: u64, count: usize, truth: Truth) -> String {
    generated(seed, count, truth, |outcome| yes_if(outcome > 0.0).into())
}

fn with_numbers(seed: u64, count: usize, truth: Truth) -> String {
    generated(seed, count, truth, |outcome| cells(&[outcome]))
}

/// Each level of `code` moves the outcome by `strength` times a standard normal value of its own.
fn coded(seed: u64, count: usize, strength: f64) -> String {
    let effects = normals(7, LEVELS, 1);
    let rows = normals(seed, count, 3);
    table("code,x,y", count, |row| {
        let row = &rows[row];
        let level = (1000.0 * row[2].abs()).round() as usize % LEVELS;
        format!("c{level},{:.3},{}", row[0], yes_if(strength * effects[level][0] + row[0] + row[1] > 0.0))
    })
}

/// The same table with −999 in 3% of each feature's cells, and 10⁹ in one.
fn spoiled(csv: &str) -> String {
    let lines: Vec<&str> = csv.lines().collect();
    table(lines[0], lines.len() - 1, |row| {
        let mut cells: Vec<&str> = lines[row + 1].split(',').collect();
        if row % 33 < FEATURES {
            cells[row % 33] = "-999";
        }
        if row == 500 {
            cells[2] = "1000000000";
        }
        cells.join(",")
    })
}

fn train(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.json(&format!("--data t.csv --out run {SCORED} --set model.hidden=[[32]] {arguments}"))
}

/// The results for classes, and then for numbers.
fn in_both_tasks(truth: Truth) -> [Value; 2] {
    [with_classes, with_numbers].map(|generate| train(&Sandbox::with(generate(0, 600, truth)), ""))
}

/// For each row, 1 if its class is `yes` and otherwise 0.
fn outcomes(csv: &str) -> Vec<f64> {
    csv.lines().skip(1).map(|line| f64::from(line.ends_with(",yes"))).collect()
}

fn chances(sandbox: &Sandbox, model: &str, csv: &str) -> Vec<f64> {
    sandbox.write("new.csv", csv);
    column(&sandbox.ok(&format!("predict run/{model}.safetensors new.csv")), "p_yes")
}

fn accuracy(sandbox: &Sandbox, model: &str, csv: &str) -> f64 {
    let outcomes = outcomes(csv);
    let pairs = chances(sandbox, model, csv).into_iter().zip(&outcomes);
    pairs.filter(|&(chance, outcome)| (chance - outcome).abs() < 0.5).count() as f64 / outcomes.len() as f64
}

fn names(candidates: &Value) -> Vec<&str> {
    candidates.as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap()).collect()
}

#[test]
fn a_bend_in_one_column_needs_curves() {
    for results in in_both_tasks(bent) {
        assert_eq!(results["verdict"]["needs"], "curves");
        assert_eq!(results["effects"][0]["column"], "x2");
        assert_mentions(&results["verdict"]["summary"], &["bends most in `x2`."]);
    }
}

#[test]
fn a_product_of_two_columns_needs_interactions() {
    for results in in_both_tasks(product) {
        assert_eq!(results["verdict"]["needs"], "interactions");
        assert_eq!(results["interactions"][0]["columns"], json!(["x1", "x3"]));
        assert_mentions(&results["verdict"]["summary"], &["`x1` with `x3`"]);
    }
}

#[test]
fn a_linear_truth_needs_neither() {
    for results in in_both_tasks(straight) {
        let needs = results["verdict"]["needs"].as_str().unwrap();
        assert!(["nothing", "unclear"].contains(&needs), "{needs}");
    }
}

#[test]
fn wild_values_leave_nearly_the_clean_accuracy() {
    let csv = with_classes(0, 1000, bent_with_product);
    let new = with_classes(1, 4000, bent_with_product);
    let clean = Sandbox::with(&csv);
    let wild = Sandbox::with(spoiled(&csv));
    train(&clean, "");
    train(&wild, "");
    for model in ["model", "models/32", "models/additive"] {
        let expected = accuracy(&clean, model, &new);
        let found = accuracy(&wild, model, &new);
        // A straight line through the clean rows gets about 0.68.
        assert!(expected > 0.73 && found > expected - 0.03, "{model}: {found} against {expected}");
    }
}

#[test]
fn a_code_of_many_levels_keeps_its_signal() {
    let sandbox = Sandbox::with(coded(0, 1500, 3.0));
    let results = train(&sandbox, "");
    let new = coded(1, 3000, 3.0);
    for model in ["model", "models/logistic", "models/additive", "models/32"] {
        // Knowing every level's effect gives 0.90, and knowing none gives 0.60.
        let found = accuracy(&sandbox, model, &new);
        assert!(found > 0.8, "{model}: {found}");
    }
    assert_near(&[figure(&results["recommendation"]["accuracy"])], &[accuracy(&sandbox, "model", &new)], 0.04);
}

#[test]
fn a_random_code_gains_nothing_and_costs_nothing() {
    let csv = coded(0, 1500, 0.0);
    let sandbox = Sandbox::with(&csv);
    let results = train(&sandbox, "");
    // The sign of `x` is the best rule. A leak would lift the held-out scores above it, and lower those on new rows.
    let best_on = |csv: &str| {
        let outcomes = outcomes(csv);
        let is_right = |&(x, outcome): &(f64, &f64)| f64::from(x > 0.0) == *outcome;
        column(csv, "x").into_iter().zip(&outcomes).filter(is_right).count() as f64 / outcomes.len() as f64
    };
    for one in results["candidates"].as_array().unwrap() {
        assert!(figure(&one["score"]) < best_on(&csv) + 0.015, "{}: {}", one["name"], one["score"]);
    }
    let new = coded(1, 3000, 0.0);
    assert_near(&[accuracy(&sandbox, "model", &new)], &[best_on(&new)], 0.02);
}

#[test]
fn the_ensemble_is_the_weighted_sum_of_its_members() {
    // Wild values give the linear members another scaling than the rest, which the sum must undo.
    let sandbox = Sandbox::with(spoiled(&with_numbers(0, 600, bent_with_product)));
    let results = train(&sandbox, "--set model.curves=true");
    sandbox.write("new.csv", with_numbers(1, 200, bent_with_product));
    let predictions =
        |name: &str| column(&sandbox.ok(&format!("predict run/models/{name}.safetensors new.csv")), "prediction");
    let members = candidate(&results, "ensemble")["members"].as_array().unwrap();
    assert!(members.len() > 1);
    let mut sums = vec![0.0; 200];
    for member in members {
        for (sum, prediction) in sums.iter_mut().zip(predictions(member["name"].as_str().unwrap())) {
            *sum += figure(&member["share"]) * prediction;
        }
    }
    assert_near(&predictions("ensemble"), &sums, 1e-3);
}

#[test]
fn an_ensembles_explanation_adds_up_to_its_prediction() {
    let sandbox = Sandbox::with(with_classes(0, 600, bent_with_product));
    train(&sandbox, "--set model.curves=true");
    let new = with_classes(1, 200, bent_with_product);
    let expected = chances(&sandbox, "models/ensemble", &new);
    let explained = sandbox.ok(&format!("explain {ENSEMBLE} new.csv"));
    let mut log_odds = column(&explained, "intercept");
    for feature in 0..FEATURES {
        let weights = column(&explained, &format!("w_x{feature}"));
        let values = column(&new, &format!("x{feature}"));
        log_odds.iter_mut().zip(weights).zip(values).for_each(|((sum, weight), value)| *sum += weight * value);
    }
    let found: Vec<f64> = log_odds.iter().map(|log_odds| 1.0 / (1.0 + (-log_odds).exp())).collect();
    assert_near(&found, &expected, 1e-4);
}

#[test]
fn training_goes_on_from_an_ensemble_but_not_from_curves_alone() {
    let sandbox = Sandbox::with(with_numbers(0, 600, bent_with_product));
    train(&sandbox, "--set model.curves=true");
    sandbox.write("more.csv", with_numbers(1, 300, bent_with_product));
    // This is too little training to learn anything, so what the network knows came from the checkpoint.
    let barely = format!("--data more.csv {SCORED} --set training.epochs=1 --set training.learning_rate=0.0001");
    let warm = sandbox.json(&format!("{barely} --out warm --set training.start_from={ENSEMBLE}"));
    let cold = sandbox.json(&format!("{barely} --out cold --set model.hidden=[[32]]"));
    let rmse = |results: &Value| figure(&candidate(results, "32")["score"]);
    // The noise is 1, and the target's spread about 2.2.
    assert!(rmse(&warm) < 1.6 && rmse(&cold) > 1.9, "{} and {}", rmse(&warm), rmse(&cold));

    let from_curves = format!("{barely} --out no --set training.start_from=run/models/additive.safetensors");
    sandbox.refuses(&from_curves, 2, &["training.start_from", "no hidden layer"]);
}

#[test]
fn probabilities_are_calibrated_on_fresh_rows() {
    const BINS: usize = 5;
    let sandbox = Sandbox::with(with_classes(0, 600, bent_with_product));
    // With nothing to hold it back, the network learns its rows by heart and grows too sure.
    let unchecked = "--set training.weight_decay=0 --set training.dropout=0 --set training.epochs=400";
    let results = train(&sandbox, &format!("{unchecked} --set model.curves=true"));
    assert_eq!(results["is_calibrated"], true);
    let new = with_classes(1, 4000, bent_with_product);
    for model in ["models/32", "models/ensemble"] {
        let mut gaps = [0.0; BINS];
        for (chance, outcome) in chances(&sandbox, model, &new).into_iter().zip(outcomes(&new)) {
            gaps[((chance * BINS as f64) as usize).min(BINS - 1)] += (outcome - chance) / 4000.0;
        }
        let error: f64 = gaps.iter().map(|gap| gap.abs()).sum();
        // Left uncalibrated, the network is out by about 0.2.
        assert!(error < 0.09, "{model}: {error}");
    }
}

#[test]
fn one_member_makes_no_ensemble() {
    let sandbox = Sandbox::with(with_numbers(0, 600, bent_with_product));
    let results = train(&sandbox, "--set model.members=1");
    assert_eq!(names(&results["candidates"]), ["cca", "ridge", "additive", "32"]);
    assert!(!sandbox.path(ENSEMBLE).exists());
}

#[test]
fn the_plain_recipe_has_none_of_this() {
    let sandbox = Sandbox::with(coded(0, 1500, 3.0));
    let results = train(&sandbox, "--set training.recipe=plain --set training.epochs=3");
    assert_eq!(names(&results["candidates"]), ["cca", "logistic", "32"]);
    assert_eq!(results["is_calibrated"], false);
    let checkpoint = String::from_utf8_lossy(&sandbox.bytes("run/models/32.safetensors")).into_owned();
    assert_mentions(&checkpoint, &["\"layers.0.weight\""]);
    assert!(!checkpoint.contains("pieces"));
    assert!(!sandbox.json("inspect run/models/32.safetensors")["inputs"].to_string().contains("(effect)"));
}

#[test]
fn a_bend_is_found_among_more_columns_than_can_each_have_a_curve() {
    const COLUMNS: usize = 170;
    let rows = normals(11, 600, COLUMNS + 1);
    let csv = table(&header(COLUMNS), rows.len(), |row| {
        let (features, noise) = rows[row].split_at(COLUMNS);
        format!("{},{:.3}", cells(features), 2.0 * bent(features) + noise[0])
    });
    let results = Sandbox::with(csv).quick("--target y");
    assert_eq!(results["verdict"]["needs"], "curves");
    assert_eq!(results["effects"][0]["column"], "x2");
}

#[test]
fn a_twin_reads_the_other_inputs_and_training_goes_on_from_an_ensemble_of_both_kinds() {
    let sandbox = Sandbox::with(with_numbers(0, 500, bent_with_product));
    let grid = "--set model.hidden=[[16,16]] --set model.twin=true --set training.batch_size=full";
    let quick = "--set training.epochs=200 --set training.strength=auto --set output.baselines=false";
    let results = sandbox.json(&format!("--data t.csv {SCORED} {grid} {quick} --out run"));
    let parameters = |model: &Value| {
        let mut sizes =
            Vec::from_iter(["16-16", "16-16-twin"].map(|name| candidate(model, name)["parameters"].as_u64()));
        sizes.sort_unstable();
        sizes
    };
    let plain = (FEATURES as u64 + 1) * 16 + 17 * 16 + 17;
    assert_eq!(parameters(&results), [Some(plain), Some(plain + 80 * 16)]);

    sandbox.write("new.csv", with_numbers(1, 300, bent_with_product));
    let start =
        format!("--set training.start_from={ENSEMBLE} --set training.epochs=1 --set training.learning_rate=1e-9");
    let further = sandbox.json(&format!("--data new.csv {SCORED} {start} --out further"));
    assert_eq!(parameters(&further), parameters(&results));
    // So small a rate leaves each network as it was, and untrained ones would explain nothing.
    for name in ["16-16", "16-16-twin"] {
        assert!(candidate(&further, name)["r2"].as_f64().unwrap() > 0.4, "{name}");
    }
}
