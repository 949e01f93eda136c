//! The files of a finished run.

use super::page;
use crate::dataset::Dataset;
use crate::evaluate::Scores;
use crate::results::{CandidateResult, Findings, Results};
use crate::sweep::{Plan, RunFolder};
use crate::table::{OutputColumn, TableWriter, Text, csv_bytes};
use crate::{Result, to_json};

/// `results.json` comes last, so that its presence means that the folder is complete.
pub(crate) fn write_folder(folder: &RunFolder, findings: &Findings, plan: &Plan, dataset: &Dataset) -> Result<()> {
    let results = &findings.results;
    for model in &findings.models {
        let bytes = model.to_bytes();
        folder.write(&format!("models/{}.safetensors", model.provenance.name), &bytes)?;
        if model.provenance.name == results.model {
            folder.write("model.safetensors", bytes)?;
        }
    }
    folder.write("history.csv", history(results))?;
    folder.write("scores.csv", scores(results))?;
    let write_report = || {
        let Some((html, figures)) = (plan.config.output.report == Some(true)).then(|| page::render(results)) else {
            return Ok(());
        };
        figures.iter().try_for_each(|figure| folder.write(&format!("figures/{}.svg", figure.name), &figure.svg))?;
        folder.write("report.html", html)
    };
    let (predictions, report) = rayon::join(|| write_predictions(folder, findings, plan, dataset), write_report);
    predictions.and(report)?;
    folder.write("results.json", to_json(results))
}

fn names<const N: usize>(names: [&str; N]) -> Vec<String> {
    names.map(Into::into).into()
}

fn history(results: &Results) -> Vec<u8> {
    let mut csv = csv_bytes(&names(["network", "epoch", "loss"]), &[]);
    for CandidateResult { name, history, .. } in results.networks() {
        let name = Text { codes: vec![0; history.len()], spellings: vec![name.clone()] };
        let epochs = (1..).take(history.len()).collect();
        csv.extend(csv_bytes(
            &[],
            &[OutputColumn::Text(name), OutputColumn::Counts(epochs), OutputColumn::F32(history.clone())],
        ));
    }
    csv
}

fn scores(results: &Results) -> Vec<u8> {
    let all = &results.candidates;
    let counts =
        |count: fn(&CandidateResult) -> usize| OutputColumn::Counts(all.iter().map(|one| count(one) as u32).collect());
    let figures = |figure: &dyn Fn(&CandidateResult) -> Option<f64>| {
        OutputColumn::F64(all.iter().map(|one| figure(one).unwrap_or(f64::NAN)).collect())
    };
    let score = |score: fn(Scores) -> Option<f64>| figures(&|one| score(one.scores?));
    let gain = |part: fn(&crate::Gain) -> f64| {
        figures(&|one| results.verdict.as_ref()?.gains.iter().find(|gain| gain.name == one.name).map(part))
    };
    let candidates =
        Text { codes: (0..all.len() as u32).collect(), spellings: all.iter().map(|one| one.name.clone()).collect() };
    let columns = [
        ("candidate", OutputColumn::Text(candidates)),
        ("depth", counts(|one| one.hidden.len())),
        ("parameters", counts(|one| one.parameters)),
        ("runs", counts(|one| one.runs)),
        ("perfect_runs", counts(|one| one.perfect_runs)),
        ("failed_runs", counts(|one| one.failed_runs)),
        ("accuracy", score(|scores| Some(scores.accuracy))),
        ("balanced_accuracy", score(|scores| Some(scores.balanced_accuracy))),
        ("log_loss", score(|scores| Some(scores.log_loss))),
        ("auc", score(|scores| scores.auc)),
        ("calibration_error", score(|scores| Some(scores.calibration_error))),
        ("score", figures(&|one| one.score)),
        ("score_low", figures(&|one| Some(one.interval?[0]))),
        ("score_high", figures(&|one| Some(one.interval?[1]))),
        ("gain", gain(|gain| gain.gain)),
        ("gain_low", gain(|gain| gain.interval[0])),
        ("gain_high", gain(|gain| gain.interval[1])),
        ("p", gain(|gain| gain.p)),
    ];
    let (names, columns): (Vec<String>, Vec<_>) =
        columns.into_iter().map(|(name, column)| (name.into(), column)).unzip();
    csv_bytes(&names, &columns)
}

fn write_predictions(folder: &RunFolder, findings: &Findings, plan: &Plan, dataset: &Dataset) -> Result<()> {
    const CHUNK_ROWS: usize = 4096;
    if findings.held_out.is_empty() {
        return Ok(());
    }
    let classes = &findings.results.classes;
let rows = plan.scored_rows();
    let header =
        [names(["candidate", "repeat", "seed", "fold", "line", "truth"]), crate::apply::prediction_names(classes)]
            .concat();
    let mut writer = TableWriter::create(Some(&folder.path.join("held_out.csv")), &[], header)?;
    let mut fold_of = vec![0; dataset.labels.len()];
    for (name, passes) in &findings.held_out {
        for (index, pass) in passes.iter().enumerate() {
            let seeds = passes.len() / plan.repeats;
            let repeat = index / seeds;
let seed = index % seeds;
            for (split, fold) in plan.splits[repeat * plan.folds..].iter().zip(1..=plan.folds as u32) {
                split.test.iter().for_each(|&row| fold_of[row as usize] = fold);
            }
            let chunk = |(rows, probabilities): (&[u32], &[f32])| {
                let each = |values: &[u32]| rows.iter().map(|&row| values[row as usize]).collect();
                let name = OutputColumn::Text(Text { codes: vec![0; rows.len()], spellings: vec![name.clone()] });
                let numbers = [
                    vec![repeat as u32 + 1; rows.len()],
                    vec![seed as u32 + 1; rows.len()],
                    each(&fold_of),
                    each(&dataset.lines),
                ];
                let truth = OutputColumn::Text(Text { codes: each(&dataset.labels), spellings: classes.clone() });
                let predicted = crate::apply::prediction_columns(probabilities, classes, plan.decision);
                [name].into_iter().chain(numbers.map(OutputColumn::Counts)).chain([truth]).chain(predicted).collect()
            };
            writer.write(
                &rows.chunks(CHUNK_ROWS).zip(pass.chunks(CHUNK_ROWS * classes.len())).map(chunk).collect::<Vec<_>>(),
            )?;
        }
    }
    writer.finish()
}
