//! Settings from Python's values.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use trainer::BackendChoice;

use crate::errors::exception;

/// A config, and where to run it.
#[pyclass(frozen, module = "trainer._native")]
pub struct Config {
    pub keys: trainer::Config,
    pub backend: BackendChoice,
    /// 0 for one on each core.
    pub threads: usize,
}

#[pymethods]
impl Config {
    /// `overrides` pairs each key with its value as JSON.
    #[new]
    fn new(file: Option<PathBuf>, overrides: Vec<(String, String)>, backend: &str, threads: usize) -> PyResult<Self> {
        let mut keys = file.map(trainer::Config::load).transpose().map_err(exception)?.unwrap_or_default();
        for (key, json) in overrides {
            let value: toml::Value = serde_json::from_str(&json)
                .map_err(|_| PyValueError::new_err(format!("{key}: {json} is not a value that a config can hold")))?;
            keys.set(&format!("{key}={value}")).map_err(exception)?;
        }
        let backend = backend.parse().map_err(|problem| PyValueError::new_err(format!("backend: {problem}")))?;
        Ok(Self { keys, backend, threads })
    }
}

impl Config {
    /// The keys, with this file as their table.
    pub fn on_file(&self, path: PathBuf) -> trainer::Config {
        let mut keys = self.keys.clone();
        keys.data.path = Some(path);
        keys.data.builtin = None;
        keys.data.rows = None;
        keys
    }
}

/// An empty config as JSON, which shows every key in its section.
#[pyfunction]
pub fn config_keys() -> String {
    trainer::to_json(&trainer::Config::default())
}
