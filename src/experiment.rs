//! Running an experiment from end to end.

use std::path::{Path, PathBuf};
use std::time::Instant;

use polars::prelude::DataFrame;
use serde::Serialize;

use crate::config::Config;
use crate::dataset::{Account, Dataset, open_source};
use crate::folder::{Access, RunFile, RunFolder};
use crate::learn::Candidate;
use crate::plan::Study;
use crate::results::{Findings, Results, assemble, is_settled, only_model};
use crate::sweep::{Activity, Direction, Forecast, Jobs, Phase, Shard, Sweep, Tally};
use crate::table::Source;
use crate::wording::counted;
use crate::{Backend, BackendChoice, Cancellation, Model, Result, report, to_json};

/// An experiment that is ready to run. Nothing is printed, and nothing is written unless it is given a folder.
///
/// It owns its table, so it can be sent to another thread whenever its listener can.
pub struct Experiment<Listener = fn(Event)> {
    request: Request,
    listener: Listener,
}

struct Request {
    config: Config,
    frame: Option<DataFrame>,
    backend: BackendChoice,
    threads: usize,
    folder: Option<PathBuf>,
    fresh: bool,
    cancellation: Cancellation,
}

/// What happens while an experiment runs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The table has been read and the plan checked.
    Planned {
        /// How the table was read.
        account: &'a Account,
        /// Where it will be trained on.
        backend: &'a Backend,
    },
    /// The folder held another experiment, or a fresh start was asked for.
    MovedAside {
        /// Where the earlier run is now.
        to: &'a Path,
        /// Why, in a phrase.
        reason: &'a str,
    },
    /// Training begins, or goes on from an earlier command.
    Training {
        /// Runs of networks that are still to do. Further repeats add more, if the verdict is not settled.
        to_train: usize,
        /// Those that the folder already holds.
        reused: usize,
        /// Whether the folder held this same experiment.
        resumed: bool,
    },
    /// The share of the training that is done, from 0 to 1.
    Progress(f64),
    /// What is being done now, from reading the table to writing the results.
    Busy(Activity),
}

/// What `run.json` holds: the facts that differ between commands and machines.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunInfo {
    /// The release.
    pub version: String,
    /// `flex`, `ndarray` or `wgpu`.
    pub backend: String,
    /// The hardware, in a phrase.
    pub device: String,
    /// The threads that trained.
    pub threads: usize,
    /// A fingerprint of the table's names and cells.
    pub table_hash: String,
    /// Runs of networks that this command trained, refits included.
    pub runs_trained: usize,
    /// Those that it found finished.
    pub runs_reused: usize,
    /// Wall seconds spent training networks, without the share that went to scoring them.
    pub train_s: f64,
    /// Wall seconds in all.
    pub total_s: f64,
}

/// A finished experiment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// Every figure, and the verdict.
    pub results: Results,
    /// The model to use, fitted on all rows.
    pub model: Model,
    /// Every candidate that could be fitted on all rows.
    pub models: Vec<Model>,
    /// What was done, and how long it took.
    pub run: RunInfo,
}

/// All that is checked before training begins.
struct Setup {
    started: Instant,
    study: Study,
    jobs: Jobs,
    folder: Option<RunFolder>,
}

/// The table and the checkpoint that a request names.
struct Materials {
    dataset: Dataset,
    start: Option<Model>,
    backend: Backend,
}

impl Experiment {
    /// On the file or built-in table that the config names.
    pub fn new(config: Config) -> Self {
        let request = Request {
            config,
            frame: None,
            backend: BackendChoice::Auto,
            threads: rayon::current_num_threads(),
            folder: None,
            fresh: false,
            cancellation: Cancellation::default(),
        };
        Self { request, listener: |_| {} }
    }

    /// On a frame, in place of the config's table. The frame's columns are shared, not copied.
    pub fn on_frame(frame: &DataFrame, mut config: Config) -> Self {
        config.data.path = None;
        config.data.builtin = None;
        let mut experiment = Self::new(config);
        experiment.request.frame = Some(frame.clone());
        experiment
    }
}

impl<Listener: FnMut(Event)> Experiment<Listener> {
    /// Chooses the backend.
    #[must_use]
    pub fn backend(mut self, backend: BackendChoice) -> Self {
        self.request.backend = backend;
        self
    }

