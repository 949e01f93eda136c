//! The jobs of a study. They depend on nothing but it, so that threads and shards change no result.

use std::collections::BTreeMap;

use crate::learn::{Candidate, Cost};
use crate::plan::{RunSpec, Study};
use crate::{Error, Result, limits};

/// Models of this many splits are kept, to measure importance on their held-out rows.
const KEPT_SPLITS: usize = 20;
/// What a row costs besides its arithmetic, in parameters.
const ROW_OVERHEAD: usize = 600;
/// An encoder's three lists of f64, in floats of 4 bytes for each input.
const ENCODER_FLOATS: usize = 6;

/// Some runs of one candidate, which are fitted and stored together.
pub(crate) struct Job {
    pub candidate: usize,
    /// Its files' stem.
    pub name: String,
    pub runs: Vec<RunSpec>,
    /// 0 for the runs that are always done, and one more for each further repeat.
    pub wave: usize,
    /// In rough proportion to its time.
    pub cost: f64,
}

pub(crate) struct Jobs {
    pub candidates: Vec<Candidate>,
    /// In the order of the candidates, and of their waves.
    pub(super) all: Vec<Job>,
    /// The memory that they need.
    pub(super) bytes: f64,
}

impl Jobs {
    /// Refuses work that is past a limit, or that would not fit in memory on this many threads.
    pub fn new(study: &Study, candidates: Vec<Candidate>, threads: usize) -> Result<Self> {
        let costs: Vec<Cost> = candidates.iter().map(|one| one.learner.cost(study)).collect::<Result<_>>()?;
        let bytes = check_size(study, &candidates, &costs, threads)?;
        let wave_of = waves(study);
        let mut all = Vec::new();
        for (index, (candidate, cost)) in candidates.iter().zip(&costs).enumerate() {
            let mut waves: BTreeMap<usize, Vec<RunSpec>> = BTreeMap::new();
            for run in study.splits.runs(candidate.learner.seeds(study)) {
                waves.entry(wave_of[run.split.index()]).or_default().push(run);
            }
            let mut earlier_runs = 0;
            for (wave, runs) in waves {
                // Jobs of even size, so that the last is not a small remainder.
                let at_once = runs.len().div_ceil(runs.len().div_ceil(cost.runs_per_job));
                for runs in runs.chunks(at_once) {
                    let rows: usize = runs.iter().map(|run| study.splits[run.split].train.len()).sum();
                    all.push(Job {
                        candidate: index,
                        name: format!("{}.{earlier_runs}", candidate.name),
                        runs: runs.to_vec(),
                        wave,
                        cost: rows as f64 * cost.passes as f64 * (candidate.shape.parameters() + ROW_OVERHEAD) as f64,
                    });
                    earlier_runs += runs.len();
                }
            }
        }
        Ok(Self { candidates, all, bytes })
    }

    /// Runs are counted only for networks.
    pub(super) fn network_runs(&self, job: usize) -> usize {
        let job = &self.all[job];
        if self.candidates[job.candidate].is_network() { job.runs.len() } else { 0 }
    }
}

/// The wave of each split.
fn waves(study: &Study) -> Vec<usize> {
    let mut waves = vec![0; study.splits.ids().len()];
    for (folds, wave) in study.splits.comparing.repeats.iter().skip(study.settings.first_look).zip(1..) {
        folds.iter().for_each(|split| waves[split.index()] = wave);
    }
    waves
}

/// Whether a run's model is needed later, besides its scores.
pub(super) fn keeps_model(study: &Study, run: RunSpec) -> bool {
    let mut kept = study.splits.comparing.first_repeat().iter().take(KEPT_SPLITS);
    run.split == study.splits.on_all_rows() || (run.seed == 0 && kept.any(|&split| split == run.split))
}

/// Gives the bytes of memory that are needed.
fn check_size(study: &Study, candidates: &[Candidate], costs: &[Cost], threads: usize) -> Result<f64> {
    let Study { dataset, splits, settings, .. } = study;
    let compared = splits.comparing.splits().count();
    let runs: usize = candidates.iter().map(|candidate| compared * candidate.learner.seeds(study)).sum();
    if runs > limits::RUNS {
        let problem = format!("networks × splits × seeds make {runs} runs; the limit is {}", limits::RUNS);
        return Err(Error::setting("evaluation", problem));
    }
    // All in floats of 4 bytes.
    let rows = dataset.rows();
    let width = dataset.inputs.width();
    let outputs = (rows * dataset.targets.outputs().max(2)) as f64;
    let table = rows * (2 * dataset.inputs.columns.len() + width + settings.inputs.widest());
    let mut held = (table + splits.ids().len() * (2 * rows + 3 * ENCODER_FLOATS * width)) as f64;
    let mut working: f64 = 0.0;
    for (candidate, cost) in candidates.iter().zip(costs) {
        let seeds = candidate.learner.seeds(study);
        let runs = compared * seeds + 1;
        let passes = if settings.scheme.holds_out() { splits.comparing.repeats.len() * seeds } else { 0 };
        let models = seeds + splits.comparing.first_repeat().len().min(KEPT_SPLITS);
        held += 2.0 * outputs * passes as f64;
        held += (candidate.shape.parameters() + ENCODER_FLOATS * width) as f64 * models as f64;
        held += cost.history_floats * runs.div_ceil(cost.runs_per_job) as f64;
        working = working.max((cost.working_floats + 4.0 * outputs) * threads.min(runs) as f64);
    }
    let remedy = "use fewer or smaller networks, or fewer repeats, seeds, rows or threads";
    let bytes = 4.0 * (held + working);
    limits::check_memory(bytes, "this plan", remedy).map(|()| bytes)
}
