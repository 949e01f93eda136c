//! Following one network along a path, from each switch of a unit to the next, as time runs from 0 to 1.
//!
//! A switch changes one row's worth of the layers on either side, so most cost far less than a pass through the network.

use super::path::{Attribution, Contrast};
use crate::cca::vectors::add_scaled;
use crate::model::Network;
use crate::summaries::dot;

/// Taking a rate above this out of a sum would leave too few digits of the others.
const STEEP: f64 = 1e6;

/// One of the network's inputs changes at `rate` between two times, and rests before and after.
pub(super) struct Crossing {
    pub input: usize,
    pub rate: f64,
    pub from: f64,
    pub to: f64,
}

/// A network with hidden layers, at the start that all paths share.
pub(super) struct Walkable<'a> {
    network: &'a Network,
    hidden: Vec<Weights>,
}

/// What leads into one hidden layer.
struct Weights {
    /// `[inputs, units]`.
    forward: Vec<f64>,
    /// `[units, inputs]`; empty for the first layer.
    backward: Vec<f64>,
    /// The units' sums at the start.
    start: Vec<f64>,
}

/// One hidden layer, at the present time.
struct Units {
    /// Before the ReLU.
    sums: Vec<f64>,
    /// Of the sums, with time.
    rates: Vec<f64>,
    /// Of the explained value, along each unit's output.
    slopes: Vec<f64>,
    /// 1 for an active unit, and 0 for another.
    gates: Vec<f64>,
}

struct Switch {
    layer: usize,
    unit: usize,
    /// The time until it.
    wait: f64,
}

/// The start or the end of a crossing.
struct Turn<'a> {
    time: f64,
    /// 1 at the start, and -1 at the end.
    sign: f64,
    crossing: &'a Crossing,
}

pub(super) struct Walk<'a> {
    network: &'a Walkable<'a>,
    layers: Vec<Units>,
    bias: f64,
    /// The integral so far of the slope along each of the first layer's sums.
    integral: Vec<f64>,
}

fn row(matrix: &[f64], index: usize, width: usize) -> &[f64] {
    &matrix[index * width..][..width]
}

fn add_row(sums: &mut [f64], factor: f64, matrix: &[f64], index: usize) {
    add_scaled(sums, factor, row(matrix, index, sums.len()));
}

/// Sets `sums` to the product of the active units' `values` and `matrix`.
fn gated_product(sums: &mut [f64], values: &[f64], gates: &[f64], matrix: &[f64]) {
    sums.fill(0.0);
    let width = sums.len();
    let active: Vec<usize> = (0..gates.len()).filter(|&unit| gates[unit] > 0.0).collect();
    // Nearly all of the time goes here. Four rows at once save three in four of the loads and stores of `sums`.
    let (fours, rest) = active.as_chunks::<4>();
    for four in fours {
        let factors = four.map(|unit| values[unit]);
        let [a, b, c, d] = four.map(|unit| row(matrix, unit, width));
        for ((((sum, a), b), c), d) in sums.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            *sum += (factors[0] * a + factors[1] * b) + (factors[2] * c + factors[3] * d);
        }
    }
    rest.iter().for_each(|&unit| add_row(sums, values[unit], matrix, unit));
}

impl<'a> Walkable<'a> {
    /// `start` holds the network's inputs. `None` if it has no hidden layer.
    pub fn new(network: &'a Network, start: &[f64]) -> Option<Self> {
        let widen = |values: &[f32]| -> Vec<f64> { values.iter().map(|&value| value.into()).collect() };
        let mut hidden = Vec::new();
        let mut inputs = start.to_vec();
        for layer in network.shape.layers().take(network.shape.hidden().len()) {
            let forward = widen(&network.parameters[layer.weights.clone()]);
            let mut start = widen(network.biases(&layer));
            inputs.iter().enumerate().for_each(|(input, &value)| add_row(&mut start, value, &forward, input));
            inputs = start.iter().map(|sum| sum.max(0.0)).collect();
            let into_unit = |unit: usize| forward[unit..].iter().step_by(layer.outputs).copied();
            let backward =
                if hidden.is_empty() { Vec::new() } else { (0..layer.outputs).flat_map(into_unit).collect() };
            hidden.push(Weights { forward, backward, start });
        }
        (!hidden.is_empty()).then_some(Self { network, hidden })
    }
}

impl<'a> Walk<'a> {
    pub fn new(network: &'a Walkable<'a>, contrast: Contrast) -> Self {
        let at_rest = |Weights { start, .. }: &Weights| Units {
            sums: start.clone(),
            rates: vec![0.0; start.len()],
            slopes: vec![0.0; start.len()],
            gates: start.iter().map(|&sum| f64::from(sum > 0.0)).collect(),
        };
        let mut layers: Vec<Units> = network.hidden.iter().map(at_rest).collect();
        let output = network.network.shape.last_layer();
        let last = layers.len() - 1;
        layers[last].slopes = network.network.weight_rows(&output).map(|weights| contrast.of(weights)).collect();
        let bias = contrast.of(network.network.biases(&output));
        let mut walk = Self { network, integral: vec![0.0; layers[0].sums.len()], layers, bias };
        walk.carry_slopes_down(last);
        walk
    }

