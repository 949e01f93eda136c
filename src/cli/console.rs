//! Results go to standard output and notes to standard error, and a closed pipe is no reason to panic.

use std::fmt::Display;
use std::io::{self, Write};

use trainer::{Error, Result};

#[derive(Clone, Copy)]
pub struct Console {
    pub quiet: bool,
}

impl Console {
    pub fn note(self, text: impl Display) {
        if !self.quiet {
            self.warn(text);
        }
    }

    /// For what the user must hear even under `--quiet`.
    pub fn warn(self, text: impl Display) {
        let _ = writeln!(io::stderr(), "{text}");
    }
}

pub fn print(text: impl Display) -> Result<()> {
    let written = io::stdout().write_all(text.to_string().as_bytes()).and_then(|()| io::stdout().flush());
    written.map_err(|source| Error::Io { action: "write", path: "standard output".into(), source })
}

pub fn print_as(json: bool, value: &(impl Display + serde::Serialize)) -> Result<()> {
    if json { print(trainer::to_json(value)) } else { print(value) }
}
