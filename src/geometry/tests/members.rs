//! The same invariants over weighted sums of networks that read pieces.

use rand::RngExt;

use super::{NUMBER_HEAD, assert_exact_regions, centre, forward};
use crate::dataset::Scaling;
use crate::geometry::polygon::{Affine, value};
use crate::geometry::{Line, LocalModels, Point};
use crate::model::{Body, Member, Network, Piece, Pipeline, Shape};
use crate::random::{Key, Stream};
use crate::task::Head;
use crate::{Backend, BackendChoice};

pub(super) const WIDTH: usize = 3;

fn random_piece(random: &mut Stream) -> Piece {
    let source = random.random_range(0..WIDTH);
    match random.random_range(0..6_u32) {
        0 => Piece::identity(source),
        1 => Piece::ramp(source, 0.0, 0.0, 1.0),
        _ => Piece {
            source: source as u32,
            shift: random.random_range(-1.0..1.0),
            scale: random.random_range(-2.0..2.0),
            low: random.random_range(-1.0..0.0),
            high: random.random_range(0.1..1.0),
        },
    }
}

fn random_member(random: &mut Stream, outputs: usize) -> Member {
    let count: usize = random.random_range(0..7);
    let pieces: Vec<Piece> = (0..count).map(|_| random_piece(random)).collect();
    let depth: usize = random.random_range(0..5);
    let hidden: Vec<usize> = (0..depth).map(|_| random.random_range(1..6)).collect();
    let shape = Shape::new(if count == 0 { WIDTH } else { count }, &hidden, outputs);
    let parameters = (0..shape.parameters()).map(|_| random.random_range(-1.0..1.0)).collect();
    Member { pieces, network: Network { shape, parameters }, weight: random.random_range(0.1..1.0) }
}

pub(super) fn pipeline_of(members: Vec<Member>, head: Head) -> Pipeline {
    let encoder = Scaling { fill: vec![0.0; WIDTH], shift: vec![0.5, -1.0, 0.25], scale: vec![1.5, 0.5, 2.0] };
    Pipeline { encoder, body: Body { members, class_shapes: None }, head }
}

pub(super) fn random_pipeline(random: &mut Stream, members: usize, outputs: usize, head: Head) -> Pipeline {
    pipeline_of((0..members).map(|_| random_member(random, outputs)).collect(), head)
}

pub(super) fn scaled(pipeline: &Pipeline, inputs: &[f64]) -> Vec<f64> {
    let Scaling { shift, scale, .. } = &pipeline.encoder;
    (0..WIDTH).map(|input| (inputs[input] - shift[input]) * scale[input]).collect()
}

/// `inputs` are in the table's units.
pub(super) fn outputs_of(pipeline: &Pipeline, inputs: &[f64]) -> Vec<f64> {
    let scaled = scaled(pipeline, inputs);
    let read = |piece: &Piece| {
        let moved = (scaled[piece.source as usize] - f64::from(piece.shift)) * f64::from(piece.scale);
        moved.clamp(f64::from(piece.low), f64::from(piece.high))
    };
    let mut sums = vec![0.0; pipeline.body.outputs()];
    for member in &pipeline.body.members {
        let own = if member.pieces.is_empty() { scaled.clone() } else { member.pieces.iter().map(read).collect() };
        for (sum, output) in sums.iter_mut().zip(forward(&member.network, own)) {
            *sum += f64::from(member.weight) * output;
        }
    }
    sums
}

#[test]
fn regions_tile_the_window_and_equal_the_forward_pass() {
    let mut random = Key::new(5).stream();
    for trial in 0..120 {
        let pipeline = random_pipeline(&mut random, 1 + trial % 4, 2 + trial % 3, Head::Softmax);
        let plane: Vec<Affine> = (0..WIDTH).map(|_| [0; 3].map(|_| random.random_range(-1.0..1.0))).collect();
        let logits_at = |point: Point| {
            let inputs: Vec<f64> = plane.iter().map(|&input| value(input, point)).collect();
            outputs_of(&pipeline, &inputs)
        };
        assert_exact_regions(&pipeline, &plane, logits_at);
    }
}

