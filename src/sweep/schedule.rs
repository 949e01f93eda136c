//! Doing jobs wave by wave and longest first, and reusing those that are already stored.

use std::cell::OnceCell;
use std::time::Instant;

use rayon::prelude::*;

use super::crew::Crew;
use super::progress::{Activity, Phase, Progress};
use super::worker::{self, Done};
use super::{Jobs, Record, Shard};
use crate::folder::{RunFile, RunFolder};
use crate::learn::{JobHandle, Matrices, Shared, StateFile};
use crate::plan::{SplitId, Study};
use crate::{Cancellation, Result};

/// Enough stacks that a GPU has work while the host plans batches or reads losses back, and few enough for its memory.
const GPU_STACKS: usize = 4;

/// What one command did, counted in runs of networks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub trained: usize,
    pub reused: usize,
    pub train_seconds: f64,
}

/// What a sweep needs from its caller while it lasts.
pub(crate) struct Direction<'a> {
    pub threads: usize,
    pub cancellation: &'a Cancellation,
    /// Takes the activity, and the share of all pending jobs that is done.
    pub listener: &'a mut dyn FnMut(Activity, f64),
    /// Whether the verdict is settled by these records of so many repeats.
    pub is_settled: &'a dyn Fn(Vec<Record>, usize) -> bool,
}

/// A study's jobs, as far as they are done.
pub(crate) struct Sweep<'a> {
    study: &'a Study,
    jobs: &'a Jobs,
    folder: Option<&'a RunFolder>,
    /// A shard cannot see whether the verdict is settled, so it does its share of every wave.
    is_shard: bool,
    /// One for each job.
    records: Vec<Option<Record>>,
    /// Longest first.
    pending: Vec<usize>,
    /// Jobs of later waves take no part in the results, even if they are stored.
    last_wave: usize,
    pub tally: Tally,
}

/// What the jobs of one wave are done with.
#[derive(Clone, Copy)]
struct Means<'a> {
    crew: &'a Crew,
    shared: &'a Shared<'a>,
    cancellation: &'a Cancellation,
}

impl<'a> Sweep<'a> {
    /// Finds what the folder already holds. A record that is damaged, or another's, is simply done again.
    pub fn new(study: &'a Study, jobs: &'a Jobs, folder: Option<&'a RunFolder>, shard: Option<Shard>) -> Self {
        let mut own: Vec<usize> = (0..jobs.all.len()).collect();
        own.sort_by(|&a, &b| jobs.all[b].cost.total_cmp(&jobs.all[a].cost));
        if let Some(shard) = shard {
            shard.keep_own(jobs, &mut own);
        }
        let mut sweep = Self {
            study,
            jobs,
            folder,
            is_shard: shard.is_some(),
            records: jobs.all.iter().map(|_| None).collect(),
            pending: Vec::new(),
            last_wave: jobs.all.iter().map(|job| job.wave).max().unwrap_or(0),
            tally: Tally::default(),
        };
        let stored: Vec<Option<Record>> = own.par_iter().map(|&job| sweep.stored(job)).collect();
        for (record, job) in stored.into_iter().zip(own) {
            match record {
                Some(_) => sweep.tally.reused += jobs.network_runs(job),
                None => sweep.pending.push(job),
            }
            sweep.records[job] = record;
        }
        sweep
    }

    /// The runs of networks that are pending in the waves that have begun. Later waves may add more.
    pub fn to_train(&self) -> usize {
        let stored = self.jobs.all.iter().zip(&self.records).filter(|(_, record)| record.is_some());
        let begun = stored.map(|(job, _)| job.wave).max().unwrap_or(0);
        let certain = self.pending.iter().filter(|&&job| self.is_shard || self.jobs.all[job].wave <= begun);
        certain.map(|&job| self.jobs.network_runs(job)).sum()
    }

    /// The repeats that the results stand on.
    pub fn repeats(&self) -> usize {
        self.study.settings.first_look + self.last_wave
    }

    /// What a job's files are marked with.
    fn owner(&self, folder: &RunFolder, job: usize) -> String {
        let job = &self.jobs.all[job];
        format!("{} {} {}", folder.experiment, job.name, job.runs.len())
    }

    fn stored(&self, job: usize) -> Option<Record> {
        let folder = self.folder?;
        let path = folder.path_of(RunFile::Record(&self.jobs.all[job].name));
        let mut record = Record::load(&path, &self.owner(folder, job), &self.study.dataset.targets).ok()?;
        record.fits.iter_mut().for_each(|fit| worker::score_again(self.study, fit));
        Some(record)
    }

