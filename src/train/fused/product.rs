//! The one matrix product behind the forward pass and both gradients, in tiles that stay in registers.

#![allow(unsafe_code, reason = "a bounds check in the innermost loop would cost as much as the arithmetic")]

use pulp::Simd;

use super::strided::Strided;

/// The largest tile, in vectors and in rows.
pub(super) const WIDEST_TILE: usize = 4;
const TALLEST_TILE: usize = 8;
/// A tile is made only as wide as leaves it this many rows.
const GOOD_HEIGHT: usize = 6;

/// A matrix whose element `(row, k)` is `values[row * row_step + k * depth_step]`, so that it can be read transposed.
#[derive(Clone, Copy)]
pub(super) struct Left<'a> {
    pub values: &'a [f32],
    pub row_step: usize,
    pub depth_step: usize,
}

impl<'a> Left<'a> {
    pub fn plain(Strided { values, stride }: Strided<&'a [f32]>) -> Self {
        Self { values, row_step: stride, depth_step: 1 }
    }

    pub fn transposed(Strided { values, stride }: Strided<&'a [f32]>) -> Self {
        Self { values, row_step: 1, depth_step: stride }
    }
}

/// What becomes of the product.
pub(super) enum Finish<'a> {
    Store,
    /// It is added to what is there.
    Add,
    /// These biases are added to each row, and negatives become zero.
    Relu {
        biases: &'a [f32],
    },
    /// Times this gain, it replaces the activations that are there, but is zero where they were. Its column sums are
    /// added to the list.
    Gate {
        gain: f32,
        column_sums: &'a mut [f32],
    },
}

#[cfg(target_arch = "x86_64")]
impl Finish<'_> {
    /// The same for a product that starts at this column.
    pub fn for_columns_from(&mut self, first: usize) -> Finish<'_> {
        match self {
            Self::Store => Finish::Store,
            Self::Add => Finish::Add,
            Self::Relu { biases } => Finish::Relu { biases: &biases[first..] },
            Self::Gate { gain, column_sums } => Finish::Gate { gain: *gain, column_sums: &mut column_sums[first..] },
        }
    }
}

type Floats<M> = <<M as Multiplier>::Simd as Simd>::f32s;

/// The instruction that adds terms to a tile's sums.
pub(super) trait Multiplier: Copy {
    type Simd: Simd;

    fn simd(self) -> Self::Simd;

    /// Runs `work` where that instruction and the vectors' own can be inlined.
    fn vectorize(self, work: impl FnOnce());

    fn add_product(self, left: Floats<Self>, right: Floats<Self>, sum: Floats<Self>) -> Floats<Self>;
}

/// Factors in f32.
#[derive(Clone, Copy)]
struct Unrounded<S>(S);

impl<S: Simd> Multiplier for Unrounded<S> {
    type Simd = S;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn vectorize(self, work: impl FnOnce()) {
        self.0.vectorize(work);
    }

    #[inline(always)]
    fn add_product(self, left: S::f32s, right: S::f32s, sum: S::f32s) -> S::f32s {
        self.0.mul_add_e_f32s(left, right, sum)
    }
}

/// `out [rows, columns] = left [rows, depth] × right [depth, columns]`.
pub(super) struct Product<'a> {
    pub rows: usize,
    pub depth: usize,
    /// They are rounded up to whole vectors.
    pub columns: usize,
    pub left: Left<'a>,
    pub right: Strided<&'a [f32]>,
    pub out: Strided<&'a mut [f32]>,
    pub finish: Finish<'a>,
}

/// The most rows of a tile this many vectors wide, whose sums and one row of `right` must fit in the registers.
const fn tallest<S: Simd>(width: usize) -> usize {
    // Any set with sixteen lanes has 32 registers, and so the portable stand-in for one takes the same paths.
    let registers = if S::REGISTER_COUNT >= 32 || S::F32_LANES == 16 { 32 } else { 16 };
    let rows = (registers - 1 - width) / width;
    if rows < TALLEST_TILE { rows } else { TALLEST_TILE }
}

/// Where the last of `count` things that lie `step` apart starts. `None` if there are none, or on overflow.
#[inline(always)]
fn last_start(count: usize, step: usize) -> Option<usize> {
    count.checked_sub(1)?.checked_mul(step)
}

