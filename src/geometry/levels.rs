//! A model's members side by side, as one network whose units are functions on a plane.

use super::polygon::Affine;
use crate::model::{Body, Member};

/// All members' layers at one depth. Its sums are their hidden units, and then the outputs of those that have ended.
pub(super) struct Level<'a> {
    pub biases: Vec<f64>,
    /// One for each hidden unit of the level before or, in the first level, for each input of each member.
    pub feeds: Vec<Feed<'a>>,
}

/// The weights from one unit into a run of a level's sums.
#[derive(Clone, Copy)]
pub(super) struct Feed<'a> {
    start: usize,
    pub weights: &'a [f32],
    /// The member's weight in its last layer, and otherwise 1.
    factor: f64,
}

impl<'a> Level<'a> {
    /// One more than the deepest member has hidden layers.
    pub fn all(body: &'a Body) -> Vec<Self> {
        let deepest = body.members.iter().map(|member| member.network.shape.hidden().len()).max().unwrap_or(0);
        (0..=deepest).map(|depth| Self::new(body, depth)).collect()
    }

    fn new(body: &'a Body, depth: usize) -> Self {
        let units: usize = body.members.iter().filter_map(|member| member.network.shape.hidden().get(depth)).sum();
        let mut biases = vec![0.0; units + body.main().network.shape.outputs()];
        let mut feeds = Vec::new();
        let mut placed = 0;
        for Member { network, weight, .. } in &body.members {
            let Some(layer) = network.shape.layers().nth(depth) else { continue };
            let is_last = depth == network.shape.hidden().len();
            let start = if is_last { units } else { placed };
            let factor = if is_last { f64::from(*weight) } else { 1.0 };
            if !is_last {
                placed += layer.outputs;
            }
            for (sum, &bias) in biases[start..].iter_mut().zip(network.biases(&layer)) {
                *sum += factor * f64::from(bias);
            }
            feeds.extend(network.weight_rows(&layer).map(|weights| Feed { start, weights, factor }));
        }
        Self { biases, feeds }
    }
}

/// A level's values before the ReLU, as functions on the plane. Each coefficient is a row, so that sums vectorise.
#[derive(Clone)]
pub(super) struct Sums([Vec<f64>; 3]);

impl Sums {
    pub fn zeros(width: usize) -> Self {
        Self([vec![0.0; width], vec![0.0; width], vec![0.0; width]])
    }

    pub fn of_biases(biases: &[f64]) -> Self {
        Self([vec![0.0; biases.len()], vec![0.0; biases.len()], biases.to_vec()])
    }

    pub fn width(&self) -> usize {
        self.0[0].len()
    }

    pub fn add(&mut self, input: Affine, feed: Feed) {
        let input = input.map(|part| part * feed.factor);
        let [a, b, c] = self.0.each_mut().map(|row| &mut row[feed.start..]);
        for (((a, b), c), &weight) in a.iter_mut().zip(b).zip(c).zip(feed.weights) {
            let weight = f64::from(weight);
            *a += input[0] * weight;
            *b += input[1] * weight;
            *c += input[2] * weight;
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        for (row, others) in self.0.iter_mut().zip(&other.0) {
            row.iter_mut().zip(others).for_each(|(sum, other)| *sum += other);
        }
    }

    /// Carries on the outputs of the members that ended at an earlier level.
    pub fn add_outputs(&mut self, outputs: &[Affine]) {
        let start = self.width() - outputs.len();
        for (part, row) in self.0.iter_mut().enumerate() {
            row[start..].iter_mut().zip(outputs).for_each(|(sum, output)| *sum += output[part]);
        }
    }

    pub fn units(&self) -> Vec<Affine> {
        (0..self.width()).map(|unit| [0, 1, 2].map(|part| self.0[part][unit])).collect()
    }
}
