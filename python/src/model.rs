//! A fitted model, and applying it to tables.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use trainer::config::DataConfig;
use trainer::polars::prelude::DataFrame;
use trainer::{BackendChoice, Note, Rows, Written, to_json};

use crate::analysis::Document;
use crate::config::Config;
use crate::errors::{guarded, sentences};
use crate::tables::{Frame, Table};
use crate::threads::briefly;

#[pyclass(frozen, module = "trainer._native")]
#[derive(Clone)]
pub struct Model(pub Arc<trainer::Model>);

impl Model {
    pub fn new(model: trainer::Model) -> Self {
        Self(Arc::new(model))
    }
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        briefly(py, 0, || trainer::Model::load(path)).map(Self::new)
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        guarded(|| trainer::Model::from_bytes(bytes)).map(Self::new)
    }

    #[pyo3(name = "to_bytes")]
    fn bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.to_bytes())
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        briefly(py, 0, || self.0.save(path))
    }

    fn export_onnx(&self, py: Python<'_>, path: PathBuf, columns: bool) -> PyResult<()> {
        briefly(py, 0, || if columns { self.0.export_onnx_columns(path) } else { self.0.export_onnx(path) })
    }

    /// As JSON.
    fn describe(&self) -> String {
        self.0.describe().to_string()
    }

    fn columns_by_position(&self, width: usize) -> PyResult<Vec<&str>> {
        guarded(|| self.0.columns_by_position(width))
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}

/// A model with the settings for applying it. Each frame comes with its notes.
#[pyclass(frozen, module = "trainer._native")]
pub struct Predictor {
    model: Arc<trainer::Model>,
    reading: DataConfig,
    backend: BackendChoice,
    threads: usize,
    threshold: Option<f64>,
    carried: Vec<String>,
}

#[pymethods]
impl Predictor {
    #[new]
    fn new(model: &Model, config: &Config, threshold: Option<f64>, carried: Vec<String>) -> Self {
        let Config { ref keys, backend, threads } = *config;
        Self { model: model.0.clone(), reading: keys.data.clone(), backend, threads, threshold, carried }
    }

    fn predict(&self, table: &Bound<'_, PyAny>) -> PyResult<(Frame, Vec<String>)> {
        self.apply(table, |predictor, rows| predictor.predict(rows)).map(with_notes)
    }

    /// For a caller that drops the intervals, and so needs no note that there are none.
    fn predict_without_intervals(&self, table: &Bound<'_, PyAny>) -> PyResult<(Frame, Vec<String>)> {
        let (frame, mut written) = self.apply(table, |predictor, rows| predictor.predict(rows))?;
        written.notes.retain(|note| *note != Note::NoInterval);
        Ok(with_notes((frame, written)))
    }

    fn explain(
        &self,
        table: &Bound<'_, PyAny>,
        label: Option<&str>,
        against: Option<&str>,
    ) -> PyResult<(Frame, Vec<String>)> {
        self.apply(table, |predictor, rows| predictor.explain(rows, [label, against])).map(with_notes)
    }

    fn contributions(
        &self,
        table: &Bound<'_, PyAny>,
        label: Option<&str>,
        against: Option<&str>,
    ) -> PyResult<(Frame, Vec<String>)> {
        self.apply(table, |predictor, rows| predictor.contributions(rows, [label, against])).map(with_notes)
    }

    fn evaluate(&self, table: &Bound<'_, PyAny>, by: Option<&str>) -> PyResult<Document> {
        self.apply(table, |predictor, rows| {
            let evaluation = match by {
                Some(column) => predictor.evaluate_by(rows, column)?,
                None => predictor.evaluate(rows)?,
            };
            Ok(Document::new(to_json(&evaluation), &evaluation, Some(evaluation.report_html())))
        })
    }
}

impl Predictor {
    fn apply<T: Send>(
        &self,
        table: &Bound<'_, PyAny>,
        work: impl FnOnce(trainer::Predictor, Rows) -> trainer::Result<T> + Send,
    ) -> PyResult<T> {
        let py = table.py();
        let table = Table::new(table)?;
        briefly(py, self.threads, || {
            let predictor = self.model.predictor().backend(self.backend).reading(self.reading.clone());
            let mut predictor = predictor.carry(self.carried.iter().map(String::as_str));
            if let Some(threshold) = self.threshold {
                predictor = predictor.threshold(threshold)?;
            }
            work(predictor, table.rows())
        })
    }
}

fn with_notes((frame, written): (DataFrame, Written)) -> (Frame, Vec<String>) {
    (Frame(frame), sentences(&written.notes))
}
