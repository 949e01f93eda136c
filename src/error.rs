//! The one error type. Each message names the file, key or column, the value and the remedy.

use std::io;
use std::path::{Path, PathBuf};

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a job could not be done.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field appears in its variant's message")]
pub enum Error {
    /// A config file or an override is not valid TOML, or has an unknown key or a value of the wrong type.
    #[error("{origin}: {problem}")]
    Syntax { origin: String, problem: String },
    /// A setting is out of range, conflicts with another or does not fit the table.
    #[error("{key}: {problem}")]
    Setting { key: String, problem: String },
    /// An argument of a call is wrong, or does not fit the table or the model.
    #[error("{argument}: {problem}")]
    Argument { argument: Argument, problem: String },
    /// The operating system refused to read or write.
    #[error("cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    /// A table cannot be used as a whole.
    #[error("{table}: {problem}")]
    Table { table: String, problem: String },
    /// One line of a table cannot be read.
    #[error("{table}, line {line}: {problem}")]
    Line { table: String, line: u32, problem: String },
    /// A checkpoint or another stored file is damaged, foreign or too new.
    #[error("{}: {problem}", path.display())]
    Stored { path: PathBuf, problem: String },
    /// A place cannot serve as the run folder.
    #[error("{}: {problem}; choose another folder", path.display())]
    Folder { path: PathBuf, problem: String },
    /// An output file cannot be used.
    #[error("{}: {problem}", path.display())]
    Output { path: PathBuf, problem: String },
    /// The job is past a stated limit or does not fit in memory.
    #[error("{0}")]
    Limit(String),
    /// The device is missing or has failed.
    #[error("{0}")]
    Device(String),
    /// No model could be fitted, or this kind of model cannot do what was asked.
    #[error("{0}")]
    Model(String),
    /// The caller cancelled the work. A run folder keeps what was finished.
    #[error("cancelled")]
    Cancelled,
}

/// An argument of one of this crate's calls. A command or a binding can give each its own name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Argument {
    /// The choice of backend.
    #[error("backend")]
    Backend,
    /// The columns that are copied to an output.
    #[error("carried columns")]
    Carried,
    /// The class to explain.
    #[error("class")]
    Class,
    /// The class that it is set against.
    #[error("rival class")]
    Against,
    /// The first block of a CCA.
    #[error("first block")]
    FirstBlock,
    /// The second block of a CCA.
    #[error("second block")]
    SecondBlock,
    /// Both blocks of a CCA.
    #[error("blocks")]
    Blocks,
    /// The probability from which the positive class is predicted.
    #[error("threshold")]
    Threshold,
    /// The column whose levels are scored apart.
    #[error("subgroup column")]
    Subgroups,
}

/// Where a wrong value was given.
#[derive(Clone, Copy)]
pub(crate) enum Subject {
    Key(&'static str),
    Argument(Argument),
}

impl From<&'static str> for Subject {
    fn from(key: &'static str) -> Self {
        Self::Key(key)
    }
}

impl From<Argument> for Subject {
    fn from(argument: Argument) -> Self {
        Self::Argument(argument)
    }
}

impl Error {
    /// Whether the fault lies in the config or the arguments, rather than in the data or the machine.
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Syntax { .. } | Self::Setting { .. } | Self::Argument { .. })
    }

    pub(crate) fn setting(subject: impl Into<Subject>, problem: impl Into<String>) -> Self {
        match subject.into() {
            Subject::Key(key) => Self::Setting { key: key.into(), problem: problem.into() },
            Subject::Argument(argument) => Self::Argument { argument, problem: problem.into() },
        }
    }

    pub(crate) fn folder(path: &Path, problem: impl Into<String>) -> Self {
        Self::Folder { path: path.into(), problem: problem.into() }
    }

    pub(crate) fn table(table: &str, problem: impl ToString) -> Self {
        Self::Table { table: table.into(), problem: problem.to_string() }
    }

    pub(crate) fn line(table: &str, line: u32, problem: impl Into<String>) -> Self {
        Self::Line { table: table.into(), line, problem: problem.into() }
    }

    pub(crate) fn stored(path: &Path, problem: impl Into<String>) -> Self {
        Self::Stored { path: path.into(), problem: problem.into() }
    }

    pub(crate) fn output(path: &Path, problem: impl ToString) -> Self {
        Self::Output { path: path.into(), problem: problem.to_string() }
    }

    pub(crate) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { action: "read", path: path.into(), source }
    }

    pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { action: "write", path: path.into(), source }
    }
}

/// Runs library code that reports bad input or a lost device by panicking, and gives the panic's message instead.
pub(crate) fn contain_panic<T>(work: impl FnOnce() -> T) -> std::result::Result<T, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        text.unwrap_or("unknown cause").split_whitespace().take(60).collect::<Vec<_>>().join(" ")
    })
}
