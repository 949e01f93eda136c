//! Aligned buffers and the vector routines that `pulp` lacks.
//!
//! A function here that takes `simd` is inlined into its caller, which must run under `Simd::vectorize`.

use std::ops::{Deref, DerefMut};

use pulp::Simd;

/// Floats in the widest vector, and in a cache line.
pub(super) const MOST_LANES: usize = 16;

const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS - 1;
const TWO_TO_23: f32 = 8_388_608.0;
/// Where [`exp`] stops, so that gradients never become denormal.
const LEAST_EXPONENT: f32 = -30.0;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; MOST_LANES]);

/// Floats that start on a cache line, since a vector that straddles two costs two loads.
pub(super) struct Aligned(Vec<CacheLine>);

impl Aligned {
    pub fn zeros(length: usize) -> Self {
        Self(vec![CacheLine([0.0; MOST_LANES]); length.div_ceil(MOST_LANES)])
    }
}

impl Deref for Aligned {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

#[inline(always)]
pub(super) fn load<S: Simd>(values: &[f32], at: usize) -> S::f32s {
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[at..at + S::F32_LANES]))
}

#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: S::f32s, highest_first: [f32; N]) -> S::f32s {
    let mut sum = simd.splat_f32s(highest_first[0]);
    for &coefficient in &highest_first[1..] {
        sum = simd.mul_add_e_f32s(sum, x, simd.splat_f32s(coefficient));
    }
    sum
}

/// `e^x` for `x <= 0`, to about one part in 10⁷.
#[inline(always)]
pub(super) fn exp<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // Adding 1.5 × 2²³ rounds to a whole number, and leaves that number in the low bits.
    let rounder = simd.splat_f32s(1.5 * TWO_TO_23);
    let x = simd.max_f32s(simd.splat_f32s(LEAST_EXPONENT), x);
    let rounded = simd.mul_add_e_f32s(x, simd.splat_f32s(std::f32::consts::LOG2_E), rounder);
    let rest = simd.mul_add_e_f32s(simd.sub_f32s(rounded, rounder), simd.splat_f32s(-std::f32::consts::LN_2), x);
    let near_one = polynomial(simd, rest, [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]);
    let exponent = simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(rounded), simd.splat_u32s(MANTISSA_BITS));
    simd.transmute_f32s_u32s(simd.add_u32s(simd.transmute_u32s_f32s(near_one), exponent))
}

/// `ln x` for finite `x >= 1`.
#[inline(always)]
pub(super) fn ln<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // Split x into 2^k × m with m between √½ and √2, and sum the series of 2 atanh((m - 1) / (m + 1)).
    let bits = simd.transmute_u32s_f32s(x);
    let one = simd.splat_f32s(1.0);
    let shift = simd.splat_u32s(MANTISSA_BITS);
    let k = simd
        .wrapping_dyn_shr_u32s(simd.sub_u32s(bits, simd.splat_u32s(std::f32::consts::FRAC_1_SQRT_2.to_bits())), shift);
    let m = simd.transmute_f32s_u32s(simd.sub_u32s(bits, simd.wrapping_dyn_shl_u32s(k, shift)));
    let two_to_23 = simd.splat_f32s(TWO_TO_23);
    let k = simd.sub_f32s(simd.transmute_f32s_u32s(simd.or_u32s(k, simd.transmute_u32s_f32s(two_to_23))), two_to_23);
    let ratio = simd.div_f32s(simd.sub_f32s(m, one), simd.add_f32s(m, one));
    let series = polynomial(simd, simd.mul_f32s(ratio, ratio), [2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    simd.mul_add_e_f32s(k, simd.splat_f32s(std::f32::consts::LN_2), simd.mul_f32s(series, ratio))
}
