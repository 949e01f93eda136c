//! Holding a step to the Burn step on the CPU, to within rounding in every case.
//!
//! Three things could turn rounding into a large difference, and each is ruled out. A row at a unit's kink changes the
//! gradient by its whole share, so such rows are replaced. Errors compound, so each batch starts from the reference's
//! state. Adam divides a gradient that is all rounding by its own size, so the moments are compared with the
//! reference's, and the parameters with what those moments imply.

use super::by_hand;
use super::case::{ALL_RUNS, Case, assert_close, cpu};
use crate::config::{Optimizer, StepChoice};
use crate::model::to_floats;
use crate::train::Steps;
use crate::train::batches::{Batch, BatchPlan};
use crate::train::step::{Stack, State, Step};

/// For sums of many terms, as a share of the largest value.
const SUM_TOLERANCE: f32 = 5e-5;
const LOSS_TOLERANCE: f32 = 1e-4;
/// For the few operations of one update.
const UPDATE_TOLERANCE: f32 = 1e-6;

/// What the Burn step on the CPU does with a case.
pub(super) struct Reference<'a> {
    case: &'a Case,
    /// Each run's batches, with no row at a kink.
    plans: Vec<BatchPlan>,
    /// Before each step, and after the last.
    states: Vec<State<Vec<f32>>>,
    /// For each step, the losses of the runs that take it.
    losses: Vec<Vec<f32>>,
    /// Of all runs for all rows, after the last step.
    outputs: Vec<f32>,
}

impl<'a> Reference<'a> {
    pub fn new(case: &'a Case) -> Self {
        let backend = cpu();
        let steps = Steps::new(&backend, StepChoice::Burn, &case.matrix);
        let step = steps.for_shape(&case.shape, &case.recipe).unwrap();
        let training = case.start(&steps, &ALL_RUNS);
        let drafts: Vec<BatchPlan> =
            training.runs.iter().map(|run| BatchPlan::new(&case.recipe, run, 0..case.recipe.epochs)).collect();
        let mut stack = training.stack;
        let mut plans: Vec<BatchPlan> = drafts.iter().map(|_| BatchPlan::default()).collect();
        let mut states = vec![download(&stack)];
        let mut losses = Vec::new();
        for index in 0..drafts.iter().map(|draft| draft.batches.len()).max().unwrap() {
            for (run, (plan, draft)) in plans.iter_mut().zip(&drafts).enumerate() {
                if let Some(batch) = draft.batches.get(index) {
                    plan.batches.push(Batch { start: plan.rows.len() as u32, ..*batch });
                    plan.rows.extend(rows_clear_of_kinks(case, &stack, run, draft, batch));
                }
            }
            losses.push(step.advance(&mut stack, &only_batch(&plans, index)).concat());
            states.push(download(&stack));
        }
        let outputs = all_outputs(case, step, &stack);
        Self { case, plans, states, losses, outputs }
    }

    /// `step` runs on the backend of `steps`.
    pub fn assert_within_rounding(&self, step: &dyn Step, steps: &Steps, name: &str) {
        let mut stack = self.case.start(steps, &ALL_RUNS).stack;
        for (index, (pair, losses)) in self.states.windows(2).zip(&self.losses).enumerate() {
            let context = format!("{name}, case {}, step {index}", self.case.seed);
            upload(&mut stack, &pair[0]);
            let found_losses = step.advance(&mut stack, &only_batch(&self.plans, index)).concat();
            assert_close(&found_losses, losses, LOSS_TOLERANCE, &format!("{context}, losses"));
            let found = download(&stack);
            assert_same_moments(&found, &pair[1], &context);
            let batches: Vec<Batch> =
                self.plans.iter().map(|plan| plan.batches.get(index).copied().unwrap_or_default()).collect();
            let implied = by_hand::updated(stack.shape, stack.hyperparameters, &batches, &pair[0].parameters, &found);
            assert_close(&found.parameters, &implied, UPDATE_TOLERANCE, &format!("{context}, parameters"));
        }

        let context = format!("{name}, case {}", self.case.seed);
        let last = self.states.last().unwrap();
        upload(&mut stack, last);
        let outputs = all_outputs(self.case, step, &stack);
        assert_close(&outputs, &self.outputs, SUM_TOLERANCE, &format!("{context}, outputs"));

        // SGD does not magnify rounding, so it can also show that nothing is lost between the batches of one call.
        if stack.hyperparameters.optimizer == Optimizer::Sgd {
            upload(&mut stack, &self.states[0]);
            step.advance(&mut stack, &self.plans);
            let found = download(&stack);
            assert_same_moments(&found, last, &format!("{context}, in one call"));
            assert_close(&found.parameters, &last.parameters, SUM_TOLERANCE, &format!("{context}, in one call"));
        }
    }
}

/// A batch's rows, with each that is near a kink at the stack's present weights replaced by another of the run's.
fn rows_clear_of_kinks(case: &Case, stack: &Stack, run: usize, plan: &BatchPlan, batch: &Batch) -> Vec<u32> {
    let size = case.shape.parameters();
    let parameters = by_hand::widen(&to_floats(stack.state.parameters.clone())[run * size..][..size]);
    let mut kept = Vec::new();
    for &row in plan.rows_of(batch).iter().chain(&case.sets[run].rows) {
        let inputs = case.dataset.inputs.scaled::<f64>(&[row], &case.scalings[run]);
        let counter = batch.salt.wrapping_add((kept.len() * case.shape.hidden_units()) as u32);
        let gain = |unit: u32| by_hand::dropout_gain(stack.hyperparameters.dropout, counter.wrapping_add(unit));
        if !by_hand::forward(&case.shape, &parameters, &inputs, gain).is_near_kink {
            kept.push(row);
        }
        if kept.len() == batch.length as usize {
            return kept;
        }
    }
    panic!("in case {}, most rows are at a kink", case.seed);
}

fn only_batch(plans: &[BatchPlan], index: usize) -> Vec<BatchPlan> {
    let cut = |plan: &BatchPlan| BatchPlan {
        rows: plan.rows.clone(),
        batches: plan.batches.get(index).into_iter().copied().collect(),
    };
    plans.iter().map(cut).collect()
}

fn download(stack: &Stack) -> State<Vec<f32>> {
    stack.state.clone().map(to_floats)
}

fn upload(stack: &mut Stack, state: &State<Vec<f32>>) {
    stack.state = state.clone().map(|values| stack.upload(values));
}

fn all_outputs(case: &Case, step: &dyn Step, stack: &Stack) -> Vec<f32> {
    let rows = case.dataset.all_own_rows();
    step.outputs(stack, &[&rows[..]; ALL_RUNS.len()]).concat()
}

#[track_caller]
fn assert_same_moments(found: &State<Vec<f32>>, expected: &State<Vec<f32>>, context: &str) {
    assert_close(&found.first_moment, &expected.first_moment, SUM_TOLERANCE, &format!("{context}, first moment"));
    // Its root is in the gradient's units.
    let roots = |state: &State<Vec<f32>>| state.second_moment.iter().map(|square| square.sqrt()).collect::<Vec<_>>();
    assert_close(&roots(found), &roots(expected), SUM_TOLERANCE, &format!("{context}, second moment"));
}
