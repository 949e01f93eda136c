//! Where the table bends, and saying so in the verdict.

use super::Results;
use super::finalist::{Finalist, FoldModel};
use crate::Result;
use crate::evaluate::{Answer, Needs, Probe, Refit, Rung, Verdict};
use crate::plan::Study;
use crate::random::Key;
use crate::wording::{listed, quoted};

/// A column or a pair is named if it has this share of the first one's bend or strength.
const WORTH_NAMING: f64 = 0.25;
const MOST_NAMED: usize = 3;

/// Curves come from the additive model unless the table needs more, and interactions from the best network.
pub(super) fn add_effects<'a>(results: &mut Results, finalists: &'a [Finalist], study: &Study, key: Key) -> Result<()> {
    let Some(verdict) = &results.verdict else { return Ok(()) };
    let loss = |one: &Finalist| one.comparing.scores.map_or(f64::INFINITY, |scores| scores.loss());
    let best_on = |rung: Rung| {
        let fitted = finalists.iter().filter(|one| one.rung == rung && one.saved.is_some());
        fitted.min_by(|a, b| loss(a).total_cmp(&loss(b))).and_then(|one| Some((one, one.saved.as_ref()?)))
    };
    let network = best_on(Rung::Network);
    let additive = best_on(Rung::Additive).filter(|_| verdict.needs != Needs::Interactions);
    let backend = &study.backend.host();
    let probe = |pipeline| Probe { pipeline, dataset: &study.dataset, decision: study.settings.decision, backend, key };
    if let Some((finalist, saved)) = additive.or(network) {
        let refit =
            |model: &'a FoldModel| Refit { pipeline: &model.pipeline, rows: study.splits[model.split].train.len() };
        results.effects = probe(saved).effects(&Vec::from_iter(finalist.fold_models.iter().map(refit)))?;
        results.effects_model = Some(finalist.name.clone());
    }
    results.interactions = network.map(|(_, saved)| probe(saved).interactions()).transpose()?.unwrap_or_default();
    Ok(())
}

/// What follows the verdict's first sentences: the columns that matter, or the rows that would settle it.
pub(super) fn in_words(results: &Results, verdict: &Verdict) -> Option<String> {
    match verdict.needs {
        Needs::Curves => {
            let most = results.effects.first()?.bend;
            let bent = results.effects.iter().take(MOST_NAMED).filter(|curve| curve.bend >= WORTH_NAMING * most);
            Some(format!("The table bends most in {}.", listed(bent.map(|curve| &curve.column))))
        }
        Needs::Interactions => {
            let most = results.interactions.first()?.strength;
            let strong =
                results.interactions.iter().take(MOST_NAMED).filter(|pair| pair.strength >= WORTH_NAMING * most);
            let pairs: Vec<String> =
                strong.map(|pair| pair.columns.each_ref().map(|name| quoted(name)).join(" with ")).collect();
            Some(format!("The strongest {} {}.", if pairs.len() > 1 { "are" } else { "is" }, pairs.join("; ")))
        }
        Needs::Unclear if verdict.answer == Answer::Inconclusive => {
            let needed = verdict.units_needed?;
            let rows = needed as f64 * results.rows as f64 / results.units.count as f64;
            let rows: f64 = format!("{rows:.1e}").parse().ok()?;
            let rows = if rows < 1e6 { rows.to_string() } else { format!("{} million", rows / 1e6) };
            Some(format!("About {rows} rows like these would tell."))
        }
        Needs::Nothing | Needs::Unclear => None,
    }
}
