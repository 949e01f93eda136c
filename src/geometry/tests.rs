//! Invariants over random networks, against a forward pass written out in f64.

mod members;
mod paths;

use std::f64::consts::{PI, TAU};

use rand::RngExt;

use super::polygon::{Affine, Polygon, value};
use super::*;
use crate::dataset::Scaling;
use crate::model::{Network, Pipeline, Shape};
use crate::random::{Key, Stream};
use crate::task::{Decision, Head, argmax};
use crate::{Backend, BackendChoice};

const WINDOW: Window = [[-2.0, 3.0], [-1.5, 2.5]];
const WINDOW_AREA: f64 = 20.0;
const NUMBER_HEAD: Head = Head::Identity { shift: 50.0, scale: 4.0 };

fn random_network(random: &mut Stream, depth: usize, outputs: usize) -> Network {
    let hidden: Vec<usize> = (0..depth).map(|_| random.random_range(1..12)).collect();
    let shape = Shape::new(random.random_range(2..6), &hidden, outputs);
    Network { parameters: (0..shape.parameters()).map(|_| random.random_range(-1.0..1.0)).collect(), shape }
}

fn random_plane(random: &mut Stream, network: &Network) -> Vec<Affine> {
    (0..network.shape.inputs()).map(|_| [0; 3].map(|_| random.random_range(-1.0..1.0))).collect()
}

fn unscaled(network: &Network, head: Head) -> Pipeline {
    let width = network.shape.inputs();
    let encoder = Scaling { fill: vec![0.0; width], shift: vec![0.0; width], scale: vec![1.0; width] };
    Pipeline::new(encoder, network.clone(), head)
}

fn outputs_at(network: &Network, plane: &[Affine], point: Point) -> Vec<f64> {
    forward(network, plane.iter().map(|&input| value(input, point)).collect())
}

