//! What a run says is what its saved model does, and what was really done.

use std::fs;

use serde_json::Value;

use crate::sandbox::*;
use crate::units::{TRAINED, cells, figure, header, held_out, normals, shuffled, unwrapped, yes_if};

/// Two features, and a label from them and a third value that is not shown.
fn labelled_by(seed: u64, count: usize, rule: fn(&[f64]) -> bool) -> String {
    let rows = normals(seed, count, 3);
    table("a,b,y", count, |row| format!("{},{}", cells(&rows[row][..2]), yes_if(rule(&rows[row]))))
}

/// Two classes that a straight line separates, but for noise.
pub fn two_classes(seed: u64, count: usize) -> String {
    labelled_by(seed, count, |row| row.iter().sum::<f64>() > 0.0)
}

/// Two classes whose means are at plus and minus `shifts`.
fn two_clouds(seed: u64, count: usize, shifts: &[f64]) -> String {
    let rows = normals(seed, count, shifts.len());
    table(&header(shifts.len()), count, |row| {
        let sign = [1.0, -1.0][row % 2];
        let values: Vec<f64> = rows[row].iter().zip(shifts).map(|(value, shift)| value + sign * shift).collect();
        format!("{},{}", cells(&values), yes_if(sign > 0.0))
    })
}

#[test]
fn with_unequal_folds_the_table_agrees_with_the_confusion_matrix() {
    let rows = normals(0, 600, 3);
    // The five rows of the first fold go against the rule.
    let csv = table("a,b,f,y", 600, |row| {
        let fold = if row < 5 { 0 } else { 1 + row % 2 };
        format!("{},{fold},{}", cells(&rows[row][..2]), yes_if((rows[row].iter().sum::<f64>() > 0.0) != (row < 5)))
    });
    let results = Sandbox::with(csv).quick("--target y --set evaluation.fold_column=f");
    for one in results["candidates"].as_array().unwrap() {
        let confusion = numbers(&one["confusion"]);
        let right = (confusion[0] + confusion[3]) / 600.0;
        assert_near(&[figure(&one["accuracy"]), figure(&one["score"])], &[right; 2], 1e-9);
    }
}

#[test]
fn the_search_for_a_penalty_passes_the_flat_start_of_its_path() {
    // The colour gives the label in 51 rows of 60.
    let csv = table("colour,size,y", 60, |row| {
        let colour = if row < 25 { "blue" } else { "red" };
        format!("{colour},{},{}", ["s", "m", "l"][row % 3], yes_if((row < 25) != row.is_multiple_of(7)))
    });
    let results = Sandbox::with(shuffled(&csv)).quick("--target y");
    assert_near(&[figure(&candidate(&results, "logistic")["accuracy"])], &[0.85], 0.04);
}

#[test]
fn with_about_as_many_inputs_as_rows_the_saved_cca_is_as_good_as_the_scored_one() {
    let shifts = [vec![0.35; 20], vec![0.0; 73]].concat();
    let sandbox = Sandbox::with(two_clouds(0, 100, &shifts));
    sandbox.write("new.csv", two_clouds(1, 1000, &shifts));
    let results = sandbox.quick("--target y");
    let promised = figure(&candidate(&results, "cca")["accuracy"]);
    let kept = figure(&sandbox.json("evaluate run/models/cca.safetensors new.csv")["accuracy"]);
    assert!(promised > 0.75 && kept > promised - 0.05, "promised {promised}, kept {kept}");
}

#[test]
fn on_a_very_wide_table_the_recommended_model_has_honest_probabilities() {
    let shifts = [vec![0.2; 100], vec![0.0; 1400]].concat();
    let results = Sandbox::with(two_clouds(0, 200, &shifts)).quick("--target y --set output.report=false");
    let log_loss = |name: &str| figure(&candidate(&results, name)["log_loss"]);
    let recommended = log_loss(results["model"].as_str().unwrap());
    assert!(recommended < 2_f64.ln(), "{recommended} is worse than always saying one half");
    assert!(recommended < 2.0 * log_loss("logistic"));
}

