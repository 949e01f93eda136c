//! The native half of the Python package. It converts arguments, results and errors, and decides nothing.

mod analysis;
mod config;
mod errors;
mod matrices;
mod memory;
mod model;
mod tables;
mod threads;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        analysis::{Document, Outcome, cca, compare, fit},
        config::{Config, config_keys},
        matrices::MatrixPredictor,
        model::{Model, Predictor},
        tables::Frame,
    };

    #[pymodule_init]
    fn start(module: &Bound<'_, PyModule>) -> PyResult<()> {
        // Panics become exceptions, which carry their message. The hook is this library's own, not the process's.
        if std::env::var_os("RUST_BACKTRACE").is_none() {
            std::panic::set_hook(Box::new(|_| {}));
        }
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }

    #[pyfunction]
    fn run_command_line(py: Python<'_>, words: Vec<OsString>) -> u8 {
        py.detach(|| trainer::run_command_line(words))
    }
}
