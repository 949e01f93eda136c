//! The linear model as an equation to quote.

use rand::RngExt;
use serde_json::json;

use super::*;

fn fit(table: &str, arguments: &str) -> Value {
    Sandbox::with(table).quick(&format!("{FEATURES} {arguments}"))
}

fn of_any(table: String) -> Value {
    Sandbox::with(table).quick(&format!("--target y --set output.report=false {BY_ROW}"))
}

#[test]
fn coefficients_and_intervals_match_statsmodels() {
    let cases = [
        ("cost", "cost", BY_ROW, "least-squares"),
        ("ill", "ill", BY_ROW, "logistic"),
        ("grade", "grade", BY_ROW, "logistic"),
        ("cost by patient", "cost", BY_PATIENT, "least-squares"),
        ("ill by patient", "ill", BY_PATIENT, "logistic"),
    ];
    for (name, target, units, estimator) in cases {
        let results = fit(CLINIC, &format!("--target {target} {units}"));
        assert_eq!(results["equation"]["estimator"], estimator);
        for field in ["estimate", "interval", "p"] {
            assert_close(&each(&results["coefficients"], field), &recorded(name)[field], 1e-6);
        }
    }
}

#[test]
fn the_equation_names_its_terms_and_travels_with_the_checkpoint() {
    let sandbox = Sandbox::with(CLINIC);
    let results = sandbox.quick(&format!("{FEATURES} --target ill {BY_ROW}"));
    let coefficients = &results["coefficients"];
    let inputs = json!(["(intercept)", "age", "dose", "dose=(missing)", "smoker", "ward=east", "ward=west"]);
    assert_eq!(each(coefficients, "input"), inputs);
    assert_eq!(coefficients[6]["reference"], "ward=north");
    assert_eq!(candidate(&results, "logistic")["parameters"], 7);
    let described = sandbox.json("inspect run/models/logistic.safetensors");
    assert_eq!([&described["coefficients"], &described["parameters"]], [coefficients, &json!(7)]);

    let odds = |value: &Value, step: f64| json!(Vec::from_iter(numbers(value).iter().map(|log| (log * step).exp())));
    let dose = &results["odds_ratios"][1];
    assert_close(&dose["step"], &json!(0.01), 1e-12);
    assert_close(&dose["per_step_interval"], &odds(&coefficients[2]["interval"], 0.01), 1e-9);
    assert_close(&results["odds_ratios"][3]["interval"], &odds(&coefficients[4]["interval"], 1.0), 1e-9);
}

#[test]
fn separated_classes_get_firths_fit() {
    let two = fit(CLINIC, &format!(r#"--target sure --set data.features=["age"] {BY_ROW}"#));
    let three = Sandbox::with(IRIS).quick(&format!("--target species --set output.report=false {BY_ROW}"));
    for (results, name) in [(two, "sure"), (three, "iris")] {
        assert_eq!(results["equation"]["estimator"], "firth");
        assert_close(&each(&results["coefficients"], "estimate"), &recorded(name), 1e-3);
    }
}

/// Firth's fit of a two-by-two table adds a half to each cell.
#[test]
fn an_empty_cell_gives_haldanes_odds_ratio() {
    let results = of_any(table("exposed,y", 60, |row| format!("{},{}", u8::from(row < 12), u8::from(row < 30))));
    assert_close(&results["odds_ratios"][0]["odds_ratio"], &json!(12.5 / 0.5 * 30.5 / 18.5), 1e-4);
}

#[test]
fn respelling_zero_and_one_changes_nothing() {
    let spelled = |words: [&str; 2]| {
        let mut random = Random::new(1);
        let results = of_any(table("x,common,gappy,y", 200, |row| {
            let x = random.normal();
            let [common, gappy] = [0.8, 0.7].map(|share| usize::from(random.0.random_bool(share)));
            let y = usize::from(x + common as f64 - gappy as f64 + 2.0 * random.normal() > -1.0);
            format!("{x:.3},{},{},{}", words[common], if row % 7 == 0 { "" } else { words[gappy] }, words[y])
        }));
        // A category's missing level comes first, and a number's last.
        let mut ratios = results["odds_ratios"].as_array().unwrap().clone();
        ratios.sort_by_key(|ratio| ratio["input"].as_str().unwrap().ends_with("(missing)"));
        json!([each(&json!(ratios), "interval"), results["coefficients"][0]["interval"]])
    };
    let digits = spelled(["0", "1"]);
    for words in [["No", "Yes"], ["no", "Yes"], ["false", "true"]] {
        assert_close(&spelled(words), &digits, 1e-7);
    }
}

#[test]
fn an_input_that_follows_from_others_is_left_out_and_units_do_not_matter() {
    let with = |header: &str, cells: fn(f64, f64) -> String| {
        let mut random = Random::new(2);
        of_any(table(header, 80, |_| {
            let [a, b] = [0; 2].map(|_| (100.0 * random.normal()).round());
            format!("{},{:.2}", cells(a, b), a - b + 50.0 * random.normal())
        }))
    };
    let plain = with("a,b,y", |a, b| format!("{a},{b}"));
    let awkward = with("a,b,sum,y", |a, b| format!("{a}e-90,{},{}", b + 1e7, a + b));
    assert_eq!(awkward["equation"]["left_out"], json!(["sum"]));
    let slopes = |results: &Value, unit: f64| {
        json!([numbers(&results["coefficients"][1]["interval"])[0] * unit, results["coefficients"][2]["interval"]])
    };
    assert_close(&slopes(&awkward, 1e-90), &slopes(&plain, 1.0), 1e-8);
}

#[test]
fn what_cannot_be_estimated_gets_a_reason() {
    let mut random = Random::new(3);
    for (columns, reason) in [(40, "30 rows are too few"), (400, "401 coefficients")] {
        let header: String = (0..columns).map(|column| format!("x{column},")).collect();
        let cells = |_| Vec::from_iter((0..=columns).map(|_| format!("{:.3}", random.normal()))).join(",");
        let results = of_any(table(&(header + "y"), 30, cells));
        assert_eq!(results["coefficients"], json!([]));
        assert_mentions(&results["equation"]["summary"], &[reason]);
    }

    let mut by_site = |sites: usize| {
        let results = Sandbox::with(table("site,x,rare,y", 200, |row| {
            format!("s{},{:.3},{},{:.3}", row % sites, random.normal(), u8::from(row % sites == 0), random.normal())
        }))
        .quick("--target y --set evaluation.groups=site --set output.report=false");
        [1, 2].map(|term| results["coefficients"][term]["interval"].is_array())
    };
    assert_eq!(by_site(5), [false, false]);
    assert_eq!(by_site(40), [true, false], "one site cannot tell its own luck from an effect");
}
