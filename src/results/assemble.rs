//! From the records of all runs to the results and the models.

use rayon::prelude::*;

use super::blending::Blender;
use super::finalist::{Finalist, Rounds, Stage};
use super::packaging::Packager;
use super::shapes::Survey;
use super::{
    CandidatePredictions, CandidateResult, CcaSummary, FORMAT, HeldOutTable, Pictures, Results, TuningSummary,
};
use super::{ladder, notes};
use crate::cca::{self, Canonical, Sample};
use crate::config::Task;
use crate::dataset::Scaling;
use crate::dataset::Unit;
use crate::evaluate::TWIN_SUFFIX;
use crate::evaluate::{Assessment, Comparison, Contest, Curves, FEWEST_UNITS, Recommendation, Shuffling, Statistic};
use crate::learn::Candidate;
use crate::model::{Equation, linear_parameters};
use crate::plan::{Scheme, Study};
use crate::random::Key;
use crate::summaries::pick;
use crate::sweep::Record;
use crate::task::{Band, Predicted};
use crate::{Model, Note, Result};

pub(crate) struct Findings {
    pub results: Results,
    /// Each candidate that could be fitted on all rows.
    pub models: Vec<Model>,
    pub held_out: HeldOutTable,
}

/// A study whose runs have all ended.
struct Finished<'a> {
    study: &'a Study,
    rounds: &'a Rounds<'a>,
    finalists: Vec<Finalist>,
    is_calibrated: bool,
    key: Key,
}

pub(crate) fn assemble(
    study: &Study,
    candidates: &[Candidate],
    records: Vec<Record>,
    repeats: usize,
) -> Result<Findings> {
    let rounds = &Rounds::new(study, repeats);
    let mut finalists = Finalist::all(study, candidates, records, rounds);
    for one in &mut finalists {
        let free = one.saved.as_ref().and_then(|saved| linear_parameters(saved, &study.dataset.schema));
        one.parameters = free.unwrap_or(one.parameters);
    }
    let blender = Blender::new(study, rounds, own_stage(study));
    let is_calibrated = blender.as_ref().is_some_and(|blender| blender.calibrate(&mut finalists));
    finalists.extend(blender.and_then(|blender| blender.ensemble(&finalists)));
    let finished =
        Finished { study, rounds, finalists, is_calibrated, key: Key::new(study.settings.seed).named("results") };

    let mut results = finished.compare()?;
    ladder::add_effects(&mut results, &finished.finalists, study, finished.key.named("effects"))?;
    complete_summary(&mut results);
    finished.add_diagnostics(&mut results)?;
    let equation = study
        .settings
        .has_baselines
        .then(|| Equation::of(&study.dataset, study.settings.decision, &study.backend.host().device));
    let models = finished.models(equation.as_ref());
    results.equation = equation.unwrap_or_default();
    results.odds_ratios = results.equation.odds_ratios();
    let lacks_band = |model: &Model| model.provenance.name == results.model && !model.has_intervals();
    if results.task == Task::Regression && models.iter().any(lacks_band) {
        results.notes.push(Note::NoInterval);
    }
    let held_out = finished.held_out_table(&results);
    finished.add_whole_table_figures(&mut results, &held_out)?;
    results.notes.extend(notes::cautions(&results, study));
    Ok(Findings { results, models, held_out })
}

/// The round that holds out rows of the training table. Whatever goes into a saved model is fitted there.
pub(super) fn own_stage(study: &Study) -> Stage {
    if matches!(study.settings.scheme, Scheme::TestFile { .. }) { Stage::Choosing } else { Stage::Comparing }
}

/// By the deciding score, among those that were compared; of equals, the first.
fn best_scored<'a>(results: &Results, among: impl Iterator<Item = &'a CandidateResult>) -> Option<&'a String> {
    let compared = among.filter(|one| one.interval.is_some());
    let shortfalls = compared.filter_map(|one| Some((-results.metric.sign() * one.score?, &one.name)));
    shortfalls.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

fn complete_summary(results: &mut Results) {
    let Some(mut verdict) = results.verdict.take() else { return };
    let units = (results.units.unit != crate::Unit::Row).then(|| format!("Scored on {}.", results.units));
    for sentence in ladder::in_words(results, &verdict).into_iter().chain(units) {
        verdict.summary += &format!(" {sentence}");
    }
    results.verdict = Some(verdict);
}