    /// Sets the threads that train. Their number changes no result.
    #[must_use]
    pub fn threads(mut self, threads: usize) -> Self {
        self.request.threads = threads.max(1);
        self
    }

    /// Writes a run folder, and resumes from it if it holds the same experiment.
    #[must_use]
    pub fn folder(mut self, path: impl Into<PathBuf>) -> Self {
        self.request.folder = Some(path.into());
        self
    }

    /// Moves an earlier run aside even if it is of the same experiment.
    #[must_use]
    pub fn fresh(mut self, fresh: bool) -> Self {
        self.request.fresh = fresh;
        self
    }

    /// Stops the experiment when `cancellation` is cancelled.
    #[must_use]
    pub fn cancelled_by(mut self, cancellation: &Cancellation) -> Self {
        self.request.cancellation = cancellation.clone();
        self
    }

    /// Calls `listener`, on the thread that runs the experiment, as things happen.
    #[must_use]
    pub fn on_event<Other: FnMut(Event)>(self, listener: Other) -> Experiment<Other> {
        Experiment { request: self.request, listener }
    }

    /// Trains what is not yet trained, compares the candidates, and fills the run folder if there is one.
    pub fn run(mut self) -> Result<Outcome> {
        self.request.run(&mut self.listener)
    }

    /// Trains one share of the runs into `folder`, which other shards may be using. [`Self::run`] then finishes.
    pub fn run_shard(mut self, shard: Shard, folder: impl Into<PathBuf>) -> Result<RunInfo> {
        self.request.folder = Some(folder.into());
        self.request.run_shard(shard, &mut self.listener)
    }

    /// Checks the experiment and makes `folder` ready for its shards, moving another experiment aside.
    pub fn prepare(mut self, folder: impl Into<PathBuf>) -> Result<()> {
        self.request.folder = Some(folder.into());
        self.request.set_up(self.request.access(), &mut self.listener).map(drop)
    }

    /// Reads the table, checks the plan, and times each candidate briefly. Nothing is written.
    pub fn forecast(mut self) -> Result<Forecast> {
        self.request.forecast(&mut self.listener)
    }

    /// Fits one network with these hidden layers on all rows, with no sweep, scores or folder. With no layers, it is
    /// logistic or ridge regression. No rows are held out, so a model of numbers gives no intervals.
    pub fn fit(mut self, hidden: &[usize]) -> Result<Model> {
        self.request.fit(hidden, &mut self.listener)
    }
}

// The work is kept apart from the listener's type, so that it is compiled once, here.
impl Request {
    fn run(&self, listener: &mut dyn FnMut(Event)) -> Result<Outcome> {
        let setup = self.set_up(self.access(), listener)?;
        let sweep = self.train(&setup, None, listener)?;
        let tally = sweep.tally;
        let repeats = sweep.repeats();
        listener(Event::Busy(Phase::Comparing.into()));
        let findings = assemble(&setup.study, &setup.jobs.candidates, sweep.into_records(), repeats)?;
        self.cancellation.check()?;
        if let Some(folder) = &setup.folder {
            listener(Event::Busy(Phase::Writing.into()));
            report::write_folder(folder, &findings)?;
        }
        let run = self.sign_off(&setup, tally)?;
        let Findings { results, models, .. } = findings;
        let chosen = models.iter().find(|model| model.provenance.name == results.model);
        let model = chosen.expect("the chosen candidate has a model").clone();
        Ok(Outcome { results, model, models, run })
    }

    fn run_shard(&self, shard: Shard, listener: &mut dyn FnMut(Event)) -> Result<RunInfo> {
        let setup = self.set_up(Access::Shard, listener)?;
        let sweep = self.train(&setup, Some(shard), listener)?;
        self.sign_off(&setup, sweep.tally)
    }

    fn forecast(&self, listener: &mut dyn FnMut(Event)) -> Result<Forecast> {
        let Setup { started, study, jobs, .. } = self.plan(listener)?;
        Forecast::new(study, &jobs, self.threads, started.elapsed().as_secs_f64(), &self.cancellation)
    }

