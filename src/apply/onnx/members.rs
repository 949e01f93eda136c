//! A model's body in the graph: each member's pieces and layers, and their weighted sum.

use super::schema::{Element, Graph};
use crate::model::{Body, Network, Piece};

/// Pieces that the graph already works out.
struct Expanded<'a> {
    pieces: &'a [Piece],
    values: String,
}

impl Graph {
    /// From the scaled inputs to the body's outputs.
    pub(super) fn add_body(&mut self, body: &Body, scaled: &str) -> String {
        if body.is_plain() {
            return self.add_network(&body.main().network, "", scaled);
        }
        // A member with no pieces reads the scaled inputs.
        let mut expanded = vec![Expanded { pieces: &[], values: scaled.into() }];
        let mut terms = Vec::new();
        for (index, member) in body.members.iter().enumerate() {
            let prefix = format!("members.{index}.");
            let pieces = member.pieces.as_slice();
            let known = expanded.iter().position(|known| known.pieces == pieces).unwrap_or(expanded.len());
            if known == expanded.len() {
                expanded.push(Expanded { pieces, values: self.add_pieces(pieces, &prefix, scaled) });
            }
            let outputs = self.add_network(&member.network, &prefix, &expanded[known].values);
            let weight = format!("{prefix}weight");
            self.numbers(&weight, Element::Float, &[f64::from(member.weight)]);
            terms.push(self.apply("Mul", &[&outputs, &weight], None));
        }
        terms.into_iter().reduce(|sum, term| self.apply("Add", &[&sum, &term], None)).expect("a body has a member")
    }

    fn add_pieces(&mut self, pieces: &[Piece], prefix: &str, scaled: &str) -> String {
        let sources: Vec<i64> = pieces.iter().map(|piece| i64::from(piece.source)).collect();
        let name = format!("{prefix}pieces.source");
        self.constant(&name, Element::Int64, &[sources.len()], bytemuck::cast_slice(&sources));
        let mut values = self.apply("Gather", &[scaled, &name], Some(("axis", 1)));
        let each = |part: fn(&Piece) -> f32| -> Vec<f64> { pieces.iter().map(|piece| part(piece).into()).collect() };
        // `Clip` takes only one pair of limits for all columns.
        for (operator, part, operand) in [
            ("Sub", "shift", each(|piece| piece.shift)),
            ("Mul", "scale", each(|piece| piece.scale)),
            ("Max", "low", each(|piece| piece.low)),
            ("Min", "high", each(|piece| piece.high)),
        ] {
            let name = format!("{prefix}pieces.{part}");
            self.numbers(&name, Element::Float, &operand);
            values = self.apply(operator, &[&values, &name], None);
        }
        values
    }

    fn add_network(&mut self, network: &Network, prefix: &str, inputs: &str) -> String {
        let mut values = inputs.to_string();
        for (index, layer) in network.shape.layers().enumerate() {
            if index > 0 {
                values = self.apply("Relu", &[&values], None);
            }
            let [weight, bias] = ["weight", "bias"].map(|part| format!("{prefix}layers.{index}.{part}"));
            let weights = &network.parameters[layer.weights.clone()];
            self.constant(&weight, Element::Float, &[layer.inputs, layer.outputs], bytemuck::cast_slice(weights));
            self.constant(&bias, Element::Float, &[layer.outputs], bytemuck::cast_slice(network.biases(&layer)));
            values = self.apply("Gemm", &[&values, &weight, &bias], None);
        }
        values
    }
}
