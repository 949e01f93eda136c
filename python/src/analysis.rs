//! The jobs that read a whole table: comparing, fitting one model, and CCA.

use std::fmt::Display;
use std::path::PathBuf;

use pyo3::prelude::*;
use trainer::config::ColumnRef;
use trainer::polars::prelude::DataFrame;
use trainer::{Backend, BackendChoice, CcaAnalysis, CcaRequest, Event, Experiment, to_json};

use crate::config::Config;
use crate::errors::sentences;
use crate::model::Model;
use crate::tables::{Frame, Table};
use crate::threads::{Watch, watched};

/// A result in each form that the command gives it.
#[pyclass(frozen, get_all, module = "trainer._native")]
#[derive(Clone)]
pub struct Document {
    json: String,
    text: String,
    html: Option<String>,
}

impl Document {
    pub fn new(json: String, text: impl Display, html: Option<String>) -> Self {
        Self { json, text: text.to_string(), html }
    }
}

#[pyclass(frozen, module = "trainer._native")]
pub struct Outcome {
    #[pyo3(get)]
    results: Document,
    #[pyo3(get)]
    models: Vec<Model>,
    #[pyo3(get)]
    notes: Vec<String>,
    scores: DataFrame,
}

#[pymethods]
impl Outcome {
    #[getter]
    fn scores(&self) -> Frame {
        Frame(self.scores.clone())
    }
}

/// A table with its settings, free of Python's objects.
struct Job {
    keys: trainer::Config,
    frame: Option<DataFrame>,
    backend: BackendChoice,
}

impl Job {
    /// With no table, the config names one.
    fn new(table: Option<&Bound<'_, PyAny>>, config: &Config) -> PyResult<Self> {
        let backend = config.backend;
        Ok(match table.map(Table::new).transpose()? {
            Some(Table::File(path)) => Self { keys: config.on_file(path), frame: None, backend },
            Some(Table::Frame(frame)) => Self { keys: config.keys.clone(), frame: Some(frame), backend },
            None => Self { keys: config.keys.clone(), frame: None, backend },
        })
    }

    fn experiment<'a>(self, watch: &'a Watch, notes: &'a mut Vec<String>) -> Experiment<impl FnMut(Event) + 'a> {
        let experiment = match &self.frame {
            Some(frame) => Experiment::on_frame(frame, self.keys),
            None => Experiment::new(self.keys),
        };
        experiment.backend(self.backend).cancelled_by(&watch.cancellation).on_event(|event: Event| match event {
            Event::Planned { account, .. } => notes.extend(sentences(&account.notes)),
            Event::MovedAside { to, reason } => {
                notes.push(format!("The earlier run was moved to {}: {reason}.", to.display()));
            }
            Event::Progress(share) => watch.advance_to(share),
            _ => {}
        })
    }
}

#[pyfunction]
pub fn compare(
    py: Python<'_>,
    table: Option<&Bound<'_, PyAny>>,
    config: &Config,
    folder: Option<PathBuf>,
    fresh: bool,
    progress: Option<&Bound<'_, PyAny>>,
) -> PyResult<Outcome> {
    let job = Job::new(table, config)?;
    watched(py, config.threads, progress, move |watch| {
        let mut notes = Vec::new();
        let experiment = job.experiment(watch, &mut notes).fresh(fresh);
        let trainer::Outcome { results, models, .. } = match folder {
            Some(folder) => experiment.folder(folder).run()?,
            None => experiment.run()?,
        };
        notes.extend(sentences(&results.notes));
        let html = (results.settings.output.report != Some(false)).then(|| results.report_html());
        Ok(Outcome {
            results: Document::new(to_json(&results), format_args!("{}\n{results}", results.data), html),
            models: models.into_iter().map(Model::new).collect(),
            notes,
            scores: results.score_frame(),
        })
    })
}

/// Gives the model, and the notes on its table.
#[pyfunction]
pub fn fit(
    py: Python<'_>,
    table: &Bound<'_, PyAny>,
    config: &Config,
    hidden: Vec<usize>,
    progress: Option<&Bound<'_, PyAny>>,
) -> PyResult<(Model, Vec<String>)> {
    let job = Job::new(Some(table), config)?;
    watched(py, config.threads, progress, move |watch| {
        let mut notes = Vec::new();
        let model = job.experiment(watch, &mut notes).fit(&hidden)?;
        Ok((Model::new(model), notes))
    })
}

#[pyfunction]
pub fn cca(
    py: Python<'_>,
    table: Option<&Bound<'_, PyAny>>,
    config: &Config,
    blocks: Option<[Vec<String>; 2]>,
    permutations: Option<usize>,
    scores: Option<PathBuf>,
) -> PyResult<Document> {
    let Job { keys, frame, backend } = Job::new(table, config)?;
    let blocks = blocks.map(|blocks| blocks.map(|names| names.into_iter().map(ColumnRef::Name).collect()));
    let request = CcaRequest { blocks, permutations, scores };
    watched(py, config.threads, None, move |_| {
        let backend = Backend::new(backend)?;
        let analysis = match &frame {
            Some(frame) => CcaAnalysis::on_frame(frame, &keys, &request, &backend)?,
            None => CcaAnalysis::run(&keys, &request, &backend)?,
        };
        Ok(Document::new(to_json(&analysis), &analysis, None))
    })
}
