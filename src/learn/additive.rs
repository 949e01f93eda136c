//! The additive model: a curve for each number, and an effect for each level.

use serde_json::json;

use super::{Batch, Cost, Fitting, JobHandle, Learned, Learner, Shared};
use crate::evaluate::Rung;
use crate::linear::LinearFit;
use crate::plan::{RunSpec, Study};
use crate::{Result, additive};

pub(super) struct AdditiveLearner;

impl Learner for AdditiveLearner {
    fn rung(&self) -> Rung {
        Rung::Additive
    }

    fn cost(&self, study: &Study) -> Result<Cost> {
        let cost = additive::cost(&study.dataset);
        Ok(Cost { runs_per_job: 1, passes: cost.passes, working_floats: cost.working_floats, history_floats: 0.0 })
    }

    fn fit(&self, runs: &[RunSpec], shared: &Shared, job: &JobHandle) -> Result<Batch> {
        Batch::one_by_one(runs, job, |run| {
            let view = shared.view(run.split);
            let key = shared.study.splits[run.split].key.named("additive");
            let LinearFit { pipeline, penalty, converged } = additive::fit(view.sample(), &view.basis(), key);
            Ok(Learned { converged, ..Learned::baseline(pipeline, penalty, run, &view, shared)? })
        })
    }

    fn describe(&self, _study: &Study, fitted: Fitting) -> serde_json::Value {
        json!({ "penalty": fitted.regularisation })
    }
}
