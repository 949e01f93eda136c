//! A model's outputs with one column after another shuffled.
//!
//! A column changes only its own terms of each first layer. So those layers are worked out once and then amended,
//! and the time for a column does not grow with the number of the others.

use burn::tensor::activation::relu;
use burn::tensor::{Tensor, TensorData};

use crate::model::{Member, Mlp, Network, Piece, Pipeline, Shape, expand, to_floats};
use crate::task::Predicted;
use crate::{Backend, Result};

/// One model with some rows, and for each row a donor of cells.
pub(super) struct Shuffled<'a> {
    pipeline: &'a Pipeline,
    backend: &'a Backend,
    /// Scaled inputs, `[rows, width]`.
    own: Vec<f32>,
    donated: Vec<f32>,
    members: Vec<CutMember<'a>>,
}

/// A member, cut after its first layer.
struct CutMember<'a> {
    member: &'a Member,
    pieces: Vec<Piece>,
    /// For each scaled input, the places of the pieces that read it.
    readers: Vec<Vec<usize>>,
    /// The first layer's sums for the intact rows, `[rows, units]`.
    sums: Vec<f32>,
    /// `None` if it has only that layer.
    rest: Option<Mlp>,
}

impl<'a> Shuffled<'a> {
    pub fn new(pipeline: &'a Pipeline, own: Vec<f32>, donated: Vec<f32>, backend: &'a Backend) -> Result<Self> {
        let cut = |member| CutMember::new(member, &own, pipeline.width(), backend);
        let members = backend.guard(|| pipeline.body.members.iter().map(cut).collect())?;
        Ok(Self { pipeline, backend, own, donated, members })
    }

    /// The predictions for each column, given as its inputs, when those are taken from the donors.
    pub fn predict(&self, columns: &[Vec<usize>]) -> Result<Vec<Predicted>> {
        let body = &self.pipeline.body;
        let per_column = self.own.len() / self.pipeline.width() * body.main().network.shape.outputs();
        let mut totals = vec![0.0; columns.len() * per_column];
        for cut in &self.members {
            let sums: Vec<f32> = columns.iter().flat_map(|inputs| self.amended_sums(cut, inputs)).collect();
            let outputs = match &cut.rest {
                Some(rest) => {
                    let units = cut.member.network.shape.0[1];
                    self.backend.guard(|| to_floats(rest.forward(relu(upload(sums, units, self.backend)))))?
                }
                None => sums,
            };
            totals.iter_mut().zip(outputs).for_each(|(total, output)| *total += cut.member.weight * output);
        }
        let finish = |outputs: &[f32]| {
            let logits = body.class_shapes.as_ref().map(|shapes| shapes.logits(outputs));
            self.pipeline.finish(logits.unwrap_or_else(|| outputs.to_vec()))
        };
        Ok(totals.chunks(per_column).map(finish).collect())
    }

    /// `[rows, units]`.
    fn amended_sums(&self, cut: &CutMember, inputs: &[usize]) -> Vec<f32> {
        let width = self.pipeline.width();
        let Network { shape, parameters } = &cut.member.network;
        let units = shape.0[1];
        let mut amended = cut.sums.clone();
        let rows = self.own.chunks(width).zip(self.donated.chunks(width));
        for (sums, (own, donated)) in amended.chunks_mut(units).zip(rows) {
            for &input in inputs.iter().filter(|&&input| own[input] != donated[input]) {
                for &place in &cut.readers[input] {
                    let change = cut.pieces[place].at(donated[input]) - cut.pieces[place].at(own[input]);
                    if change != 0.0 {
                        let weights = &parameters[place * units..][..units];
                        sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += change * weight);
                    }
                }
            }
        }
        amended
    }

    /// Whether any member reads this input.
    pub fn reads(&self, input: usize) -> bool {
        self.members.iter().any(|cut| !cut.readers[input].is_empty())
    }
}

impl<'a> CutMember<'a> {
    fn new(member: &'a Member, scaled: &[f32], width: usize, backend: &Backend) -> Self {
        let Network { shape, parameters } = &member.network;
        let pieces = member.explicit_pieces();
        let mut readers = vec![Vec::new(); width];
        pieces.iter().enumerate().for_each(|(place, piece)| readers[piece.source as usize].push(place));
        let mlp = |sizes: &[usize], parameters: &[f32]| {
            Mlp::new(&Shape(sizes.to_vec()), &upload(parameters.to_vec(), parameters.len(), backend).flatten(0, 1))
        };
        let (first, rest) = parameters.split_at((shape.inputs() + 1) * shape.0[1]);
        let values = upload(expand(&pieces, scaled, width), pieces.len(), backend);
        let sums = to_floats(mlp(&shape.0[..2], first).forward(values));
        Self { member, pieces, readers, sums, rest: (!rest.is_empty()).then(|| mlp(&shape.0[1..], rest)) }
    }
}

/// `[1, rows, width]`.
fn upload(values: Vec<f32>, width: usize, backend: &Backend) -> Tensor<3> {
    let dims = [1, values.len() / width, width];
    Tensor::from_data(TensorData::new(values, dims), &backend.device)
}