fn assert_tiles(partition: &Partition) {
    let area: f64 = partition.cells.iter().map(|cell| cell.polygon.area()).sum();
    assert!((area - WINDOW_AREA).abs() < 1e-9, "cells cover {area}");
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

/// The regions and the cells tile the window, and agree with `logits_at`.
fn assert_exact_regions(pipeline: &Pipeline, plane: &[Affine], logits_at: impl Fn(Point) -> Vec<f64>) -> Partition {
    let mut regions = 0;
    let mut area = 0.0;
    let mut check = |region: &Polygon, logits: &[Affine]| {
        regions += 1;
        area += region.area();
        for point in region.0.iter().copied().chain([centre(&region.0)]) {
            let expected = logits_at(point);
            assert_eq!(logits.len(), expected.len());
            assert!(logits.iter().zip(expected).all(|(&logit, own)| (value(logit, point) - own).abs() < 1e-9));
        }
    };
    let zones = Zones::Classes(Decision::Likeliest);
    let partition = Partition::visiting(pipeline, plane, WINDOW, zones, &mut check).unwrap();
    assert!((area - WINDOW_AREA).abs() < 1e-9, "regions cover {area}");
    assert_tiles(&partition);
    assert_eq!(partition.regions(), regions);
    assert!(partition.cells.iter().all(|cell| cell.zone == argmax(&logits_at(centre(&cell.polygon.0)))));
    for piece in &partition.boundary {
        let mut logits = logits_at(centre(piece));
        logits.sort_by(|a, b| b.total_cmp(a));
        assert!(logits[0] - logits[1] < 1e-9, "the two best classes tie on a boundary");
    }
    partition
}

#[test]
fn regions_tile_the_window_and_equal_the_forward_pass() {
    let mut random = Key::new(0).stream();
    for trial in 0..150 {
        let network = random_network(&mut random, trial % 5, 2 + trial % 4);
        let plane = random_plane(&mut random, &network);
        let pipeline = unscaled(&network, Head::Softmax);
        let partition = assert_exact_regions(&pipeline, &plane, |point| outputs_at(&network, &plane, point));
        let by_layer = partition.regions_by_layer();
        assert_eq!(by_layer.last().unwrap_or(&1), &partition.regions());
        if let Some(units) = network.shape.hidden().first() {
            assert!(by_layer[0] <= 1 + units + units * (units - 1) / 2);
        }
    }
}

#[test]
fn the_boundary_lies_at_the_models_own_threshold() {
    let mut random = Key::new(2).stream();
    let mut pieces = 0;
    for trial in 0..60 {
        let network = random_network(&mut random, trial % 4, 2);
        let plane = random_plane(&mut random, &network);
        let pipeline = unscaled(&network, Head::Softmax);
        let positive = trial / 4 % 2;
        let probability = |point: Point| {
            let logits = outputs_at(&network, &plane, point);
            1.0 / (1.0 + (logits[1 - positive] - logits[positive]).exp())
        };
        let under = |decision: Decision| Partition::new(&pipeline, &plane, WINDOW, Zones::Classes(decision)).unwrap();
        let partition = under(Decision::Threshold { positive, threshold: 0.2 });
        assert_tiles(&partition);
        for cell in &partition.cells {
            assert_eq!(cell.zone == positive, probability(centre(&cell.polygon.0)) >= 0.2);
        }
        assert!(partition.boundary.iter().flatten().all(|&end| (probability(end) - 0.2).abs() < 1e-9));
        pieces += partition.boundary.len();
        assert_eq!(
            under(Decision::Threshold { positive, threshold: 0.5 }).boundary,
            under(Decision::Likeliest).boundary
        );
    }
    assert!(pieces > 0);
}

#[test]
fn bands_tile_the_window_and_contours_lie_at_their_levels() {
    let levels = [42.0, 47.0, 49.5, 51.0, 54.0, 60.0];
    let mut random = Key::new(3).stream();
    let mut pieces = 0;
    for trial in 0..100 {
        let network = random_network(&mut random, trial % 5, 1);
        let plane = random_plane(&mut random, &network);
        let height = |point: Point| NUMBER_HEAD.in_table_units(outputs_at(&network, &plane, point)[0]);
        let partition =
            Partition::new(&unscaled(&network, NUMBER_HEAD), &plane, WINDOW, Zones::Bands(&levels)).unwrap();
        assert_tiles(&partition);
        assert!(partition.cells.iter().all(|cell| cell.zone == band_of(height(centre(&cell.polygon.0)), &levels)));
        for &[from, to] in &partition.boundary {
            let lies_at = |level: &f64| (height(from) - level).abs() < 1e-8 && (height(to) - level).abs() < 1e-8;
            assert!(levels.iter().any(lies_at));
        }
        pieces += partition.boundary.len();
    }
    assert!(pieces > 0);
}

#[test]
fn a_polyline_equals_the_forward_pass_at_and_between_its_kinks() {
    let mut random = Key::new(4).stream();
    for trial in 0..100 {
        let network = random_network(&mut random, trial % 5, 1);
        let pipeline = unscaled(&network, NUMBER_HEAD);
        let line = Line::new([-2.0, 3.0], network.shape.inputs());
        let vertices = line.polyline(&pipeline).unwrap();
        assert_eq!(vertices.len(), line.partition(&pipeline).unwrap().regions() + 1);
        assert_eq!([vertices[0][0], vertices[vertices.len() - 1][0]], [-2.0, 3.0]);
        for [x, y] in vertices.iter().copied().chain(vertices.windows(2).map(centre)) {
            let mut inputs = vec![0.0; network.shape.inputs()];
            inputs[0] = x;
            assert!((y - NUMBER_HEAD.in_table_units(forward(&network, inputs)[0])).abs() < 1e-8);
        }
    }
}

#[test]
fn the_local_model_reproduces_the_outputs_in_the_tables_units() {
    const ROWS: usize = 8;
    let mut random = Key::new(1).stream();
    let backend = Backend::new(BackendChoice::Auto).unwrap().host();
    for trial in 0..60 {
        let is_number = trial >= 30;
        let head = if is_number { NUMBER_HEAD } else { Head::Softmax };
        let contrast: &[f64] = if is_number { &[1.0] } else { &[-1.0, 1.0, 0.0] };
        let network = random_network(&mut random, trial % 5, contrast.len());
        let width = network.shape.inputs();
        let shift: Vec<f64> = (0..width).map(|_| random.random_range(-1e3..1e3)).collect();
        let scale: Vec<f64> = (0..width).map(|_| random.random_range(0.01..10.0)).collect();
        let encoder = Scaling { fill: vec![0.0; width], shift: shift.clone(), scale: scale.clone() };
        let pipeline = Pipeline::new(encoder, network.clone(), head);
        let scaled: Vec<f64> = (0..ROWS * width).map(|_| random.random_range(-2.0..2.0)).collect();
        let local = LocalModels::new(&pipeline, &backend.device).at(scaled.clone(), contrast.repeat(ROWS));
        for (row, scaled) in scaled.chunks(width).enumerate() {
            let outputs = forward(&network, scaled.to_vec());
            let expected = head.in_table_units(outputs.iter().zip(contrast).map(|(output, sign)| output * sign).sum());
            let term =
                |input: usize| local.weights[row * width + input] * (scaled[input] / scale[input] + shift[input]);
            for found in [local.values[row], local.intercepts[row] + (0..width).map(term).sum::<f64>()] {
                assert!((found - expected).abs() < 1e-7);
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
        let CircleError { pieces, area } =
            CircleError::measure(&unscaled(&network, Head::Softmax), 0, Decision::Likeliest).unwrap();
        let expected = tangents as f64 * (PI / tangents as f64).tan() - PI;
        assert!((area - expected).abs() < 1e-6, "{area} is not {expected}");
        assert_eq!(tangent_polygon_error(tangents as f64), Some(expected));
        // Each corner is cut by a sliver in which two units are active.
        assert_eq!(pieces, 2 * tangents);
    }
}
