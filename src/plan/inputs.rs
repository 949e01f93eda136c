//! How networks read a table's numbers.

use crate::config::{Config, RecipeName, Strength};
use crate::dataset::Dataset;
use crate::model::{Model, RampCounts};
use crate::train::Recipe;

const MOST_RAMPS_EACH: usize = 20;
/// Ramps add to the first layer's cost, and few rows cannot fill many.
const MOST_RAMPS: usize = 256;
const ROWS_PER_RAMP: usize = 4;
/// Each ramp is one more column of the matrix that networks train on.
const MOST_RAMP_CELLS: usize = 100_000_000;

pub(crate) struct NetworkInputs {
    /// Whether numbers are held within fences.
    pub has_fences: bool,
    /// Whether they also come as ramps; `None` lets each split choose.
    pub curves: Option<bool>,
    pub ramps: RampCounts,
    /// Those of the checkpoint that training starts from.
    inherited_sources: Option<Vec<u32>>,
}

impl NetworkInputs {
    /// `predicts` is false for a study that only shows what networks can fit.
    pub(super) fn new(
        config: &Config,
        recipe: &Recipe,
        dataset: &Dataset,
        start: Option<&Model>,
        predicts: bool,
    ) -> Self {
        let is_tuned = recipe.name == RecipeName::Tuned && predicts;
        // Networks that are matched in parameters must all keep the inputs that they were matched on.
        let may_choose = is_tuned && recipe.strength == Strength::Auto && config.model.parameters.is_none();
        let mut curves = config.model.curves.or((!may_choose).then_some(false));
        let mut ramps = RampCounts(vec![0; dataset.inputs.width()]);
        if curves != Some(false) && start.is_none() {
            let rows = dataset.own_rows;
            let budget = MOST_RAMPS.min(rows / ROWS_PER_RAMP).min(MOST_RAMP_CELLS / rows);
            ramps = RampCounts::new(&dataset.inputs, &dataset.all_own_rows(), MOST_RAMPS_EACH, budget);
        }
        if ramps.0.iter().all(|&count| count == 0) {
            curves = Some(false);
        }
        let first_network = start.and_then(|start| start.networks().next());
        let inherited_sources =
            first_network.map(|member| member.explicit_pieces().iter().map(|piece| piece.source).collect());
        Self { has_fences: is_tuned || curves == Some(true), curves, ramps, inherited_sources }
    }

    /// For each of a network's inputs, the table's input that it is a function of.
    pub fn sources(&self, curves: bool) -> Vec<u32> {
        match &self.inherited_sources {
            Some(sources) => sources.clone(),
            None if curves => self.ramps.sources(),
            None => (0..self.ramps.0.len() as u32).collect(),
        }
    }

    /// The most inputs that a network may have.
    pub fn widest(&self) -> usize {
        self.sources(self.curves != Some(false)).len()
    }
}
