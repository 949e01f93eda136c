//! Planning minibatches: each step's rows, dropout mask and learning rate follow from the run's key and the step alone.

use std::ops::Range;

use rand::RngExt;

use super::data::Run;
use super::recipe::Recipe;
use crate::random::Key;

/// One step of one run. The GPU kernel reads these fields by their position.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Batch {
    /// Where its rows start in the plan's list.
    pub start: u32,
    pub length: u32,
    /// Chooses the dropout mask.
    pub salt: u32,
    pub rate: f32,
    /// Adam's bias correction of its first moment at this step, as a factor.
    pub first_correction: f32,
    /// The same for its second moment.
    pub second_correction: f32,
}

/// The steps that one run takes in one call. A run that has stopped has none.
#[derive(Default)]
pub(super) struct BatchPlan {
    pub rows: Vec<u32>,
    pub batches: Vec<Batch>,
}

impl BatchPlan {
    pub fn new(recipe: &Recipe, run: &Run, epochs: Range<usize>) -> Self {
        let own = &run.set.rows;
        let size = recipe.batch_rows(own.len());
        let per_epoch = recipe.steps_per_epoch(own.len());
        let order_key = run.key.named("order");
        let dropout_key = run.key.named("dropout");
        let mut plan = Self { rows: Vec::new(), batches: Vec::with_capacity(per_epoch * epochs.len()) };
        for epoch in epochs {
            // The order within a full batch changes nothing, so all epochs share one list.
            if per_epoch > 1 || plan.rows.is_empty() {
                plan.rows.extend_from_slice(own);
            }
            let start = plan.rows.len() - own.len();
            if per_epoch > 1 {
                shuffle(&mut plan.rows[start..], order_key.child(epoch));
            }
            for (index, offset) in (0..own.len()).step_by(size).enumerate() {
                let step = epoch * per_epoch + index;
                plan.batches.push(Batch {
                    start: (start + offset) as u32,
                    length: size.min(own.len() - offset) as u32,
                    salt: dropout_key.child(step).bits(),
                    rate: recipe.rate(step, per_epoch * recipe.epochs) as f32,
                    first_correction: bias_correction(recipe.momentum, step),
                    second_correction: bias_correction(recipe.beta2, step),
                });
            }
        }
        plan
    }

    /// The 32-bit words that one shuffled epoch of this many rows adds to a plan.
    pub fn words_per_epoch(recipe: &Recipe, rows: usize) -> usize {
        rows + recipe.steps_per_epoch(rows) * size_of::<Batch>() / size_of::<u32>()
    }

    pub fn rows_of(&self, batch: &Batch) -> &[u32] {
        &self.rows[batch.start as usize..][..batch.length as usize]
    }
}

/// `rand`'s own shuffle divides for each row, and a small network's step is short enough to feel it.
fn shuffle(rows: &mut [u32], key: Key) {
    let mut random = key.stream();
    for last in 1..rows.len() {
        rows.swap(last, random.random_range(0..=last as u32) as usize);
    }
}

fn bias_correction(decay: f64, step: usize) -> f32 {
    let updates = step.saturating_add(1).min(i32::MAX as usize) as i32;
    (1.0 - decay.powi(updates)).recip() as f32
}
