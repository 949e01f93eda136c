//! The additive model: a penalised piecewise-linear curve for each number, and an effect for each level.

mod screening;
mod smoothing;
mod terms;
#[cfg(test)]
mod tests;
mod units;

use self::smoothing::Smoother;
use self::terms::{Layout, Terms};
use crate::cca::Sample;
use crate::dataset::{Dataset, dealing};
use crate::linear::loss::MOST_CACHED_CELLS;
use crate::linear::{LinearFit, lasso, may_be_sparse, penalised};
use crate::model::{Basis, Pipeline};
use crate::random::Key;
use crate::task::Head;

/// The penalties are tuned on about this many rows. Each stands for a prior variance, so it suits more rows too.
const MOST_TUNING_ROWS: usize = 20_000;
/// Typical of one fit.
const PASSES: usize = 60;
/// L-BFGS and the chunks in hand keep this many floats for each weight.
const FLOATS_PER_WEIGHT: usize = 180;
/// For each entry of the curvature: it, its factors, and the chunks in hand.
const FLOATS_PER_PAIR: usize = 40;

/// What one fit takes.
pub(crate) struct AdditiveCost {
    pub passes: usize,
    pub working_floats: f64,
}

pub(crate) fn cost(dataset: &Dataset) -> AdditiveCost {
    let layout = Layout::new(dataset, &dataset.all_own_rows());
    let parameters = (layout.pieces() + 1) * dataset.targets.outputs();
    let cached_floats = 2 * (dataset.own_rows * layout.pieces()).min(MOST_CACHED_CELLS);
    let floats = FLOATS_PER_WEIGHT * parameters + FLOATS_PER_PAIR * layout.most_coupled().pow(2) + cached_floats;
    AdditiveCost { passes: PASSES, working_floats: floats as f64 }
}

/// The fit's `penalty` is the weakest on any curve's changes of slope. For a table with no number to bend, the
/// fit is the linear baseline's.
pub(crate) fn fit(sample: Sample, basis: &Basis, key: Key) -> LinearFit {
    let Sample { dataset, rows, .. } = sample;
    let layout = Layout::new(dataset, rows);
    if layout.curves() == 0 {
        return penalised(sample, key);
    }
    // With few rows for each input, the marginal likelihood can prefer to interpolate, so a baseline sets the ridge.
    let fixed_ridges = match may_be_sparse(dataset) {
        true => Some(lasso(sample, key).ridges),
        false => (!layout.couples_all()).then(|| vec![penalised(sample, key).penalty; dataset.inputs.width()]),
    };
    let tuning_rows = tuning_rows(sample, key.named("tuning rows"));
    let tuning = Sample { rows: &tuning_rows, ..sample };
    let terms = Terms::new(tuning, basis, &layout, fixed_ridges.as_deref());
    let head = Head::fit(&dataset.targets, rows);

    let mut loss = terms.loss(tuning, &basis.scaling, head);
    let mut smoother = Smoother::tune(&loss, &terms);
    if tuning_rows.len() < rows.len() {
        smoother.curvature.scale(rows.len() as f64 / tuning_rows.len() as f64);
        loss = terms.loss(sample, &basis.scaling, head);
    }
    let converged = smoother.finish(&loss);

    let member = terms.member(&smoother.weights, layout.pieces());
    let pipeline = Pipeline::with_pieces(basis.scaling.clone(), member.pieces, member.network, head);
    LinearFit { pipeline, penalty: smoother.weakest_on_a_curve(), converged }
}

/// Whole units, with the rows of each together.
fn tuning_rows(sample: Sample, key: Key) -> Vec<u32> {
    let Sample { dataset, rows, .. } = sample;
    let share = MOST_TUNING_ROWS as f64 / rows.len() as f64;
    let mut chosen = if share < 1.0 { dealing::set_aside(dataset, rows, share, key).aside } else { Vec::new() };
    if chosen.is_empty() {
        chosen = rows.to_vec();
    }
    chosen.sort_by_key(|&row| dataset.units.of(row));
    chosen
}
