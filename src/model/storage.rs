//! A pipeline as named tensors, for checkpoints and for the records of runs.

use serde::{Deserialize, Serialize};

use super::sealed::{Bundle, Sealed};
use super::{Body, ClassShapes, Member, Network, Piece, Pipeline, Shape};
use crate::dataset::Scaling;
use crate::task::Head;
use crate::{Result, limits};

/// A piece's shift, scale, low and high.
const PIECE_NUMBERS: usize = 4;

/// All of a pipeline but its tensors.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outline {
    members: Vec<MemberOutline>,
    head: Head,
}

/// A field that is not known here would change what the member computes, so it is refused.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct MemberOutline {
    /// From the inputs to the outputs.
    layer_sizes: Vec<usize>,
    /// For per-class CCA, the number of classes.
    per_class: Option<usize>,
    /// `None` for a plain body, whose one network has no pieces and its tensors at the top.
    weight: Option<f32>,
}

fn transposed(values: &[f32], columns: usize) -> Vec<f32> {
    (0..columns).flat_map(|column| values[column..].iter().step_by(columns).copied()).collect()
}

impl Pipeline {
    pub fn store(&self, tensors: &mut Bundle, prefix: &str) -> Outline {
        let Scaling { fill, shift, scale } = &self.encoder;
        for (name, values) in [("fill", fill), ("shift", shift), ("scale", scale)] {
            tensors.add_list(&format!("{prefix}input.{name}"), values);
        }
        let shapes = self.body.class_shapes.as_ref();
        if let Some(ClassShapes { classes, means, covariances }) = shapes {
            let variates = means.len() / classes;
            tensors.add(&format!("{prefix}classes.mean"), &[*classes, variates], means);
            tensors.add(&format!("{prefix}classes.covariance"), &[*classes, variates, variates], covariances);
        }
        let store = |(index, member): (usize, &Member)| {
            let weight = (!self.body.is_plain()).then_some(member.weight);
            let prefix = member_prefix(prefix, index, weight);
            if weight.is_some() {
                store_pieces(tensors, &prefix, &member.explicit_pieces());
            }
            store_network(tensors, &prefix, &member.network);
            MemberOutline {
                layer_sizes: member.network.shape.0.clone(),
                per_class: shapes.map(|shapes| shapes.classes),
                weight,
            }
        };
        Outline { members: self.body.members.iter().enumerate().map(store).collect(), head: self.head }
    }

    pub fn restore(file: &Sealed, prefix: &str, outline: Outline) -> Result<Self> {
        let width = file.list::<f64>(&format!("{prefix}input.scale"))?.len();
        let per_input = |name| file.finite_tensor(&format!("{prefix}input.{name}"), &[width]);
        let encoder = Scaling { fill: per_input("fill")?, shift: per_input("shift")?, scale: per_input("scale")? };
        let restore = |(index, member): (usize, &MemberOutline)| {
            member.restore(file, &member_prefix(prefix, index, member.weight), width)
        };
        let members: Vec<Member> = outline.members.iter().enumerate().map(restore).collect::<Result<_>>()?;
        let outputs = members.first().ok_or_else(|| file.fault("it has no members"))?.network.shape.outputs();
        if members.iter().any(|member| member.network.shape.outputs() != outputs) {
            return Err(file.fault("its members differ in their outputs"));
        }
        let class_shapes = outline.members[0].per_class.map(|classes| {
            let means = file.finite_tensor(&format!("{prefix}classes.mean"), &[classes, outputs])?;
            let covariances =
                file.finite_tensor(&format!("{prefix}classes.covariance"), &[classes, outputs, outputs])?;
            Ok(ClassShapes { classes, means, covariances })
        });
        Ok(Self { encoder, body: Body { members, class_shapes: class_shapes.transpose()? }, head: outline.head })
    }
}

fn member_prefix(prefix: &str, index: usize, weight: Option<f32>) -> String {
    if weight.is_some() { format!("{prefix}members.{index}.") } else { prefix.into() }
}

impl MemberOutline {
    /// `width` is the number of scaled inputs.
    fn restore(&self, file: &Sealed, prefix: &str, width: usize) -> Result<Member> {
        let is_possible = |size: &usize| (1..=2 * limits::INPUTS).contains(size);
        if self.layer_sizes.len() < 2 || !self.layer_sizes.iter().chain(&self.per_class).all(is_possible) {
            return Err(file.fault("its layer sizes are impossible"));
        }
        let network = restore_network(file, prefix, Shape(self.layer_sizes.clone()))?;
        let inputs = network.shape.inputs();
        let pieces = self.weight.map(|_| restore_pieces(file, prefix, inputs)).transpose()?.unwrap_or_default();
        let weight = self.weight.unwrap_or(1.0);
        let fits = |piece: &Piece| (piece.source as usize) < width && piece.low <= piece.high;
        if !(0.0..=LARGEST_WEIGHT).contains(&weight)
            || !pieces.iter().all(fits)
            || (pieces.is_empty() && inputs != width)
        {
            return Err(file.fault("its layers do not fit its inputs"));
        }
        Ok(Member { pieces, network, weight })
    }
}

/// Far above any share times any inverse temperature.
const LARGEST_WEIGHT: f32 = 1e3;

fn store_pieces(tensors: &mut Bundle, prefix: &str, pieces: &[Piece]) {
    let sources: Vec<u32> = pieces.iter().map(|piece| piece.source).collect();
    let numbers: Vec<f32> = pieces.iter().flat_map(|piece| [piece.shift, piece.scale, piece.low, piece.high]).collect();
    tensors.add_list(&format!("{prefix}sources"), &sources);
    tensors.add(&format!("{prefix}pieces"), &[pieces.len(), PIECE_NUMBERS], &numbers);
}

fn restore_pieces(file: &Sealed, prefix: &str, count: usize) -> Result<Vec<Piece>> {
    let sources: Vec<u32> = file.tensor(&format!("{prefix}sources"), &[count])?;
    let numbers: Vec<f32> = file.finite_tensor(&format!("{prefix}pieces"), &[count, PIECE_NUMBERS])?;
    let piece =
        |(source, &[shift, scale, low, high]): (u32, &[f32; PIECE_NUMBERS])| Piece { source, shift, scale, low, high };
    Ok(sources.into_iter().zip(numbers.as_chunks().0).map(piece).collect())
}

fn store_network(tensors: &mut Bundle, prefix: &str, network: &Network) {
    for (index, layer) in network.shape.layers().enumerate() {
        // Stored as PyTorch keeps them.
        let weights = transposed(&network.parameters[layer.weights.clone()], layer.outputs);
        tensors.add(&format!("{prefix}layers.{index}.weight"), &[layer.outputs, layer.inputs], &weights);
        tensors.add_list(&format!("{prefix}layers.{index}.bias"), network.biases(&layer));
    }
}

fn restore_network(file: &Sealed, prefix: &str, shape: Shape) -> Result<Network> {
    let mut parameters = Vec::new();
    for (index, layer) in shape.layers().enumerate() {
        let weights = file.finite_tensor(&format!("{prefix}layers.{index}.weight"), &[layer.outputs, layer.inputs])?;
        parameters.extend(transposed(&weights, layer.inputs));
        parameters.extend(file.finite_tensor::<f32>(&format!("{prefix}layers.{index}.bias"), &[layer.outputs])?);
    }
    Ok(Network { shape, parameters })
}
