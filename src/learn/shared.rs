//! What all learners read: the study, and what is fitted once for each split.

use rayon::prelude::*;

use crate::Backend;
use crate::cca::Sample;
use crate::config::RecipeName;
use crate::dataset::Scaling;
use crate::plan::{SplitId, Study};
use crate::task::Head;
use crate::train::{Matrix, SetSpec, Steps, TrainingSet};

/// Fitted on one split's training rows.
pub(crate) struct SplitData {
    standard: Scaling,
    /// The encoder and the head of its networks.
    pub(super) encoder: Scaling,
    pub(super) head: Head,
    pub(super) set: TrainingSet,
}

impl SplitData {
    /// The one copy of the inputs that all runs train on, and each split's view of it.
    pub fn prepare(study: &Study) -> (Matrix, Vec<Self>) {
        let Study { dataset, splits, settings, start, .. } = study;
        let ids: Vec<SplitId> = splits.ids().collect();
        let standards: Vec<Scaling> =
            ids.par_iter().map(|&id| Scaling::standardise(&dataset.inputs, &splits[id].train)).collect();
        let matrix = Matrix::new(dataset, &standards[splits.on_all_rows().index()]);
        let of_split = |(standard, id): (Scaling, SplitId)| {
            let rows = &splits[id].train;
            let encoder = match (start, settings.recipe.name) {
                (Some(start), _) => start.pipeline.encoder.clone(),
                (None, RecipeName::Tuned) => standard.with_unit_indicators(&dataset.inputs),
                (None, RecipeName::Plain) => standard.clone(),
            };
            let head = start.as_ref().map_or_else(|| Head::fit(&dataset.targets, rows), |start| start.pipeline.head);
            let spec = SetSpec { rows, scaling: &encoder, head, key: splits[id].key.named("validation") };
            let set = TrainingSet::new(dataset, &matrix, &settings.recipe, spec);
            Self { standard, encoder, head, set }
        };
        let data = standards.into_par_iter().zip(ids).map(of_split).collect();
        (matrix, data)
    }
}

pub(crate) struct Shared<'a> {
    pub study: &'a Study,
    /// Where f64 work runs.
    pub(super) host: Backend,
    pub(super) steps: Steps<'a>,
    splits: &'a [SplitData],
}

impl<'a> Shared<'a> {
    pub fn new(study: &'a Study, matrix: &'a Matrix, splits: &'a [SplitData]) -> Self {
        let steps = Steps::new(&study.backend, study.settings.recipe.step, matrix);
        Self { study, host: study.backend.host(), steps, splits }
    }

    pub(super) fn split(&self, id: SplitId) -> &SplitData {
        &self.splits[id.index()]
    }

    /// A split's training rows, for a fit in f64.
    pub(super) fn sample(&self, id: SplitId) -> Sample<'_> {
        let Study { dataset, splits, .. } = self.study;
        Sample { dataset, rows: &splits[id].train, standard: &self.split(id).standard, device: &self.host.device }
    }
}