    /// Does the pending jobs, until a wave settles the verdict.
    pub fn finish(&mut self, direction: Direction) -> Result<()> {
        let Direction { threads, cancellation, listener, is_settled } = direction;
        let study = self.study;
        let crew = &Crew::new(threads)?;
        // Made only if there is something to fit.
        let matrices = OnceCell::new();
        let shared = OnceCell::new();
        let mut progress = Progress::new(listener, self.cost_of(&self.pending));
        let waves = if self.is_shard { 1 } else { self.last_wave + 1 };
        for wave in 0..waves {
            let is_due = |&job: &usize| self.is_shard || self.jobs.all[job].wave == wave;
            let due: Vec<usize> = self.pending.iter().copied().filter(is_due).collect();
            let repeats = study.settings.first_look + wave;
            if !due.is_empty() {
                let matrices = matrices.get_or_init(|| crew.pool.install(|| Matrices::new(study)));
                let shared = shared.get_or_init(|| Shared::new(study, matrices));
                progress.further_repeat = (wave > 0).then_some(repeats);
                self.run_wave(&due, Means { crew, shared, cancellation }, &mut progress)?;
            }
            if wave + 1 < waves && is_settled(self.merged(self.records.iter().cloned(), wave), repeats) {
                self.last_wave = wave;
                break;
            }
        }
        Ok(())
    }

    fn cost_of(&self, jobs: &[usize]) -> f64 {
        jobs.iter().map(|&job| self.jobs.all[job].cost).sum()
    }

    fn run_wave(&mut self, due: &[usize], means: Means, progress: &mut Progress) -> Result<()> {
        let Means { crew, shared, cancellation } = means;
        let threads = crew.pool.current_num_threads();
        let (networks, baselines): (Vec<usize>, Vec<usize>) =
            due.iter().partition(|&&job| self.jobs.network_runs(job) > 0);
        let mut finished = self.run_jobs(&baselines, threads, Phase::Baselines, means, progress)?;

        let at_once = if self.study.backend.is_gpu() { threads.min(GPU_STACKS) } else { threads };
        let started = Instant::now();
        let pilots = shared.pilots_due(networks.iter().flat_map(|&job| &self.jobs.all[job].runs).map(|run| run.split));
        let pilot = |split: SplitId, advanced: &dyn Fn(f64)| shared.run_pilot(split, cancellation, advanced).map(drop);
        let mut share = 0.0;
        crew.run(&pilots, at_once, &pilot, &mut |_, more| {
            share += more / pilots.len() as f64;
            progress.tell(Phase::Pilots, share, 0.0);
        })?;
        let trained = self.run_jobs(&networks, at_once, Phase::Networks, means, progress)?;

        // Some threads score while others train, so the wall time is shared out between the two.
        let training: f64 = trained.iter().map(|(_, done)| done.training_seconds).sum();
        let all: f64 = trained.iter().map(|(_, done)| done.all_seconds).sum();
        self.tally.train_seconds += started.elapsed().as_secs_f64() * training / all.max(f64::MIN_POSITIVE);
        self.tally.trained += networks.iter().map(|&job| self.jobs.network_runs(job)).sum::<usize>();
        finished.extend(trained);
        finished.into_iter().for_each(|(job, done)| self.records[job] = Some(done.record));
        Ok(())
    }

    fn run_jobs(
        &self,
        jobs: &[usize],
        at_once: usize,
        phase: Phase,
        means: Means,
        progress: &mut Progress,
    ) -> Result<Vec<(usize, Done)>> {
        let total = self.cost_of(jobs);
        let mut so_far = 0.0;
        if !jobs.is_empty() {
            progress.tell(phase, 0.0, 0.0);
        }
        let work = |job: usize, advanced: &dyn Fn(f64)| Ok((job, self.run_and_store(job, means, advanced)?));
        means.crew.run(jobs, at_once, &work, &mut |job, share| {
            let cost = share * self.jobs.all[job].cost;
            so_far += cost;
            progress.tell(phase, so_far / total, cost);
        })
    }

    fn run_and_store(&self, index: usize, means: Means, advanced: &dyn Fn(f64)) -> Result<Done> {
        let Means { shared, cancellation, .. } = means;
        cancellation.check()?;
        let job = &self.jobs.all[index];
        let state_in = |folder: &RunFolder| StateFile {
            path: folder.path_of(RunFile::State(&job.name)),
            owner: self.owner(folder, index),
        };
        let handle = JobHandle { state: self.folder.map(state_in), advanced, cancellation };
        let done = worker::run(job, &self.jobs.candidates[job.candidate], shared, &handle)?;
        if let Some((folder, state)) = self.folder.zip(handle.state) {
            done.record.save(&folder.path_of(RunFile::Record(&job.name)), &state.owner)?;
            // Most jobs end before they save any state.
            let _ = std::fs::remove_file(state.path);
        }
        Ok(done)
    }

    /// One record for each candidate, with its runs in order.
    pub fn into_records(mut self) -> Vec<Record> {
        let records = std::mem::take(&mut self.records);
        self.merged(records.into_iter(), self.last_wave)
    }

    fn merged(&self, records: impl Iterator<Item = Option<Record>>, last_wave: usize) -> Vec<Record> {
        let mut merged: Vec<Record> = self.jobs.candidates.iter().map(|_| Record::default()).collect();
        for (job, record) in self.jobs.all.iter().zip(records).filter(|(job, _)| job.wave <= last_wave) {
            let Record { fits, history } = record.unwrap_or_default();
            merged[job.candidate].fits.extend(fits);
            merged[job.candidate].add_history(history.into_iter());
        }
        merged.iter_mut().for_each(|record| record.fits.sort_by_key(|fit| fit.run));
        merged
    }
}
