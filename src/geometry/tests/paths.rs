//! Integrals along a path, against the forward pass and a fine sum of its differences.

use rand::RngExt;

use super::NUMBER_HEAD;
use super::members::{WIDTH, outputs_of, pipeline_of, random_pipeline, scaled};
use crate::geometry::{Attribution, Contrast, Paths};
use crate::model::{Member, Network, Piece, Pipeline, Shape};
use crate::random::{Key, Stream};
use crate::task::Head;

type Row = [f64; WIDTH];

fn random_row(random: &mut Stream) -> Row {
    [0; WIDTH].map(|_| random.random_range(-2.0..2.0))
}

fn explained(pipeline: &Pipeline, contrast: Contrast, row: Row) -> f64 {
    let outputs = outputs_of(pipeline, &row).into_iter().enumerate();
    pipeline.head.in_table_units(outputs.map(|(output, value)| contrast.factor(output) * value).sum())
}

/// Its ends must be the forward pass's, and its parts must add up.
fn checked_attribution(pipeline: &Pipeline, contrast: Contrast, start: Row, end: Row) -> Attribution {
    let found = Paths::new(pipeline, scaled(pipeline, &start)).to(&scaled(pipeline, &end), contrast);
    let value = explained(pipeline, contrast, end);
    // Rounding is in step with the largest value that a network reads, which a piece's limits keep small.
    let end = scaled(pipeline, &end);
    let pieces = pipeline.body.members.iter().flat_map(Member::explicit_pieces);
    let largest = pieces.map(|piece| piece.at(end[piece.source as usize] as f32).abs()).fold(1.0, f32::max);
    let tolerance = 1e-8 * f64::from(largest);
    assert!((found.base - explained(pipeline, contrast, start)).abs() < 1e-9);
    assert!((found.value - value).abs() < tolerance, "{} is not {value}", found.value);
    assert!((found.base + found.parts.iter().sum::<f64>() - value).abs() < tolerance);
    found
}

#[test]
fn parts_are_the_integrals_of_the_slopes() {
    const STEPS: usize = 5000;
    let mut random = Key::new(8).stream();
    for trial in 0..60 {
        let is_number = trial % 2 == 0;
        let head = if is_number { NUMBER_HEAD } else { Head::Softmax };
        let contrast = if is_number { Contrast::NUMBER } else { Contrast { output: 2, rival: Some(0) } };
        let pipeline = random_pipeline(&mut random, 1 + trial % 3, if is_number { 1 } else { 3 }, head);
        let start = random_row(&mut random);
        let end = random_row(&mut random);
        let found = checked_attribution(&pipeline, contrast, start, end);

        // Each small step along the path is taken one input at a time.
        let mut expected = [0.0; WIDTH];
        let mut row = start;
        let mut before = explained(&pipeline, contrast, row);
        for input in (0..WIDTH).cycle().take(STEPS * WIDTH) {
            row[input] += (end[input] - start[input]) / STEPS as f64;
            let after = explained(&pipeline, contrast, row);
            expected[input] += after - before;
            before = after;
        }
        assert!(found.parts.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 0.02));
    }
}

#[test]
fn a_wild_input_or_one_that_stays_spoils_nothing() {
    let mut random = Key::new(9).stream();
    for trial in 0..400 {
        let pipeline = random_pipeline(&mut random, 1 + trial % 3, 1, NUMBER_HEAD);
        let start = random_row(&mut random);
        let end = [start[0], random.random_range(-2.0..2.0), (-10.0_f64).powi(trial as i32 % 17)];
        assert_eq!(checked_attribution(&pipeline, Contrast::NUMBER, start, end).parts[0], 0.0);
    }
}

/// Whole weights and inputs make many units switch at once, and some lie at zero all the way.
#[test]
fn ties_and_wide_layers_add_up() {
    let mut random = Key::new(10).stream();
    for _ in 0..200 {
        let shape = Shape::new(WIDTH + 1, &[13, 18, 11], 1);
        let parameters = (0..shape.parameters()).map(|_| random.random_range(-1..=1_i8).into()).collect();
        let pieces = (0..WIDTH).map(Piece::identity).chain([Piece::ramp(0, 0.0, 3.0, 3.0)]).collect();
        let pipeline = pipeline_of(vec![Member::new(pieces, Network { shape, parameters })], NUMBER_HEAD);
        let centre: Row = std::array::from_fn(|input| pipeline.encoder.shift[input]);
        let end = centre.map(|value| value + f64::from(2 * random.random_range(-2..=2_i8)));
        checked_attribution(&pipeline, Contrast::NUMBER, centre, end);
    }
}
