//! The figures. Each is `None`, or empty, where the results have nothing for it.

mod calibration;
mod classes;
mod effects;
mod ladder;
mod losses;
mod numbers;
mod planes;
mod scores;
mod studies;

use serde::Serialize;

pub(super) use self::calibration::{calibration, decision_curve, subgroups};
pub(super) use self::classes::{confusion, roc};
pub(super) use self::effects::{effects, importance, interactions};
pub(super) use self::ladder::ladder;
pub(super) use self::losses::losses;
pub(super) use self::numbers::{predicted, profiles, residuals};
pub(super) use self::planes::{canonical, slice_note, slices};
pub(super) use self::scores::{learning_curves, map, scores};
pub(super) use self::studies::{circle, hill};
use super::canvas::Ticks;
use crate::config::Metric;

/// Of a plotting area, in pixels.
const USUAL_HEIGHT: u32 = 280;
/// The linear model that is drawn beside the networks for numbers.
const LEAST_SQUARES: &str = "Least squares";

#[derive(Serialize)]
pub(super) struct Figure {
    /// Its file's stem.
    pub name: String,
    pub caption: String,
    pub svg: String,
}

impl Figure {
    fn new(name: &str, caption: impl Into<String>, svg: String) -> Self {
        Self { name: name.into(), caption: caption.into(), svg }
    }
}

fn score_ticks(metric: Metric) -> Ticks {
    if metric.is_percentage() { Ticks::Percent } else { Ticks::Numbers }
}

/// The radius of a row's mark, in tenths of a pixel.
fn row_size(rows: usize) -> i32 {
    const CROWDED: usize = 400;
    if rows > CROWDED { 19 } else { 28 }
}

fn rows_shown(shown: usize, rows: usize) -> String {
    if shown < rows { format!("{shown} of the {rows} rows") } else { format!("All {shown} rows") }
}
