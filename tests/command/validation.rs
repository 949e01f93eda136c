//! The equation, and the validation of a model. `tests/fixtures/statsmodels/record.py` gives the expected values.

mod equation;
mod scores;

use serde_json::Value;

use crate::sandbox::*;

const CLINIC: &str = include_str!("../fixtures/statsmodels/clinic.csv");
const FEATURES: &str = r#"--set data.features=["age","dose","smoker","ward"] --set output.report=false"#;
const BY_ROW: &str = "--set evaluation.dependence=none";
const BY_PATIENT: &str = "--set evaluation.groups=patient";

fn recorded(name: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("../fixtures/statsmodels/expected.json")).unwrap()[name].take()
}

/// One field of each of a list's objects.
fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|one| one[field].clone()).collect()
}

/// The tolerance is a share of the expected value, or of 1 if that is more.
#[track_caller]
fn assert_close(found: &Value, expected: &Value, tolerance: f64) {
    let [found, expected] = [found, expected].map(numbers);
    assert_eq!(found.len(), expected.len());
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * b.abs().max(1.0);
    assert!(found.iter().zip(&expected).all(is_close), "{found:?} is not {expected:?}");
}
