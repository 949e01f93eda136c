//! Dropout, with each unit's fate hashed from a counter, so that no mask is stored.

use pulp::Simd;

use super::strided::Strided;
use super::vector::MOST_LANES;
use crate::train::step::{Dropout, HashRound};

const LANE_NUMBERS: [u32; MOST_LANES] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// The dropout of one layer, for one block of rows.
#[derive(Clone, Copy)]
pub(super) struct Mask {
    pub dropout: Dropout,
    /// The counter of the first row's first unit.
    pub counter: u32,
    /// What each row adds to the counter.
    pub per_row: u32,
}

impl Mask {
    /// `activations` is `[rows, units]`.
    #[inline(never)]
    pub fn apply<S: Simd>(self, simd: S, rows: usize, units: usize, activations: Strided<&mut [f32]>) {
        let Self { dropout, counter, per_row } = self;
        let Strided { values, stride } = activations;
        simd.vectorize(
            #[inline(always)]
            move || {
                let lane_numbers: S::u32s =
                    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&LANE_NUMBERS[..S::F32_LANES]));
                let threshold = simd.splat_u32s(dropout.threshold << Dropout::UNUSED_BITS);
                let gain = simd.splat_f32s(dropout.gain);
                for (row, values) in values.chunks_exact_mut(stride).take(rows).enumerate() {
                    let first = counter.wrapping_add(per_row.wrapping_mul(row as u32));
                    let mut counters = simd.add_u32s(lane_numbers, simd.splat_u32s(first));
                    for value in S::as_mut_simd_f32s(&mut values[..units.next_multiple_of(S::F32_LANES)]).0 {
                        let mut bits = counters;
                        for HashRound { shift, multiplier } in Dropout::ROUNDS {
                            bits = simd.xor_u32s(bits, simd.wrapping_dyn_shr_u32s(bits, simd.splat_u32s(shift)));
                            bits = simd.mul_u32s(bits, simd.splat_u32s(multiplier));
                        }
                        let is_dropped = simd.less_than_u32s(bits, threshold);
                        *value = simd.select_f32s(is_dropped, simd.splat_f32s(0.0), simd.mul_f32s(*value, gain));
                        counters = simd.add_u32s(counters, simd.splat_u32s(S::F32_LANES as u32));
                    }
                }
            },
        );
    }
}
