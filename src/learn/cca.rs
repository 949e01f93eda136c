//! CCA as a baseline: linear discriminant analysis for classes, and least squares for a number.

use serde_json::json;

use super::{Batch, Cost, Fitting, JobHandle, Learned, Learner, Shared};
use crate::Result;
use crate::cca::{Canonical, check_size};
use crate::config::CcaRule;
use crate::evaluate::Rung;
use crate::plan::{RunSpec, Study};

/// The covariance and its factors, in f64.
const FLOATS_PER_CELL: f64 = 12.0;

pub(super) struct CcaLearner {
    pub rule: CcaRule,
}

/// Of any fit that decomposes the inputs' covariance.
pub(super) fn decomposition_cost(study: &Study) -> Result<Cost> {
    let width = study.dataset.inputs.width();
    check_size(study.dataset.own_rows, width, "use fewer columns, or set output.baselines = false")?;
    let working_floats = FLOATS_PER_CELL * (width * width.min(study.dataset.rows())) as f64;
    Ok(Cost { runs_per_job: 1, passes: width, working_floats, history_floats: 0.0 })
}

impl Learner for CcaLearner {
    fn rung(&self) -> Rung {
        Rung::Linear
    }

    fn competes(&self) -> bool {
        self.rule == CcaRule::Pooled
    }

    fn cost(&self, study: &Study) -> Result<Cost> {
        decomposition_cost(study)
    }

    fn fit(&self, runs: &[RunSpec], shared: &Shared, job: &JobHandle) -> Result<Batch> {
        Batch::one_by_one(runs, job, |run| {
            let view = shared.view(run.split);
            let fit = Canonical::fit(view.sample(), shared.study.settings.cca_ridge);
            let pipeline = match self.rule {
                CcaRule::Pooled => fit.linear(),
                CcaRule::PerClass => fit.per_class(),
            };
            Learned::baseline(pipeline, fit.ridge, run, &view, shared)
        })
    }

    fn describe(&self, _study: &Study, fitted: Fitting) -> serde_json::Value {
        json!({ "rule": self.rule, "ridge": fitted.regularisation })
    }
}
