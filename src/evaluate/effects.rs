//! What depth and width each add.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Contest;

/// The gain from one step along the grid, averaged over the grid's other direction.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Effect {
    /// The smaller depth or size.
    pub from: usize,
    /// The larger one.
    pub to: usize,
    /// The mean gain.
    pub gain: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
}

/// A contender's place in the grid.
struct Cell {
    contender: usize,
    along: usize,
    across: usize,
}

impl Contest<'_> {
    /// What each step in depth adds at equal size.
    pub fn depth_effects(&self) -> Vec<Effect> {
        self.effects(|contender, depth, size| Cell { contender, along: depth, across: size })
    }

    /// What each step in size adds at equal depth.
    pub fn width_effects(&self) -> Vec<Effect> {
        self.effects(|contender, depth, size| Cell { contender, along: size, across: depth })
    }

    fn effects(&self, place: fn(usize, usize, usize) -> Cell) -> Vec<Effect> {
        let contenders = self.contenders.iter().enumerate();
        let cells: Vec<Cell> = contenders.filter_map(|(index, one)| Some(place(index, one.depth, one.size?))).collect();
        let steps = Vec::from_iter(cells.iter().map(|cell| cell.along).collect::<BTreeSet<_>>());
        steps.array_windows().filter_map(|&[from, to]| self.effect(&cells, from, to)).collect()
    }

    fn effect(&self, cells: &[Cell], from: usize, to: usize) -> Option<Effect> {
        let at = |step: usize| cells.iter().filter(move |cell| cell.along == step);
        let with_larger = |smaller: &Cell| {
            let larger = at(to).find(|larger| larger.across == smaller.across)?;
            Some([smaller.contender, larger.contender])
        };
        let pairs: Vec<[usize; 2]> = at(from).filter_map(with_larger).collect();
        let share = 1.0 / pairs.len() as f64;
        let terms: Vec<_> = pairs.iter().flat_map(|&[smaller, larger]| [(smaller, -share), (larger, share)]).collect();
        let estimate = (!terms.is_empty()).then(|| self.contrast(&terms))?;
        Some(Effect { from, to, gain: estimate.value, interval: estimate.interval() })
    }
}
