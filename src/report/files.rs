//! The files of a finished run.

use polars::prelude::DataFrame;

use super::page;
use crate::apply::{prediction_columns, prediction_names};
use crate::config::{Metric, Task};
use crate::evaluate::Gain;
use crate::folder::{RunFile, RunFolder};
use crate::results::{CandidateResult, Findings, HeldOutTable, Results};
use crate::summaries::pick;
use crate::table::{OutputColumn, TableWriter, Text, csv_bytes, to_frame};
use crate::task::{Predicted, Targets};
use crate::{Result, to_json};

const CHUNK_ROWS: usize = 4096;

/// The results come last, so that their presence means that the folder is complete.
pub(crate) fn write_folder(folder: &RunFolder, findings: &Findings) -> Result<()> {
    let results = &findings.results;
    for model in &findings.models {
        let name = &model.provenance().name;
        let bytes = model.to_bytes();
        folder.write(RunFile::Candidate(name), &bytes)?;
        if *name == results.model {
            folder.write(RunFile::Model, bytes)?;
        }
    }
    folder.write(RunFile::History, history(results))?;
    let (names, columns) = score_columns(results);
    folder.write(RunFile::Scores, csv_bytes(&names, &columns))?;
    let (predictions, report) =
        rayon::join(|| write_held_out(folder, &findings.held_out, &results.classes), || write_report(folder, results));
    predictions.and(report)?;
    folder.write(RunFile::Results, to_json(results))
}

fn write_report(folder: &RunFolder, results: &Results) -> Result<()> {
    if results.settings.output.report == Some(false) {
        return Ok(());
    }
    let document = page::document(results);
    document.figures().try_for_each(|figure| folder.write(RunFile::Figure(&figure.name), &figure.svg))?;
    folder.write(RunFile::Report, document.html())
}

fn repeated(text: &str, rows: usize) -> OutputColumn {
    OutputColumn::Text(Text { codes: vec![0; rows], spellings: vec![text.into()] })
}

fn history(results: &Results) -> Vec<u8> {
    let mut csv = csv_bytes(&["network", "epoch", "loss"].map(String::from), &[]);
    for CandidateResult { name, history, .. } in results.networks() {
        let epochs = OutputColumn::Counts((1..).take(history.len()).collect());
        csv.extend(csv_bytes(&[], &[repeated(name, history.len()), epochs, OutputColumn::F32(history.clone())]));
    }
    csv
}

impl Results {
    /// A row for each candidate, as `scores.csv` has them.
    pub fn score_frame(&self) -> DataFrame {
        let (names, columns) = score_columns(self);
        to_frame(&names, &columns).expect("the columns have distinct names and one length")
    }
}

fn score_columns(results: &Results) -> (Vec<String>, Vec<OutputColumn>) {
    let all = &results.candidates;
    let counts =
        |count: fn(&CandidateResult) -> usize| OutputColumn::Counts(all.iter().map(|one| count(one) as u32).collect());
    let figures = |figure: &dyn Fn(&CandidateResult) -> Option<f64>| {
        OutputColumn::F64(all.iter().map(|one| figure(one).unwrap_or(f64::NAN)).collect())
    };
    let score = |metric: Metric| figures(&|one| one.scores?.get(metric));
    let gain = |part: fn(&Gain) -> f64| {
        figures(&|one| results.verdict.as_ref()?.gains.iter().find(|gain| gain.name == one.name).map(part))
    };
    let candidates =
        Text { codes: (0..all.len() as u32).collect(), spellings: all.iter().map(|one| one.name.clone()).collect() };
    let mut columns = vec![
        ("candidate", OutputColumn::Text(candidates)),
        ("depth", counts(|one| one.hidden.len())),
        ("parameters", counts(|one| one.parameters)),
        ("runs", counts(|one| one.runs)),
    ];
    let failed_runs = ("failed_runs", counts(|one| one.failed_runs));
    match results.task {
        Task::Classification => columns.extend([
            ("perfect_runs", counts(|one| one.perfect_runs)),
            failed_runs,
            ("accuracy", score(Metric::Accuracy)),
            ("balanced_accuracy", score(Metric::BalancedAccuracy)),
            ("log_loss", score(Metric::LogLoss)),
            ("auc", score(Metric::Auc)),
            ("calibration_error", figures(&|one| Some(one.scores?.classes()?.calibration_error))),
        ]),
        Task::Regression => columns.extend([
            failed_runs,
            ("rmse", score(Metric::Rmse)),
            ("mae", score(Metric::Mae)),
            ("r2", figures(&|one| one.scores?.numbers()?.r2)),
        ]),
    }
    columns.extend([
        ("score", figures(&|one| one.score)),
        ("score_low", figures(&|one| Some(one.interval?[0]))),
        ("score_high", figures(&|one| Some(one.interval?[1]))),
        ("gain", gain(|gain| gain.gain)),
        ("gain_low", gain(|gain| gain.interval[0])),
        ("gain_high", gain(|gain| gain.interval[1])),
        ("p", gain(|gain| gain.p)),
    ]);
    columns.into_iter().map(|(name, column)| (String::from(name), column)).unzip()
}

/// One candidate's predictions of every held-out row. The repeat and the seed count from 0.
struct Pass<'a> {
    candidate: &'a str,
    repeat: usize,
    seed: usize,
    predicted: &'a Predicted,
}

impl Pass<'_> {
    fn columns(&self, table: &HeldOutTable, classes: &[String], rows: &[u32]) -> Vec<OutputColumn> {
        let truth = match table.targets.pick(rows) {
            Targets::Classes(truth) => OutputColumn::Text(Text { codes: truth.labels, spellings: classes.to_vec() }),
            Targets::Numbers(values) => OutputColumn::F64(values),
        };
        let mut columns = vec![
            repeated(self.candidate, rows.len()),
            OutputColumn::Counts(vec![self.repeat as u32 + 1; rows.len()]),
            OutputColumn::Counts(vec![self.seed as u32 + 1; rows.len()]),
            OutputColumn::Counts(pick(&table.folds[self.repeat], rows)),
            OutputColumn::Counts(pick(&table.lines, rows)),
            truth,
        ];
        columns.extend(prediction_columns(&self.predicted.pick(rows), classes, table.decision));
        columns
    }
}

fn write_held_out(folder: &RunFolder, table: &HeldOutTable, classes: &[String]) -> Result<()> {
    if table.candidates.is_empty() {
        return Ok(());
    }
    let mut header = Vec::from(["candidate", "repeat", "seed", "fold", "line", "truth"].map(String::from));
    header.extend(prediction_names(classes));
    let mut writer = TableWriter::create(Some(&folder.path_of(RunFile::HeldOut)), &[], header)?;
    let rows: Vec<u32> = (0..table.lines.len() as u32).collect();
    for candidate in &table.candidates {
        let seeds = candidate.passes.len() / table.folds.len();
        for (index, predicted) in candidate.passes.iter().enumerate() {
            let pass = Pass { candidate: &candidate.name, repeat: index / seeds, seed: index % seeds, predicted };
            let chunks: Vec<_> = rows.chunks(CHUNK_ROWS).map(|rows| pass.columns(table, classes, rows)).collect();
            writer.write(&chunks)?;
        }
    }
    writer.finish()
}