impl Product<'_> {
    /// Whether every element that is read or written lies within its slice. `None` if there are no rows or no depth,
    /// or if an offset overflows.
    #[inline(always)]
    fn is_in_bounds(&self, lanes: usize) -> Option<bool> {
        let columns = self.columns.checked_next_multiple_of(lanes)?;
        let Left { values, row_step, depth_step } = self.left;
        let last_of_left = last_start(self.rows, row_step)?.checked_add(last_start(self.depth, depth_step)?)?;
        let end_of_right = last_start(self.depth, self.right.stride)?.checked_add(columns)?;
        let end_of_out = last_start(self.rows, self.out.stride)?.checked_add(columns)?;
        let listed = match &self.finish {
            Finish::Relu { biases } => biases.len(),
            Finish::Gate { column_sums, .. } => column_sums.len(),
            Finish::Store | Finish::Add => columns,
        };
        Some(
            last_of_left < values.len()
                && end_of_right <= self.right.values.len()
                && end_of_out <= self.out.values.len()
                && columns <= listed,
        )
    }

    #[inline(always)]
    pub fn compute<S: Simd>(self, simd: S) {
        self.compute_with(Unrounded(simd));
    }

    #[inline(never)]
    pub fn compute_with<S: Simd>(mut self, multiplier: impl Multiplier<Simd = S>) {
        assert!(self.is_in_bounds(S::F32_LANES) == Some(true), "a product is empty or reaches outside its buffers");
        let vectors = self.columns.div_ceil(S::F32_LANES);
        let height = self.rows.min(GOOD_HEIGHT);
        let widest = (2..=WIDEST_TILE).rev().find(|&width| tallest::<S>(width) >= height).unwrap_or(1);
        let mut vector = 0;
        while vector < vectors {
            // One vector alone at the end would be slow.
            let rest = vectors - vector;
            let column = vector * S::F32_LANES;
            let width = if rest == widest + 1 && widest > 2 { widest - 1 } else { rest.min(widest) };
            // SAFETY: these vectors are among the product's, and the assertion has found all rows within every slice.
            unsafe {
                match width {
                    1 => self.strip::<S, 1>(multiplier, column),
                    2 => self.strip::<S, 2>(multiplier, column),
                    3 => self.strip::<S, 3>(multiplier, column),
                    _ => self.strip::<S, WIDEST_TILE>(multiplier, column),
                }
            }
            vector += width;
        }
    }

    /// Computes all rows of some columns, in tiles of nearly equal height: a short one cannot hide its sums' latency.
    ///
    /// # Safety
    /// As for [`Self::tiles`], over all rows.
    #[inline(always)]
    unsafe fn strip<S: Simd, const VECTORS: usize>(&mut self, multiplier: impl Multiplier<Simd = S>, column: usize) {
        let rows = self.rows;
        let mut height = const { tallest::<S>(VECTORS) };
        let tiles = rows.div_ceil(height);
        while height * tiles > rows {
            height -= 1;
        }
        let taller = rows - height * tiles;
        macro_rules! each_height {
            ($($height:literal)*) => {$(
                if const { $height <= tallest::<S>(VECTORS) } {
                    let row = if height == $height { taller * (height + 1) } else { 0 };
                    let count = if height == $height { tiles - taller } else { taller };
                    if height == $height || (height + 1 == $height && taller > 0) {
                        // SAFETY: the taller tiles and then the others cover exactly the product's rows.
                        unsafe { self.tiles::<S, $height, VECTORS>(multiplier, row, column, count) };
                    }
                }
            )*};
        }
        each_height!(8 7 6 5 4 3 2 1);
    }

    /// Computes `count` tiles of `ROWS` × `VECTORS`, one under another, from `(row, column)`.
    ///
    /// # Safety
    /// Those rows and columns, and the whole depth, must lie within `left`, `right`, `out` and the biases.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "indexed loops of constant length unroll into registers")]
    unsafe fn tiles<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        multiplier: impl Multiplier<Simd = S>,
        row: usize,
        column: usize,
        count: usize,
    ) {
        let Left { values, row_step, depth_step } = self.left;
        let depth = self.depth;
        let finish = &mut self.finish;
        let right = self.right.values.as_ptr();
        let right_stride = self.right.stride;
        let out = self.out.values.as_mut_ptr();
        let out_stride = self.out.stride;
        let simd = multiplier.simd();
        multiplier.vectorize(
            #[inline(always)]
            // SAFETY: every offset below is that of an element within the rows, columns and depth that the caller
            // vouches for. Vectors are read and written as unaligned.
            move || unsafe {
                let zero = simd.splat_f32s(0.0);
                for tile in 0..count {
                    let row = row + tile * ROWS;
                    let left = values.as_ptr().add(row * row_step);
                    let out = out.add(row * out_stride + column);
                    let mut first = [zero; VECTORS];
                    if let Finish::Relu { biases } = finish {
                        first = biases.as_ptr().add(column).cast::<[S::f32s; VECTORS]>().read_unaligned();
                    }
                    let mut sums = [first; ROWS];
                    for k in 0..depth {
                        let right = right.add(k * right_stride + column).cast::<S::f32s>();
                        let mut factors = [zero; VECTORS];
                        for v in 0..VECTORS {
                            factors[v] = right.add(v).read_unaligned();
                        }
                        for r in 0..ROWS {
                            let factor = simd.splat_f32s(*left.add(r * row_step + k * depth_step));
                            for v in 0..VECTORS {
                                sums[r][v] = multiplier.add_product(factor, factors[v], sums[r][v]);
                            }
                        }
                    }
                    macro_rules! write_each {
                        (|$sum:ident, $old:pat_param| $new:expr) => {
                            for r in 0..ROWS {
                                for v in 0..VECTORS {
                                    let place = out.add(r * out_stride).cast::<S::f32s>().add(v);
                                    let $sum = sums[r][v];
                                    let $old = place.read_unaligned();
                                    place.write_unaligned($new);
                                }
                            }
                        };
                    }
                    match finish {
                        Finish::Store => write_each!(|sum, _| sum),
                        Finish::Add => write_each!(|sum, old| simd.add_f32s(old, sum)),
                        // Floats are compared as integers, which leaves the multiplying units free.
                        Finish::Relu { .. } => write_each!(|sum, _| bytemuck::cast(
                            simd.max_i32s(bytemuck::cast(sum), bytemuck::cast(zero))
                        )),
                        Finish::Gate { gain, column_sums } => {
                            let column_sums = column_sums.as_mut_ptr().add(column);
                            write_gated::<S, ROWS, VECTORS>(
                                simd,
                                sums,
                                *gain,
                                Strided::new(out, out_stride),
                                column_sums,
                            );
                        }
                    }
                }
            },
        );
    }
}

