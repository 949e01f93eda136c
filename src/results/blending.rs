//! Calibrating the networks, and making the ensemble, from held-out predictions.
//!
//! A blend is never scored on the rows that it was fitted to: each part of the rows is scored by one fitted to the rest.

use rayon::prelude::*;
use serde_json::json;

use super::MemberWeight;
use super::finalist::{Finalist, FoldModel, Rounds, Stage};
use super::round::Entry;
use crate::config::Task;
use crate::evaluate::{Blend, Budget, Rung, Stacking};
use crate::model::Pipeline;
use crate::plan::Study;
use crate::task::Predicted;

const ENSEMBLE: &str = "ensemble";
/// Keeps prediction quick.
const MOST_PARAMETERS: usize = 150_000;
/// Held-out rows of fewer units than this are too few to weigh anything by.
const FEWEST_UNITS: usize = 8;

/// A blend of some finalists, with the scores that the way it was fitted earns.
struct Blended {
    blend: Blend,
    comparing: Entry,
    choosing: Entry,
}

pub(super) struct Blender<'a> {
    study: &'a Study,
    rounds: &'a Rounds<'a>,
    /// Where weights are fitted. It is never on a test file.
    stage: Stage,
}

impl<'a> Blender<'a> {
    /// `None` if too few rows of the training table were held out.
    pub fn new(study: &'a Study, rounds: &'a Rounds<'a>, stage: Stage) -> Option<Self> {
        let is_usable = study.settings.scheme.holds_out() && rounds.get(stage)?.held_out.units.count >= FEWEST_UNITS;
        is_usable.then_some(Self { study, rounds, stage })
    }

    /// Says whether any network was calibrated.
    pub fn calibrate(&self, finalists: &mut [Finalist]) -> bool {
        if !self.study.settings.calibrates || self.study.dataset.targets.task() != Task::Classification {
            return false;
        }
        let calibrate = |finalist: &mut Finalist| {
            let blended = self.blend(&[finalist], true, &|stacking| stacking.calibrate(vec![1.0]))?;
            let scaled = |pipeline: &Pipeline| sum(&[pipeline], &[Rung::Network], &blended.blend);
            finalist.saved = finalist.saved.as_ref().and_then(scaled);
            for model in &mut finalist.fold_models {
                model.pipeline = scaled(&model.pipeline)?;
            }
            finalist.comparing = blended.comparing;
            finalist.choosing = blended.choosing;
            Some(())
        };
        let networks =
            finalists.par_iter_mut().filter(|one| one.is_single_network() && !one.comparing.passes.is_empty());
        networks.filter_map(calibrate).count() > 0
    }

    /// `None` if one member is all that it would have.
    pub fn ensemble(&self, finalists: &[Finalist]) -> Option<Finalist> {
        // A baseline has no fences, so a wild value would carry the whole sum off. And only networks share the
        // encoder of a checkpoint that training starts from.
        let lowest = if self.study.start.is_some() { Rung::Network } else { Rung::Additive };
        let may_join = |one: &&Finalist| one.rung >= lowest && one.contender(self.stage).is_some();
        let sources: Vec<&Finalist> = finalists.iter().filter(may_join).collect();
        let members = self.study.settings.members;
        if members < 2 || sources.len() < 2 {
            return None;
        }
        let sizes: Vec<usize> = sources.iter().map(|one| one.parameters).collect();
        let prior: Vec<f64> = sources.iter().map(|one| prior_share(one)).collect();
        let units = self.rounds.get(self.stage)?.held_out.units.count;
        let budget = Budget { members, parameters: MOST_PARAMETERS, sizes: &sizes, prior: &prior, units };
        let Blended { blend, comparing, choosing } =
            self.blend(&sources, false, &|stacking| stacking.select(budget))?;

        let total: f64 = blend.factors.iter().sum();
        let mut picked: Vec<(&Finalist, f64)> = sources.iter().copied().zip(blend.factors.iter().copied()).collect();
        picked.retain(|(_, factor)| *factor > 0.0);
        picked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let members: Vec<MemberWeight> =
            picked.iter().map(|(one, factor)| MemberWeight { name: one.name.clone(), share: factor / total }).collect();
        let rungs: Vec<Rung> = sources.iter().map(|one| one.rung).collect();
        let joined = |pipelines: Option<Vec<&Pipeline>>| sum(&pipelines?, &rungs, &blend);
        let fold_model = |(fold, model): (usize, &FoldModel)| {
            let pipelines = sources.iter().map(|one| Some(&one.fold_models.get(fold)?.pipeline)).collect();
            Some(FoldModel { split: model.split, pipeline: joined(pipelines)? })
        };
        let saved = joined(sources.iter().map(|one| one.saved.as_ref()).collect()).filter(|_| members.len() > 1)?;
        Some(Finalist {
            name: ENSEMBLE.into(),
            rung: picked.iter().map(|(one, _)| one.rung).max()?,
            parameters: saved.body.parameters(),
            competes: true,
            comparing,
            choosing,
            saved: Some(saved),
            fold_models: sources[0].fold_models.iter().enumerate().filter_map(fold_model).collect(),
            description: json!({ "members": members }),
            members,
            ..Finalist::default()
        })
    }

