//! `trainer evaluate`, and the same figures of an experiment's held-out rows.

use std::collections::BTreeSet;
use std::path::Path;

use rand::RngExt;
use serde_json::json;
use trainer::{Model, Results};

use super::*;

/// Its fit is in closed form, so its predictions are those that were recorded.
const MODEL: &str = "run/models/cca.safetensors";

fn trained(arguments: &str) -> Sandbox {
    let sandbox = Sandbox::with(CLINIC);
    sandbox.quick(&format!("{FEATURES} {BY_PATIENT} {arguments}"));
    sandbox.write("anonymous.csv", CLINIC.replacen("patient", "note", 1));
    sandbox
}

#[track_caller]
fn assert_as_recorded(found: &Value, name: &str) {
    for (field, expected) in recorded(name).as_object().unwrap() {
        // The rows' influences get a factor for their number beyond DeLong's own.
        assert_close(&found[field], expected, if field == "auc_interval" { 3e-4 } else { 1e-5 });
    }
}

fn evaluate_by(sandbox: &Sandbox, table: &str, column: &str) -> trainer::Result<Value> {
    let model = Model::load(sandbox.path(MODEL))?;
    Ok(json!(model.predictor().evaluate_by(Path::new(&sandbox.path(table)), column)?))
}

#[test]
fn scores_calibration_and_net_benefit_match_statsmodels() {
    let sandbox = trained("--target ill");
    let by_row = sandbox.json(&format!("evaluate {MODEL} anonymous.csv --threshold 0.3"));
    assert_as_recorded(&by_row, "rows");
    assert_close(&by_row["binary"]["sensitivity"]["interval"], &recorded("sensitivity"), 1e-9);
    for (list, name) in [("calibration", "bins"), ("decision_curve", "decision_curve")] {
        for (field, expected) in recorded(name).as_object().unwrap() {
            assert_close(&each(&by_row[list], field), expected, 1e-5);
        }
    }
    let at_threshold = by_row["thresholds"].as_array().unwrap().iter().find(|row| row["threshold"] == 0.3).unwrap();
    assert_eq!(at_threshold, &by_row["binary"]);
    assert_eq!(at_threshold["net_benefit"], by_row["decision_curve"][29]["model"]);
    assert_mentions(&by_row["notes"], &["grouped by `patient`"]);

    let by_patient = sandbox.json(&format!("evaluate {MODEL} t.csv"));
    assert_eq!(by_patient["units"]["count"], 60);
    assert_as_recorded(&by_patient, "patients");
    assert_as_recorded(&trained("--target cost").json(&format!("evaluate {MODEL} t.csv")), "numbers");
}

#[test]
fn every_score_has_an_interval_that_repeating_each_patients_rows_does_not_narrow() {
    for (target, scores) in [("ill", 9), ("grade", 9), ("cost", 5)] {
        let sandbox = trained(&format!("--target {target}"));
        let (header, rows) = CLINIC.split_once('\n').unwrap();
        sandbox.write("many.csv", format!("{header}\n{}", rows.repeat(10)));
        let [once, many] = ["t.csv", "many.csv"].map(|table| sandbox.json(&format!("evaluate {MODEL} {table}")));
        let names: Vec<&str> =
            once.as_object().unwrap().keys().filter_map(|key| key.strip_suffix("_interval")).collect();
        assert_eq!(names.len(), scores);
        for name in names {
            let [interval, repeated] = [&once, &many].map(|found| numbers(&found[format!("{name}_interval")]));
            assert!((interval[0]..=interval[1]).contains(&once[name].as_f64().unwrap()), "{name}");
            assert!(repeated[1] - repeated[0] > 0.8 * (interval[1] - interval[0]), "{name} of {target}");
        }
    }
}

#[test]
fn subgroups_are_levels_or_quarters_and_hold_every_row() {
    let sandbox = trained("--target ill");
    let groups = |column: &str| {
        let groups = evaluate_by(&sandbox, "t.csv", column).unwrap()["by"]["groups"].take();
        assert_eq!(numbers(&each(&groups, "rows")).iter().sum::<f64>(), 240.0);
        groups
    };
    let wards = groups("ward");
    assert_eq!(each(&wards, "level"), json!(["east", "north", "west"]));
    assert_close(&each(&wards, "auc"), &recorded("auc by ward"), 1e-9);
    assert_near(&numbers(&each(&groups("age"), "rows")), &[60.0; 4], 3.0);
    assert_eq!(groups("dose")[4]["level"], "(missing)");
    assert_eq!(groups("patient")[30]["level"], "(other)");
    assert_eq!(each(&groups("ill"), "auc"), json!([null, null]));
    assert_mentions(&evaluate_by(&sandbox, "t.csv", "wart").unwrap_err(), &["`wart`", "`ward`"]);
}