/// Ends a tile with [`Finish::Gate`]. It must be inlined into a caller that runs under `Simd::vectorize`.
///
/// # Safety
/// `out` must be valid for `ROWS` rows of `VECTORS` vectors, and `column_sums` for one such row.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "indexed loops of constant length unroll into registers")]
unsafe fn write_gated<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    mut sums: [[S::f32s; VECTORS]; ROWS],
    gain: f32,
    out: Strided<*mut f32>,
    column_sums: *mut f32,
) {
    let zero = simd.splat_f32s(0.0);
    if gain != 1.0 {
        for r in 0..ROWS {
            for v in 0..VECTORS {
                sums[r][v] = simd.mul_f32s(sums[r][v], simd.splat_f32s(gain));
            }
        }
    }
    // SAFETY: every offset is within the rows and vectors that the caller vouches for, and every access is unaligned.
    unsafe {
        for v in 0..VECTORS {
            let mut total = zero;
            for r in 0..ROWS {
                let place = out.values.add(r * out.stride).cast::<S::i32s>().add(v);
                let is_on = simd.greater_than_i32s(place.read_unaligned(), bytemuck::cast(zero));
                let error = simd.select_f32s(is_on, sums[r][v], zero);
                place.cast::<S::f32s>().write_unaligned(error);
                total = if r == 0 { error } else { simd.add_f32s(total, error) };
            }
            let place = column_sums.cast::<S::f32s>().add(v);
            place.write_unaligned(simd.add_f32s(place.read_unaligned(), total));
        }
    }
}
