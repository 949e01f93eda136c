//! Some rows of a dataset, and a pipeline's responses when their inputs are changed.

use std::ops::Range;

use rand::seq::SliceRandom;

use super::Probe;
use crate::Result;
use crate::dataset::{Encoded, Inputs};
use crate::model::{Pipeline, Prepared};
use crate::task::Head;

/// The share of a column's values, at each end, that is pulled in to the next one.
const TAIL: f64 = 0.01;

/// What is read off a pipeline's outputs.
#[derive(Clone, Copy)]
enum Reading {
    Target,
    LogOdds { positive: usize },
    CentredLogits,
}

pub(super) struct Sample<'a> {
    pub pipeline: &'a Pipeline,
    /// In a random order, and with no wild values.
    pub inputs: Inputs,
    /// Each feature's inputs.
    pub spans: Vec<Range<usize>>,
    prepared: Prepared<'a>,
    /// `[rows, width]`.
    scaled: Vec<f32>,
    reading: Reading,
}

impl<'a> Sample<'a> {
    pub fn draw(probe: &Probe<'a>, most_rows: usize) -> Result<Self> {
        let pipeline = probe.pipeline;
        let mut rows = probe.dataset.all_own_rows();
        rows.shuffle(&mut probe.key.named("rows").stream());
        rows.truncate(most_rows);
        let mut inputs = probe.dataset.inputs.pick(&rows);
        for column in &mut inputs.columns {
            if let Encoded::Numbers { values, .. } = column {
                pull_in_tails(values);
            }
        }
        let reading = match pipeline.head {
            Head::Identity { .. } => Reading::Target,
            Head::Softmax if pipeline.body.outputs() == 2 => {
                Reading::LogOdds { positive: probe.decision.positive().unwrap_or(1) }
            }
            Head::Softmax => Reading::CentredLogits,
        };
        let spans = inputs.spans().map(|(_, span)| span).collect();
        let scaled = inputs.scaled(&inputs.all_rows(), &pipeline.encoder);
        Ok(Self { pipeline, inputs, spans, prepared: pipeline.on(probe.backend)?, scaled, reading })
    }

    pub fn rows(&self) -> usize {
        self.inputs.rows()
    }

    /// How many values `respond` gives for each row.
    pub fn responses(&self) -> usize {
        match self.reading {
            Reading::Target | Reading::LogOdds { .. } => 1,
            Reading::CentredLogits => self.pipeline.body.outputs(),
        }
    }

    pub fn class_of(&self, response: usize) -> Option<usize> {
        match self.reading {
            Reading::Target => None,
            Reading::LogOdds { positive } => Some(positive),
            Reading::CentredLogits => Some(response),
        }
    }

    pub fn scaled_row(&self, row: usize) -> &[f32] {
        let width = self.pipeline.width();
        &self.scaled[row * width..][..width]
    }

    /// `[rows, responses]`, after `change` has been shown each row's number and its scaled inputs.
    pub fn respond(&self, rows: &[usize], change: impl Fn(usize, &mut [f32])) -> Result<Vec<f64>> {
        let width = self.pipeline.width();
        let mut responses = Vec::with_capacity(rows.len() * self.responses());
        for chunk in rows.chunks(self.prepared.rows_at_once()) {
            let mut scaled = Vec::with_capacity(chunk.len() * width);
            for &row in chunk {
                let start = scaled.len();
                scaled.extend_from_slice(self.scaled_row(row));
                change(row, &mut scaled[start..]);
            }
            for outputs in self.prepared.outputs_of_scaled(scaled)?.chunks_exact(self.pipeline.body.outputs()) {
                self.read(outputs, &mut responses);
            }
        }
        Ok(responses)
    }

    fn read(&self, outputs: &[f32], responses: &mut Vec<f64>) {
        let output = |index: usize| f64::from(outputs[index]);
        match self.reading {
            // Only differences are used, so the target's shift would do nothing but cost precision.
            Reading::Target => responses.push(self.pipeline.head.scale() * output(0)),
            Reading::LogOdds { positive } => responses.push(output(positive) - output(1 - positive)),
            Reading::CentredLogits => {
                let centre = outputs.iter().copied().map(f64::from).sum::<f64>() / outputs.len() as f64;
                responses.extend(outputs.iter().map(|&logit| f64::from(logit) - centre));
            }
        }
    }
}

/// The values that are not missing, from the least.
pub(super) fn sorted_present(values: &[f64]) -> Vec<f64> {
    let mut sorted: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

/// A column that varies only in its tails keeps them.
fn pull_in_tails(values: &mut [f64]) {
    let sorted = sorted_present(values);
    let tail = (TAIL * sorted.len() as f64).ceil() as usize;
    if let Some(&[low, .., high]) = sorted.get(tail..sorted.len() - tail)
        && low < high
    {
        values.iter_mut().for_each(|value| *value = value.clamp(low, high));
    }
}
