//! From the records of all runs to the results and the models.

use rayon::prelude::*;

use super::round::ScoredRound;
use super::shapes::Survey;
use super::summary::{Packager, Runs};
use super::{CandidatePredictions, CandidateResult, CcaSummary, FORMAT, HeldOutTable, Pictures, Results, notes};
use crate::cca::{self, Canonical, Sample};
use crate::config::Task;
use crate::dataset::Scaling;
use crate::dataset::Unit;
use crate::evaluate::{
    BinaryScores, Comparison, Contest, Curves, Recommendation, Rung, Shuffling, Verdict, odds_ratios,
};
use crate::learn::Candidate;
use crate::plan::{Scheme, Study};
use crate::random::Key;
use crate::summaries::pick;
use crate::sweep::Record;
use crate::task::{Band, Predicted};
use crate::{Model, Note, Result};

/// With fewer groups or blocks than this, no test can be trusted.
const FEWEST_UNITS: usize = 8;

pub(crate) struct Findings {
    pub results: Results,
    /// Each candidate that could be fitted on all rows.
    pub models: Vec<Model>,
    pub held_out: HeldOutTable,
}

/// A study whose runs have all ended.
struct Finished<'a> {
    study: &'a Study,
    candidates: &'a [Candidate],
    records: Vec<Record>,
    comparing: ScoredRound<'a>,
    choosing: Option<ScoredRound<'a>>,
    key: Key,
}

pub(crate) fn assemble(study: &Study, candidates: &[Candidate], mut records: Vec<Record>) -> Result<Findings> {
    let comparing = ScoredRound::new(study, &study.splits.comparing, candidates, &mut records);
    let choosing = study.splits.choosing.as_ref().map(|round| ScoredRound::new(study, round, candidates, &mut records));
    let key = Key::new(study.settings.seed).named("results");
    let finished = Finished { study, candidates, records, comparing, choosing, key };

    let mut results = finished.compare()?;
    finished.add_diagnostics(&mut results)?;
    let models = finished.models();
    let lacks_band = |model: &Model| model.provenance.name == results.model && !model.has_intervals();
    if results.task == Task::Regression && models.iter().any(lacks_band) {
        results.notes.push(Note::NoInterval);
    }
    let held_out = finished.held_out_table(&results);
    finished.add_whole_table_figures(&mut results, &held_out)?;
    results.notes.extend(notes::cautions(&results, study));
    Ok(Findings { results, models, held_out })
}

