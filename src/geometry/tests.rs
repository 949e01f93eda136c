//! Invariants over random networks, against a forward pass written out in f64.

use std::f64::consts::{PI, TAU};

use rand::RngExt;

use super::polygon::value;
use super::*;
use crate::dataset::Scaling;
use crate::model::{Classifier, Network, Shape, argmax};
use crate::random::{Key, Stream};
use crate::{Backend, BackendChoice};

const WINDOW: [[f64; 2]; 2] = [[-2.0, 3.0], [-1.5, 2.5]];

fn random_network(random: &mut Stream, depth: usize) -> Network {
    let hidden: Vec<usize> = (0..depth).map(|_| random.random_range(1..12)).collect();
    let shape = Shape::new(random.random_range(2..6), &hidden, random.random_range(2..6));
    Network { parameters: (0..shape.parameters()).map(|_| random.random_range(-1.0..1.0)).collect(), shape }
}

fn forward(network: &Network, inputs: Vec<f64>) -> Vec<f64> {
    network.shape.layers().enumerate().fold(inputs, |values, (index, layer)| {
        let mut sums: Vec<f64> = network.biases(&layer).iter().map(|&bias| bias.into()).collect();
        for (value, weights) in values.into_iter().zip(network.weight_rows(&layer)) {
            let value = if index == 0 { value } else { value.max(0.0) };
            sums.iter_mut().zip(weights).for_each(|(sum, &weight)| *sum += value * f64::from(weight));
        }
        sums
    })
}

fn centre(points: &[Point]) -> Point {
    [0, 1].map(|axis| points.iter().map(|point| point[axis]).sum::<f64>() / points.len() as f64)
}

#[test]
fn regions_tile_the_window_and_equal_the_forward_pass() {
    let mut random = Key::new(0).stream();
    for trial in 0..150 {
        let network = random_network(&mut random, trial % 5);
        let plane: Vec<_> =
            (0..network.shape.inputs()).map(|_| [0; 3].map(|_| random.random_range(-1.0..1.0))).collect();
        let logits_at = |point| forward(&network, plane.iter().map(|&input| value(input, point)).collect());
        let mut regions = 0;
let mut area = 0.0;
        let partition = Partition::visiting(&network, &plane, WINDOW, &mut |region, logits| {
            (regions, area) = (regions + 1, area + region.area());
            for point in region.0.iter().copied().chain([centre(&region.0)]) {
                let mut pairs = logits.iter().zip(logits_at(point));
                assert!(pairs.all(|(&logit, expected)| (value(logit, point) - expected).abs() < 1e-9));
            }
        });
        let partition = partition.unwrap();
        assert!((area - 20.0).abs() < 1e-9, "regions cover {area}");
        assert!((partition.cells.iter().map(|(_, cell)| cell.area()).sum::<f64>() - 20.0).abs() < 1e-9);
        assert!(partition.cells.iter().all(|(class, cell)| *class == argmax(&logits_at(centre(&cell.0)))));
        for piece in &partition.boundary {
            let mut logits = logits_at(centre(piece));
            logits.sort_by(|a, b| b.total_cmp(a));
            assert!(logits[0] - logits[1] < 1e-9, "the two best classes tie on a boundary");
        }
        let by_layer = partition.regions_by_layer();
        assert_eq!(by_layer.last().unwrap_or(&1), &regions);
        if let Some(units) = network.shape.hidden().first() {
            assert!(by_layer[0] <= 1 + units + units * (units - 1) / 2);
        }
    }
}

#[test]
fn the_local_model_reproduces_the_logits_in_the_tables_units() {
    let mut random = Key::new(1).stream();
let backend = Backend::new(BackendChoice::Auto).unwrap().host();
    for trial in 0..60 {
        let network = random_network(&mut random, trial % 5);
        let width = network.shape.inputs();
        let scaling: Scaling =
            (0..width).map(|_| [0.0, random.random_range(-1e3..1e3), random.random_range(0.01..10.0)]).collect();
        let scaled: Vec<f64> = (0..8 * width).map(|_| random.random_range(-2.0..2.0)).collect();
        let local = LocalModels::new(&network, &scaling, &backend.device).at(scaled.clone(), &[[1, 0]; 8]);
        for (row, scaled) in scaled.chunks(width).enumerate() {
            let logits = forward(&network, scaled.to_vec());
            let term = |input: usize| {
                local.weights[row * width + input] * (scaled[input] / scaling.scale[input] + scaling.shift[input])
            };
            for found in [local.log_odds[row], local.intercepts[row] + (0..width).map(term).sum::<f64>()] {
                assert!((found - (logits[1] - logits[0])).abs() < 1e-8);
            }
        }
    }
}

/// A unit for each tangent is active beyond it, and any active unit outweighs the bias for "inside".
#[test]
fn a_network_of_tangents_has_the_closed_forms_error() {
    for tangents in [5, 6, 9, 16, 40] {
        let along =
            |part: fn(f64) -> f64| (0..tangents).map(move |unit| part(TAU * unit as f64 / tangents as f64) as f32);
        let hidden = along(f64::cos).chain(along(f64::sin)).chain(vec![-1.0; tangents]);
        let parameters = hidden.chain([0.0, 1.0].repeat(tangents)).chain([1e-8, 0.0]).collect();
        let network = Network { shape: Shape::new(2, &[tangents], 2), parameters };
        let (pieces, area) =
            circle_fit(&Classifier::new([[0.0, 0.0, 1.0]; 2].into_iter().collect(), network), 0).unwrap();
        let expected = tangents as f64 * (PI / tangents as f64).tan() - PI;
        assert!((area - expected).abs() < 1e-6, "{area} is not {expected}");
        assert_eq!(tangent_polygon_error(tangents as f64), Some(expected));
        // Each corner is cut by a sliver in which two units are active.
        assert_eq!(pieces, 2 * tangents);
    }
}
