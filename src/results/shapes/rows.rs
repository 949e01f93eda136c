//! Choosing the rows that figures show, and their window and bands of colour.

use rand::seq::SliceRandom;

use super::Survey;
use super::pictures::{Scatter, ShownRow};
use crate::cca::Block;
use crate::dataset::Encoded;
use crate::evaluate::Prediction;
use crate::geometry::{Plane, Point, Window, band_of};
use crate::random::Key;
use crate::results::HeldOutTable;
use crate::summaries::quantile;
use crate::task::Targets;

const SHOWN_ROWS: usize = Prediction::MOST_SHOWN;
/// A rare class gets up to this many points, so that it can be seen.
const RARE_CLASS_ROWS: usize = 40;
/// The share of rows at each end that may be wild.
const TAIL: f64 = 0.01;
/// A window reaches past the tails by at most this share of the span between them, and has a border of a share of that.
const REACH: f64 = 0.25;
const BORDER: f64 = 0.2;
/// In standard deviations.
const LEAST_SPAN: f64 = 0.1;
const MOST_LEVELS: u32 = 10;
const ROUND_STEPS: [f64; 5] = [1.0, 2.0, 2.5, 5.0, 10.0];

impl Survey<'_> {
    fn shuffled(&self, count: usize) -> Vec<u32> {
        let mut rows: Vec<u32> = (0..count as u32).collect();
        rows.shuffle(&mut Key::new(self.seed).named("shown rows").stream());
        rows
    }

    /// Each class gets its share of the points.
    fn shown_rows(&self) -> Vec<u32> {
        let dataset = self.dataset;
        let mut rows = self.shuffled(dataset.own_rows);
        let Some(classes) = dataset.targets.classes() else {
            rows.truncate(SHOWN_ROWS);
            return rows;
        };
        let least = (SHOWN_ROWS / classes.count).min(RARE_CLASS_ROWS);
        let quota = |count: usize| (count * SHOWN_ROWS).div_ceil(dataset.own_rows).max(least);
        let mut room: Vec<usize> = classes.counts(&rows).into_iter().map(quota).collect();
        rows.retain(|&row| {
            let room = &mut room[classes.labels[row as usize] as usize];
            std::mem::replace(room, room.saturating_sub(1)) > 0
        });
        rows
    }

    pub(super) fn scatter(&self, plane: &Plane, levels: &[f64]) -> Scatter {
        let rows = self.shown_rows();
        let block = Block { inputs: &self.dataset.inputs, scaling: self.standard };
        let points = plane.project(block, &rows, &self.host.device);
        let window: Window = [0, 1].map(|axis| span(&points, axis));
        let zone_of = |row: u32| match &self.dataset.targets {
            Targets::Classes(classes) => classes.labels[row as usize] as usize,
            Targets::Numbers(values) => band_of(values[row as usize], levels),
        };
        let is_inside = |row: &ShownRow| window.iter().zip(row.point).all(|(&[from, to], at)| (from..to).contains(&at));
        let shown = rows.into_iter().zip(points).map(|(row, point)| ShownRow { zone: zone_of(row), point });
        Scatter {
            axes: plane.axes.clone(),
            window,
            rows: shown.filter(is_inside).collect(),
            is_whole_space: plane.is_whole_space,
        }
    }

    /// The only feature against the target, where it is not missing.
    pub(super) fn profile_rows(&self) -> Vec<Point> {
        let Encoded::Numbers { values, .. } = &self.dataset.inputs.columns[0] else { return Vec::new() };
        let Some(targets) = self.dataset.targets.numbers() else { return Vec::new() };
        let points = self.shown_rows().into_iter().map(|row| [values[row as usize], targets[row as usize]]);
        points.filter(|point| !point[0].is_nan()).collect()
    }

    /// From the first repeat and seed. `None` for classes, or if no rows were held out.
    pub(super) fn predictions(&self, held_out: &HeldOutTable, name: &str) -> Option<Vec<Prediction>> {
        let observed = held_out.targets.numbers()?;
        let predicted = held_out.candidates.iter().find(|one| one.name == name)?.passes.first()?.numbers()?;
        let rows = self.shuffled(observed.len()).into_iter().take(SHOWN_ROWS).map(|row| row as usize);
        Some(rows.map(|row| Prediction { observed: observed[row], predicted: predicted[row] }).collect())
    }

    /// Evenly spaced round values within the bulk of the targets. `None` for classes.
    pub(super) fn levels(&self) -> Option<Vec<f64>> {
        let targets = self.dataset.targets.numbers()?;
        let rows = self.shown_rows();
        let at = |share: f64| quantile(rows.iter().map(|&row| targets[row as usize]), share);
        let bulk = [at(TAIL)?, at(1.0 - TAIL)?];
        round_levels(bulk).or_else(|| round_levels([at(0.0)?, at(1.0)?]))
    }
}

/// A few wild rows are left outside, rather than squeezing the rest into a corner.
fn span(points: &[Point], axis: usize) -> [f64; 2] {
    let [least, low, high, most] = [0.0, TAIL, 1.0 - TAIL, 1.0]
        .map(|share| quantile(points.iter().map(|point| point[axis]), share).unwrap_or_default());
    let reach = REACH * (high - low).max(LEAST_SPAN);
    [least.max(low - reach) - BORDER * reach, most.min(high + reach) + BORDER * reach]
}

fn round_levels([low, high]: [f64; 2]) -> Option<Vec<f64>> {
    let least_step = Some((high - low) / f64::from(MOST_LEVELS)).filter(|step| step.is_normal())?;
    let power = 10_f64.powf(least_step.log10().floor());
    let step = ROUND_STEPS.into_iter().map(|step| step * power).find(|&step| step >= least_step)?;
    let multiples = (1..=MOST_LEVELS).map(|index| ((low / step).floor() + f64::from(index)) * step);
    let mut levels: Vec<f64> = multiples.filter(|&level| level < high).collect();
    levels.dedup();
    Some(levels)
}