    /// With one part for each of the network's inputs.
    pub fn run(mut self, crossings: &[Crossing]) -> Attribution {
        let mut turns = Vec::with_capacity(2 * crossings.len());
        turns.extend(crossings.iter().map(|crossing| Turn { time: crossing.from, sign: 1.0, crossing }));
        turns.extend(crossings.iter().map(|crossing| Turn { time: crossing.to, sign: -1.0, crossing }));
        turns.sort_by(|a, b| a.time.total_cmp(&b.time));

        let base = self.value();
        let weights = &self.network.hidden[0].forward;
        let mut parts = vec![0.0; self.network.network.shape.inputs()];
        let mut now = 0.0;
        for turns in turns.chunk_by(|a, b| a.time == b.time) {
            self.pass(turns[0].time - now);
            now = turns[0].time;
            if now > 0.0 {
                for &Turn { sign, crossing: &Crossing { input, rate, .. }, .. } in turns {
                    parts[input] -= sign * rate * dot(row(weights, input, self.integral.len()), &self.integral);
                }
            }
            if now < 1.0 {
                self.take_turns(turns, crossings);
            }
        }
        Attribution { base, value: self.value(), parts }
    }

    fn value(&self) -> f64 {
        let last = &self.layers[self.layers.len() - 1];
        self.bias + last.sums.iter().zip(&last.slopes).map(|(sum, slope)| sum.max(0.0) * slope).sum::<f64>()
    }

    /// `turns` are all of those at the present time.
    fn take_turns(&mut self, turns: &[Turn], crossings: &[Crossing]) {
        let weights = &self.network.hidden[0].forward;
        let rates = &mut self.layers[0].rates;
        if turns.iter().any(|turn| turn.crossing.rate.abs() > STEEP) {
            rates.fill(0.0);
            for crossing in crossings.iter().filter(|crossing| (crossing.from..crossing.to).contains(&turns[0].time)) {
                add_row(rates, crossing.rate, weights, crossing.input);
            }
        } else {
            turns.iter().for_each(|turn| add_row(rates, turn.sign * turn.crossing.rate, weights, turn.crossing.input));
        }
        self.carry_rates_up(0);
    }

    /// Lets time pass while the inputs keep their rates. It ends, since a switch changes only deeper layers' rates.
    fn pass(&mut self, mut time: f64) {
        while let Some(switch) = self.next_switch(time) {
            self.advance(switch.wait);
            time -= switch.wait;
            self.flip(&switch);
        }
        self.advance(time);
    }

    fn next_switch(&self, mut within: f64) -> Option<Switch> {
        let mut next = None;
        for (layer, Units { sums, rates, gates, .. }) in self.layers.iter().enumerate() {
            for (unit, ((sum, rate), gate)) in sums.iter().zip(rates).zip(gates).enumerate() {
                let side = gate - 0.5;
                if side * (sum + rate * within) < 0.0 && side * rate < 0.0 {
                    // Rounding may have taken it just past zero already.
                    within = (-sum / rate).max(0.0).min(within);
                    next = Some(Switch { layer, unit, wait: within });
                }
            }
        }
        next
    }

    fn advance(&mut self, time: f64) {
        for Units { sums, rates, .. } in &mut self.layers {
            sums.iter_mut().zip(rates).for_each(|(sum, rate)| *sum += *rate * time);
        }
        let Units { slopes, gates, .. } = &self.layers[0];
        for ((integral, slope), gate) in self.integral.iter_mut().zip(slopes).zip(gates) {
            *integral += slope * gate * time;
        }
    }

    fn flip(&mut self, &Switch { layer, unit, .. }: &Switch) {
        let hidden = &self.network.hidden;
        let units = &mut self.layers[layer];
        let change = 1.0 - 2.0 * units.gates[unit];
        units.gates[unit] += change;
        let rate = change * units.rates[unit];
        let slope = change * units.slopes[unit];
        if let Some(above) = self.layers.get_mut(layer + 1) {
            add_row(&mut above.rates, rate, &hidden[layer + 1].forward, unit);
            self.carry_rates_up(layer + 1);
        }
        if let Some(below) = layer.checked_sub(1) {
            add_row(&mut self.layers[below].slopes, slope, &hidden[layer].backward, unit);
            self.carry_slopes_down(below);
        }
    }

    fn carry_rates_up(&mut self, from: usize) {
        for layer in from + 1..self.layers.len() {
            let (below, above) = self.layers.split_at_mut(layer);
            let Units { rates, gates, .. } = &below[layer - 1];
            gated_product(&mut above[0].rates, rates, gates, &self.network.hidden[layer].forward);
        }
    }

    fn carry_slopes_down(&mut self, from: usize) {
        for layer in (1..=from).rev() {
            let (below, above) = self.layers.split_at_mut(layer);
            let Units { slopes, gates, .. } = &above[0];
            gated_product(&mut below[layer - 1].slopes, slopes, gates, &self.network.hidden[layer].backward);
        }
    }
}
