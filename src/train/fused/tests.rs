//! The tiled product against its definition. The values are small whole numbers, so every order of summing is exact.

use pulp::{Simd, WithSimd};
use rand::RngExt;

use super::product::{Finish, Left, Product};
use super::strided::Strided;
use super::vector::MOST_LANES;
use super::{INSTRUCTION_SETS, Instructions};
use crate::random::Key;

const GAIN: f32 = 1.5;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Store,
    Add,
    Relu,
    Gate { gain: f32 },
}

#[derive(Clone, Copy, Debug)]
struct Case {
    key: Key,
    rows: usize,
    depth: usize,
    columns: usize,
    /// Unused floats between the rows of each matrix.
    gap: usize,
    is_transposed: bool,
    kind: Kind,
}

impl Case {
    /// Exactly as long as `[rows, columns]` needs, so that the bounds are tested at their edge.
    fn matrix(self, name: &str, rows: usize, columns: usize) -> Strided<Vec<f32>> {
        let mut random = self.key.named(name).stream();
        let stride = columns + self.gap;
        let values = (0..(rows - 1) * stride + columns).map(|_| f32::from(random.random_range(-4_i8..=4)));
        Strided::new(values.collect(), stride)
    }
}

impl WithSimd for Case {
    type Output = ();

    fn with_simd<S: Simd>(self, simd: S) {
        self.check(S::F32_LANES, 1, |product| product.compute(simd));
    }
}

impl Case {
    const KINDS: [Kind; 5] = [Kind::Store, Kind::Add, Kind::Relu, Kind::Gate { gain: 1.0 }, Kind::Gate { gain: GAIN }];

    fn random(seed: u64, most_rows: usize, most_depth: usize) -> Self {
        let key = Key::new(seed);
        let mut random = key.stream();
        Self {
            key,
            rows: random.random_range(1..=most_rows),
            depth: random.random_range(1..=most_depth),
            columns: random.random_range(1..=9 * MOST_LANES),
            gap: random.random_range(0..=5),
            is_transposed: random.random_bool(0.5),
            kind: Self::KINDS[seed as usize % Self::KINDS.len()],
        }
    }

    /// The rows of the left factor are filled up, with values that must not count, to a multiple of `left_lanes`.
    fn check(self, lanes: usize, left_lanes: usize, compute: impl FnOnce(Product)) {
        let Self { rows, depth, columns, is_transposed, kind, .. } = self;
        let padded = columns.next_multiple_of(lanes);
        let left = match is_transposed {
            true => self.matrix("left", depth, rows.next_multiple_of(left_lanes)),
            false => self.matrix("left", rows, depth.next_multiple_of(left_lanes)),
        };
        let right = self.matrix("right", depth, padded);
        let mut out = self.matrix("out", rows, padded);
        // The biases, or the column sums.
        let mut list = self.matrix("list", 1, padded).values;

        let mut expected_out = out.values.clone();
        let mut expected_list = list.clone();
        for row in 0..rows {
            for (column, listed) in expected_list.iter_mut().enumerate() {
                let left_at = |k: usize| if is_transposed { k * left.stride + row } else { row * left.stride + k };
                let term = |k: usize| left.values[left_at(k)] * right.values[k * right.stride + column];
                let sum: f32 = (0..depth).map(term).sum();
                let cell = &mut expected_out[row * out.stride + column];
                match kind {
                    Kind::Store => *cell = sum,
                    Kind::Add => *cell += sum,
                    Kind::Relu => *cell = (sum + *listed).max(0.0),
                    Kind::Gate { gain } => {
                        *cell = if *cell > 0.0 { gain * sum } else { 0.0 };
                        *listed += *cell;
                    }
                }
            }
        }

        let left = Strided::new(&left.values[..], left.stride);
        compute(Product {
            rows,
            depth,
            columns,
            left: if is_transposed { Left::transposed(left) } else { Left::plain(left) },
            right: Strided::new(&right.values[..], right.stride),
            out: Strided::new(&mut out.values[..], out.stride),
            finish: match kind {
                Kind::Store => Finish::Store,
                Kind::Add => Finish::Add,
                Kind::Relu => Finish::Relu { biases: &list },
                Kind::Gate { gain } => Finish::Gate { gain, column_sums: &mut list },
            },
        });
        assert_eq!(out.values, expected_out, "{self:?}");
        assert_eq!(list, expected_list, "{self:?}");
    }
}

#[test]
fn the_tiled_product_matches_its_definition() {
    for name in INSTRUCTION_SETS {
        (0..500).for_each(|seed| Instructions::named(name).dispatch(Case::random(seed, 27, 20)));
    }
    // Such small numbers are exact in bf16 too.
    #[cfg(target_arch = "x86_64")]
    if let Some(bf16) = super::bf16::Bf16::detect() {
        for seed in 0..300 {
            Case::random(seed, 70, 70).check(MOST_LANES, MOST_LANES, |product| bf16.compute(product));
        }
    }
}

/// Three rows of one column, into a buffer of three floats.
fn multiply_into(stride: usize) {
    let mut out = [0.0_f32; 3];
    let ones = [1.0_f32; 3];
    Product {
        rows: 3,
        depth: 1,
        columns: 1,
        left: Left::plain(Strided::new(&ones[..], 1)),
        right: Strided::new(&ones[..], 1),
        out: Strided::new(&mut out[..], stride),
        finish: Finish::Store,
    }
    .compute(pulp::Scalar::new());
}

#[test]
#[should_panic(expected = "outside its buffers")]
fn a_product_past_its_buffer_is_refused() {
    multiply_into(2);
}

#[test]
#[should_panic(expected = "outside its buffers")]
fn a_stride_that_would_wrap_around_is_refused() {
    // Twice this wraps to zero.
    multiply_into(usize::MAX / 2 + 1);
}
