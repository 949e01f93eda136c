//! Products of factors that are rounded to bf16, with sums in f32, on processors with AVX-512 BF16.
//!
//! One instruction takes two terms of every sum, from two bf16 in the place of each float. So both factors are first
//! copied as such pairs, and then go through the same tiles as any others.

#![allow(unsafe_code, reason = "`pulp` does not know these instructions")]

use std::arch::x86_64::{__m512, __m512bh, _mm512_cvtne2ps_pbh, _mm512_dpbf16_ps, _mm512_permutexvar_epi16};
use std::cell::RefCell;

use bytemuck::cast;
use pulp::x86::V4;
use pulp::{Simd, f32x16};

use super::product::{Left, Multiplier, Product, WIDEST_TILE};
use super::strided::Strided;
use super::vector::{Aligned, load};

const LANES: usize = V4::F32_LANES;
/// A product that is smaller along any side spends more on the copies than it saves.
const SHORTEST_SIDE: usize = 48;
/// The right factor is copied a strip at a time, so that it is still in cache when it is used.
const STRIP: usize = WIDEST_TILE * LANES;

/// Proof that the processor has the instructions.
#[derive(Clone, Copy)]
pub(super) struct Bf16(V4);

thread_local! {
    /// The copies of both factors, kept so that no product allocates.
    static PAIRS: RefCell<Aligned> = RefCell::new(Aligned::zeros(0));
}

impl Multiplier for Bf16 {
    type Simd = V4;

    #[inline(always)]
    fn simd(self) -> V4 {
        self.0
    }

    #[inline(always)]
    fn vectorize(self, work: impl FnOnce()) {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512bf16")]
        fn enabled(work: impl FnOnce()) {
            work();
        }
        // SAFETY: `V4` vouches for the first four features, and `Bf16::detect` for the last.
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn add_product(self, left: f32x16, right: f32x16, sum: f32x16) -> f32x16 {
        let pairs = cast::<f32x16, __m512bh>;
        // SAFETY: `Bf16::detect` has found the instruction.
        cast(unsafe { _mm512_dpbf16_ps(cast(sum), pairs(left), pairs(right)) })
    }
}

impl Bf16 {
    pub fn detect() -> Option<Self> {
        V4::try_new().filter(|_| is_x86_feature_detected!("avx512bf16")).map(Self)
    }

    pub fn pays_for(product: &Product) -> bool {
        product.rows.min(product.depth).min(product.columns) >= SHORTEST_SIDE
    }

    /// The rows of `left` must be whole vectors long.
    #[inline(never)]
    pub fn compute(self, mut product: Product) {
        let Product { rows, depth, columns, left, right, .. } = product;
        let pairs = depth.div_ceil(2);
        // A spare vector keeps the rows from crowding into a few cache sets.
        let left_stride = if left.depth_step == 1 { pairs } else { rows }.next_multiple_of(2 * LANES) + LANES;
        let left_floats = left_stride * if left.depth_step == 1 { rows } else { pairs };
        PAIRS.with_borrow_mut(|room| {
            if room.len() < left_floats + pairs * STRIP {
                *room = Aligned::zeros(left_floats + pairs * STRIP);
            }
            let (left_pairs, right_pairs) = room.split_at_mut(left_floats);
            let copy = Strided::new(&mut *left_pairs, left_stride);
            let left = if left.depth_step == 1 {
                self.pair_columns(rows, depth, Strided::new(left.values, left.row_step), copy);
                Left::plain(Strided::new(left_pairs, left_stride))
            } else {
                self.pair_rows(depth, rows, Strided::new(left.values, left.depth_step), copy);
                Left::transposed(Strided::new(left_pairs, left_stride))
            };
            for first in (0..columns).step_by(STRIP) {
                let width = STRIP.min(columns - first);
                let strip = Strided::new(&right.values[first..], right.stride);
                self.pair_rows(depth, width, strip, Strided::new(&mut *right_pairs, STRIP));
                Product {
                    rows,
                    depth: pairs,
                    columns: width,
                    left,
                    right: Strided::new(right_pairs, STRIP),
                    out: Strided::new(&mut product.out.values[first..], product.out.stride),
                    finish: product.finish.for_columns_from(first),
                }
                .compute_with(self);
            }
        });
    }

    /// The 32 floats as bf16, in order.
    #[inline(always)]
    fn round(self, first: f32x16, second: f32x16) -> f32x16 {
        let floats = cast::<f32x16, __m512>;
        // SAFETY: `Bf16::detect` has found the instruction.
        cast(unsafe { _mm512_cvtne2ps_pbh(floats(second), floats(first)) })
    }

    /// Copies `[rows, columns]` as `[rows, columns / 2]` pairs. An odd last column is paired with zero.
    #[inline(never)]
    fn pair_columns(self, rows: usize, columns: usize, from: Strided<&[f32]>, to: Strided<&mut [f32]>) {
        self.vectorize(
            #[inline(always)]
            move || {
                let zero = self.0.splat_f32s(0.0);
                for (row, pairs) in to.values.chunks_exact_mut(to.stride).take(rows).enumerate() {
                    let values = &from.values[row * from.stride..][..columns.next_multiple_of(LANES)];
                    let vectors = V4::as_mut_simd_f32s(pairs).0;
                    for (vector, values) in vectors.iter_mut().zip(values.chunks(2 * LANES)) {
                        let second = if values.len() > LANES { load::<V4>(values, LANES) } else { zero };
                        *vector = self.round(load::<V4>(values, 0), second);
                    }
                    if !columns.is_multiple_of(2) {
                        bytemuck::cast_slice_mut::<f32, u16>(pairs)[columns] = 0;
                    }
                }
            },
        );
    }

    /// Copies `[rows, columns]` as `[rows / 2, columns]` pairs. An odd last row is paired with zeros.
    #[inline(never)]
    fn pair_rows(self, rows: usize, columns: usize, from: Strided<&[f32]>, to: Strided<&mut [f32]>) {
        self.vectorize(
            #[inline(always)]
            move || {
                let zero = self.0.splat_f32s(0.0);
                let interleaved: [u16; 2 * LANES] = std::array::from_fn(|at| (at / 2 + at % 2 * LANES) as u16);
                let columns = columns.next_multiple_of(LANES);
                for (row, pairs) in (0..rows).step_by(2).zip(to.values.chunks_exact_mut(to.stride)) {
                    let upper = &from.values[row * from.stride..][..columns];
                    let lower = (row + 1 < rows).then(|| &from.values[(row + 1) * from.stride..][..columns]);
                    for (index, vector) in V4::as_mut_simd_f32s(&mut pairs[..columns]).0.iter_mut().enumerate() {
                        let second = lower.map_or(zero, |lower| load::<V4>(lower, index * LANES));
                        let rounded = self.round(load::<V4>(upper, index * LANES), second);
                        // SAFETY: `V4` vouches for AVX-512 BW.
                        *vector = cast(unsafe { _mm512_permutexvar_epi16(cast(interleaved), cast(rounded)) });
                    }
                }
            },
        );
    }
}
