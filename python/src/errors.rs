//! The library's errors as Python's own exceptions, and its notes as sentences.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use trainer::{Argument, Error, Note};

pub fn exception(error: Error) -> PyErr {
    match error {
        Error::Argument { argument, problem } => PyValueError::new_err(format!("{}: {problem}", keyword(argument))),
        Error::Folder { .. } => PyValueError::new_err(format!("out: {error}")),
        Error::Io { ref path, ref source, .. } => match source.raw_os_error().filter(|_| cfg!(unix)) {
            // Python picks the subclass, such as FileNotFoundError, by the number.
            Some(number) => PyOSError::new_err((number, source.kind().to_string(), path.clone().into_os_string())),
            None => std::io::Error::new(source.kind(), error.to_string()).into(),
        },
        Error::Device(_) | Error::Cancelled => PyRuntimeError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

fn keyword(argument: Argument) -> String {
    let keyword = match argument {
        Argument::Carried => "keep",
        Argument::Class => "label",
        Argument::Against => "against",
        Argument::FirstBlock => "x",
        Argument::SecondBlock => "y",
        Argument::Blocks => "x, y",
        Argument::Subgroups => "by",
        other => return other.to_string(),
    };
    keyword.into()
}

/// Runs the library's work. PyO3 would raise a panic as a `BaseException`, which `except Exception` misses.
pub fn guarded<T>(work: impl FnOnce() -> trainer::Result<T>) -> PyResult<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let cause = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        PyRuntimeError::new_err(format!("an internal fault stopped trainer: {}", cause.unwrap_or("unknown cause")))
    });
    outcome?.map_err(exception)
}

pub fn sentences(notes: &[Note]) -> Vec<String> {
    notes.iter().map(Note::to_string).collect()
}
