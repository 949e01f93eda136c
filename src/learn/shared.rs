//! What all learners read: the study, the matrices that networks train on, and each split's view of the table.

use std::borrow::Cow;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::Tuning;
use super::reading::Reading;
use crate::Backend;
use crate::cca::Sample;
use crate::dataset::{Dataset, Scaling};
use crate::model::Basis;
use crate::plan::{Architecture, SplitId, Study};
use crate::train::{Matrix, Steps};

/// The copies of the inputs that all runs train on.
pub(crate) struct Matrices {
    /// One for each split, unless each has a table of its own.
    standards: Vec<Scaling>,
    straight: Option<Matrix>,
    /// With a further column for each ramp.
    curved: Option<Matrix>,
}

impl Matrices {
    pub fn new(study: &Study) -> Self {
        let Study { dataset, splits, settings, .. } = study;
        if has_table_per_split(study) {
            return Self { standards: Vec::new(), straight: None, curved: None };
        }
        let ids: Vec<SplitId> = splits.ids().collect();
        let standardise = |&id: &SplitId| Scaling::standardise(&dataset.inputs, &splits[id].train);
        let standards: Vec<Scaling> = ids.par_iter().map(standardise).collect();
        let matrix = |curves: bool| {
            let is_read =
                |network: &Architecture| settings.inputs.curves.is_none_or(|usual| usual ^ network.is_twin == curves);
            let is_needed = !has_matrix_per_split(study) && settings.networks.iter().any(is_read);
            is_needed.then(|| shared_matrix(study, &standards[splits.on_all_rows().index()], curves))
        };
        Self { straight: matrix(false), curved: matrix(true), standards }
    }
}

/// Level effects are fitted to targets, so each split must have its own. A checkpoint brings fixed ones.
fn has_table_per_split(study: &Study) -> bool {
    study.dataset.has_level_effects() && study.start.is_none()
}

pub(super) fn has_matrix_per_split(study: &Study) -> bool {
    has_table_per_split(study) || study.settings.inputs.screened.is_some()
}

fn shared_matrix(study: &Study, standard: &Scaling, curves: bool) -> Matrix {
    let dataset = &study.dataset;
    let inputs = &study.settings.inputs;
    // Scaled by a spread that holds a wild value, the ordinary ones could be too small for an f32.
    let robust = inputs.has_fences.then(|| Basis::fit(&dataset.inputs, &dataset.all_own_rows(), standard).scaling);
    Matrix::new(dataset, robust.as_ref().unwrap_or(standard)).with_sources(&inputs.sources(curves))
}

pub(crate) struct Shared<'a> {
    pub study: &'a Study,
    /// Where f64 work runs.
    pub host: Backend,
    standards: &'a [Scaling],
    straight: Option<Steps<'a>>,
    curved: Option<Steps<'a>>,
    /// For each split, without ramps and with them.
    readings: Vec<[OnceLock<Reading>; 2]>,
    /// For each split, once its pilot has run.
    pub(super) tunings: Vec<OnceLock<Tuning>>,
}

/// The table as one split sees it.
pub(super) struct View<'a> {
    pub dataset: Cow<'a, Dataset>,
    pub rows: &'a [u32],
    /// Standardises those rows.
    pub standard: Cow<'a, Scaling>,
    host: &'a Backend,
}

impl<'a> Shared<'a> {
    pub fn new(study: &'a Study, matrices: &'a Matrices) -> Self {
        let steps = |matrix: &'a Matrix| Steps::new(&study.backend, study.settings.recipe.step, matrix);
        Self {
            study,
            host: study.backend.host(),
            standards: &matrices.standards,
            straight: matrices.straight.as_ref().map(steps),
            curved: matrices.curved.as_ref().map(steps),
            readings: study.splits.ids().map(|_| Default::default()).collect(),
            tunings: study.splits.ids().map(|_| OnceLock::new()).collect(),
        }
    }

    pub(super) fn view(&self, id: SplitId) -> View<'_> {
        let rows = &self.study.splits[id].train;
        let host = &self.host;
        match self.standards.get(id.index()) {
            Some(standard) => {
                View { dataset: Cow::Borrowed(&self.study.dataset), rows, standard: Cow::Borrowed(standard), host }
            }
            None => {
                let dataset = self.study.dataset.with_level_effects_of(rows);
                let standard = Cow::Owned(Scaling::standardise(&dataset.inputs, rows));
                View { dataset: Cow::Owned(dataset), rows, standard, host }
            }
        }
    }

    /// `view` is the split's.
    pub(super) fn reading(&self, id: SplitId, view: &View, curves: bool) -> &Reading {
        let known = &self.readings[id.index()][usize::from(curves)];
        // It is made outside the lock, since a thread that waits on its own parallel work may take up another job.
        known.get().unwrap_or_else(|| {
            let reading = Reading::new(self.study, view, curves);
            known.get_or_init(|| reading)
        })
    }

    /// Lends the steps over a matrix that fits `view`: the shared one, or else one of its own.
    pub(super) fn with_steps<T>(&self, id: SplitId, view: &View, curves: bool, work: impl FnOnce(&Steps) -> T) -> T {
        if let Some(steps) = if curves { &self.curved } else { &self.straight } {
            return work(steps);
        }
        let matrix = self.reading(id, view, curves).matrix(view);
        work(&Steps::new(&self.study.backend, self.study.settings.recipe.step, &matrix))
    }
}

impl View<'_> {
    /// For a fit in f64.
    pub fn sample(&self) -> Sample<'_> {
        Sample { dataset: &self.dataset, rows: self.rows, standard: &self.standard, device: &self.host.device }
    }

    pub fn basis(&self) -> Basis {
        Basis::fit(&self.dataset.inputs, self.rows, &self.standard)
    }
}