impl Finished<'_> {
    fn networks(&self) -> impl Iterator<Item = &Finalist> {
        self.finalists.iter().filter(|one| one.is_single_network())
    }

    fn contest(&self, stage: Stage, key: Key) -> Option<Contest<'_>> {
        let round = self.rounds.get(stage)?;
        let contenders = self.finalists.iter().filter_map(|one| one.contender(stage)).collect();
        Contest::new(contenders, &round.held_out, self.study.settings.criteria, round.comparison(), key)
    }

    /// The scores, the verdict and the model to use.
    fn compare(&self) -> Result<Results> {
        let Study { dataset, settings, .. } = self.study;
        let round = &self.rounds.comparing;
        let contest = self.contest(Stage::Comparing, self.key);
        let summarise = |one: &Finalist| {
            let standing = contest.as_ref().and_then(|contest| contest.standing(&one.name));
            one.summarise(&round.held_out.truth, settings.criteria.metric, standing)
        };
        let candidates: Vec<CandidateResult> = self.finalists.iter().map(summarise).collect();
        let mut notes = notes::failures(&self.finalists, self.study);
        let recommendation = contest.as_ref().and_then(|contest| self.recommend(contest));
        let model = match &recommendation {
            Some(recommendation) => Some(recommendation.name.clone()),
            None => self.best_fitting().filter(|_| !settings.scheme.holds_out()),
        };
        let model = model.ok_or_else(|| notes::nothing_fitted(&notes))?;

        notes.extend(self.study.notes.iter().cloned());
        notes.extend(contest.as_ref().and_then(|_| round.reason_to_pool()));
        let units = &round.held_out.units;
        // Forward splits score only the later blocks, and the floor on errors already allows for how few those are.
        let is_series = matches!((settings.scheme, &units.unit), (Scheme::Forward { .. }, Unit::Block { .. }));
        let count = if is_series { self.study.dataset.units.count } else { units.count };
        let has_enough_units = units.are_rows() || count >= FEWEST_UNITS;
        notes.extend((contest.is_some() && !has_enough_units).then_some(Note::TooFewUnits { needed: FEWEST_UNITS }));
        let decisive = contest.as_ref().filter(|_| has_enough_units);
        let diverged = self.networks().filter(|one| one.runs.failed > 0).count();
        Ok(Results {
            format: FORMAT,
            version: crate::VERSION.into(),
            task: dataset.targets.task(),
            rows: dataset.own_rows,
            features: dataset.schema.feature_columns().into_iter().map(String::from).collect(),
            classes: dataset.schema.labels.classes.clone(),
            metric: settings.criteria.metric,
            scheme: settings.scheme.ended_after(round.repeats()),
            units: units.summary(),
            beats_guessing: contest.as_ref().map(Contest::finds_signal),
            verdict: decisive
                .zip(recommendation.as_ref())
                .and_then(|(contest, chosen)| contest.verdict(chosen, diverged)),
            recommendation,
            model,
            depth_effects: decisive.map(Contest::depth_effects).unwrap_or_default(),
            width_effects: decisive.map(Contest::width_effects).unwrap_or_default(),
            tuning: self.tuning(),
            cca: None,
            candidates,
            binary: None,
            validation: None,
            equation: Equation::default(),
            odds_ratios: Vec::new(),
            importance: Vec::new(),
            curves: Vec::new(),
            effects: Vec::new(),
            effects_model: None,
            interactions: Vec::new(),
            notes,
            data: dataset.account.clone(),
            settings: settings.portable(),
            screened_inputs: settings.inputs.screened,
            resamples_rows: contest.is_some() && matches!(round.comparison(), Comparison::Bootstrap),
            starts_from_checkpoint: self.study.start.is_some(),
            stops_early: settings.recipe.patience > 0 && self.networks().all(|one| one.runs.all_stop_early),
            is_calibrated: self.is_calibrated,
            pictures: Pictures::default(),
        })
    }

    fn recommend(&self, contest: &Contest) -> Option<Recommendation> {
        match own_stage(self.study) {
            Stage::Comparing => contest.recommend(),
            Stage::Choosing => contest.confirm(self.contest(Stage::Choosing, self.key.named("choosing")).as_ref()),
        }
    }

    /// All networks of a split share it.
    fn tuning(&self) -> Option<TuningSummary> {
        let runs = &self
            .networks()
            .find(|one| one.runs.failed == 0 && !one.name.ends_with(TWIN_SUFFIX))
            .filter(|_| self.study.settings.has_pilot())?
            .runs;
        let by_split = runs.fittings.iter().filter_map(|fitting| fitting.tuning).collect();
        Some(TuningSummary { saved: runs.saved_fitting.tuning?, by_split })
    }

    /// The network with the lowest training loss or, if there is none, the first baseline.
    fn best_fitting(&self) -> Option<String> {
        let losses = self.networks().filter_map(|one| Some((one.runs.saved_loss?, one)));
        let best = losses.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, one)| one);
        best.or_else(|| self.finalists.iter().find(|one| one.saved.is_some())).map(|one| one.name.clone())
    }

    /// The recommended candidate, the better baseline and the best network, if they have held-out predictions.
    fn featured(&self, results: &Results) -> Vec<&Finalist> {
        let baseline = results.verdict.as_ref().map(|verdict| &verdict.baseline);
        let baseline = baseline.or_else(|| best_scored(results, results.baselines()));
        let names = [Some(&results.model), baseline, best_scored(results, results.networks())];
        let is_new = |&index: &usize| !names[..index].contains(&names[index]);
        let named = |index: usize| self.finalists.iter().find(|one| Some(&one.name) == names[index]);
        (0..names.len()).filter(is_new).filter_map(named).filter(|one| !one.comparing.passes.is_empty()).collect()
    }

    /// The figures that the saved candidate has in the table of scores are given as they are there.
    fn add_validation(&self, results: &mut Results, passes: &[Predicted]) {
        let Some(&CandidateResult { scores: Some(scores), score, interval, .. }) = results.candidate(&results.model)
        else {
            return;
        };
        let held_out = &self.rounds.comparing.held_out;
        let assessment = Assessment { held_out, passes, scores, classes: &results.classes, band: None };
        let mut validation = assessment.validation();
        let deciding = Statistic::from(results.metric);
        for measure in validation.measures.iter_mut().filter(|measure| measure.statistic == deciding) {
            measure.value = score.unwrap_or(measure.value);
            measure.interval = interval.or(measure.interval);
        }
        results.binary = assessment.binary();
        results.validation = Some(validation);
    }

    /// Where the recommended candidate is right and wrong on held-out rows.
    fn add_diagnostics(&self, results: &mut Results) -> Result<()> {
        let Study { dataset, settings, backend, .. } = self.study;
        let held_out = &self.rounds.comparing.held_out;
        let featured = self.featured(results);
        let Some(chosen) = featured.first().filter(|one| one.name == results.model) else { return Ok(()) };
        self.add_validation(results, &chosen.comparing.passes);
        let curves = |one: &&Finalist| Curves::new(&one.name, held_out, &one.comparing.passes[0]);
        results.curves = featured.iter().filter_map(curves).collect();
        if settings.has_report {
            let shuffling = Shuffling {
                models: &chosen.held_out_models(self.study),
                dataset,
                metric: settings.criteria.metric,
                decision: settings.decision,
                backend: &backend.host(),
            };
            results.importance = shuffling.importance(self.key.named("importance"))?;
        }
        Ok(())
    }

    /// What is worked out on all of the own rows: CCA and the geometry.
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
            survey.add_to(results, &self.finalists.iter().map(Finalist::saved_fits).collect::<Vec<_>>(), held_out)?;
        }
        Ok(())
    }

    fn models(&self, equation: Option<&Equation>) -> Vec<Model> {
        let packager = Packager::new(self.study);
        let model =
            |one: &Finalist| Some(Model { equation: equation.cloned(), ..packager.model(one, self.band(one))? });
        self.finalists.par_iter().filter_map(model).collect()
    }

    fn band(&self, finalist: &Finalist) -> Option<Band> {
        let stage = own_stage(self.study);
        let held_out = &self.rounds.get(stage)?.held_out;
        let passes: Vec<&[f64]> = finalist.entry(stage).passes.iter().filter_map(Predicted::numbers).collect();
        Band::fit(&held_out.truth.numbers()?.values, &passes, held_out.units.count)
    }

    fn held_out_table(&self, results: &Results) -> HeldOutTable {
        let Study { dataset, splits, settings, .. } = self.study;
        let featured = self.featured(results);
        let in_order = self.finalists.iter().filter(|one| featured.iter().any(|other| other.name == one.name));
        let predictions =
            |one: &Finalist| CandidatePredictions { name: one.name.clone(), passes: one.comparing.passes.clone() };
        HeldOutTable {
            lines: pick(&dataset.lines, &splits.comparing.rows),
            targets: self.rounds.comparing.targets(),
            decision: settings.decision,
            folds: self.rounds.comparing.folds(),
            candidates: in_order.map(predictions).collect(),
        }
    }
}

/// The model of a study that has one candidate and one run.
pub(crate) fn only_model(study: &Study, candidate: &Candidate, record: Record) -> Result<Model> {
    let finalist = Finalist::new(study, candidate, record, &Rounds::new(study, 1));
    let model = Packager::new(study).model(&finalist, None);
    model.ok_or_else(|| notes::nothing_fitted(&notes::failures(&[finalist], study)))
}
