//! Spreading jobs over threads, longest first, and reusing those that are already stored.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Instant;

use rayon::prelude::*;

use super::worker::{self, Done};
use super::{Jobs, Record, Shard};
use crate::folder::{RunFile, RunFolder};
use crate::learn::{JobHandle, Matrices, Shared, StateFile};
use crate::plan::Study;
use crate::{Cancellation, Error, Result};

/// What one command did, counted in runs of networks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub to_train: usize,
    pub reused: usize,
    pub train_seconds: f64,
}

enum Message {
    /// By so much of the jobs' cost.
    Advanced(f64),
    Finished {
        job: usize,
        outcome: Result<Done>,
    },
}

/// A study's jobs, as far as they are done.
pub(crate) struct Sweep<'a> {
    study: &'a Study,
    jobs: &'a Jobs,
    folder: Option<&'a RunFolder>,
    /// One for each job.
    records: Vec<Option<Record>>,
    /// Longest first.
    pending: Vec<usize>,
    pub tally: Tally,
}

/// Threads at work on some jobs.
struct Crew<'a> {
    pool: &'a rayon::ThreadPool,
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
        let records = jobs.all.iter().map(|_| None).collect();
        let mut sweep = Self { study, jobs, folder, records, pending: Vec::new(), tally: Tally::default() };
        let stored: Vec<Option<Record>> = own.par_iter().map(|&job| sweep.stored(job)).collect();
        for (record, job) in stored.into_iter().zip(own) {
            if record.is_some() {
                sweep.tally.reused += jobs.network_runs(job);
            } else {
                sweep.tally.to_train += jobs.network_runs(job);
                sweep.pending.push(job);
            }
            sweep.records[job] = record;
        }
        sweep
    }

    /// What a job's files are marked with.
    fn owner(&self, folder: &RunFolder, job: usize) -> String {
        let job = &self.jobs.all[job];
        format!("{} {} {}", folder.experiment, job.name, job.runs.len())
    }

    fn stored(&self, job: usize) -> Option<Record> {
        let folder = self.folder?;
        let path = folder.path_of(RunFile::Record(&self.jobs.all[job].name));
        Record::load(&path, &self.owner(folder, job), &self.study.dataset.targets).ok()
    }

    /// Does the pending jobs. `progress` is called on this thread, with the share that is done.
    pub fn finish(&mut self, threads: usize, cancellation: &Cancellation, progress: &mut dyn FnMut(f64)) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| Error::Limit(format!("cannot start {threads} threads: {error}")))?;
        let matrices = pool.install(|| Matrices::new(self.study));
        let crew = Crew { pool: &pool, shared: &Shared::new(self.study, &matrices), cancellation };

        let total: f64 = self.pending.iter().map(|&job| self.jobs.all[job].cost).sum();
        let mut so_far = 0.0;
        let mut advanced = |cost: f64| {
            so_far += cost;
            progress((so_far / total).min(1.0));
        };
        let (networks, baselines): (Vec<usize>, Vec<usize>) =
            self.pending.iter().partition(|&&job| self.jobs.network_runs(job) > 0);
        let mut finished = self.run_jobs(&crew, &baselines, threads, &mut advanced)?;
        let started = Instant::now();
        let splits = networks.iter().flat_map(|&job| &self.jobs.all[job].runs).map(|run| run.split).collect();
        pool.install(|| crew.shared.run_pilots(&splits, cancellation))?;
        // A stack is cut to fit a GPU's memory, so a GPU takes one at a time.
        let at_once = if self.study.backend.is_gpu() { 1 } else { threads };
        let trained = self.run_jobs(&crew, &networks, at_once, &mut advanced)?;

        // Some threads score while others train, so the wall time is shared out between the two.
        let training: f64 = trained.iter().map(|(_, done)| done.training_seconds).sum();
        let all: f64 = trained.iter().map(|(_, done)| done.all_seconds).sum();
        self.tally.train_seconds = started.elapsed().as_secs_f64() * training / all.max(f64::MIN_POSITIVE);
        finished.extend(trained);
        finished.into_iter().for_each(|(job, done)| self.records[job] = Some(done.record));
        Ok(())
    }

    /// A thread that finds no job left is free to share the steps of a large network.
    fn run_jobs(
        &self,
        crew: &Crew,
        jobs: &[usize],
        at_once: usize,
        advanced: &mut dyn FnMut(f64),
    ) -> Result<Vec<(usize, Done)>> {
        let next = &AtomicUsize::new(0);
        let (sender, receiver) = mpsc::channel();
        let mut finished = Vec::new();
        crew.pool.in_place_scope(|scope| {
            scope.spawn_broadcast(move |_, thread| {
                if thread.index() >= at_once {
                    return;
                }
                while let Some(&job) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let cost = self.jobs.all[job].cost;
                    let outcome =
                        self.run_and_store(crew, job, &|share| drop(sender.send(Message::Advanced(share * cost))));
                    if outcome.is_err() {
                        next.store(jobs.len(), Ordering::Relaxed);
                    }
                    drop(sender.send(Message::Finished { job, outcome }));
                }
            });
            for message in receiver {
                match message {
                    Message::Advanced(cost) => advanced(cost),
                    Message::Finished { job, outcome } => finished.push(outcome.map(|done| (job, done))),
                }
            }
        });
        finished.into_iter().collect()
    }

    fn run_and_store(&self, crew: &Crew, index: usize, advanced: &dyn Fn(f64)) -> Result<Done> {
        crew.cancellation.check()?;
        let job = &self.jobs.all[index];
        let state_in = |folder: &RunFolder| StateFile {
            path: folder.path_of(RunFile::State(&job.name)),
            owner: self.owner(folder, index),
        };
        let handle = JobHandle { state: self.folder.map(state_in), advanced, cancellation: crew.cancellation };
        let done = worker::run(job, &self.jobs.candidates[job.candidate], crew.shared, &handle)?;
        if let Some((folder, state)) = self.folder.zip(handle.state) {
            done.record.save(&folder.path_of(RunFile::Record(&job.name)), &state.owner)?;
            // Most jobs end before they save any state.
            let _ = std::fs::remove_file(state.path);
        }
        Ok(done)
    }

    /// One record for each candidate, with its runs in order.
    pub fn into_records(self) -> Vec<Record> {
        let mut merged: Vec<Record> = self.jobs.candidates.iter().map(|_| Record::default()).collect();
        for (job, record) in self.jobs.all.iter().zip(self.records) {
            let Record { fits, history } = record.unwrap_or_default();
            merged[job.candidate].fits.extend(fits);
            merged[job.candidate].add_history(history.into_iter());
        }
        merged
    }
}
