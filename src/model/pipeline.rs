//! A fitted model from encoded rows to predictions: an encoder, a body and a head.

use burn::tensor::{Tensor, TensorData};
use rayon::prelude::*;

use super::{ClassShapes, Member, Mlp, Network, Piece, expand, to_floats};
use crate::dataset::{Inputs, Scaling};
use crate::task::{Head, Predicted};
use crate::{Backend, Result};

/// The values of one layer that are worked on at once. On a CPU they stay in cache.
const CPU_VALUES: usize = 1 << 15;
const GPU_VALUES: usize = 1 << 22;
const FEWEST_ROWS_AT_ONCE: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pipeline {
    pub encoder: Scaling,
    pub body: Body,
    pub head: Head,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Body {
    /// At least one. Their outputs, each times its weight, are added up.
    pub members: Vec<Member>,
    /// For `per-class` CCA, whose one member gives canonical variates: each class's shape among them.
    pub class_shapes: Option<ClassShapes>,
}

impl Body {
    pub fn of(member: Member) -> Self {
        Self { members: vec![member], class_shapes: None }
    }

    /// The weightiest member, which is all that any candidate but an ensemble has.
    pub fn main(&self) -> &Member {
        &self.members[0]
    }

    /// Whether it is one network on the scaled inputs as they are.
    pub fn is_plain(&self) -> bool {
        matches!(&self.members[..], [only] if only.pieces.is_empty() && only.weight == 1.0)
    }

    pub fn outputs(&self) -> usize {
        self.class_shapes.as_ref().map_or(self.main().network.shape.outputs(), |shapes| shapes.classes)
    }

    pub fn parameters(&self) -> usize {
        self.members.iter().map(|member| member.network.parameters.len()).sum()
    }
}

/// A pipeline whose weights are on a device.
pub(crate) struct Prepared<'a> {
    pipeline: &'a Pipeline,
    backend: &'a Backend,
    /// One for each member.
    mlps: Vec<Mlp>,
}

impl Pipeline {
    /// Of one network on the scaled inputs.
    pub fn new(encoder: Scaling, network: Network, head: Head) -> Self {
        Self::with_pieces(encoder, Vec::new(), network, head)
    }

    pub fn with_pieces(encoder: Scaling, pieces: Vec<Piece>, network: Network, head: Head) -> Self {
        Self { encoder, body: Body::of(Member::new(pieces, network)), head }
    }

    /// The pipeline whose outputs are `offsets` plus the sum of the parts', from pairs of a part and its factor. It
    /// takes the encoder and the head of `base`. `None` if there are no parts.
    pub fn sum(base: &Self, parts: &[(&Self, f64)], offsets: &[f64]) -> Option<Self> {
        let mut members = Vec::new();
        let mut offsets = offsets.to_vec();
        for &(part, factor) in parts {
            let head_shift = (part.head.in_table_units(0.0) - base.head.in_table_units(0.0)) / base.head.scale();
            offsets.iter_mut().for_each(|offset| *offset += factor * head_shift);
            let factor = factor * part.head.scale() / base.head.scale();
            for member in &part.body.members {
                let weight = member.weight * factor as f32;
                members.push(Member { weight, ..member.rebased(&part.encoder, &base.encoder) });
            }
        }
        members.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let is_alone = members.len() == 1;
        let Member { network, weight, .. } = members.first_mut()?;
        let last = network.shape.last_layer();
        if is_alone {
            network.parameters[last.weights.start..].iter_mut().for_each(|value| *value *= *weight);
            *weight = 1.0;
        }
        network.parameters[last.biases]
            .iter_mut()
            .zip(offsets)
            .for_each(|(bias, offset)| *bias += offset as f32 / *weight);
        Some(Self { encoder: base.encoder.clone(), body: Body { members, class_shapes: None }, head: base.head })
    }

    /// The number of scaled inputs.
    pub fn width(&self) -> usize {
        self.encoder.scale.len()
    }

    pub fn on<'a>(&'a self, backend: &'a Backend) -> Result<Prepared<'a>> {
        let upload = |member: &Member| {
            let Network { shape, parameters } = &member.network;
            let data = TensorData::new(parameters.clone(), [1, parameters.len()]);
            Mlp::new(shape, &Tensor::from_data(data, &backend.device))
        };
        let mlps = backend.guard(|| self.body.members.iter().map(upload).collect())?;
        Ok(Prepared { pipeline: self, backend, mlps })
    }

    /// `outputs` is the body's, `[rows, outputs]`.
    pub fn finish(&self, outputs: Vec<f32>) -> Predicted {
        self.head.apply(outputs, self.body.outputs())
    }
}

impl Prepared<'_> {
    pub fn predict(&self, inputs: &Inputs, rows: &[u32]) -> Result<Predicted> {
        Ok(self.pipeline.finish(self.outputs(inputs, rows)?))
    }

    /// The body's outputs `[rows, outputs]`.
    pub fn outputs(&self, inputs: &Inputs, rows: &[u32]) -> Result<Vec<f32>> {
        let chunks = rows.par_chunks(self.rows_at_once());
        let outputs = chunks.map(|rows| self.outputs_of_scaled(inputs.scaled(rows, &self.pipeline.encoder)));
        Ok(outputs.collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn rows_at_once(&self) -> usize {
        let sizes = self.pipeline.body.members.iter().flat_map(|member| &member.network.shape.0);
        let values = if self.backend.is_gpu() { GPU_VALUES } else { CPU_VALUES };
        (values / sizes.copied().max().unwrap_or(1)).max(FEWEST_ROWS_AT_ONCE)
    }

    pub fn outputs_of_scaled(&self, scaled: Vec<f32>) -> Result<Vec<f32>> {
        let outputs = self.forward(scaled, |values| values)?;
        Ok(self.pipeline.body.class_shapes.as_ref().map(|shapes| shapes.logits(&outputs)).unwrap_or(outputs))
    }

    /// The members' summed outputs for scaled rows `[rows, inputs]`, showing each one's hidden layers to `hidden`.
    pub fn forward(&self, scaled: Vec<f32>, mut hidden: impl FnMut(Tensor<3>) -> Tensor<3>) -> Result<Vec<f32>> {
        let width = self.pipeline.width();
        let rows = scaled.len() / width;
        let upload = |values: Vec<f32>| {
            let dims = [1, rows, values.len() / rows.max(1)];
            Tensor::<3>::from_data(TensorData::new(values, dims), &self.backend.device)
        };
        if self.pipeline.body.is_plain() {
            return self.backend.guard(|| to_floats(self.mlps[0].forward_with(upload(scaled), hidden)));
        }
        self.backend.guard(|| {
            let mut sums = vec![0.0; rows * self.pipeline.body.main().network.shape.outputs()];
            // The networks of one experiment read the same pieces, which are worked out once.
            let mut read: Vec<(&[Piece], Tensor<3>)> = Vec::new();
            for (member, mlp) in self.pipeline.body.members.iter().zip(&self.mlps) {
                let known = read.iter().position(|(pieces, _)| *pieces == member.pieces).unwrap_or_else(|| {
                    let values =
                        if member.pieces.is_empty() { scaled.clone() } else { expand(&member.pieces, &scaled, width) };
                    read.push((&member.pieces, upload(values)));
                    read.len() - 1
                });
                let outputs = to_floats(mlp.forward_with(read[known].1.clone(), &mut hidden));
                sums.iter_mut().zip(outputs).for_each(|(sum, output)| *sum += member.weight * output);
            }
            sums
        })
    }
}
