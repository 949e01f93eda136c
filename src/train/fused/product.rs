//! The one matrix product behind the forward pass and both gradients, in tiles that stay in registers.

#![allow(unsafe_code, reason = "a bounds check in the innermost loop would cost as much as the arithmetic")]

use pulp::Simd;

/// A matrix whose element `(row, k)` is `values[row * row_step + k * depth_step]`, so that it can be read transposed.
#[derive(Clone, Copy)]
pub(super) struct Left<'a> {
    pub values: &'a [f32],
    pub row_step: usize,
    pub depth_step: usize,
}

impl<'a> Left<'a> {
    pub fn plain(values: &'a [f32], stride: usize) -> Self {
        Self { values, row_step: stride, depth_step: 1 }
    }

    pub fn transposed(values: &'a [f32], stride: usize) -> Self {
        Self { values, row_step: 1, depth_step: stride }
    }
}

/// What becomes of the product.
#[derive(Clone, Copy)]
pub(super) enum Finish<'a> {
    Store,
    /// It is added to what is there.
    Add,
    /// These biases are added to each row, and negatives become zero.
    Relu(&'a [f32]),
    /// Times this gain, it replaces the activations that are there, but is zero where they were.
    Gate(f32),
}

/// `out [rows, columns] = left [rows, depth] × right [depth, columns]`. The last two come with their row strides.
pub(super) struct Product<'a> {
    /// Rows, depth and columns. Columns are rounded up to whole vectors.
    pub dims: [usize; 3],
    pub left: Left<'a>,
    pub right: (&'a [f32], usize),
    pub out: (&'a mut [f32], usize),
    pub finish: Finish<'a>,
}

impl Product<'_> {
    #[inline(never)]
    pub fn compute<S: Simd>(mut self, simd: S) {
        let [rows, depth, columns] = self.dims;
        let vectors = columns.div_ceil(S::F32_LANES);
        let columns = vectors * S::F32_LANES;
        assert!(rows > 0 && depth > 0);
        assert!((rows - 1) * self.left.row_step + (depth - 1) * self.left.depth_step < self.left.values.len());
        assert!((depth - 1) * self.right.1 + columns <= self.right.0.len());
        assert!((rows - 1) * self.out.1 + columns <= self.out.0.len());
        assert!(!matches!(self.finish, Finish::Relu(biases) if biases.len() < columns));

        // A tile's sums and one row of `right` must fit in the registers.
        let roomy = S::REGISTER_COUNT >= 32;
        let mut vector = 0;
        while vector < vectors {
            let width = match vectors - vector {
                5 if roomy => 3,
                rest => rest.min(if roomy { 4 } else { 2 }),
            };
            let tallest = if width == 4 || (width == 2 && !roomy) { 6 } else { 8 };
            // Tiles of nearly equal height, since a short one cannot hide the latency of its sums.
            let tiles = if tallest == 6 { rows.div_ceil(6) } else { rows.div_ceil(8) };
            let (taller, height) = match tiles * tallest - rows {
                spare if spare < tiles => (tiles - spare, tallest - 1),
                _ => (rows % tiles, rows / tiles),
            };
            let column = vector * S::F32_LANES;
            for (row, height, count) in [(0, height + 1, taller), (taller * (height + 1), height, tiles - taller)] {
                macro_rules! dispatch {
                    ($($width:literal if $possible:expr => [$($height:literal)*],)*) => {
                        match (width, height) {
                            _ if count == 0 => {}
                            // SAFETY: the tiles cover rows below `rows` and columns below `columns`, which the
                            // assertions above have found to lie within every slice.
                            $($(($width, $height) if const { $possible } => unsafe { self.tiles::<S, $height, $width>(simd, row, column, count) },)*)*
                            _ => unreachable!("no tile has this size"),
                        }
                    };
                }
                dispatch! {
                    1 if true => [1 2 3 4 5 6 7 8],
                    2 if true => [1 2 3 4 5 6 7 8],
                    3 if S::REGISTER_COUNT >= 32 => [1 2 3 4 5 6 7 8],
                    4 if S::REGISTER_COUNT >= 32 => [1 2 3 4 5 6],
                }
            }
            vector += width;
        }
    }

    /// Computes `count` tiles of `ROWS` × `VECTORS`, one under another, from `(row, column)`.
    ///
    /// # Safety
    /// Those rows and columns, and the whole depth, must lie within `left`, `right`, `out` and the biases.
    #[inline(never)]
    #[allow(clippy::needless_range_loop, reason = "indexed loops of constant length unroll into registers")]
    unsafe fn tiles<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
        count: usize,
    ) {
        let (Left { values, row_step, depth_step }, depth, finish) = (self.left, self.dims[1], self.finish);
        let (right, right_stride, out, out_stride) =
            (self.right.0.as_ptr(), self.right.1, self.out.0.as_mut_ptr(), self.out.1);
        simd.vectorize(
            #[inline(always)]
            // SAFETY: every offset below is that of an element within the rows, columns and depth that the caller
            // vouches for. Vectors are read and written as unaligned.
            move || unsafe {
                let zero = simd.splat_f32s(0.0);
                for tile in 0..count {
                    let row = row + tile * ROWS;
                    let (left, out) = (values.as_ptr().add(row * row_step), out.add(row * out_stride + column));
                    let mut first = [zero; VECTORS];
                    if let Finish::Relu(biases) = finish {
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
                                sums[r][v] = simd.mul_add_e_f32s(factor, factors[v], sums[r][v]);
                            }
                        }
                    }
                    macro_rules! write_each {
                        (|$sum:ident, $old:pat_param| $new:expr) => {
                            for r in 0..ROWS {
                                for v in 0..VECTORS {
                                    let place = out.add(r * out_stride).cast::<S::f32s>().add(v);
                                    let ($sum, $old) = (sums[r][v], place.read_unaligned());
                                    place.write_unaligned($new);
                                }
                            }
                        };
                    }
                    match finish {
                        Finish::Store => write_each!(|sum, _| sum),
                        Finish::Add => write_each!(|sum, old| simd.add_f32s(old, sum)),
                        Finish::Relu(_) => write_each!(|sum, _| simd.max_f32s(zero, sum)),
                        Finish::Gate(1.0) => {
                            write_each!(|sum, old| simd.select_f32s(simd.greater_than_f32s(old, zero), sum, zero))
                        }
                        Finish::Gate(gain) => write_each!(|sum, old| {
                            simd.select_f32s(
                                simd.greater_than_f32s(old, zero),
                                simd.mul_f32s(sum, simd.splat_f32s(gain)),
                                zero,
                            )
                        }),
                    }
                }
            },
        );
    }
}