/// By the rule of three, no event among `n` units leaves a rate of up to about `3 / n` possible.
#[test]
fn no_bound_is_tighter_than_the_units_allow() {
    let bound = |results: Value| figure(&results["verdict"]["gains"][0]["upper_bound"]);
    let without_disagreement = Sandbox::with(two_clouds(0, 200, &[5.0, 5.0])).json(TRAINED);
    assert!(bound(without_disagreement) > 2.9 / 200.0);

    let rows = normals(0, 2000, 3);
    let ten_positives =
        table(&header(3), 2000, |row| format!("{},{}", cells(&rows[row]), yes_if(row.is_multiple_of(200))));
    let results = Sandbox::with(ten_positives).quick("--target y --set evaluation.metric=balanced-accuracy");
    // The positives make half of a balanced accuracy.
    assert!(bound(results) > 0.5 * 2.9 / 10.0);
}

#[test]
fn the_training_file_chooses_and_the_test_rows_only_score() {
    let sandbox = Sandbox::with(labelled_by(0, 200, |row| row[0] + row[1] > 0.0));
    let command = "--data t.csv --target y --out run --set model.hidden=[[4]] --set training.epochs=1";
    let against = |test: String| {
        sandbox.write("new.csv", test);
        let results = sandbox.json(&format!("{command} --set evaluation.test=new.csv"));
        let chosen = results["model"].as_str().unwrap();
        let on_test_rows = sandbox.json("evaluate run/model.safetensors new.csv");
        assert_near(&[figure(&candidate(&results, chosen)["accuracy"])], &[figure(&on_test_rows["accuracy"])], 1e-9);
        sandbox.bytes("run/model.safetensors")
    };
    // With the labels turned over, the best candidate becomes the worst.
    let with_true_labels = against(labelled_by(1, 200, |row| row[0] + row[1] > 0.0));
    let with_turned_labels = against(labelled_by(1, 200, |row| row[0] + row[1] <= 0.0));
    assert!(with_true_labels == with_turned_labels);
}

#[test]
fn rows_that_a_starting_checkpoint_saw_are_never_scored() {
    let sandbox = Sandbox::with(two_classes(0, 200));
    sandbox.quick("--target y");
    fs::copy(sandbox.path("run/models/4.safetensors"), sandbox.path("start.safetensors")).unwrap();
    let command =
        "--data t.csv --target y --out run --set training.start_from=start.safetensors --set training.epochs=3";

    sandbox.write("t.csv", two_classes(0, 199));
    let results = sandbox.json(command);
    assert_eq!(results["scheme"]["kind"], "resubstitution");
    assert!(results["verdict"].is_null());
    let held_out_anyway = format!("{command} --set evaluation.method=cross-validation");
    sandbox.refuses(&held_out_anyway, 2, &["training.start_from", "evaluation.test"]);

    sandbox.write("t.csv", two_classes(0, 300));
    sandbox.json(command);
    let mut lines: Vec<usize> = held_out(&sandbox).into_iter().map(|(line, _)| line).collect();
    lines.dedup();
    assert!(lines[0] > 201 && lines.len() >= 95, "{lines:?}");
}

#[test]
fn when_nothing_beats_guessing_the_verdict_says_that_first() {
    let sandbox = Sandbox::with(labelled_by(0, 300, |row| row[2] > 0.0));
    let results = sandbox.json(TRAINED);
    assert_eq!(results["beats_guessing"], false);
    assert!(results["verdict"]["summary"].as_str().unwrap().starts_with("Nothing predicts the target"));
    assert_eq!(candidate(&results, results["model"].as_str().unwrap())["rung"], "linear");
    let output = unwrapped(&sandbox.ok(TRAINED));
    assert_mentions(&output, &["No model is worth using"]);
    assert!(!output.contains("Use "), "{output}");
}

