//! Checks that need no data: ranges, and keys that contradict each other.

use std::fmt::Display;
use std::ops::{Bound, RangeBounds};

use super::{BatchSize, Builtin, Config, DataConfig, Method, Task};
use crate::{Error, Result, limits};

fn within<T: PartialOrd + Display + Copy>(
    key: &'static str,
    value: Option<T>,
    range: impl RangeBounds<T>,
) -> Result<()> {
    let Some(value) = value.filter(|value| !range.contains(value)) else { return Ok(()) };
    let side = |bound: Bound<&T>, closed: &str, open: &str| match bound {
        Bound::Included(end) => Some(format!("{closed} {end}")),
        Bound::Excluded(end) => Some(format!("{open} {end}")),
        Bound::Unbounded => None,
    };
    let sides = [side(range.start_bound(), "at least", "above"), side(range.end_bound(), "at most", "below")];
    let wanted = sides.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    Err(Error::setting(key, format!("{value} is out of range; it must be {wanted}")))
}

fn list_within(key: &'static str, values: Option<&Vec<usize>>, most: usize) -> Result<()> {
    refuse_if(values.is_some_and(Vec::is_empty), key, "the list is empty; give at least one number")?;
    values.into_iter().flatten().try_for_each(|&value| within(key, Some(value), 1..=most))
}

fn refuse_if(fault: bool, key: &'static str, problem: &str) -> Result<()> {
    if fault { Err(Error::setting(key, problem)) } else { Ok(()) }
}

const FRACTION: (Bound<f64>, Bound<f64>) = (Bound::Excluded(0.0), Bound::Excluded(1.0));

impl DataConfig {
    pub(crate) fn check(&self) -> Result<()> {
        refuse_if(self.path.is_some() && self.builtin.is_some(), "data.builtin", "give `path` or `builtin`, not both")?;
        let generated = self.builtin.is_some_and(|builtin| builtin != Builtin::Iris);
        refuse_if(self.rows.is_some() && !generated, "data.rows", "applies only to generated built-in tables")?;
        within("data.rows", self.rows, 20..=10_000_000)?;
        within("data.max_levels", self.max_levels, 1..=limits::INPUTS)?;
        refuse_if(!matches!(self.decimal, None | Some('.' | ',')), "data.decimal", "must be \".\" or \",\"")?;
        let recodes_numbers = self.task == Some(Task::Regression) && !self.labels.is_empty();
        refuse_if(recodes_numbers, "data.labels", "makes classes, so it cannot go with task = \"regression\"")?;
        let both = self.features.is_some() && !self.exclude.is_empty();
        refuse_if(both, "data.exclude", "give `features` or `exclude`, not both")
    }
}

impl Config {
    /// Checks every setting that can be judged without the table.
    pub fn check(&self) -> Result<()> {
        within("seed", Some(self.seed), 0..=i64::MAX as u64)?;
        self.data.check()?;
        self.check_model()?;
        self.check_training()?;
        self.check_evaluation()?;
        within("cca.ridge", self.cca.ridge, 0.0..f64::INFINITY)
    }

    fn check_model(&self) -> Result<()> {
        let model = &self.model;
        let grid = model.depths.is_some() || model.widths.is_some() || model.parameters.is_some();
        refuse_if(model.hidden.is_some() && grid, "model.hidden", "give `hidden` or a grid, not both")?;
        let both = model.widths.is_some() && model.parameters.is_some();
        refuse_if(both, "model.parameters", "give `widths` or `parameters`, not both")?;
        for hidden in model.hidden.iter().flatten() {
            within("model.hidden (layers)", Some(hidden.len()), 1..=limits::DEPTH)?;
            list_within("model.hidden (width)", Some(hidden), limits::WIDTH)?;
        }
        list_within("model.depths", model.depths.as_ref(), limits::DEPTH)?;
        list_within("model.widths", model.widths.as_ref(), limits::WIDTH)?;
        list_within("model.parameters", model.parameters.as_ref(), limits::PARAMETERS)?;
        within("model.members", model.members, 1..=limits::NETWORKS)?;
        let nothing = model.hidden.as_ref().is_some_and(Vec::is_empty) && self.output.baselines == Some(false);
        refuse_if(nothing, "model.hidden", "with no networks and no baselines there is nothing to fit")
    }

    fn check_training(&self) -> Result<()> {
        let training = &self.training;
        within("training.epochs", training.epochs, 1..=limits::EPOCHS)?;
        if let Some(BatchSize::Rows(rows)) = training.batch_size {
            within("training.batch_size", Some(rows), 1..)?;
        }
        let positive = (Bound::Excluded(0.0), Bound::Excluded(f64::INFINITY));
        within("training.learning_rate", training.learning_rate, positive)?;
        within("training.weight_decay", training.weight_decay, 0.0..f64::INFINITY)?;
        within("training.validation_fraction", training.validation_fraction, FRACTION)?;
        [
            ("training.momentum", training.momentum),
            ("training.beta2", training.beta2),
            ("training.warmup", training.warmup),
            ("training.dropout", training.dropout),
            ("training.sparsity", training.sparsity),
            ("training.label_smoothing", training.label_smoothing),
        ]
        .into_iter()
        .try_for_each(|(key, value)| within(key, value, 0.0..1.0))
    }

    fn check_evaluation(&self) -> Result<()> {
        let evaluation = &self.evaluation;
        within("evaluation.folds", evaluation.folds, 2..=limits::SPLITS)?;
        within("evaluation.repeats", evaluation.repeats, 1..=limits::SPLITS)?;
        within("evaluation.seeds", evaluation.seeds, 1..=limits::RUNS)?;
        within("evaluation.test_fraction", evaluation.test_fraction, FRACTION)?;
        within("evaluation.threshold", evaluation.threshold, FRACTION)?;
        within("evaluation.margin", evaluation.margin, 0.0..1.0)?;
        within("evaluation.tolerance", evaluation.tolerance, 0.0..=100.0)?;
        let method = self.method();
        let given_folds = evaluation.fold_column.is_some();
        let stray_test = evaluation.test.is_some() && method != Method::Holdout;
        refuse_if(stray_test, "evaluation.test", "a test file needs method = \"holdout\", or no method")?;
        let stray_folds = given_folds && method != Method::CrossValidation;
        refuse_if(stray_folds, "evaluation.fold_column", "needs method = \"cross-validation\"")?;
        let is_forward = evaluation.time.is_some();
        let stray_time = is_forward && (given_folds || method == Method::Resubstitution);
        refuse_if(stray_time, "evaluation.time", "cannot be used with `fold_column` or with resubstitution")?;
        let repeated = is_forward && evaluation.repeats.is_some_and(|repeats| repeats > 1);
        refuse_if(repeated, "evaluation.repeats", "forward splits cannot be repeated; raise `seeds` instead")?;
        let repeated = given_folds && evaluation.repeats.is_some_and(|repeats| repeats > 1);
        refuse_if(repeated, "evaluation.repeats", "folds given in a column cannot be repeated; raise `seeds` instead")
    }

    pub(crate) fn method(&self) -> Method {
        let one_split = self.evaluation.test.is_some() || self.evaluation.test_fraction.is_some();
        self.evaluation.method.unwrap_or(if one_split { Method::Holdout } else { Method::CrossValidation })
    }
}
