//! A candidate whose runs have all ended: its predictions, its models and its figures.

use rayon::prelude::*;

use super::round::{Entry, ScoredRound};
use super::shapes::SavedFits;
use super::{CandidateResult, MemberWeight};
use crate::config::Metric;
use crate::evaluate::{Contender, HeldOutModel, Rung, Standing};
use crate::learn::{Candidate, Fitting};
use crate::model::Pipeline;
use crate::plan::{Round, SplitId, Study};
use crate::summaries::{mean, quantile};
use crate::sweep::{Fit, Record};
use crate::task::{Scores, Truth};

/// The rounds of a study.
pub(super) struct Rounds<'a> {
    pub comparing: ScoredRound<'a>,
    pub choosing: Option<ScoredRound<'a>>,
}

#[derive(Clone, Copy)]
pub(super) enum Stage {
    Comparing,
    Choosing,
}

impl<'a> Rounds<'a> {
    /// With the first `repeats` of those that were planned.
    pub fn new(study: &'a Study, repeats: usize) -> Self {
        let scored = |round: &Round| ScoredRound::new(study, round.first_repeats(repeats));
        Self { comparing: scored(&study.splits.comparing), choosing: study.splits.choosing.as_ref().map(scored) }
    }

    pub fn get(&self, stage: Stage) -> Option<&ScoredRound<'a>> {
        match stage {
            Stage::Comparing => Some(&self.comparing),
            Stage::Choosing => self.choosing.as_ref(),
        }
    }
}

/// A model with the split that it was fitted on.
pub(super) struct FoldModel {
    pub split: SplitId,
    pub pipeline: Pipeline,
}

#[derive(Default)]
pub(super) struct Finalist {
    pub name: String,
    pub rung: Rung,
    /// Of a single network.
    pub hidden: Vec<usize>,
    pub size: Option<usize>,
    pub parameters: usize,
    pub members: Vec<MemberWeight>,
    pub competes: bool,
    pub comparing: Entry,
    pub choosing: Entry,
    /// Fitted on all rows; `None` if that failed.
    pub saved: Option<Pipeline>,
    /// Every seed that was kept on all rows, where the geometry needs them.
    pub other_seeds: Vec<Pipeline>,
    /// Of the first repeat and seed.
    pub fold_models: Vec<FoldModel>,
    /// What the saved model says of how it was fitted.
    pub description: serde_json::Value,
    pub runs: RunFacts,
}

/// What the runs themselves showed.
#[derive(Default)]
pub(super) struct RunFacts {
    pub failed: usize,
    /// The earliest epoch in which one diverged.
    pub diverged_in: Option<usize>,
    /// Of the saved model: its loss and confusion where it was scored on all rows, and how it was fitted.
    pub saved_loss: Option<f64>,
    pub saved_confusion: Vec<Vec<usize>>,
    pub saved_fitting: Fitting,
    /// Of each split that was compared.
    pub fittings: Vec<Fitting>,
    pub all_stop_early: bool,
    pub training_loss: Option<f64>,
    pub history: Vec<f32>,
}

impl Finalist {
    pub fn all(study: &Study, candidates: &[Candidate], records: Vec<Record>, rounds: &Rounds) -> Vec<Self> {
        let finalist = |(record, candidate): (Record, &Candidate)| Self::new(study, candidate, record, rounds);
        records.into_par_iter().zip(candidates).map(finalist).collect()
    }

