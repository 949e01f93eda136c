//! From the records of all runs to the results and the models.

use rayon::prelude::*;
use serde_json::json;

use super::evidence::Evidence;
use super::{CcaSummary, Results, notes, shapes};
use crate::cca::{self, Discriminant};
use crate::config::DataConfig;
use crate::dataset::{Dataset, Scaling};
use crate::evaluate::{BinaryScores, Contest, importance, odds_ratios};
use crate::model::{Model, Provenance};
use crate::random::Key;
use crate::sweep::{Kind, Plan, Record};
use crate::{Backend, Error, Result};

pub(crate) struct Findings {
    pub results: Results,
    /// Each candidate that could be fitted on all rows.
    pub models: Vec<Model>,
    /// The recommended candidate and the better baseline, each with probabilities for every repeat and seed.
    pub held_out: Vec<(String, Vec<Vec<f32>>)>,
}

pub(crate) fn assemble(plan: &Plan, dataset: &Dataset, records: Vec<Record>, backend: &Backend) -> Result<Findings> {
    let config = &plan.config;
let host = backend.host();
let key = Key::new(plan.config.seed).named("results");
    let scored_rows = plan.scored_rows();
    let truth = plan.truth(dataset, &scored_rows);
let mut places = vec![0; dataset.labels.len()];
    scored_rows.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
    let evidence = |(record, candidate)| Evidence::new(plan, candidate, record, &truth, &places);
    let all: Vec<Evidence> = records.into_par_iter().zip(&plan.candidates).map(evidence).collect();

    let contest = Contest::new(all.iter().filter_map(Evidence::contender).collect(), &truth, plan.rules, key);
    let standing = |one: &Evidence| contest.as_ref()?.standing(&one.candidate.name);
    let candidates: Vec<_> = all.iter().map(|one| one.summarise(&truth, standing(one))).collect();
    let recommendation = contest.as_ref().map(Contest::recommend);
    let diverged = candidates.iter().filter(|one| !one.hidden.is_empty() && one.failed_runs > 0).count();
    let verdict =
        contest.as_ref().zip(recommendation.as_ref()).and_then(|(contest, chosen)| contest.verdict(chosen, diverged));
    let [depth_effects, width_effects] = contest.as_ref().map(Contest::effects).unwrap_or_default();
    let named = |name: &str| all.iter().find(|one| one.candidate.name == name);
    let chosen = if plan.is_resubstitution() {
        best_fitting(&all)
    } else {
        recommendation.as_ref().and_then(|chosen| named(&chosen.name))
    };
    let chosen = chosen.ok_or_else(|| {
        Error::Model(format!("no model could be fitted. {}", notes::failures(&candidates, plan).join(" ")))
    })?;
    let baseline = verdict
        .as_ref()
        .and_then(|verdict| named(&verdict.baseline))
        .filter(|one| one.candidate.name != chosen.candidate.name);
    let featured: Vec<&Evidence> = [chosen].into_iter().chain(baseline).filter(|one| !one.passes.is_empty()).collect();

    let has_baselines = config.output.baselines == Some(true);
let has_report = config.output.report == Some(true);
    let rows = dataset.all_own_rows();
    let standard = (has_baselines || has_report).then(|| Scaling::standardise(&dataset.inputs, &rows));
    let discriminant =
        standard.as_ref().filter(|standard| cca::check_size(rows.len(), standard.scale.len(), "").is_ok());
    let discriminant = discriminant
        .map(|standard| Discriminant::fit(dataset, &rows, standard, config.cca.ridge.unwrap_or(0.0), &host.device));
    let odds =
        || Some(odds_ratios(named("logistic")?.model()?, dataset, standard.as_ref()?, plan.decision.positive()?));
    let split_models = if has_report && !chosen.passes.is_empty() { chosen.split_models(plan) } else { Vec::new() };
    let classes = dataset.schema.labels.classes.clone();

    let mut results = Results {
        format: 1,
        rows: dataset.own_rows,
        features: dataset.schema.features.iter().map(|feature| feature.name.clone()).collect(),
        metric: plan.rules.metric,
        verdict,
        recommendation,
        model: chosen.candidate.name.clone(),
        depth_effects,
        width_effects,
        cca: discriminant
            .as_ref()
            .filter(|_| has_baselines)
            .map(|fit| CcaSummary { correlations: fit.correlations().to_vec(), ridge: fit.ridge }),
        candidates,
        binary: featured.first().and_then(|chosen| BinaryScores::new(&truth, &chosen.passes, &classes, key)),
        odds_ratios: odds().unwrap_or_default(),
        importance: importance(
            &split_models,
            dataset,
            (plan.rules.metric, plan.decision),
            &host,
            key.named("importance"),
        )?,
        curves: featured.iter().map(|one| truth.with(&one.passes[0]).curves(&one.candidate.name)).collect(),
        notes: Vec::new(),
        classes,
        data: dataset.account.clone(),
        settings: plan.settings(),
        resamples_rows: contest.is_some() && plan.rules.folds.is_none(),
        starts_from_checkpoint: plan.start.is_some(),
        slice: None,
    };
    results.notes = notes::all(&results, plan, dataset);
    if let Some(standard) = standard.as_ref().filter(|_| has_report) {
        shapes::Survey { plan, dataset, standard, discriminant: discriminant.as_ref(), host: &host }
            .add_to(&mut results, &all)?;
    }
    let models = models(plan, dataset, &all, backend);
    let featured: Vec<String> = featured.iter().map(|one| one.candidate.name.clone()).collect();
    let held_out = all
        .into_iter()
        .filter(|one| featured.contains(&one.candidate.name))
        .map(|one| (one.candidate.name.clone(), one.passes));
    Ok(Findings { results, models, held_out: held_out.collect() })
}

/// The network with the lowest training loss or, if there is none, the first baseline.
fn best_fitting<'a>(all: &'a [Evidence<'a>]) -> Option<&'a Evidence<'a>> {
    let networks = all.iter().filter(|one| one.candidate.kind == Kind::Network);
    let losses = networks.filter_map(|one| Some((one.saved_fit()?.scores?.log_loss, one)));
    losses
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, one)| one)
        .or_else(|| all.iter().find(|one| one.model().is_some()))
}

fn models(plan: &Plan, dataset: &Dataset, all: &[Evidence], backend: &Backend) -> Vec<Model> {
    let settings = plan.settings();
    let fits_f32 = all
        .iter()
        .find_map(Evidence::model)
        .is_some_and(|model| dataset.inputs.fit_f32(dataset.own_rows, &model.scaling));
    let model = |one: &Evidence| {
        let strength = one.saved_fit()?.regularisation;
        let provenance = Provenance {
            name: one.candidate.name.clone(),
            version: crate::VERSION.into(),
            backend: backend.name().into(),
            rows: dataset.own_rows,
            rows_hash: dataset.rows_hash.clone(),
            seed: settings.seed,
            settings: match one.candidate.kind {
                Kind::Network => json!(settings.training),
                Kind::Logistic => json!({ "penalty": strength }),
                Kind::Cca(rule) => json!({ "rule": rule, "ridge": strength }),
            },
        };
        let schema = dataset.schema.clone();
let reading = DataConfig::default().or_dialect_of(&settings.data);
        Some(Model {
            schema,
            classifier: one.model()?.clone(),
            decision: plan.decision,
            fits_f32,
            reading,
            provenance,
            loaded_from: None,
        })
    };
    all.iter().filter_map(model).collect()
}
