//! The exact linear regions of a model on a plane, with its class boundaries or contours, in f64.

use std::ops::Range;

use super::levels::{Level, Sums};
use super::polygon::{Affine, Polygon, Segment, Sign, Split, Window};
use super::strips::{FirstSums, Strips};
use super::zones::{Cell, Division, Zones};
use crate::dataset::Scaling;
use crate::model::Pipeline;
use crate::task::Head;

/// A network with more regions than this in the window is not mapped.
pub(crate) const MOST_REGIONS: usize = 50_000;
/// Nor is one that takes more multiplications than this, as very wide ones can before they reach the cap.
const MOST_WORK: usize = 1_000_000_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Partition {
    /// For each hidden layer, the segments along which its units switch. Each cuts one region in two. The kinks
    /// of pieces count with the first layer, and have an entry of their own where there is no hidden layer.
    pub cuts: Vec<Vec<Segment>>,
    /// Polygons that tile the window.
    pub cells: Vec<Cell>,
    /// The straight pieces of the borders between zones: class boundaries, or contours.
    pub boundary: Vec<Segment>,
}

/// The cap was reached.
struct TooMany;

/// The zone of a polygon that has only one. Such a polygon is not yet among the cells, as it may merge with its twin.
type Uniform = Result<Option<usize>, TooMany>;

struct Walk<'a> {
    head: Head,
    zones: Zones<'a>,
    levels: &'a [Level<'a>],
    bent: &'a [Strips],
    partition: Partition,
    regions: usize,
    work: usize,
    on_region: &'a mut dyn FnMut(&Polygon, &[Affine]),
}

/// The strips of one bent input that a polygon may reach into.
#[derive(Clone)]
struct Reach {
    input: usize,
    strips: Range<usize>,
}

impl Reach {
    /// The first strip of the upper half. Halving keeps the walk shallow.
    fn middle(&self) -> usize {
        self.strips.start.midpoint(self.strips.end)
    }
}

/// Inputs in the table's units, as a model sees them.
fn scaled(inputs: &[Affine], scaling: &Scaling) -> Vec<Affine> {
    let input = |(index, &[a, b, c]): (usize, &Affine)| {
        let scale = scaling.scale[index];
        [a * scale, b * scale, (c - scaling.shift[index]) * scale]
    };
    inputs.iter().enumerate().map(input).collect()
}

impl Partition {
    /// `inputs` are in the table's units, as functions on the plane. `None` past the cap.
    pub(super) fn new(pipeline: &Pipeline, inputs: &[Affine], window: Window, zones: Zones) -> Option<Self> {
        Self::visiting(pipeline, inputs, window, zones, &mut |_, _| {})
    }

    /// Also shows `on_region` each linear region with the model's outputs there.
    pub(super) fn visiting(
        pipeline: &Pipeline,
        inputs: &[Affine],
        window: Window,
        zones: Zones,
        on_region: &mut dyn FnMut(&Polygon, &[Affine]),
    ) -> Option<Self> {
        let body = &pipeline.body;
        let polygon = Polygon::rectangle(window);
        let levels = Level::all(body);
        let FirstSums { common, bent } = FirstSums::new(body, &levels[0], &scaled(inputs, &pipeline.encoder), &polygon);
        let has_pieces = body.members.iter().any(|member| !member.pieces.is_empty());
        let layers = (levels.len() - 1).max(usize::from(has_pieces));
        let partition = Self { cuts: vec![Vec::new(); layers], ..Self::default() };
        let head = pipeline.head;
        let mut walk = Walk { head, zones, levels: &levels, bent: &bent, partition, regions: 1, work: 0, on_region };
        let open = bent.iter().enumerate().map(|(input, strips)| Reach { input, strips: 0..strips.shares.len() });
        let zone = walk.settle_strips(&polygon, open.collect(), common).ok()?;
        walk.partition.cells.extend(zone.map(|zone| Cell { zone, polygon }));
        Some(walk.partition)
    }

    pub fn regions(&self) -> usize {
        1 + self.cuts.iter().map(Vec::len).sum::<usize>()
    }

    /// The number of regions after each hidden layer.
    pub fn regions_by_layer(&self) -> Vec<usize> {
        let add = |regions: &mut usize, cuts: &Vec<_>| {
            *regions += cuts.len();
            Some(*regions)
        };
        self.cuts.iter().scan(1, add).collect()
    }
}

