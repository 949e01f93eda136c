//! How networks read a table's numbers.

use crate::config::{Config, RecipeName, Strength, Task};
use crate::dataset::Dataset;
use crate::model::{Member, Model, RampCounts};
use crate::train::Recipe;

/// A number as a target follows fine bends that classes do not show.
const MOST_RAMPS_EACH_FOR_CLASSES: usize = 12;
const MOST_RAMPS_EACH_FOR_NUMBERS: usize = 20;
/// Ramps add to the first layer's cost, and few rows cannot fill many.
const MOST_RAMPS: usize = 256;
const ROWS_PER_RAMP: usize = 4;
/// Each ramp is one more column of the matrix that networks train on.
const MOST_RAMP_CELLS: usize = 100_000_000;
/// With more inputs than this, and more than rows, networks read only the most telling: so many, or one for each two rows.
const MOST_UNSCREENED: usize = 1000;
const FEWEST_SCREENED: usize = 256;

pub(crate) struct NetworkInputs {
    /// Whether numbers are held within fences.
    pub has_fences: bool,
    /// Whether they also come as ramps; `None` lets each split choose.
    pub curves: Option<bool>,
    pub ramps: RampCounts,
    /// How many inputs each split picks for its networks, if they do not read all.
    pub screened: Option<usize>,
    /// Those of the checkpoint that training starts from, without ramps and with them.
    inherited_sources: [Option<Vec<u32>>; 2],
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
        let width = dataset.inputs.width();
        let is_too_wide =
            may_choose && start.is_none() && curves != Some(true) && width > MOST_UNSCREENED.max(dataset.own_rows);
        let screened = is_too_wide.then(|| FEWEST_SCREENED.max(dataset.own_rows / 2));
        let mut ramps = RampCounts(vec![0; width]);
        if curves != Some(false) && start.is_none() && !is_too_wide {
            let rows = dataset.own_rows;
            let budget = MOST_RAMPS.min(rows / ROWS_PER_RAMP).min(MOST_RAMP_CELLS / rows);
            let most = match dataset.targets.task() {
                Task::Classification => MOST_RAMPS_EACH_FOR_CLASSES,
                Task::Regression => MOST_RAMPS_EACH_FOR_NUMBERS,
            };
            ramps = RampCounts::new(&dataset.inputs, &dataset.all_own_rows(), most, budget);
        }
        if ramps.0.iter().all(|&count| count == 0) {
            curves = Some(false);
        }
        let inherited = || start.into_iter().flat_map(Model::networks);
        let of_kind = |ramps: bool| inherited().filter(move |member| member.has_ramps(width) == ramps);
        if start.is_some() {
            // The commoner kind is the usual one and the others are twins. Of two, the weightier is the usual.
            let with_ramps = of_kind(true).count();
            let first_has_ramps = inherited().next().is_some_and(|member| member.has_ramps(width));
            curves = Some(with_ramps + usize::from(first_has_ramps) > of_kind(false).count());
        }
        let sources_of = |member: &Member| member.explicit_pieces().iter().map(|piece| piece.source).collect();
        let inherited_sources = [false, true].map(|ramps| of_kind(ramps).next().map(sources_of));
        Self { has_fences: is_tuned || curves == Some(true), curves, ramps, screened, inherited_sources }
    }

    /// For each of a network's inputs, the table's input that it is a function of.
    pub fn sources(&self, curves: bool) -> Vec<u32> {
        match &self.inherited_sources[usize::from(curves)] {
            Some(sources) => sources.clone(),
            None if curves => self.ramps.sources(),
            None => (0..self.ramps.0.len() as u32).collect(),
        }
    }

    /// The most inputs that a network may have.
    pub fn widest(&self) -> usize {
        self.screened.unwrap_or_else(|| self.sources(true).len())
    }
}
