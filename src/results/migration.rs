//! Reading `results.json` back, in this format and earlier ones.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{FORMAT, Results};
use crate::config::{Config, Method, Task};
use crate::dataset::{Unit, UnitCount};
use crate::evaluate::Rung;
use crate::plan::Scheme;
use crate::{Error, Result};

impl Results {
    /// Reads a `results.json` of this or an earlier release. What it does not hold stays empty: the training
    /// history, and the report's pictures of rows.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        parse(&std::fs::read(path).map_err(Error::reading(path))?, path)
    }

    /// The same, from the text that [`crate::to_json`] gives.
    pub fn from_json(json: &str) -> Result<Self> {
        parse(json.as_bytes(), Path::new("the results"))
    }
}

fn parse(json: &[u8], path: &Path) -> Result<Results> {
    let foreign = |error: serde_json::Error| Error::stored(path, format!("is not a trainer's results: {error}"));
    let mut value: Value = serde_json::from_slice(json).map_err(foreign)?;
    match value["format"].as_u64() {
        Some(1) => drop(upgrade_format_1(&mut value)),
        Some(format) if format > FORMAT.into() => {
            let problem = format!("has format {format}, and this release reads up to {FORMAT}; upgrade trainer");
            return Err(Error::stored(path, problem));
        }
        _ => {}
    }
    serde_json::from_value(value).map_err(foreign)
}

/// Adds what format 1 left to be inferred. `None` if it lacks what that takes, which reading then reports.
fn upgrade_format_1(results: &mut Value) -> Option<()> {
    let settings = Config::deserialize(&results["settings"]).ok()?;
    let evaluation = &settings.evaluation;
    let folds = evaluation.folds.unwrap_or(1);
    let test_rows = results["data"]["test_rows"].as_u64()? as usize;
    let scheme = match settings.method() {
        Method::Resubstitution => Scheme::Resubstitution,
        Method::Holdout if test_rows > 0 => Scheme::TestFile { folds: 0 },
        Method::Holdout => Scheme::Holdout { fraction: evaluation.test_fraction? },
        Method::CrossValidation if evaluation.fold_column.is_some() => Scheme::Given { folds },
        Method::CrossValidation => Scheme::Folds { folds, repeats: evaluation.repeats? },
    };
    for candidate in results["candidates"].as_array_mut()? {
        let rung = if candidate["hidden"].is_array() { Rung::Network } else { Rung::Linear };
        candidate.as_object_mut()?.insert("rung".into(), json!(rung));
    }
    for ratio in results["odds_ratios"].as_array_mut()? {
        let per_step = ratio["odds_ratio"].clone();
        ratio.as_object_mut()?.extend([("step".into(), json!(1.0)), ("per_step".into(), per_step)]);
    }
    // Groups were not counted, so only the rows are known.
    let units = UnitCount {
        unit: Unit::Row,
        count: if test_rows > 0 { test_rows } else { results["rows"].as_u64()? as usize },
    };
    let added = json!({
        "format": FORMAT,
        "version": "0.1.0",
        "task": Task::Classification,
        "scheme": scheme,
        "units": units,
        "stops_early": settings.training.patience.is_some_and(|epochs| epochs > 0),
    });
    results.as_object_mut()?.extend(added.as_object()?.clone());
    Some(())
}
