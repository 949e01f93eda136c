//! The penalised baselines: logistic regression for classes, ridge regression for a number, and the lasso for both.

use serde_json::json;

use super::{Batch, Cost, Fitting, JobHandle, Learned, Learner, Shared};
use crate::Result;
use crate::config::Task;
use crate::evaluate::Rung;
use crate::linear::{LinearFit, lasso, penalised};
use crate::plan::{RunSpec, Study};

const LOGISTIC_PASSES: usize = 200;
/// L-BFGS keeps this many floats for each weight.
const FLOATS_PER_WEIGHT: f64 = 150.0;

pub(super) struct PenalisedLearner {
    pub task: Task,
    pub is_sparse: bool,
}

impl Learner for PenalisedLearner {
    fn rung(&self) -> Rung {
        Rung::Linear
    }

    fn cost(&self, study: &Study) -> Result<Cost> {
        if self.task == Task::Regression {
            return super::cca::decomposition_cost(study);
        }
        let weights = (study.dataset.inputs.width() + 1) * study.dataset.targets.outputs();
        let working_floats = FLOATS_PER_WEIGHT * weights as f64;
        Ok(Cost { runs_per_job: 1, passes: LOGISTIC_PASSES, working_floats, history_floats: 0.0 })
    }

    fn fit(&self, runs: &[RunSpec], shared: &Shared, job: &JobHandle) -> Result<Batch> {
        Batch::one_by_one(runs, job, |run| {
            let view = shared.view(run.split);
            let key = shared.study.splits[run.split].key.named("penalty");
            let LinearFit { pipeline, penalty, converged } =
                if self.is_sparse { lasso(view.sample(), key).fit } else { penalised(view.sample(), key) };
            Ok(Learned { converged, ..Learned::baseline(pipeline, penalty, run, &view, shared)? })
        })
    }

    fn describe(&self, _study: &Study, fitted: Fitting) -> serde_json::Value {
        json!({ "penalty": fitted.regularisation })
    }
}
