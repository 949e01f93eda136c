//! What a study would take, found by timing each candidate briefly on some of its rows.

use std::cell::Cell;
use std::fmt;
use std::time::Instant;

use serde::Serialize;

use super::Jobs;
use super::crew::Crew;
use crate::learn::{Candidate, JobHandle, Matrices, Shared};
use crate::plan::{RunSpec, Scheme, Study};
use crate::wording::counted;
use crate::{Cancellation, Error, Result};

const TRIAL_ROWS: usize = 4000;
/// Scoring, comparing and the report add about this share to the fitting, and this many seconds to any run.
const OVERHEAD_SHARE: f64 = 0.25;
const OVERHEAD_SECONDS: f64 = 0.3;
/// The program itself, and what its allocator holds back.
const BASE_BYTES: f64 = 60e6;

/// An experiment's plan, with its likely cost. `Display` gives it in a few lines.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Forecast {
    /// The names of the candidates.
    pub candidates: Vec<String>,
    /// How rows are split, if every repeat is done.
    pub scheme: Scheme,
    /// The runs of networks, if the verdict is settled at the first look and if it never is.
    pub runs: [usize; 2],
    /// The likely wall time, from an empty folder.
    pub seconds: f64,
    /// The threads that this time is for.
    pub threads: usize,
    /// The likely peak memory.
    pub bytes: f64,
}

/// Seconds on one thread for each training row.
struct Rates {
    pilot: f64,
    /// One for each candidate.
    fits: Vec<f64>,
}

impl Forecast {
    /// `spent` is the time that reading and planning took.
    pub(crate) fn new(
        study: Study,
        jobs: &Jobs,
        threads: usize,
        spent: f64,
        cancellation: &Cancellation,
    ) -> Result<Self> {
        let scheme = study.settings.scheme;
        let rows_of = |runs: &[RunSpec]| runs.iter().map(|run| study.splits[run.split].train.len()).sum::<usize>();
        let rows: Vec<usize> = jobs.all.iter().map(|job| rows_of(&job.runs)).collect();
        let trial = study.on_trial(TRIAL_ROWS);
        let rates = Crew::new(1)?.pool.install(|| Rates::measure(&trial, &jobs.candidates, cancellation))?;

        let first_network = jobs.candidates.iter().position(Candidate::is_network);
        let up_to = |last_wave: usize| (0..jobs.all.len()).filter(move |&job| jobs.all[job].wave <= last_wave);
        let job_seconds = |job: usize| {
            let candidate = jobs.all[job].candidate;
            let pilot = if Some(candidate) == first_network { rates.pilot / trial.settings.seeds as f64 } else { 0.0 };
            rows[job] as f64 * (rates.fits[candidate] + pilot)
        };
        let seconds = |last_wave: usize| {
            let busy_threads = threads.min(up_to(0).count()) as f64;
            up_to(last_wave).map(job_seconds).sum::<f64>() / busy_threads
        };
        let runs = |last_wave: usize| up_to(last_wave).map(|job| jobs.network_runs(job)).sum();
        Ok(Self {
            candidates: jobs.candidates.iter().map(|candidate| candidate.name.clone()).collect(),
            scheme,
            runs: [runs(0), runs(usize::MAX)],
            seconds: spent + OVERHEAD_SECONDS + (1.0 + OVERHEAD_SHARE) * (seconds(0) * seconds(usize::MAX)).sqrt(),
            threads,
            bytes: BASE_BYTES + jobs.bytes,
        })
    }
}

impl Rates {
    fn measure(trial: &Study, candidates: &[Candidate], cancellation: &Cancellation) -> Result<Self> {
        let matrices = Matrices::new(trial);
        let shared = Shared::new(trial, &matrices);
        let run = RunSpec { split: trial.splits.on_all_rows(), seed: 0 };
        let rows = trial.splits[run.split].train.len() as f64;
        let started = Instant::now();
        shared.run_pilot(run.split, cancellation, &|_| {})?;
        let pilot = started.elapsed().as_secs_f64() / rows;

        let rate = |candidate: &Candidate| {
            cancellation.check()?;
            // A fit is stopped as soon as it says how far it is.
            let stop = Cancellation::default();
            let share = Cell::new(0.0);
            let advanced = &|more: f64| {
                share.set(share.get() + more);
                stop.cancel();
            };
            let started = Instant::now();
            match candidate.learner.fit(&[run], &shared, &JobHandle { state: None, advanced, cancellation: &stop }) {
                Ok(_) | Err(Error::Cancelled) => Ok(started.elapsed().as_secs_f64() / share.get() / rows),
                Err(error) => Err(error),
            }
        };
        Ok(Self { pilot, fits: candidates.iter().map(rate).collect::<Result<_>>()? })
    }
}

impl fmt::Display for Forecast {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let splits = match self.scheme {
            Scheme::Folds { folds, repeats } if self.runs[0] < self.runs[1] => {
                format!("{folds} folds, repeated until the verdict is settled, and at most {repeats} times")
            }
            Scheme::Folds { folds, repeats } => format!("{folds} folds, in {}", counted(repeats, "repeat")),
            Scheme::Given { folds } => format!("the {folds} folds that the table gives"),
            Scheme::Holdout { fraction } => format!("one holdout of {:.0}% of the rows", 100.0 * fraction),
            Scheme::Forward { folds, .. } => format!("{}, each scored from its past", counted(folds, "period")),
            Scheme::TestFile { .. } => "the test file".into(),
            Scheme::Resubstitution => "none, so scores are on the training rows".into(),
        };
        let runs = match self.runs {
            [fewest, most] if fewest < most => format!("{fewest} to {most}"),
            [_, most] => most.to_string(),
        };
        let time = match self.seconds {
            ..90.0 => format!("{:.0} s", self.seconds.max(1.0)),
            ..5400.0 => format!("{:.0} minutes", self.seconds / 60.0),
            _ => format!("{:.1} hours", self.seconds / 3600.0),
        };
        writeln!(out, "Candidates    {}", self.candidates.join(", "))?;
        writeln!(out, "Splits        {splits}")?;
        writeln!(out, "Network runs  {runs}")?;
        writeln!(out, "Time          about {time} on {}", counted(self.threads, "thread"))?;
        writeln!(out, "Memory        about {:.0} MB", (self.bytes / 1e7).ceil() * 10.0)
    }
}
