//! Spreading jobs over threads and shards, longest first, and reusing those that are already stored.

use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Instant;

use rayon::prelude::*;

use super::worker::{self, Worker};
use super::{Kind, Plan, Record, RunFolder};
use crate::dataset::Dataset;
use crate::model::argmax;
use crate::train::Steps;
use crate::{Backend, Error, Result};

const MOST_SHARDS: usize = 100_000;

/// One of several equal shares of an experiment's work, written `I/N` with `I` from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let numbers = text
            .split_once('/')
            .and_then(|(number, count)| number.trim().parse::<usize>().ok().zip(count.trim().parse().ok()));
        match numbers {
            Some((number, count)) if (1..=count).contains(&number) && count <= MOST_SHARDS => {
                Ok(Self { index: number - 1, count })
            }
            _ => Err(format!("expected I/N, with I from 1 to N and N at most {MOST_SHARDS}")),
        }
    }
}

impl Shard {
    /// Each job, longest first, goes to the shard with the least work so far.
    fn keep_own(self, plan: &Plan, longest_first: &mut Vec<usize>) {
        let mut room = vec![0.0; self.count.min(longest_first.len())];
        longest_first.retain(|&job| {
            let shard = argmax(&room);
            room[shard] -= plan.jobs[job].cost;
            shard == self.index
        });
    }
}

/// What one command did, counted in runs of networks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub trained: usize,
    pub reused: usize,
    pub train_seconds: f64,
}

enum Message {
    Advanced(f64),
    Finished(usize, Result<Record>),
}

/// A plan's jobs, as far as they are done.
pub(crate) struct Sweep<'a> {
    plan: &'a Plan,
    folder: Option<&'a RunFolder>,
    records: Vec<Option<Record>>,
    /// Longest first.
    pending: Vec<usize>,
    pub tally: Tally,
}

impl<'a> Sweep<'a> {
    /// Finds what the folder already holds. A damaged record is simply done again.
    pub fn new(plan: &'a Plan, folder: Option<&'a RunFolder>, shard: Option<Shard>) -> Self {
        let mut pending: Vec<usize> = (0..plan.jobs.len()).collect();
        pending.sort_by(|&a, &b| plan.jobs[b].cost.total_cmp(&plan.jobs[a].cost));
        if let Some(shard) = shard {
            shard.keep_own(plan, &mut pending);
        }
        let mut sweep = Self {
            plan,
            folder,
            records: plan.jobs.iter().map(|_| None).collect(),
            pending: Vec::new(),
            tally: Tally::default(),
        };
        let stored = |&job: &usize| {
            Record::load(&sweep.path(job, "safetensors")?)
                .ok()
                .filter(|record| record.fits.len() == plan.jobs[job].runs.len())
        };
        for (record, job) in pending.par_iter().map(stored).collect::<Vec<_>>().into_iter().zip(pending) {
            match record {
                Some(_) => sweep.tally.reused += sweep.network_runs(job),
                None => sweep.pending.push(job),
            }
            sweep.records[job] = record;
        }
        sweep
    }

    fn path(&self, job: usize, extension: &str) -> Option<std::path::PathBuf> {
        let job = &self.plan.jobs[job];
        Some(
            self.folder?
                .runs()
                .join(format!("{}.{}.{extension}", self.plan.candidates[job.candidate].name, job.runs.start)),
        )
    }

    fn network_runs(&self, job: usize) -> usize {
        let job = &self.plan.jobs[job];
        if self.plan.candidates[job.candidate].kind == Kind::Network { job.runs.len() } else { 0 }
    }

    pub fn runs_to_train(&self) -> usize {
        self.pending.iter().map(|&job| self.network_runs(job)).sum()
    }

    /// Does the pending jobs. `progress` is called on this thread, with the share that is done.
    pub fn finish(
        &mut self,
        dataset: &Dataset,
        backend: &Backend,
        threads: usize,
        progress: &mut dyn FnMut(f64),
    ) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| Error::Limit(format!("cannot start {threads} threads: {error}")))?;
        let (matrix, prepared) = pool.install(|| worker::prepare(self.plan, dataset));
        let steps = Steps::new(backend, self.plan.recipe.step, &matrix);
        let worker = Worker { plan: self.plan, dataset, backend, steps: &steps, prepared: &prepared };

        let total = self.pending.iter().map(|&job| self.plan.jobs[job].cost).sum::<f64>();
let mut done = 0.0;
        let mut advanced = |cost: f64| {
            done += cost;
            progress((done / total).min(1.0));
        };
        self.tally.trained = self.runs_to_train();
        let (networks, baselines): (Vec<usize>, Vec<usize>) =
            self.pending.iter().partition(|&&job| self.network_runs(job) > 0);
        self.run_jobs(&pool, &worker, &baselines, false, &mut advanced)?;
        let started = Instant::now();
        self.run_jobs(&pool, &worker, &networks, backend.is_gpu(), &mut advanced)?;
        // Some threads score while others train, so the wall time is shared out between the two.
        let [training, scoring] =
            [0, 1].map(|part| self.records.iter().flatten().map(|record| record.seconds[part]).sum::<f64>());
        self.tally.train_seconds = started.elapsed().as_secs_f64() * training / (training + scoring).max(1e-9);
        Ok(())
    }

    /// A thread that finds no job left is free to share the steps of a large network.
    fn run_jobs(
        &mut self,
        pool: &rayon::ThreadPool,
        worker: &Worker,
        jobs: &[usize],
        one_at_a_time: bool,
        advanced: &mut dyn FnMut(f64),
    ) -> Result<()> {
        let next = AtomicUsize::new(0);
        let mut finished = Vec::new();
let (sender, receiver) = mpsc::channel();
        let this = &*self;
let next = &next;
        pool.in_place_scope(|scope| {
            scope.spawn_broadcast(move |_, thread| {
                // A stack is cut to fit a GPU's memory, so a GPU takes one at a time.
                if one_at_a_time && thread.index() > 0 {
                    return;
                }
                while let Some(&job) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let cost = this.plan.jobs[job].cost;
                    let record =
                        this.run_and_store(worker, job, &|share| drop(sender.send(Message::Advanced(share * cost))));
                    if record.is_err() {
                        next.store(jobs.len(), Ordering::Relaxed);
                    }
                    drop(sender.send(Message::Finished(job, record)));
                }
            });
            for message in receiver {
                match message {
                    Message::Advanced(cost) => advanced(cost),
                    Message::Finished(job, record) => finished.push((job, record)),
                }
            }
        });
        finished.into_iter().try_for_each(|(job, record)| record.map(|record| self.records[job] = Some(record)))
    }

    fn run_and_store(&self, worker: &Worker, job: usize, advanced: &dyn Fn(f64)) -> Result<Record> {
        let state = self.path(job, "state");
        let record = worker.run(&self.plan.jobs[job], state.as_deref(), advanced)?;
        if let Some((path, state)) = self.path(job, "safetensors").zip(state) {
            record.save(&path)?;
            // Most jobs end before they save any state.
            let _ = std::fs::remove_file(state);
        }
        Ok(record)
    }

    /// One record for each candidate, with its runs in order.
    pub fn into_records(self) -> Vec<Record> {
        let mut merged: Vec<Record> = self.plan.candidates.iter().map(|_| Record::default()).collect();
        for (job, record) in self.plan.jobs.iter().zip(self.records) {
            let Record { fits, history, .. } = record.unwrap_or_default();
            merged[job.candidate].fits.extend(fits);
            merged[job.candidate].add_history(history.into_iter());
        }
        merged
    }
}
