//! Dividing one linear region by what the model predicts in it.

use super::polygon::{Affine, Polygon, Segment, Sign, value};
use crate::task::{Decision, Head, argmax};

/// How predictions are told apart on a plane.
#[derive(Clone, Copy)]
pub(crate) enum Zones<'a> {
    /// By the class that this rule gives.
    Classes(Decision),
    /// By the bands between these rising values of the target.
    Bands(&'a [f64]),
}

/// A polygon within one class or band.
#[derive(Clone, Debug)]
pub(crate) struct Cell {
    pub zone: usize,
    pub polygon: Polygon,
}

pub(super) enum Division {
    /// The whole region is in this zone.
    Whole(usize),
    Parts {
        cells: Vec<Cell>,
        borders: Vec<Segment>,
    },
}

/// A value that equals a level is in the band below it.
pub(crate) fn band_of(value: f64, levels: &[f64]) -> usize {
    levels.partition_point(|&level| level < value)
}

impl Zones<'_> {
    /// Within `region` the network's outputs are the functions `outputs`.
    pub(super) fn divide(self, region: &Polygon, outputs: &[Affine], head: Head) -> Division {
        match self {
            Self::Classes(Decision::Likeliest) => by_class(region, outputs),
            Self::Classes(Decision::Threshold { positive, threshold }) => {
                let mut logits = outputs.to_vec();
                logits[positive][2] -= log_odds(threshold);
                by_class(region, &logits)
            }
            Self::Bands(levels) => by_band(region, outputs[0], levels, head),
        }
    }
}

/// Finite even at 0 and 1.
fn log_odds(probability: f64) -> f64 {
    let probability = probability.clamp(f64::MIN_POSITIVE, 1.0 - f64::EPSILON);
    (probability / (1.0 - probability)).ln()
}

fn by_class(region: &Polygon, logits: &[Affine]) -> Division {
    let lead = |class: usize, over: usize| [0, 1, 2].map(|part| logits[class][part] - logits[over][part]);
    let leader = argmax(&logits.iter().map(|&logit| value(logit, region.0[0])).collect::<Vec<_>>());
    let may_win = |other: &usize| *other == leader || region.sign(lead(*other, leader)) != Sign::Negative;
    let rivals: Vec<usize> = (0..logits.len()).filter(may_win).collect();
    if rivals.len() == 1 {
        return Division::Whole(leader);
    }
    // Where `class` beats all rivals but `spared`. A tie goes to the earlier class, as in a prediction.
    let won = |class: usize, spared: usize| {
        let mut others = rivals.iter().filter(|&&other| other != class && other != spared);
        others
            .try_fold(region.clone(), |part, &other| part.clip(lead(class.max(other), class.min(other)), class > other))
    };
    let cells: Vec<Cell> = rivals.iter().filter_map(|&zone| Some(Cell { zone, polygon: won(zone, zone)? })).collect();
    let mut borders = Vec::new();
    for (index, cell) in cells.iter().enumerate() {
        for other in &cells[index + 1..] {
            let margin = lead(other.zone, cell.zone);
            let contested = won(cell.zone, other.zone).filter(|part| part.sign(margin) == Sign::Both);
            borders.extend(contested.map(|part| part.split(margin).cut));
        }
    }
    Division::Parts { cells, borders }
}

/// Peels off one band after another, from the lowest up.
fn by_band(region: &Polygon, [a, b, c]: Affine, levels: &[f64], head: Head) -> Division {
    let mut cells = Vec::new();
    let mut borders = Vec::new();
    let mut rest = Cell { zone: 0, polygon: region.clone() };
    for level in levels {
        let excess = [a, b, c - (level - head.in_table_units(0.0)) / head.scale()];
        match rest.polygon.sign(excess) {
            Sign::Negative => break,
            Sign::Positive => {}
            Sign::Both => {
                let split = rest.polygon.split(excess);
                cells.push(Cell { zone: rest.zone, polygon: split.negative });
                borders.push(split.cut);
                rest.polygon = split.positive;
            }
        }
        rest.zone += 1;
    }
    if cells.is_empty() {
        return Division::Whole(rest.zone);
    }
    cells.push(rest);
    Division::Parts { cells, borders }
}
