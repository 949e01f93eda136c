//! The terms of an equation, and their values over the rows that it is fitted on.

use std::ops::Range;

use burn::tensor::Device;
use rayon::prelude::*;

use crate::cca::vectors::add_scaled;
use crate::dataset::{Dataset, Encoded, Feature, FeatureKind, Scaling, Unit};
use crate::linear::independent_columns;
use crate::model::Coefficient;
use crate::task::{argmax, count_codes};
use crate::tensors::{tensor, to_values};

const CHUNK_ROWS: usize = 1024;
const CHUNKS_AT_ONCE: usize = 32;

/// An input that has a coefficient.
pub(super) struct Term {
    pub input: usize,
    /// With all that is known before the fit.
    pub blank: Coefficient,
}

/// A column of ones, and then the standardised terms.
pub(super) struct Design<'a> {
    pub dataset: &'a Dataset,
    /// With each unit's together. A row's *place* is its position here.
    pub rows: Vec<u32>,
    pub terms: Vec<Term>,
    pub scaling: Scaling,
    pub left_out: Vec<String>,
    device: &'a Device,
}

/// Level effects are made from the target, and a group's levels cannot be told from the luck of its units.
fn has_terms(feature: &Feature, dataset: &Dataset) -> bool {
    !feature.is_level_effect() && !matches!(&dataset.units.unit, Unit::Group { column } if *column == feature.name)
}

/// With the intercept, and before any is left out.
pub(super) fn most_terms(dataset: &Dataset) -> usize {
    let columns = dataset.schema.features.iter().zip(&dataset.inputs.columns);
    let used = columns.filter(|(feature, _)| has_terms(feature, dataset));
    1 + used.map(|(_, column)| column.width() - usize::from(matches!(column, Encoded::Levels { .. }))).sum::<usize>()
}

/// Of two levels the first in the alphabet, so that No and Yes act as 0 and 1 do. Of more, the commonest.
fn reference_level(levels: &[String], counts: &[usize]) -> usize {
    let named: Vec<usize> = (0..levels.len()).filter(|&level| !levels[level].is_empty() && counts[level] > 0).collect();
    let is_word = |level: usize| levels[level].parse::<f64>().is_err();
    match named[..] {
        [] => argmax(counts),
        // Numbers are in order already, and words in one that puts capitals first.
        [first, second] if is_word(first) && levels[second].to_lowercase() < levels[first].to_lowercase() => second,
        [first, _] => first,
        _ => named[argmax(&Vec::from_iter(named.iter().map(|&level| counts[level])))],
    }
}

impl<'a> Design<'a> {
    pub fn new(dataset: &'a Dataset, mut rows: Vec<u32>, device: &'a Device) -> Self {
        rows.sort_by_key(|&row| dataset.units.of(row));
        let scaling = Scaling::standardise_for_analysis(&dataset.inputs, &rows);
        let mut design = Self { dataset, rows, terms: Vec::new(), scaling, left_out: Vec::new(), device };
        for (feature, (column, span)) in dataset.schema.features.iter().zip(dataset.inputs.spans()) {
            if has_terms(feature, dataset) {
                design.add(feature, column, span.start);
            }
        }
        design
    }

    fn add(&mut self, feature: &Feature, column: &Encoded, first_input: usize) {
        let blank = |input: String| Coefficient { input, ..Coefficient::default() };
        let names = feature.input_names().into_iter();
        let mut terms: Vec<Term> =
            names.zip(first_input..).map(|(name, input)| Term { input, blank: blank(name) }).collect();
        match (column, &feature.kind) {
            (Encoded::Levels { codes, count }, FeatureKind::Category { levels, .. }) => {
                let counts = count_codes(self.rows.iter().map(|&row| codes[row as usize]), *count);
                let reference = terms.remove(reference_level(levels, &counts)).blank.input;
                terms.iter_mut().for_each(|term| term.blank.reference = Some(reference.clone()));
            }
            (Encoded::Numbers { values, indicator }, _) => {
                let mut cells = self.rows.iter().map(|&row| values[row as usize]);
                if cells.all(|value| value.is_nan() || value == 0.0 || value == 1.0) {
                    // A missing cell is then set against 0, as a missing level is against No.
                    self.scaling.fill[first_input] = 0.0;
                } else {
                    terms[0].blank.standard_deviation = Some(self.scaling.scale[first_input].recip());
                }
                terms[0].blank.fill = indicator.then_some(self.scaling.fill[first_input]);
            }
            (Encoded::Levels { .. }, _) => unreachable!("only a category has levels"),
        }
        self.terms.extend(terms);
    }

    /// Of terms that follow from each other, the first stays.
    pub fn leave_out_collinear(&mut self) {
        let kept = independent_columns(&self.products(), self.width());
        for (term, column) in std::mem::take(&mut self.terms).into_iter().zip(1..) {
            if kept.contains(&column) { self.terms.push(term) } else { self.left_out.push(term.blank.input) }
        }
    }

    pub fn width(&self) -> usize {
        1 + self.terms.len()
    }

    /// `[places, width]`.
    pub fn matrix(&self, places: Range<usize>) -> Vec<f64> {
        let inputs = &self.dataset.inputs;
        let mut matrix = Vec::with_capacity(places.len() * self.width());
        for scaled in inputs.scaled::<f64>(&self.rows[places], &self.scaling).chunks(inputs.width()) {
            matrix.push(1.0);
            matrix.extend(self.terms.iter().map(|term| scaled[term.input]));
        }
        matrix
    }

    pub fn chunks(&self) -> Vec<Range<usize>> {
        let count = self.rows.len();
        (0..count).step_by(CHUNK_ROWS).map(|start| start..count.min(start + CHUNK_ROWS)).collect()
    }

    /// Adds up what `of_chunk` makes of each chunk's places and matrix. It does so in order, so that the number of
    /// threads changes nothing.
    pub fn sum(&self, of_chunk: impl Fn(Range<usize>, &[f64]) -> Vec<f64> + Sync) -> Vec<f64> {
        let mut total = Vec::new();
        for batch in self.chunks().chunks(CHUNKS_AT_ONCE) {
            let parts: Vec<Vec<f64>> =
                batch.par_iter().map(|places| of_chunk(places.clone(), &self.matrix(places.clone()))).collect();
            total.resize(parts[0].len(), 0.0);
            parts.iter().for_each(|part| add_scaled(&mut total, 1.0, part));
        }
        total
    }

    /// The sums of products of the columns, `[width, width]`.
    pub fn products(&self) -> Vec<f64> {
        self.sum(|places, matrix| self.cross(matrix, matrix.to_vec(), places.len()))
    }

    /// `leftᵀ right`, of two matrices with this many rows.
    pub fn cross(&self, left: &[f64], right: Vec<f64>, rows: usize) -> Vec<f64> {
        let columns = right.len() / rows;
        let left = tensor(left.to_vec(), left.len() / rows, self.device);
        to_values(left.transpose().matmul(tensor(right, columns, self.device)))
    }

    /// `matrix right`, where `right` has a row for each column of the design.
    pub fn product(&self, matrix: &[f64], right: &[f64]) -> Vec<f64> {
        let right = tensor(right.to_vec(), right.len() / self.width(), self.device);
        to_values(tensor(matrix.to_vec(), self.width(), self.device).matmul(right))
    }
}