    /// With `all_seeds`, there is one source, and each of its passes is kept. Otherwise the first seeds are blended.
    fn blend(
        &self,
        sources: &[&Finalist],
        all_seeds: bool,
        fit: &(dyn Fn(&Stacking) -> Blend + Sync),
    ) -> Option<Blended> {
        let passes_at = |stage: Stage| {
            let repeats = self.rounds.get(stage).map_or(1, |round| round.repeats());
            let stride = |passes: usize| if all_seeds { 1 } else { (passes / repeats).max(1) };
            let all = sources.iter().map(|one| &one.entry(stage).passes);
            all.map(|passes| passes.iter().step_by(stride(passes.len())).collect()).collect::<Vec<Vec<&Predicted>>>()
        };
        let round = self.rounds.get(self.stage)?;
        let passes = passes_at(self.stage);
        let targets = round.targets();
        let all_rows: Vec<u32> = (0..targets.rows() as u32).collect();
        let blend = fit(&Stacking::new(&passes, &targets, &all_rows));

        let parts = round.parts();
        let on_part = |part: usize| {
            let rest = crate::dataset::dealing::all_but(&parts, part);
            apply(&fit(&Stacking::new(&passes, &targets, &rest)), &passes, &parts[part])
        };
        let by_part: Vec<Vec<Predicted>> = (0..parts.len()).into_par_iter().map(on_part).collect();
        let cross_fitted = round.entry_of_parts(by_part, &parts);
        Some(match self.stage {
            Stage::Comparing => Blended { blend, comparing: cross_fitted, choosing: Entry::default() },
            Stage::Choosing => {
                let test = &self.rounds.comparing;
                let test_rows: Vec<u32> = (0..test.held_out.truth.rows() as u32).collect();
                let comparing = test.entry_of_passes(apply(&blend, &passes_at(Stage::Comparing), &test_rows));
                Blended { blend, comparing, choosing: cross_fitted }
            }
        })
    }
}

/// A wide network is already much like an average of narrow ones.
fn prior_share(source: &Finalist) -> f64 {
    const ADDITIVE_AS_WIDTH: usize = 32;
    (source.hidden.iter().copied().min().unwrap_or(ADDITIVE_AS_WIDTH) as f64).sqrt()
}

/// Each pass of the blend, for some rows. `passes` has each source's.
fn apply(blend: &Blend, passes: &[Vec<&Predicted>], rows: &[u32]) -> Vec<Predicted> {
    let of_pass = |pass: usize| blend.apply(&passes.iter().map(|source| source[pass]).collect::<Vec<_>>(), rows);
    (0..passes[0].len()).map(of_pass).collect()
}

/// The blend as one pipeline, with the encoder of a part on the highest rung, which wild values have not swamped.
fn sum(pipelines: &[&Pipeline], rungs: &[Rung], blend: &Blend) -> Option<Pipeline> {
    let used = || (0..pipelines.len()).filter(|&index| blend.factors[index] > 0.0);
    let base = pipelines[used().max_by_key(|&index| rungs[index])?];
    let parts: Vec<_> = used().map(|index| (pipelines[index], blend.factors[index])).collect();
    Pipeline::sum(base, &parts, &blend.offsets)
}
