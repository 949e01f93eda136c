//! Aligned buffers and the vector routines that `pulp` lacks.
//!
//! A function here that takes `simd` is inlined into its caller, which must run under `Simd::vectorize`.

use std::ops::{Deref, DerefMut};

use pulp::Simd;

/// Floats in the widest vector, and in a cache line.
pub(super) const MOST_LANES: usize = 16;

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
pub(super) fn store<S: Simd>(values: &mut [f32], at: usize, vector: S::f32s) {
    values[at..at + S::F32_LANES].copy_from_slice(bytemuck::cast_slice(&[vector]));
}

/// Lanes `from..` of two vectors, in turn. The compiler makes this one shuffle.
#[inline(always)]
fn zip<S: Simd>(a: S::f32s, b: S::f32s, from: usize) -> S::f32s {
    let mut zipped = [a];
    let (pair, lanes) = ([a, b], bytemuck::cast_slice_mut::<_, f32>(&mut zipped));
    let pair: &[f32] = bytemuck::cast_slice(&pair);
    for lane in 0..S::F32_LANES {
        lanes[lane] = pair[(lane % 2) * S::F32_LANES + from + lane / 2];
    }
    zipped[0]
}

/// One perfect shuffle of a square of vectors. As many as the lanes have bits transpose it.
#[inline(always)]
fn shuffle<S: Simd>(square: [S::f32s; MOST_LANES]) -> [S::f32s; MOST_LANES] {
    let (mut next, half) = (square, S::F32_LANES / 2);
    macro_rules! pairs {
        ($($index:literal)*) => {$(
            if $index < half {
                next[2 * $index] = zip::<S>(square[$index], square[$index + half], 0);
                next[2 * $index + 1] = zip::<S>(square[$index], square[$index + half], half);
            }
        )*};
    }
    pairs!(0 1 2 3 4 5 6 7);
    next
}

/// Writes `from`, which is `[rows, columns]`, as `[columns, rows]`. Both sizes are rounded up to whole vectors, and
/// the rows so added are zeros.
#[inline(never)]
pub(super) fn transpose<S: Simd>(simd: S, [rows, columns]: [usize; 2], from: (&[f32], usize), to: (&mut [f32], usize)) {
    let ((from, from_stride), (to, to_stride)) = (from, to);
    simd.vectorize(
        #[inline(always)]
        || {
            let lanes = S::F32_LANES;
            for row in (0..rows).step_by(lanes) {
                for column in (0..columns).step_by(lanes) {
                    let mut square = [simd.splat_f32s(0.0); MOST_LANES];
                    for (lane, vector) in square[..lanes].iter_mut().enumerate() {
                        if row + lane < rows {
                            *vector = load::<S>(from, (row + lane) * from_stride + column);
                        }
                    }
                    square = if lanes > 1 { shuffle::<S>(square) } else { square };
                    square = if lanes > 2 { shuffle::<S>(square) } else { square };
                    square = if lanes > 4 { shuffle::<S>(square) } else { square };
                    square = if lanes > 8 { shuffle::<S>(square) } else { square };
                    for (lane, &vector) in square[..lanes].iter().enumerate() {
                        store::<S>(to, (column + lane) * to_stride + row, vector);
                    }
                }
            }
        },
    );
}

#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: S::f32s, highest_first: [f32; N]) -> S::f32s {
    let mut sum = simd.splat_f32s(highest_first[0]);
    for &coefficient in &highest_first[1..] {
        sum = simd.mul_add_e_f32s(sum, x, simd.splat_f32s(coefficient));
    }
    sum
}

/// `e^x` for `x <= 0`, to about one part in 10⁷. It stops at `e^-30`, so that gradients never become denormal.
#[inline(always)]
pub(super) fn exp<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // Adding 1.5 × 2²³ rounds to a whole number, and leaves that number in the low bits.
    let rounder = simd.splat_f32s(12_582_912.0);
    let x = simd.max_f32s(simd.splat_f32s(-30.0), x);
    let rounded = simd.mul_add_e_f32s(x, simd.splat_f32s(std::f32::consts::LOG2_E), rounder);
    let rest = simd.mul_add_e_f32s(simd.sub_f32s(rounded, rounder), simd.splat_f32s(-std::f32::consts::LN_2), x);
    let near_one = polynomial(simd, rest, [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]);
    let exponent = simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(rounded), simd.splat_u32s(23));
    simd.transmute_f32s_u32s(simd.add_u32s(simd.transmute_u32s_f32s(near_one), exponent))
}

/// `ln x` for finite `x >= 1`.
#[inline(always)]
pub(super) fn ln<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // Split x into 2^k × m with m between √½ and √2, and sum the series of 2 atanh((m - 1) / (m + 1)).
    let (bits, one, shift) = (simd.transmute_u32s_f32s(x), simd.splat_f32s(1.0), simd.splat_u32s(23));
    let k = simd
        .wrapping_dyn_shr_u32s(simd.sub_u32s(bits, simd.splat_u32s(std::f32::consts::FRAC_1_SQRT_2.to_bits())), shift);
    let m = simd.transmute_f32s_u32s(simd.sub_u32s(bits, simd.wrapping_dyn_shl_u32s(k, shift)));
    let two_to_23 = simd.splat_f32s(8_388_608.0);
    let k = simd.sub_f32s(simd.transmute_f32s_u32s(simd.or_u32s(k, simd.transmute_u32s_f32s(two_to_23))), two_to_23);
    let ratio = simd.div_f32s(simd.sub_f32s(m, one), simd.add_f32s(m, one));
    let series = polynomial(simd, simd.mul_f32s(ratio, ratio), [2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    simd.mul_add_e_f32s(k, simd.splat_f32s(std::f32::consts::LN_2), simd.mul_f32s(series, ratio))
}