#[test]
fn a_polyline_equals_the_forward_pass_at_and_between_its_kinks() {
    let mut random = Key::new(6).stream();
    for trial in 0..100 {
        let pipeline = random_pipeline(&mut random, 1 + trial % 4, 1, NUMBER_HEAD);
        let vertices = Line::new([-2.0, 3.0], WIDTH).polyline(&pipeline).unwrap();
        for [x, y] in vertices.iter().copied().chain(vertices.windows(2).map(centre)) {
            assert!((y - NUMBER_HEAD.in_table_units(outputs_of(&pipeline, &[x, 0.0, 0.0])[0])).abs() < 1e-8);
        }
    }
}

#[test]
fn a_knot_that_two_ramps_share_is_one_kink_with_one_slope() {
    let knots = [-1.3_f32, -0.7, 0.1, 0.9, 2.3];
    let ramps: Vec<Piece> = knots.windows(2).map(|ends| Piece::ramp(0, ends[0], ends[1], ends[1] - ends[0])).collect();
    let network = Network::linear(ramps.len(), &[1.0; 4], &[0.0]);
    let pipeline = pipeline_of(vec![Member::new(ramps, network)], NUMBER_HEAD);
    let partition = Line::new([-2.0, 3.0], WIDTH).partition(&pipeline).unwrap();
    assert_eq!(partition.regions_by_layer(), [knots.len() + 1]);

    let backend = Backend::new(BackendChoice::Auto).unwrap().host();
    let models = LocalModels::new(&pipeline, &backend.device);
    for &knot in &knots[1..knots.len() - 1] {
        let slope = models.at(vec![f64::from(knot), 0.0, 0.0], vec![1.0]).weights[0];
        assert!((slope - pipeline.encoder.scale[0] * NUMBER_HEAD.scale()).abs() < 1e-5);
    }
}

#[test]
fn the_local_model_reproduces_the_outputs_at_a_row_and_beside_it() {
    const ROWS: usize = 6;
    const STEP: f64 = 1e-7;
    let mut random = Key::new(7).stream();
    let backend = Backend::new(BackendChoice::Auto).unwrap().host();
    for trial in 0..60 {
        let is_number = trial >= 30;
        let head = if is_number { NUMBER_HEAD } else { Head::Softmax };
        let contrast: &[f64] = if is_number { &[1.0] } else { &[-1.0, 1.0, 0.0] };
        let pipeline = random_pipeline(&mut random, 1 + trial % 4, contrast.len(), head);
        let expected = |inputs: &[f64]| {
            let outputs = outputs_of(&pipeline, inputs);
            head.in_table_units(outputs.iter().zip(contrast).map(|(output, sign)| output * sign).sum())
        };
        let rows: Vec<f64> = (0..ROWS * WIDTH).map(|_| random.random_range(-2.0..2.0)).collect();
        let all_scaled = rows.chunks(WIDTH).flat_map(|inputs| scaled(&pipeline, inputs)).collect();
        let local = LocalModels::new(&pipeline, &backend.device).at(all_scaled, contrast.repeat(ROWS));
        for (row, (inputs, weights)) in rows.chunks(WIDTH).zip(local.weights.chunks(WIDTH)).enumerate() {
            let terms: f64 = weights.iter().zip(inputs).map(|(weight, input)| weight * input).sum();
            assert!((local.values[row] - expected(inputs)).abs() < 1e-9);
            assert!((local.intercepts[row] + terms - expected(inputs)).abs() < 1e-9);
            for (input, weight) in weights.iter().enumerate() {
                let mut beside = inputs.to_vec();
                beside[input] += STEP;
                assert!(((expected(&beside) - expected(inputs)) / STEP - weight).abs() < 1e-5);
            }
        }
    }
}
