//! One candidate's figures, and its saved model.

use super::CandidateResult;
use super::round::Entry;
use super::shapes::SavedFits;
use crate::config::{DataConfig, Metric};
use crate::evaluate::{HeldOutModel, Standing};
use crate::learn::Candidate;
use crate::model::{Model, Provenance, SeenRows};
use crate::plan::Study;
use crate::summaries::{mean, quantile};
use crate::sweep::{Fit, Record};
use crate::task::{Band, Scores, Truth};

/// A candidate with its runs.
#[derive(Clone, Copy)]
pub(crate) struct Runs<'a> {
    pub study: &'a Study,
    pub candidate: &'a Candidate,
    pub record: &'a Record,
}

impl<'a> Runs<'a> {
    fn on_all_rows(self) -> impl Iterator<Item = &'a Fit> {
        self.record.fits.iter().filter(move |fit| fit.run.split == self.study.splits.on_all_rows())
    }

    /// The run whose model is saved.
    pub(super) fn saved(self) -> Option<&'a Fit> {
        // Scores on a test file must not choose among seeds.
        match self.study.settings.scheme.holds_out() {
            true => self.on_all_rows().find(|fit| fit.pipeline.is_some()),
            false => Fit::least_loss(self.on_all_rows()),
        }
    }

    pub(super) fn saved_fits(self) -> SavedFits<'a> {
        let on_all_rows = self.on_all_rows().filter_map(|fit| fit.pipeline.as_ref()).collect();
        SavedFits { saved: self.saved().and_then(|fit| fit.pipeline.as_ref()), on_all_rows }
    }

    /// The kept models of the first repeat.
    pub(super) fn held_out_models(self) -> Vec<HeldOutModel<'a>> {
        let splits = &self.study.splits;
        let is_first = |fit: &&Fit| fit.run.seed == 0 && splits.comparing.first_repeat().contains(&fit.run.split);
        let model =
            |fit: &'a Fit| Some(HeldOutModel { pipeline: fit.pipeline.as_ref()?, rows: &splits[fit.run.split].test });
        self.record.fits.iter().filter(is_first).filter_map(model).collect()
    }

    /// `standing` is there if the candidate was in the contest.
    pub(super) fn summarise(self, entry: &Entry, truth: &Truth, standing: Option<Standing>) -> CandidateResult {
        let Candidate { name, shape, size, learner } = self.candidate;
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
        let saved_confusion = || self.saved().map(|fit| fit.confusion.clone()).unwrap_or_default();
        CandidateResult {
            name: name.clone(),
            rung: learner.rung(),
            hidden: shape.hidden().to_vec(),
            size: *size,
            parameters: shape.parameters(),
            scores,
            score: standing.map(|standing| standing.score).or_else(|| scores?.get(self.study.settings.criteria.metric)),
            interval: standing.map(|standing| standing.interval),
            accuracy_range: range(Metric::Accuracy),
            rmse_range: range(Metric::Rmse),
            runs: entry.run_scores.len(),
            perfect_runs: entry.run_scores.iter().filter(|scores| scores.get(Metric::Accuracy) == Some(1.0)).count(),
            failed_runs: self.record.fits.iter().filter(|fit| fit.has_failed()).count(),
            confusion: entry.passes.first().map_or_else(saved_confusion, |pass| truth.confusion(pass)),
            split_scores: entry.split_scores.clone(),
            regularisation: self.saved().and_then(|fit| fit.regularisation),
            geometry: None,
            history: self.record.history.iter().map(|epoch| (epoch.sum / epoch.runs) as f32).collect(),
        }
    }
}

/// What the saved models of one study have in common.
pub(crate) struct Packager {
    /// `None` if the study started from a checkpoint that does not say what it saw.
    seen: Option<SeenRows>,
    /// It depends only on the table, so it is found for the first model.
    fits_f32: Option<bool>,
}

impl Packager {
    pub fn new(study: &Study) -> Self {
        let earlier = study.start.as_ref().map_or(Some(SeenRows::default()), |start| start.seen.clone());
        let own_hashes = || {
            let mut hashes = study.dataset.inputs.row_hashes();
            hashes.truncate(study.dataset.own_rows);
            hashes
        };
        Self { seen: earlier.map(|earlier| earlier.and(&own_hashes())), fits_f32: None }
    }

    /// `None` if the candidate could not be fitted on all rows.
    pub fn model(&mut self, runs: Runs, band: Option<Band>) -> Option<Model> {
        let Study { dataset, settings, backend, .. } = runs.study;
        let saved = runs.saved()?;
        let pipeline = saved.pipeline.clone()?;
        let provenance = Provenance {
            name: runs.candidate.name.clone(),
            version: crate::VERSION.into(),
            backend: backend.name().into(),
            rows: dataset.own_rows,
            rows_hash: dataset.rows_hash.clone(),
            seed: settings.seed,
            settings: runs.candidate.learner.describe(runs.study, saved.regularisation),
        };
        Some(Model {
            schema: dataset.schema.clone(),
            decision: settings.decision,
            band,
            seen: self.seen.clone().filter(|_| runs.candidate.is_network()),
            fits_f32: *self.fits_f32.get_or_insert_with(|| dataset.inputs.fit_f32(dataset.own_rows, &pipeline.encoder)),
            pipeline,
            reading: DataConfig::default().or_dialect_of(&settings.as_config().data),
            provenance,
            loaded_from: None,
        })
    }
}