impl Walk<'_> {
    /// Narrows the reach, and gives the border in its middle if that crosses the polygon; `None` once one strip is left.
    fn narrow(&self, reach: &mut Reach, polygon: &Polygon) -> Option<Affine> {
        while reach.strips.len() > 1 {
            let middle = reach.middle();
            let border = self.bent[reach.input].borders[middle - 1];
            match polygon.sign(border) {
                Sign::Positive => reach.strips.start = middle,
                Sign::Negative => reach.strips.end = middle,
                Sign::Both => return Some(border),
            }
        }
        None
    }

    /// Adds the share of each `open` input that has the polygon within one strip, and cuts along the others' borders.
    fn settle_strips(&mut self, polygon: &Polygon, open: Vec<Reach>, mut sums: Sums) -> Uniform {
        let mut below = Vec::new();
        let mut last_border = None;
        for mut reach in open {
            if let Some(border) = self.narrow(&mut reach, polygon) {
                last_border = Some(border);
                below.push(reach);
            } else {
                sums.add_all(&self.bent[reach.input].shares[reach.strips.start]);
                self.work += 3 * sums.width();
            }
        }
        let Some(border) = last_border else { return self.enter(0, polygon, &sums.units()) };
        let split = self.cut(0, polygon, border)?;
        let last = below.len() - 1;
        let middle = below[last].middle();
        let mut above = below.clone();
        below[last].strips.end = middle;
        above[last].strips.start = middle;
        let zone_below = self.settle_strips(&split.negative, below, sums.clone())?;
        let zone_above = self.settle_strips(&split.positive, above, sums)?;
        Ok(self.join(split, zone_below, zone_above))
    }

    /// Within `polygon`, the level's sums are the functions `values`.
    fn enter(&mut self, layer: usize, polygon: &Polygon, values: &[Affine]) -> Uniform {
        let levels = self.levels;
        let Some(next) = levels.get(layer + 1) else { return Ok(self.divide(polygon, values)) };
        let (units, outputs) = values.split_at(next.feeds.len());
        let mut sums = Sums::of_biases(&next.biases);
        sums.add_outputs(outputs);
        self.settle(layer, polygon, units, &(0..units.len()).collect::<Vec<_>>(), sums)
    }

    fn feed(&mut self, layer: usize, unit: usize, function: Affine, sums: &mut Sums) {
        let feed = self.levels[layer + 1].feeds[unit];
        sums.add(function, feed);
        self.work += 3 * feed.weights.len();
    }

    /// Feeds the `open` units that are active all over the polygon into the next layer's sums, and cuts along the rest.
    fn settle(&mut self, layer: usize, polygon: &Polygon, units: &[Affine], open: &[usize], mut sums: Sums) -> Uniform {
        let mut crossing = Vec::new();
        for &unit in open {
            match polygon.sign(units[unit]) {
                Sign::Positive => self.feed(layer, unit, units[unit], &mut sums),
                Sign::Negative => {}
                Sign::Both => crossing.push(unit),
            }
        }
        let Some(unit) = crossing.pop() else { return self.enter(layer + 1, polygon, &sums.units()) };
        let split = self.cut(layer, polygon, units[unit])?;
        let zone_off = self.settle(layer, &split.negative, units, &crossing, sums.clone())?;
        self.feed(layer, unit, units[unit], &mut sums);
        let zone_on = self.settle(layer, &split.positive, units, &crossing, sums)?;
        Ok(self.join(split, zone_off, zone_on))
    }

    fn cut(&mut self, layer: usize, polygon: &Polygon, function: Affine) -> Result<Split, TooMany> {
        self.regions += 1;
        if self.regions > MOST_REGIONS || self.work > MOST_WORK {
            return Err(TooMany);
        }
        let split = polygon.split(function);
        self.partition.cuts[layer].push(split.cut);
        Ok(split)
    }

    /// The zone that both sides share. If they differ, each side that has one zone becomes a cell.
    fn join(&mut self, split: Split, negative: Option<usize>, positive: Option<usize>) -> Option<usize> {
        if negative == positive {
            return positive;
        }
        self.partition.cells.extend(negative.map(|zone| Cell { zone, polygon: split.negative }));
        self.partition.cells.extend(positive.map(|zone| Cell { zone, polygon: split.positive }));
        None
    }

    fn divide(&mut self, region: &Polygon, outputs: &[Affine]) -> Option<usize> {
        (self.on_region)(region, outputs);
        match self.zones.divide(region, outputs, self.head) {
            Division::Whole(zone) => Some(zone),
            Division::Parts { cells, borders } => {
                self.partition.cells.extend(cells);
                self.partition.boundary.extend(borders);
                None
            }
        }
    }
}