    fn fit(&self, hidden: &[usize], listener: &mut dyn FnMut(Event)) -> Result<Model> {
        let started = Instant::now();
        self.config.check()?;
        let Materials { dataset, start, backend } = self.read()?;
        let study = Study::of_one_model(&self.config, hidden, dataset, start, backend)?;
        let jobs = Jobs::new(&study, vec![Candidate::only(&study)], self.threads)?;
        listener(Event::Planned { account: &study.dataset.account, backend: &study.backend });
        let setup = Setup { started, study, jobs, folder: None };
        let record = self.train(&setup, None, listener)?.into_records().pop().unwrap_or_default();
        only_model(&setup.study, &setup.jobs.candidates[0], record)
    }

    fn access(&self) -> Access {
        if self.fresh { Access::Fresh } else { Access::Resume }
    }

    fn read(&self) -> Result<Materials> {
        let config = &self.config;
        let backend = Backend::new(self.backend)?;
        let start = config.training.start_from.as_ref().map(Model::load).transpose()?;
        let source = match &self.frame {
            Some(frame) => Source::from_frame(frame, &config.data)?,
            None => open_source(config)?,
        };
        let dataset = Dataset::read(&source, config, start.as_ref().map(|start| &start.schema))?;
        self.cancellation.check()?;
        Ok(Materials { dataset, start, backend })
    }

    /// All of the setup but its folder, which is only checked.
    fn plan(&self, listener: &mut dyn FnMut(Event)) -> Result<Setup> {
        let started = Instant::now();
        self.config.check()?;
        self.folder.as_deref().map(RunFolder::check).transpose()?;
        listener(Event::Busy(Phase::Reading.into()));
        let Materials { dataset, start, backend } = self.read()?;
        let study = Study::new(&self.config, dataset, start, backend)?;
        let jobs = Jobs::new(&study, Candidate::all(&study), self.threads)?;
        listener(Event::Planned { account: &study.dataset.account, backend: &study.backend });
        Ok(Setup { started, study, jobs, folder: None })
    }

    fn set_up(&self, access: Access, listener: &mut dyn FnMut(Event)) -> Result<Setup> {
        let setup = self.plan(listener)?;
        let folder = self.folder.as_deref().map(|path| RunFolder::open(path, &setup.study, access)).transpose()?;
        if let Some(moved) = folder.as_ref().and_then(|folder| folder.moved.as_ref()) {
            listener(Event::MovedAside { to: &moved.to, reason: &moved.reason });
        }
        Ok(Setup { folder, ..setup })
    }

    fn train<'s>(&self, setup: &'s Setup, shard: Option<Shard>, listener: &mut dyn FnMut(Event)) -> Result<Sweep<'s>> {
        let mut sweep = Sweep::new(&setup.study, &setup.jobs, setup.folder.as_ref(), shard);
        let resumed = setup.folder.as_ref().is_some_and(|folder| folder.resumed);
        listener(Event::Training { to_train: sweep.to_train(), reused: sweep.tally.reused, resumed });
        sweep.finish(Direction {
            threads: self.threads,
            cancellation: &self.cancellation,
            listener: &mut |activity, share| {
                listener(Event::Busy(activity));
                listener(Event::Progress(share));
            },
            is_settled: &|records, repeats| is_settled(&setup.study, &setup.jobs.candidates, records, repeats),
        })?;
        listener(Event::Progress(1.0));
        Ok(sweep)
    }

    fn sign_off(&self, setup: &Setup, tally: Tally) -> Result<RunInfo> {
        let Study { backend, dataset, .. } = &setup.study;
        let run = RunInfo {
            version: crate::VERSION.into(),
            backend: backend.name().into(),
            device: backend.description().into(),
            threads: self.threads,
            table_hash: dataset.hashes[0].clone(),
            runs_trained: tally.trained,
            runs_reused: tally.reused,
            train_s: tally.train_seconds,
            total_s: setup.started.elapsed().as_secs_f64(),
        };
        setup.folder.iter().try_for_each(|folder| folder.write(RunFile::Run, to_json(&run)))?;
        Ok(run)
    }
}

impl std::fmt::Display for RunInfo {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let trained = counted(self.runs_trained, "run");
        let threads = counted(self.threads, "thread");
        let reused = if self.runs_reused > 0 { format!(" and reused {}", self.runs_reused) } else { String::new() };
        write!(
            out,
            "Trained {trained}{reused} on {} ({}, {threads}), in {:.1} s in all.",
            self.backend, self.device, self.total_s
        )
    }
}
