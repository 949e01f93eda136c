//! The exact linear regions and class boundaries of a network on a plane, in f64.

use super::polygon::{Affine, Point, Polygon, Sign, value};
use crate::model::{Layer, Network, argmax};

/// A network with more regions than this in the window is not mapped.
pub(crate) const MOST_REGIONS: usize = 50_000;
/// Nor is one that takes more multiplications than this, as very wide ones can before they reach the cap.
const MOST_WORK: usize = 1_000_000_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Partition {
    /// For each hidden layer, the segments along which its units switch. Each cuts one region in two.
    pub cuts: Vec<Vec<[Point; 2]>>,
    /// Polygons that tile the window, each with its class.
    pub cells: Vec<(usize, Polygon)>,
    /// The straight pieces of the boundaries between classes.
    pub boundary: Vec<[Point; 2]>,
}

/// The cap was reached.
struct TooMany;

/// The class of a polygon that has only one. Such a polygon is not yet among the cells, as it may merge with its twin.
type Uniform = Result<Option<usize>, TooMany>;

struct Walk<'a> {
    network: &'a Network,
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
            (*a, *b, *c) = (*a + input[0] * weight, *b + input[1] * weight, *c + input[2] * weight);
        }
    }

    fn units(&self) -> Vec<Affine> {
        (0..self.0[0].len()).map(|unit| [0, 1, 2].map(|part| self.0[part][unit])).collect()
    }
}

impl Partition {
    /// `inputs` give the network's scaled inputs as functions on the plane. `None` past the cap.
    pub fn new(network: &Network, inputs: &[Affine], window: [[f64; 2]; 2]) -> Option<Self> {
        Self::visiting(network, inputs, window, &mut |_, _| {})
    }

    /// Also shows `on_region` each linear region with its logits.
    pub(super) fn visiting(
        network: &Network,
        inputs: &[Affine],
        window: [[f64; 2]; 2],
        on_region: &mut dyn FnMut(&Polygon, &[Affine]),
    ) -> Option<Self> {
        let layers: Vec<Layer> = network.shape.layers().collect();
        let mut first = Sums::of_biases(network.biases(&layers[0]));
        inputs.iter().zip(network.weight_rows(&layers[0])).for_each(|(&input, weights)| first.add(input, weights));
        let partition = Self { cuts: vec![Vec::new(); layers.len() - 1], ..Self::default() };
        let mut walk = Walk { network, layers, partition, regions: 1, work: 0, on_region };
        let window = Polygon::rectangle(window);
        let class = walk.enter(0, &window, &first.units()).ok()?;
        walk.partition.cells.extend(class.map(|class| (class, window)));
        Some(walk.partition)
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
        let Some(next) = self.layers.get(layer + 1) else { return Ok(self.classify(polygon, units)) };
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
        let ([off, on], cut) = polygon.split(units[unit]);
        self.partition.cuts[layer].push(cut);
        let off_class = self.settle(layer, &off, units, &crossing, sums.clone())?;
        self.feed(layer, unit, units[unit], &mut sums);
        let on_class = self.settle(layer, &on, units, &crossing, sums)?;
        if off_class == on_class {
            return Ok(on_class);
        }
        self.partition
            .cells
            .extend(off_class.map(|class| (class, off)).into_iter().chain(on_class.map(|class| (class, on))));
        Ok(None)
    }

    fn classify(&mut self, region: &Polygon, logits: &[Affine]) -> Option<usize> {
        (self.on_region)(region, logits);
        let lead = |class: usize, over: usize| [0, 1, 2].map(|part| logits[class][part] - logits[over][part]);
        let first = argmax(&logits.iter().map(|&logit| value(logit, region.0[0])).collect::<Vec<_>>());
        let rivals = |other: &usize| *other == first || region.sign(lead(*other, first)) != Sign::Negative;
        let rivals: Vec<usize> = (0..logits.len()).filter(rivals).collect();
        if rivals.len() == 1 {
            return Some(first);
        }
        // Where `class` beats all rivals but `spared`. A tie goes to the earlier class, as in a prediction.
        let cell = |class: usize, spared: usize| {
            let mut others = rivals.iter().filter(|&&other| other != class && other != spared);
            others.try_fold(region.clone(), |cell, &other| {
                cell.clip(lead(class.max(other), class.min(other)), class > other)
            })
        };
        let cells: Vec<(usize, Polygon)> =
            rivals.iter().filter_map(|&class| Some((class, cell(class, class)?))).collect();
        for (index, &(class, _)) in cells.iter().enumerate() {
            for &(other, _) in &cells[index + 1..] {
                let contested = cell(class, other).filter(|cell| cell.sign(lead(other, class)) == Sign::Both);
                self.partition.boundary.extend(contested.map(|cell| cell.split(lead(other, class)).1));
            }
        }
        self.partition.cells.extend(cells);
        None
    }
}
