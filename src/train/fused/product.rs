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
pub(super) enum Finish<'a> {
    Store,
    /// It is added to what is there.
    Add,
    /// These biases are added to each row, and negatives become zero.
    Relu(&'a [f32]),
    /// Times this gain, it replaces the activations that are there, but is zero where they were. Its column sums are
    /// added to the list.
    Gate(f32, &'a mut [f32]),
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

/// The most rows of a tile this many vectors wide, whose sums and one row of `right` must fit in the registers.
const fn tallest<S: Simd>(width: usize) -> usize {
    // Any set with sixteen lanes has 32 registers, and so the portable stand-in for one takes the same paths.
    let registers = if S::REGISTER_COUNT >= 32 || S::F32_LANES == 16 { 32 } else { 16 };
    let rows = (registers - 1 - width) / width;
    if rows < 8 { rows } else { 8 }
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
        assert!(match &self.finish {
            Finish::Relu(list) => columns <= list.len(),
            Finish::Gate(_, list) => columns <= list.len(),
            _ => true,
        });
        let widest = (2..=4).rev().find(|&width| tallest::<S>(width) >= rows.min(6)).unwrap_or(1);
        let mut vector = 0;
        while vector < vectors {
            // One vector alone at the end would be slow.
            let rest = vectors - vector;
let column = vector * S::F32_LANES;
            let width = if rest == widest + 1 && widest > 2 { widest - 1 } else { rest.min(widest) };
            // SAFETY: these columns are below `columns`, and the assertions have found all rows within every slice.
            unsafe {
                match width {
                    1 => self.strip::<S, 1>(simd, column),
                    2 => self.strip::<S, 2>(simd, column),
                    3 => self.strip::<S, 3>(simd, column),
                    _ => self.strip::<S, 4>(simd, column),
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
    unsafe fn strip<S: Simd, const VECTORS: usize>(&mut self, simd: S, column: usize) {
        let rows = self.dims[0];
let mut height = const { tallest::<S>(VECTORS) };
        let tiles = rows.div_ceil(height);
        while height * tiles > rows {
            height -= 1;
        }
        let taller = rows - height * tiles;
        macro_rules! each_height {
            ($($height:literal)*) => {$(
                if const { $height <= tallest::<S>(VECTORS) } {
                    let (row, count) = if height == $height { (taller * (height + 1), tiles - taller) } else { (0, taller) };
                    if height == $height || (height + 1 == $height && taller > 0) {
                        // SAFETY: the taller tiles and then the others cover exactly the product's rows.
                        unsafe { self.tiles::<S, $height, VECTORS>(simd, row, column, count) };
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
        simd: S,
        row: usize,
        column: usize,
        count: usize,
    ) {
        let Left { values, row_step, depth_step } = self.left;
let depth = self.dims[1];
let finish = &mut self.finish;
        let right = self.right.0.as_ptr();
let right_stride = self.right.1;
let out = self.out.0.as_mut_ptr();
let out_stride = self.out.1;
        simd.vectorize(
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
                        Finish::Relu(_) => write_each!(|sum, _| bytemuck::cast(
                            simd.max_i32s(bytemuck::cast(sum), bytemuck::cast(zero))
                        )),
                        Finish::Gate(gain, totals) => {
                            if *gain != 1.0 {
                                for r in 0..ROWS {
                                    for v in 0..VECTORS {
                                        sums[r][v] = simd.mul_f32s(sums[r][v], simd.splat_f32s(*gain));
                                    }
                                }
                            }
                            for v in 0..VECTORS {
                                let mut total = zero;
                                for r in 0..ROWS {
                                    let place = out.add(r * out_stride).cast::<S::i32s>().add(v);
                                    let is_on = simd.greater_than_i32s(place.read_unaligned(), bytemuck::cast(zero));
                                    let error = simd.select_f32s(is_on, sums[r][v], zero);
                                    place.cast::<S::f32s>().write_unaligned(error);
                                    total = if r == 0 { error } else { simd.add_f32s(total, error) };
                                }
                                let place = totals.as_mut_ptr().add(column).cast::<S::f32s>().add(v);
                                place.write_unaligned(simd.add_f32s(place.read_unaligned(), total));
                            }
                        }
                    }
                }
            },
        );
    }
}
