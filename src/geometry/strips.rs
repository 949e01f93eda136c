//! The parallel strips into which the kinks of each input's pieces cut a plane.

use super::levels::{Feed, Level, Sums};
use super::polygon::{Affine, Polygon, value};
use super::tangent::{Kink, Tangent, kinks};
use crate::model::{Body, Piece};

/// The first level's sums, as `common` plus one strip's share for each input that bends.
pub(super) struct FirstSums {
    pub common: Sums,
    pub bent: Vec<Strips>,
}

/// One input's strips, in the order of its values.
pub(super) struct Strips {
    /// Between each strip and the next, a function that is positive on the side of the next.
    pub borders: Vec<Affine>,
    /// What the input's pieces add to the first level within each strip.
    pub shares: Vec<Sums>,
}

/// A piece with the weights that read it.
struct Reader<'a> {
    piece: Piece,
    feed: Feed<'a>,
}

impl FirstSums {
    /// `inputs` are the scaled inputs, as functions on the plane.
    pub fn new(body: &Body, first: &Level, inputs: &[Affine], window: &Polygon) -> Self {
        let mut common = Sums::of_biases(&first.biases);
        let mut readers: Vec<Vec<Reader>> = inputs.iter().map(|_| Vec::new()).collect();
        let mut feeds = first.feeds.iter().copied();
        for member in &body.members {
            if member.pieces.is_empty() {
                inputs.iter().zip(feeds.by_ref()).for_each(|(&input, feed)| common.add(input, feed));
            }
            for (&piece, feed) in member.pieces.iter().zip(feeds.by_ref()) {
                readers[piece.source as usize].push(Reader { piece, feed });
            }
        }
        let mut bent = Vec::new();
        for (&input, readers) in inputs.iter().zip(&readers) {
            let edges = strip_edges(input, readers, window);
            if let [from, to] = edges[..] {
                add_share(&mut common, input, readers, from.midpoint(to));
                continue;
            }
            let share = |ends: &[f64]| {
                let mut share = Sums::zeros(first.biases.len());
                add_share(&mut share, input, readers, ends[0].midpoint(ends[1]));
                share
            };
            let borders = edges[1..edges.len() - 1].iter().map(|edge| [input[0], input[1], input[2] - edge]).collect();
            bent.push(Strips { borders, shares: edges.windows(2).map(share).collect() });
        }
        Self { common, bent }
    }
}

/// The input's least value in the window, the distinct kinks in rising order, and its greatest value.
fn strip_edges(input: Affine, readers: &[Reader], window: &Polygon) -> Vec<f64> {
    let corners = || window.0.iter().map(|&corner| value(input, corner));
    let least = corners().fold(f64::INFINITY, f64::min);
    let most = corners().fold(f64::NEG_INFINITY, f64::max);
    let is_inside = |kink: &Kink| least + kink.rounding < kink.at && kink.at < most - kink.rounding;
    let mut inside: Vec<Kink> = readers.iter().flat_map(|reader| kinks(reader.piece)).filter(is_inside).collect();
    inside.sort_by(|a, b| a.at.total_cmp(&b.at));
    inside.dedup_by(|later, kept| later.at - kept.at <= later.rounding.max(kept.rounding));
    [least].into_iter().chain(inside.iter().map(|kink| kink.at)).chain([most]).collect()
}

/// Adds what the pieces give in the strip where the input takes the value `within`.
fn add_share(sums: &mut Sums, [a, b, c]: Affine, readers: &[Reader], within: f64) {
    for reader in readers {
        let Tangent { slope, intercept, .. } = Tangent::new(reader.piece, within);
        sums.add([slope * a, slope * b, slope * c + intercept], reader.feed);
    }
}
