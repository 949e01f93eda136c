//! The candidates that a study compares, each behind one seam.

mod additive;
mod cca;
mod linear;
mod network;
mod pilot;
mod reading;
mod screening;
mod shared;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use self::additive::AdditiveLearner;
use self::cca::CcaLearner;
use self::linear::PenalisedLearner;
use self::network::NetworkLearner;
pub use self::pilot::Tuning;
use self::shared::View;
pub(crate) use self::shared::{Matrices, Shared};
use crate::config::{CcaRule, Task};
use crate::evaluate::Rung;
use crate::linear::may_be_sparse;
use crate::model::{Pipeline, Shape};
use crate::plan::{Architecture, RunSpec, Study};
use crate::{Cancellation, Result};

/// A way to fit a model to a split.
pub(crate) trait Learner: Send + Sync {
    fn rung(&self) -> Rung;

    /// Whether its score counts for its rung in a verdict, and it may be recommended.
    fn competes(&self) -> bool {
        true
    }

    /// Initialisations on each split that is compared.
    fn seeds(&self, _study: &Study) -> usize {
        1
    }

    /// An error if this backend or its limits rule the learner out.
    fn cost(&self, study: &Study) -> Result<Cost>;

    /// One outcome for each run, in order.
    fn fit(&self, runs: &[RunSpec], shared: &Shared, job: &JobHandle) -> Result<Batch>;

    /// What a checkpoint says of how it was fitted.
    fn describe(&self, study: &Study, fitted: Fitting) -> serde_json::Value;
}

/// What one learner's runs need. It follows from the study alone.
pub(crate) struct Cost {
    /// The runs that are fitted and stored together.
    pub runs_per_job: usize,
    /// Over the training rows, roughly.
    pub passes: usize,
    /// In memory while a run is fitted.
    pub working_floats: f64,
    /// In memory for each job that has ended.
    pub history_floats: f64,
}

/// How a learner reports on one job while it lasts.
pub(crate) struct JobHandle<'a> {
    /// Where a long job keeps its place.
    pub state: Option<StateFile>,
    /// Hears of each further share of the job that is done.
    pub advanced: &'a dyn Fn(f64),
    pub cancellation: &'a Cancellation,
}

pub(crate) struct StateFile {
    pub path: PathBuf,
    /// The experiment and the job, so that no other takes it up.
    pub owner: String,
}

/// The outcomes of one job.
pub(crate) struct Batch {
    pub outcomes: Vec<std::result::Result<Learned, Divergence>>,
    /// The time spent on training networks, which is reported apart from the rest.
    pub training_seconds: f64,
}

/// A run whose numbers ceased to be finite.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Divergence {
    /// From 1.
    pub epoch: usize,
}

pub(crate) struct Learned {
    pub pipeline: Pipeline,
    /// The body's outputs for the split's test rows, `[rows, outputs]`.
    pub outputs: Vec<f32>,
    pub converged: bool,
    /// The mean training loss in each epoch.
    pub history: Vec<f32>,
    pub fitting: Fitting,
}

/// What one run settled for itself.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Fitting {
    /// A baseline's ridge or penalty.
    pub regularisation: Option<f64>,
    /// A network's.
    pub tuning: Option<Tuning>,
    /// Whether rows were set aside to judge when to stop.
    pub stops_early: bool,
}

impl Learned {
    /// A model with no hidden layer, whose outputs are found here.
    fn baseline(pipeline: Pipeline, regularisation: f64, run: RunSpec, view: &View, shared: &Shared) -> Result<Self> {
        let outputs = pipeline.on(&shared.host)?.outputs(&view.dataset.inputs, &shared.study.splits[run.split].test)?;
        let fitting = Fitting { regularisation: Some(regularisation), ..Fitting::default() };
        Ok(Self { pipeline, outputs, converged: true, history: Vec::new(), fitting })
    }
}

impl Batch {
    fn one_by_one(runs: &[RunSpec], job: &JobHandle, fit: impl Fn(RunSpec) -> Result<Learned>) -> Result<Self> {
        let outcomes = runs.iter().map(|&run| fit(run).map(Ok)).collect::<Result<_>>()?;
        (job.advanced)(1.0);
        Ok(Self { outcomes, training_seconds: 0.0 })
    }
}

pub(crate) struct Candidate {
    pub name: String,
    /// On the table's own inputs.
    pub shape: Shape,
    /// Its column in the grid of networks.
    pub size: Option<usize>,
    pub learner: Box<dyn Learner>,
}

impl Candidate {
    /// The baselines, the additive model, then the networks.
    pub fn all(study: &Study) -> Vec<Self> {
        let settings = &study.settings;
        let mut candidates = Vec::new();
        if settings.has_baselines {
            candidates.push(Self::baseline("cca", CcaLearner { rule: settings.cca_rule }, study));
            // The per-class rule is not linear, so it cannot stand for linear models in a verdict.
            if settings.cca_rule == CcaRule::PerClass && settings.scheme.holds_out() {
                candidates.push(Self::baseline("cca-pooled", CcaLearner { rule: CcaRule::Pooled }, study));
            }
            candidates.push(Self::penalised(study));
        }
        if settings.has_additive {
            if may_be_sparse(&study.dataset) {
                let task = study.dataset.targets.task();
                candidates.push(Self::baseline("lasso", PenalisedLearner { task, is_sparse: true }, study));
            }
            candidates.push(Self::baseline("additive", AdditiveLearner, study));
        }
        candidates.extend(settings.networks.iter().map(Self::network));
        candidates
    }

    /// The study's first network or, if it has none, the penalised baseline.
    pub fn only(study: &Study) -> Self {
        study.settings.networks.first().map_or_else(|| Self::penalised(study), Self::network)
    }

    fn network(network: &Architecture) -> Self {
        let hidden = network.shape.hidden();
        let learner = Box::new(NetworkLearner { hidden: hidden.to_vec(), is_twin: network.is_twin });
        Self { name: network.name(), shape: network.shape.clone(), size: network.size, learner }
    }

    fn penalised(study: &Study) -> Self {
        let task = study.dataset.targets.task();
        let name = match task {
            Task::Classification => "logistic",
            Task::Regression => "ridge",
        };
        Self::baseline(name, PenalisedLearner { task, is_sparse: false }, study)
    }

    fn baseline(name: &str, learner: impl Learner + 'static, study: &Study) -> Self {
        let shape = Shape::new(study.dataset.inputs.width(), &[], study.dataset.targets.outputs());
        Self { name: name.into(), shape, size: None, learner: Box::new(learner) }
    }

    pub fn is_network(&self) -> bool {
        self.learner.rung() == Rung::Network
    }
}