impl Finished<'_> {
    fn runs(&self, index: usize) -> Runs<'_> {
        Runs { study: self.study, candidate: &self.candidates[index], record: &self.records[index] }
    }

    fn all_runs(&self) -> impl Iterator<Item = Runs<'_>> {
        (0..self.candidates.len()).map(|index| self.runs(index))
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.candidates.iter().position(|candidate| candidate.name == name)
    }

    /// The scores, the verdict and the model to use.
    fn compare(&self) -> Result<Results> {
        let Study { dataset, settings, .. } = self.study;
        let contest = self.comparing.contest(self.candidates, self.key);
        let summarise = |(runs, entry): (Runs, _)| {
            let standing = contest.as_ref().and_then(|contest| contest.standing(&runs.candidate.name));
            runs.summarise(entry, &self.comparing.held_out.truth, standing)
        };
        let candidates: Vec<CandidateResult> = self.all_runs().zip(&self.comparing.entries).map(summarise).collect();
        let mut notes = notes::failures(&candidates, self.study);
        let recommendation = contest.as_ref().and_then(|contest| self.recommend(contest));
        let model = match &recommendation {
            Some(recommendation) => Some(recommendation.name.clone()),
            None => self.best_fitting().filter(|_| !settings.scheme.holds_out()),
        };
        let model = model.ok_or_else(|| notes::nothing_fitted(&notes))?;

        notes.extend(self.study.notes.iter().cloned());
        notes.extend(contest.as_ref().and_then(|_| self.comparing.reason_to_pool()));
        let units = &self.comparing.held_out.units;
        // Forward splits score only the later blocks, and the floor on errors already allows for how few those are.
        let is_series = matches!((settings.scheme, &units.unit), (Scheme::Forward { .. }, Unit::Block { .. }));
        let count = if is_series { self.study.dataset.units.count } else { units.count };
        let has_enough_units = units.are_rows() || count >= FEWEST_UNITS;
        notes.extend((contest.is_some() && !has_enough_units).then_some(Note::TooFewUnits { needed: FEWEST_UNITS }));
        let decisive = contest.as_ref().filter(|_| has_enough_units);
        let network_fits =
            || self.all_runs().filter(|runs| runs.candidate.is_network()).flat_map(|runs| &runs.record.fits);
        Ok(Results {
            format: FORMAT,
            version: crate::VERSION.into(),
            task: dataset.targets.task(),
            rows: dataset.own_rows,
            features: dataset.schema.features.iter().map(|feature| feature.name.clone()).collect(),
            classes: dataset.schema.labels.classes.clone(),
            metric: settings.criteria.metric,
            scheme: settings.scheme,
            units: units.summary(),
            beats_guessing: contest.as_ref().map(Contest::finds_signal),
            verdict: decisive
                .zip(recommendation.as_ref())
                .and_then(|(contest, chosen)| self.verdict(contest, chosen, &candidates)),
            recommendation,
            model,
            depth_effects: decisive.map(Contest::depth_effects).unwrap_or_default(),
            width_effects: decisive.map(Contest::width_effects).unwrap_or_default(),
            cca: None,
            candidates,
            binary: None,
            odds_ratios: Vec::new(),
            importance: Vec::new(),
            curves: Vec::new(),
            notes,
            data: dataset.account.clone(),
            settings: settings.portable(),
            resamples_rows: contest.is_some() && matches!(self.comparing.comparison(), Comparison::Bootstrap),
            starts_from_checkpoint: self.study.start.is_some(),
            stops_early: settings.recipe.patience > 0
                && network_fits().all(|fit| fit.stops_early || fit.has_diverged()),
            pictures: Pictures::default(),
        })
    }

    fn recommend(&self, contest: &Contest) -> Option<Recommendation> {
        if !matches!(self.study.settings.scheme, Scheme::TestFile { .. }) {
            return contest.recommend();
        }
        let chooser =
            self.choosing.as_ref().and_then(|round| round.contest(self.candidates, self.key.named("choosing")));
        contest.confirm(chooser.as_ref())
    }

    fn verdict(&self, contest: &Contest, chosen: &Recommendation, candidates: &[CandidateResult]) -> Option<Verdict> {
        let diverged = candidates.iter().filter(|one| one.rung == Rung::Network && one.failed_runs > 0).count();
        let mut verdict = contest.verdict(chosen, diverged)?;
        let units = &self.comparing.held_out.units;
        if !units.are_rows() {
            verdict.summary += &format!(" Scored on {}.", units.summary());
        }
        Some(verdict)
    }

    /// The network with the lowest training loss or, if there is none, the first baseline.
    fn best_fitting(&self) -> Option<String> {
        let networks = self.all_runs().filter(|runs| runs.candidate.is_network());
        let losses = networks.filter_map(|runs| Some((runs.saved()?.scores?.loss(), runs)));
        let best = losses.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, runs)| runs);
        best.or_else(|| self.all_runs().find(|runs| runs.saved().is_some())).map(|runs| runs.candidate.name.clone())
    }

    /// The recommended candidate and then the better baseline, if they have held-out predictions.
    fn featured(&self, results: &Results) -> Vec<usize> {
        let baseline = results.verdict.as_ref().map(|verdict| &verdict.baseline).filter(|&name| *name != results.model);
        let positions = [&results.model].into_iter().chain(baseline).filter_map(|name| self.position(name));
        positions.filter(|&index| !self.comparing.entries[index].passes.is_empty()).collect()
    }

    /// Where the recommended candidate is right and wrong on held-out rows.
    fn add_diagnostics(&self, results: &mut Results) -> Result<()> {
        let Study { dataset, settings, backend, .. } = self.study;
        let held_out = &self.comparing.held_out;
        let passes = |index: usize| &self.comparing.entries[index].passes;
        let featured = self.featured(results);
        let Some(&chosen) = featured.first() else { return Ok(()) };
        results.binary = BinaryScores::new(held_out, passes(chosen), &results.classes, self.key);
        let curves = |&index: &usize| {
            Some(Curves::new(&self.candidates[index].name, held_out.truth.with_probabilities(&passes(index)[0])?))
        };
        results.curves = featured.iter().filter_map(curves).collect();
        if settings.has_report {
            let shuffling = Shuffling {
                models: &self.runs(chosen).held_out_models(),
                dataset,
                metric: settings.criteria.metric,
                decision: settings.decision,
                backend: &backend.host(),
            };
            results.importance = shuffling.importance(self.key.named("importance"))?;
        }
        Ok(())
    }

    /// What is worked out on all of the own rows: CCA, the odds ratios and the geometry.
    fn add_whole_table_figures(&self, results: &mut Results, held_out: &HeldOutTable) -> Result<()> {
        let Study { dataset, settings, backend, .. } = self.study;
        if !settings.has_baselines && !settings.has_report {
            return Ok(());
        }
        let host = backend.host();
        let rows = dataset.all_own_rows();
        let standard = Scaling::standardise(&dataset.inputs, &rows);
        let sample = Sample { dataset, rows: &rows, standard: &standard, device: &host.device };
        let fits_cca = cca::check_size(rows.len(), dataset.inputs.width(), "").is_ok();
        let canonical = fits_cca.then(|| Canonical::fit(sample, settings.cca_ridge));
        let summary = |fit: &Canonical| CcaSummary { correlations: fit.correlations().to_vec(), ridge: fit.ridge };
        results.cca = canonical.as_ref().filter(|_| settings.has_baselines).map(summary);

        let logistic = self.all_runs().find(|runs| runs.candidate.learner.gives_odds_ratios());
        if let Some((pipeline, positive)) =
            logistic.and_then(|runs| runs.saved_fits().saved).zip(settings.decision.positive())
        {
            results.odds_ratios = odds_ratios(pipeline, dataset, &standard, positive);
        }
        if settings.has_report {
            let survey = Survey {
                dataset,
                standard: &standard,
                canonical: canonical.as_ref(),
                decision: settings.decision,
                seed: settings.seed,
                studies_circle: settings.studies_circle,
                host: &host,
            };
            survey.add_to(results, &self.all_runs().map(Runs::saved_fits).collect::<Vec<_>>(), held_out)?;
        }
        Ok(())
    }

    fn models(&self) -> Vec<Model> {
        let bands: Vec<Option<Band>> =
            (0..self.candidates.len()).into_par_iter().map(|index| self.band(index)).collect();
        let mut packager = Packager::new(self.study);
        self.all_runs().zip(bands).filter_map(|(runs, band)| packager.model(runs, band)).collect()
    }

    /// From held-out rows of the training table, so that no saved model depends on a test file.
    fn band(&self, candidate: usize) -> Option<Band> {
        let round = match self.study.settings.scheme {
            Scheme::TestFile { .. } => self.choosing.as_ref()?,
            _ => &self.comparing,
        };
        let passes: Vec<&[f64]> = round.entries[candidate].passes.iter().filter_map(Predicted::numbers).collect();
        Band::fit(&round.held_out.truth.numbers()?.values, &passes, round.held_out.units.count)
    }

    fn held_out_table(&self, results: &Results) -> HeldOutTable {
        let Study { dataset, splits, settings, .. } = self.study;
        let mut featured = self.featured(results);
        featured.sort_unstable();
        let predictions = |index: usize| CandidatePredictions {
            name: self.candidates[index].name.clone(),
            passes: self.comparing.entries[index].passes.clone(),
        };
        HeldOutTable {
            lines: pick(&dataset.lines, &splits.comparing.rows),
            targets: dataset.targets.pick(&splits.comparing.rows),
            decision: settings.decision,
            folds: self.comparing.folds(),
            candidates: featured.into_iter().map(predictions).collect(),
        }
    }
}

/// The model of a study that has one candidate and one run.
pub(crate) fn only_model(study: &Study, candidate: &Candidate, record: &Record) -> Result<Model> {
    Packager::new(study).model(Runs { study, candidate, record }, None).ok_or_else(|| {
        let learning_rate = study.settings.recipe.learning_rate;
        notes::nothing_fitted(&[Note::Diverged { runs: 1, networks: vec![candidate.name.clone()], learning_rate }])
    })
}