    pub fn new(study: &Study, candidate: &Candidate, record: Record, rounds: &Rounds) -> Self {
        let Record { mut fits, history } = record;
        let learner = &candidate.learner;
        let splits = &study.splits;
        let comparing = rounds.comparing.take_entry(&mut fits, learner.seeds(study));
        let choosing = rounds.choosing.as_ref().map(|round| round.take_entry(&mut fits, 1)).unwrap_or_default();
        let on_all_rows = || fits.iter().filter(|fit| fit.run.split == splits.on_all_rows());
        // Scores on a test file must not choose among seeds.
        let saved = match study.settings.scheme.holds_out() {
            true => on_all_rows().find(|fit| fit.pipeline.is_some()),
            false => Fit::least_loss(on_all_rows()),
        };
        let first_seeds = || fits.iter().filter(|fit| fit.run.seed == 0);
        let in_first_repeat = first_seeds().filter(|fit| splits.comparing.first_repeat().contains(&fit.run.split));
        let fold_model = |fit: &Fit| Some(FoldModel { split: fit.run.split, pipeline: fit.pipeline.clone()? });
        let runs = RunFacts {
            failed: fits.iter().filter(|fit| fit.has_failed()).count(),
            diverged_in: fits.iter().filter_map(|fit| Some(fit.divergence()?.epoch)).min(),
            saved_loss: saved.and_then(|fit| Some(fit.scores?.loss())),
            saved_confusion: saved.map(|fit| fit.confusion.clone()).unwrap_or_default(),
            saved_fitting: saved.map(|fit| fit.fitting).unwrap_or_default(),
            fittings: first_seeds().filter(|fit| fit.scores.is_some()).map(|fit| fit.fitting).collect(),
            all_stop_early: fits.iter().all(|fit| fit.fitting.stops_early || fit.has_diverged()),
            training_loss: mean(fits.iter().filter_map(|fit| fit.training_loss)),
            history: history.iter().map(|epoch| (epoch.sum / epoch.runs) as f32).collect(),
        };
        let saved = saved.and_then(|fit| fit.pipeline.clone());
        Self {
            name: candidate.name.clone(),
            rung: learner.rung(),
            hidden: candidate.shape.hidden().to_vec(),
            size: candidate.size,
            // A linear model's count is its shape's, since the per-class rule keeps only its variates' weights.
            parameters: saved
                .as_ref()
                .filter(|_| learner.rung() != Rung::Linear)
                .map_or(candidate.shape.parameters(), |saved| saved.body.parameters()),
            members: Vec::new(),
            competes: learner.competes(),
            comparing,
            choosing,
            saved,
            other_seeds: on_all_rows()
                .filter(|_| study.settings.studies_circle)
                .filter_map(|fit| fit.pipeline.clone())
                .collect(),
            fold_models: in_first_repeat.filter_map(fold_model).collect(),
            description: learner.describe(study, runs.saved_fitting),
            runs,
        }
    }

    pub fn is_single_network(&self) -> bool {
        !self.hidden.is_empty()
    }

    pub fn entry(&self, stage: Stage) -> &Entry {
        match stage {
            Stage::Comparing => &self.comparing,
            Stage::Choosing => &self.choosing,
        }
    }

    /// `None` if it cannot be compared on held-out rows.
    pub fn contender(&self, stage: Stage) -> Option<Contender<'_>> {
        let entry = self.entry(stage);
        (self.competes && !entry.passes.is_empty()).then_some(Contender {
            name: &self.name,
            rung: self.members.is_empty().then_some(self.rung),
            depth: self.hidden.len(),
            size: self.size,
            parameters: self.parameters,
            scores: entry.scores?,
            split_scores: &entry.split_scores,
            passes: &entry.passes,
        })
    }

    pub fn saved_fits(&self) -> SavedFits<'_> {
        SavedFits { saved: self.saved.as_ref(), on_all_rows: self.other_seeds.iter().collect() }
    }

    pub fn held_out_models<'a>(&'a self, study: &'a Study) -> Vec<HeldOutModel<'a>> {
        let with_rows =
            |model: &'a FoldModel| HeldOutModel { pipeline: &model.pipeline, rows: &study.splits[model.split].test };
        self.fold_models.iter().map(with_rows).collect()
    }

    /// `standing` is there if it was in the contest.
    pub fn summarise(&self, truth: &Truth, metric: Metric, standing: Option<Standing>) -> CandidateResult {
        let entry = &self.comparing;
        let range = |metric: Metric| {
            let at = |share: f64| quantile(entry.run_scores.iter().filter_map(|scores| scores.get(metric)), share);
            Some([at(0.0)?, at(0.5)?, at(1.0)?])
        };
        let mut scores = entry.scores;
        // On one fold, most of the gap in a bin would be chance.
        let gaps = entry.passes.iter().filter_map(|pass| Some(truth.with_probabilities(pass)?.calibration_error()));
        if let (Some(Scores::Classes(scores)), Some(pooled)) = (&mut scores, mean(gaps)) {
            scores.calibration_error = pooled;
        }
        CandidateResult {
            name: self.name.clone(),
            rung: self.rung,
            members: self.members.clone(),
            hidden: self.hidden.clone(),
            size: self.size,
            parameters: self.parameters,
            scores,
            training_loss: self.runs.training_loss,
            score: standing.map(|standing| standing.score).or_else(|| scores?.get(metric)),
            interval: standing.map(|standing| standing.interval),
            accuracy_range: range(Metric::Accuracy),
            rmse_range: range(Metric::Rmse),
            runs: entry.run_scores.len(),
            perfect_runs: entry.run_scores.iter().filter(|scores| scores.get(Metric::Accuracy) == Some(1.0)).count(),
            failed_runs: self.runs.failed,
            confusion: entry
                .passes
                .first()
                .map_or_else(|| self.runs.saved_confusion.clone(), |pass| truth.confusion(pass)),
            split_scores: entry.split_scores.clone(),
            regularisation: self.runs.saved_fitting.regularisation,
            geometry: None,
            history: self.runs.history.clone(),
        }
    }
}
