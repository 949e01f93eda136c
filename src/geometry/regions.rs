//! The exact linear regions of a network on a plane, with its class boundaries or contours, in f64.

use super::polygon::{Affine, Polygon, Segment, Sign, Window};
use super::zones::{Cell, Division, Zones};
use crate::dataset::Scaling;
use crate::model::{Layer, Network, Pipeline};
use crate::task::Head;

/// A network with more regions than this in the window is not mapped.
pub(crate) const MOST_REGIONS: usize = 50_000;
/// Nor is one that takes more multiplications than this, as very wide ones can before they reach the cap.
const MOST_WORK: usize = 1_000_000_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Partition {
    /// For each hidden layer, the segments along which its units switch. Each cuts one region in two.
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
    network: &'a Network,
    head: Head,
    zones: Zones<'a>,
    layers: Vec<Layer>,
    partition: Partition,
    regions: usize,
    work: usize,
    on_region: &'a mut dyn FnMut(&Polygon, &[Affine]),
}

/// A layer's values before the ReLU, as functions on the plane. Each coefficient is a row, so that sums vectorise.
#[derive(Clone)]
struct Sums([Vec<f64>; 3]);

impl Sums {
    fn of_biases(biases: &[f32]) -> Self {
        Self([vec![0.0; biases.len()], vec![0.0; biases.len()], biases.iter().map(|&bias| bias.into()).collect()])
    }

    fn add(&mut self, input: Affine, weights: &[f32]) {
        let [a, b, c] = &mut self.0;
        for (((a, b), c), &weight) in a.iter_mut().zip(b).zip(c).zip(weights) {
            let weight = f64::from(weight);
            *a += input[0] * weight;
            *b += input[1] * weight;
            *c += input[2] * weight;
        }
    }

    fn units(&self) -> Vec<Affine> {
        (0..self.0[0].len()).map(|unit| [0, 1, 2].map(|part| self.0[part][unit])).collect()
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

    /// Also shows `on_region` each linear region with the network's outputs there.
    pub(super) fn visiting(
        pipeline: &Pipeline,
        inputs: &[Affine],
        window: Window,
        zones: Zones,
        on_region: &mut dyn FnMut(&Polygon, &[Affine]),
    ) -> Option<Self> {
        let network = pipeline.body.network();
        let layers: Vec<Layer> = network.shape.layers().collect();
        let mut sums = Sums::of_biases(network.biases(&layers[0]));
        for (input, weights) in scaled(inputs, &pipeline.encoder).into_iter().zip(network.weight_rows(&layers[0])) {
            sums.add(input, weights);
        }
        let partition = Self { cuts: vec![Vec::new(); layers.len() - 1], ..Self::default() };
        let mut walk = Walk { network, head: pipeline.head, zones, layers, partition, regions: 1, work: 0, on_region };
        let polygon = Polygon::rectangle(window);
        let zone = walk.enter(0, &polygon, &sums.units()).ok()?;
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
    /// Within `polygon`, the layer's units are the functions `units`.
    fn enter(&mut self, layer: usize, polygon: &Polygon, units: &[Affine]) -> Uniform {
        let Some(next) = self.layers.get(layer + 1) else { return Ok(self.divide(polygon, units)) };
        let sums = Sums::of_biases(self.network.biases(next));
        self.settle(layer, polygon, units, &(0..units.len()).collect::<Vec<_>>(), sums)
    }

    fn feed(&mut self, layer: usize, unit: usize, function: Affine, sums: &mut Sums) {
        let next = &self.layers[layer + 1];
        sums.add(function, &self.network.parameters[next.weights.start + unit * next.outputs..][..next.outputs]);
        self.work += 3 * next.outputs;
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
        self.regions += 1;
        if self.regions > MOST_REGIONS || self.work > MOST_WORK {
            return Err(TooMany);
        }
        let split = polygon.split(units[unit]);
        self.partition.cuts[layer].push(split.cut);
        let zone_off = self.settle(layer, &split.negative, units, &crossing, sums.clone())?;
        self.feed(layer, unit, units[unit], &mut sums);
        let zone_on = self.settle(layer, &split.positive, units, &crossing, sums)?;
        if zone_off == zone_on {
            return Ok(zone_on);
        }
        self.partition.cells.extend(zone_off.map(|zone| Cell { zone, polygon: split.negative }));
        self.partition.cells.extend(zone_on.map(|zone| Cell { zone, polygon: split.positive }));
        Ok(None)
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