#[test]
fn the_methods_say_only_what_was_done() {
    let report = |csv: &str, setting: &str| {
        let sandbox = Sandbox::with(csv);
        sandbox.quick(&format!("--target y --set {setting}"));
        sandbox.text("run/report.html")
    };
    let four_rows = "a,b,y\n14,4.3,no\n9.3,6.9,yes\n10.5,3.8,no\n9.9,2.3,yes\n";
    assert!(!report(four_rows, "training.patience=5").contains("early stopping"));
    assert!(report(&two_classes(0, 200), "training.patience=5").contains("early stopping"));

    let with_gaps = two_classes(0, 200) + ",0.5,yes\n-0.5,,no\n";
    assert!(report(&with_gaps, "data.drop_incomplete=false").contains("filled with the median"));
    let dropped = report(&with_gaps, "data.drop_incomplete=true");
    assert!(dropped.contains("We left out 2 further rows") && !dropped.contains("filled with the median"));
}

#[test]
fn the_report_draws_the_boundary_of_the_models_own_threshold() {
    let sandbox = Sandbox::with(two_classes(0, 200));
    // The first path of the picture fills the side of the first class.
    let region = |positive: &str, threshold: f64| {
        sandbox
            .quick(&format!("--target y --set evaluation.positive={positive} --set evaluation.threshold={threshold}"));
        ["cca", "4"].map(|name| {
            let picture = sandbox.text(&format!("run/figures/boundary-{name}.svg"));
            picture.split("<path").nth(1).unwrap().split("/>").next().unwrap().to_owned()
        })
    };
    let lowered = region("yes", 0.25);
    let even = region("yes", 0.5);
    assert!(lowered.iter().zip(&even).all(|(lowered, even)| lowered != even));
    assert_eq!(lowered, region("no", 0.75));
}

/// The rows of this table alternate between its classes, so every second row is no fair sample of them.
#[test]
fn on_many_spirals_the_probabilities_of_both_classes_are_honest() {
    let command = "--set data.builtin=spirals --set data.rows=4000 --set model.hidden=[[32,32]]";
    let results = Sandbox::new().json(&format!("{command} --set evaluation.method=holdout --set output.report=false"));
    let network = candidate(&results, "32-32");
    assert!(figure(&network["accuracy"]) > 0.98 && figure(&network["calibration_error"]) < 0.03, "{network}");
}

#[test]
fn a_test_file_whose_header_alone_changes_is_another_experiment() {
    let sandbox = Sandbox::with(labelled_by(0, 200, |row| row[0] > 0.0));
    let test = labelled_by(1, 200, |row| row[0] > 0.0);
    let accuracy_on = |test: &str| {
        sandbox.write("new.csv", test);
        figure(&candidate(&sandbox.quick("--target y --set evaluation.test=new.csv"), "cca")["accuracy"])
    };
    assert!(accuracy_on(&test) > 0.9);
    assert!(accuracy_on(&test.replace("a,b,y", "b,a,y")) < 0.65);
    assert_eq!(sandbox.json_file("run/run.json")["runs_reused"], 0);
}

#[test]
fn a_record_of_another_job_or_experiment_is_not_reused() {
    let sandbox = Sandbox::with(two_classes(0, 200));
    sandbox.quick("--target y --set seed=1");
    fs::rename(sandbox.path("run"), sandbox.path("other")).unwrap();
    let expected = sandbox.quick("--target y");
    let model = sandbox.bytes("run/models/4.safetensors");
    for (from, to) in [("run/runs/cca.0", "cca.1"), ("run/runs/cca.2", "logistic.2"), ("other/runs/4.0", "4.0")] {
        let record = format!("run/runs/{to}.safetensors");
        let own = sandbox.bytes(&record);
        sandbox.write(&record, sandbox.bytes(&format!("{from}.safetensors")));
        assert_eq!(sandbox.quick("--target y"), expected, "{from} as {to}");
        assert!(sandbox.bytes(&record) == own && sandbox.bytes("run/models/4.safetensors") == model);
    }
}
