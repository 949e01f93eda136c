//! Running an experiment from end to end.

use std::path::{Path, PathBuf};
use std::time::Instant;

use polars::prelude::DataFrame;
use serde::Serialize;

use crate::config::Config;
use crate::dataset::{Account, Dataset, open_source};
use crate::results::{Findings, Results, assemble};
use crate::sweep::{Plan, RunFolder, Shard, Sweep};
use crate::table::Source;
use crate::wording::counted;
use crate::{Backend, BackendChoice, Model, Result, report, to_json};

/// An experiment that is ready to run. Nothing is printed, and nothing is written unless it is given a folder.
pub struct Experiment<'a> {
    config: Config,
    frame: Option<&'a DataFrame>,
    backend: BackendChoice,
    threads: usize,
    folder: Option<PathBuf>,
    fresh: bool,
    listener: Box<dyn FnMut(Event) + 'a>,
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
        /// Runs of networks that are still to do.
        to_train: usize,
        /// Those that the folder already holds.
        reused: usize,
        /// Whether the folder held this same experiment.
        resumed: bool,
    },
    /// The share of the training that is done, from 0 to 1.
    Progress(f64),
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
    /// A fingerprint of the table's cells.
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
    backend: Backend,
    dataset: Dataset,
    plan: Plan,
    folder: Option<RunFolder>,
}

impl<'a> Experiment<'a> {
    /// On the file or built-in table that the config names.
    pub fn new(config: Config) -> Self {
        let threads = rayon::current_num_threads();
        Self {
            config,
            frame: None,
            backend: BackendChoice::Auto,
            threads,
            folder: None,
            fresh: false,
            listener: Box::new(|_| {}),
        }
    }

    /// On a frame, in place of the config's table.
    pub fn on_frame(frame: &'a DataFrame, config: Config) -> Self {
        Self { frame: Some(frame), ..Self::new(config) }
    }

    /// Chooses the backend.
    #[must_use]
    pub fn backend(self, backend: BackendChoice) -> Self {
        Self { backend, ..self }
    }

    /// Sets the threads that train. Their number changes no result.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: threads.max(1), ..self }
    }

    /// Writes a run folder, and resumes from it if it holds the same experiment.
    #[must_use]
    pub fn folder(self, path: impl Into<PathBuf>) -> Self {
        Self { folder: Some(path.into()), ..self }
    }

    /// Moves an earlier run aside even if it is of the same experiment.
    #[must_use]
    pub fn fresh(self, fresh: bool) -> Self {
        Self { fresh, ..self }
    }

    /// Calls `listener`, on the thread that runs the experiment, as things happen.
    #[must_use]
    pub fn on_event(self, listener: impl FnMut(Event) + 'a) -> Self {
        Self { listener: Box::new(listener), ..self }
    }

    /// Trains what is not yet trained, compares the candidates, and fills the run folder if there is one.
    pub fn run(mut self) -> Result<Outcome> {
        let setup = self.set_up(false)?;
        let (sweep, mut run) = self.train(&setup, None)?;
        let findings = assemble(&setup.plan, &setup.dataset, sweep.into_records(), &setup.backend)?;
        if let Some(folder) = &setup.folder {
            report::write_folder(folder, &findings, &setup.plan, &setup.dataset)?;
        }
        setup.sign_off(&mut run)?;
        let Findings { results, models, .. } = findings;
        let model = models
            .iter()
            .find(|model| model.provenance.name == results.model)
            .expect("the chosen candidate has a model")
            .clone();
        Ok(Outcome { results, model, models, run })
    }

    /// Trains one share of the runs into `folder`, which other shards may be using. [`Self::run`] then finishes.
    pub fn run_shard(mut self, shard: Shard, folder: impl Into<PathBuf>) -> Result<RunInfo> {
        self.folder = Some(folder.into());
        let setup = self.set_up(true)?;
        let (_, mut run) = self.train(&setup, Some(shard))?;
        setup.sign_off(&mut run)?;
        Ok(run)
    }

    fn set_up(&mut self, is_shard: bool) -> Result<Setup> {
        let started = Instant::now();
let mut config = self.config.clone();
        config.check()?;
        self.folder.as_deref().map(RunFolder::check).transpose()?;
        let backend = Backend::new(self.backend)?;
        let start = config.training.start_from.as_ref().map(Model::load).transpose()?;
        let source = match self.frame {
            Some(frame) => {
                (config.data.path, config.data.builtin) = (None, None);
                Source::from_frame(frame, &config.data)?
            }
            None => open_source(&config)?,
        };
        let dataset = Dataset::read(&source, &config, start.as_ref().map(|start| &start.schema))?;
        let mut plan = Plan::new(config, &dataset, start, &backend, self.threads)?;
        (self.listener)(Event::Planned { account: &dataset.account, backend: &backend });

        let folder = self
            .folder
            .as_deref()
            .map(|path| RunFolder::open(path, &mut plan, (&dataset, &backend), self.fresh, is_shard))
            .transpose()?;
        if let Some((to, reason)) = folder.as_ref().and_then(|folder| folder.moved.as_ref()) {
            (self.listener)(Event::MovedAside { to, reason });
        }
        Ok(Setup { started, backend, dataset, plan, folder })
    }

    fn train<'s>(&mut self, setup: &'s Setup, shard: Option<Shard>) -> Result<(Sweep<'s>, RunInfo)> {
        let Setup { backend, dataset, plan, folder, .. } = setup;
        let mut sweep = Sweep::new(plan, folder.as_ref(), shard);
        let resumed = folder.as_ref().is_some_and(|folder| folder.resumed);
        (self.listener)(Event::Training { to_train: sweep.runs_to_train(), reused: sweep.tally.reused, resumed });
        sweep.finish(dataset, backend, self.threads, &mut |share| (self.listener)(Event::Progress(share)))?;
        let run = RunInfo {
            version: crate::VERSION.into(),
            backend: backend.name().into(),
            device: backend.description().into(),
            threads: self.threads,
            table_hash: dataset.hashes[0].clone(),
            runs_trained: sweep.tally.trained,
            runs_reused: sweep.tally.reused,
            train_s: sweep.tally.train_seconds,
            total_s: 0.0,
        };
        Ok((sweep, run))
    }
}

impl Setup {
    fn sign_off(&self, run: &mut RunInfo) -> Result<()> {
        run.total_s = self.started.elapsed().as_secs_f64();
        self.folder.iter().try_for_each(|folder| folder.write("run.json", to_json(run)))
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