#[test]
fn one_row_or_perfect_predictions_claim_no_certainty() {
    let sandbox = trained("--target sure");
    let lines: Vec<&str> = CLINIC.lines().collect();
    sandbox.write("one.csv", lines[..2].join("\n"));
    let one = sandbox.json(&format!("evaluate {MODEL} one.csv"));
    assert!(one["auc"].is_null() && one["brier_interval"].is_null() && one["calibration_slope"].is_null());

    let clear = |row: usize| format!("p{row},{},0.02,1,east,0,1,low,{}", 30 + 60 * (row % 2), row % 2);
    sandbox.write("clear.csv", table(lines[0], 20, clear));
    let perfect = sandbox.json(&format!("evaluate {MODEL} clear.csv"));
    assert_eq!(perfect["auc"], 1.0);
    assert!(numbers(&perfect["auc_interval"])[0] < 0.75 && perfect["calibration_slope"].is_null());
}

#[test]
fn rare_positives_get_a_threshold_that_finds_them() {
    let mut random = Random::new(4);
    let sandbox = Sandbox::with(table("x,y", 2000, |_| {
        let x = random.normal();
        format!("{x:.3},{}", u8::from(random.0.random_bool(1.0 / (1.0 + (3.2 - x).exp()))))
    }));
    let results = sandbox.quick("--target y --set output.report=false");
    let validation = &results["validation"];
    let suggested = &validation["suggested_threshold"];
    let rate = |scores: &Value, name: &str| scores[name]["value"].as_f64().unwrap();
    assert!(rate(&results["binary"], "sensitivity") < 0.05);
    assert!(rate(suggested, "sensitivity") >= 0.5 && rate(suggested, "specificity") > 0.5);
    assert_mentions(&results["notes"], &[&format!("--threshold {}", suggested["threshold"])]);
    assert!(validation["thresholds"].as_array().unwrap().contains(suggested));

    let saved = candidate(&results, results["model"].as_str().unwrap());
    assert_eq!([&validation["auc"], &validation["auc_interval"]], [&saved["score"], &saved["interval"]]);
    assert_eq!(json!(Results::load(sandbox.path("run/results.json")).unwrap())["validation"], *validation);

    let in_curves: BTreeSet<&str> =
        results["curves"].as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap()).collect();
    let held_out = sandbox.text("run/held_out.csv");
    assert_eq!(in_curves, held_out.lines().skip(1).map(|line| line.split(',').next().unwrap()).collect());
    assert!(in_curves.contains("4") && in_curves.contains(results["verdict"]["baseline"].as_str().unwrap()));
}

#[test]
fn a_band_holds_the_true_curve_and_a_mostly_zero_column_keeps_its_shape() {
    let mut random = Random::new(5);
    let results = Sandbox::with(table("line,gain,y", 1500, |row| {
        let line = random.0.random_range(-1.0..1.0);
        let gain = if row % 12 == 0 { random.0.random_range(1.0..9.0) } else { 0.0 };
        format!("{line:.3},{gain:.3},{:.3}", 2.0 * line + random.normal())
    }))
    .quick(&format!("--target y --set output.report=false {BY_ROW}"));
    let curve =
        |column: &str| results["effects"].as_array().unwrap().iter().find(|one| one["column"] == column).unwrap();
    let [x, y, band] = ["x", "y", "band"].map(|field| numbers(&curve("line")[field]));
    let centre = x[8] - y[8] / 2.0;
    let holds_truth = |(x, ends): &(&f64, &[f64])| (ends[0]..=ends[1]).contains(&(2.0 * (*x - centre)));
    assert!(x.iter().zip(band.chunks(2)).filter(holds_truth).count() >= 14);
    assert!((0.02..0.8).contains(&(band[1] - band[0])), "least squares gives a width of 0.18 there");
    assert!(numbers(&curve("gain")["x"]).len() > 6 && numbers(&curve("gain")["histogram"])[0] > 0.9);
}
