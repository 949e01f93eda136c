//! The name of every file in a run folder.

use std::path::{Path, PathBuf};

/// Messages send readers there for what a table leaves out.
pub(crate) const RESULTS_FILE: &str = "results.json";
const RUNS: &str = "runs";
const MODELS: &str = "models";
const FIGURES: &str = "figures";
pub(super) const SUBFOLDERS: [&str; 3] = [RUNS, MODELS, FIGURES];

/// A file of a run folder. `docs/formats.md` says what each holds.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum RunFile<'a> {
    /// The checkpoint to use.
    Model,
    /// The checkpoint of the candidate with this name.
    Candidate(&'a str),
    /// Every figure, as JSON.
    Results,
    /// A row for each candidate.
    Scores,
    /// Held-out predictions.
    HeldOut,
    /// Training loss by epoch.
    History,
    /// The report.
    Report,
    /// The report's figure with this name.
    Figure(&'a str),
    /// The config, with every default filled in.
    Config,
    /// Times, threads and the device.
    Run,
    /// What the results depend on.
    Identity,
    /// Held by each process that uses the folder.
    Lock,
    /// The finished job with this name.
    Record(&'a str),
    /// The place that the job with this name has reached.
    State(&'a str),
}

impl RunFile<'_> {
    /// The files that a run writes beside its subfolders.
    pub(super) const AT_TOP: [RunFile<'static>; 8] = [
        RunFile::Model,
        RunFile::Results,
        RunFile::Scores,
        RunFile::HeldOut,
        RunFile::History,
        RunFile::Report,
        RunFile::Config,
        RunFile::Run,
    ];

    /// Where a run folder has this file.
    pub fn path_in(self, folder: &Path) -> PathBuf {
        match self {
            Self::Model => folder.join("model.safetensors"),
            Self::Candidate(name) => folder.join(MODELS).join(format!("{name}.safetensors")),
            Self::Results => folder.join(RESULTS_FILE),
            Self::Scores => folder.join("scores.csv"),
            Self::HeldOut => folder.join("held_out.csv"),
            Self::History => folder.join("history.csv"),
            Self::Report => folder.join("report.html"),
            Self::Figure(name) => folder.join(FIGURES).join(format!("{name}.svg")),
            Self::Config => folder.join("config.toml"),
            Self::Run => folder.join("run.json"),
            Self::Identity => folder.join("experiment.json"),
            Self::Lock => folder.join(".lock"),
            Self::Record(job) => folder.join(RUNS).join(format!("{job}.safetensors")),
            Self::State(job) => folder.join(RUNS).join(format!("{job}.state")),
        }
    }
}

pub(super) fn runs_folder(folder: &Path) -> PathBuf {
    folder.join(RUNS)
}
