//! The losses and their gradients, with a row in each lane.

use pulp::Simd;

use super::strided::Strided;
use super::vector::{exp, ln};

/// One block of rows. Each loss replaces the outputs by the gradient at them, and gives its sum over the rows.
pub(super) struct BlockLoss<'a> {
    pub rows: usize,
    /// Each row's standardised number, or its class in the bits of a float.
    pub targets: &'a [f32],
    /// Zero past the last row.
    pub weights: &'a [f32],
    pub biases: &'a [f32],
    /// One over the rows of the whole batch.
    pub per_row: f32,
    /// `[outputs, rows]`, less their biases.
    pub outputs: Strided<&'a mut [f32]>,
    /// The block's share is added to it.
    pub bias_gradient: &'a mut [f32],
}

impl BlockLoss<'_> {
    #[inline(never)]
    pub fn squared_error<S: Simd>(self, simd: S) -> f32 {
        let Self { rows, targets, weights, biases, per_row, outputs: Strided { values, .. }, bias_gradient } = self;
        simd.vectorize(
            #[inline(always)]
            move || {
                let bias = simd.splat_f32s(biases[0]);
                let per_row = simd.splat_f32s(per_row);
                let values = &mut S::as_mut_simd_f32s(values).0[..rows.div_ceil(S::F32_LANES)];
                let targets = S::as_simd_f32s(targets).0.iter().zip(S::as_simd_f32s(weights).0);
                let mut squares = simd.splat_f32s(0.0);
                let mut sum = simd.splat_f32s(0.0);
                for (value, (&target, &weight)) in values.iter_mut().zip(targets) {
                    let error = simd.sub_f32s(simd.add_f32s(*value, bias), target);
                    let weighted = simd.mul_f32s(error, weight);
                    squares = simd.mul_add_e_f32s(weighted, error, squares);
                    *value = simd.mul_f32s(weighted, per_row);
                    sum = simd.add_f32s(sum, *value);
                }
                bias_gradient[0] += simd.reduce_sum_f32s(sum);
                0.5 * simd.reduce_sum_f32s(squares)
            },
        )
    }

    /// Each stage runs over all rows before the next, so that the processor can overlap their long chains of steps.
    #[inline(never)]
    pub fn cross_entropy<S: Simd>(self, simd: S, smoothing: f32, scratch: &mut [f32]) -> f32 {
        let Self { rows, targets, weights, biases, per_row, outputs: Strided { values, stride }, bias_gradient } = self;
        simd.vectorize(
            #[inline(always)]
            move || {
                let zero = simd.splat_f32s(0.0);
                let off_target = smoothing / biases.len() as f32;
                let on = simd.splat_f32s(1.0 - smoothing + off_target);
                let off = simd.splat_f32s(off_target);
                let count = rows.div_ceil(S::F32_LANES);
                let stride = stride / S::F32_LANES;
                let labels = &S::as_simd_u32s(bytemuck::cast_slice(targets)).0[..count];
                let weights = &S::as_simd_f32s(weights).0[..count];
                let values = S::as_mut_simd_f32s(values).0;
                let (largest, totals) = S::as_mut_simd_f32s(scratch).0[..2 * count].split_at_mut(count);
                largest.fill(simd.splat_f32s(f32::MIN));
                totals.fill(zero);
                for (class, &bias) in biases.iter().enumerate() {
                    for (value, largest) in values[class * stride..].iter_mut().zip(&mut *largest) {
                        *value = simd.add_f32s(*value, simd.splat_f32s(bias));
                        *largest = simd.max_f32s(*largest, *value);
                    }
                }
                let mut loss = zero;
                for class in 0..biases.len() {
                    let values = &mut values[class * stride..][..count];
                    for at in 0..count {
                        let logit = simd.sub_f32s(values[at], largest[at]);
                        let target =
                            simd.select_f32s(simd.equal_u32s(labels[at], simd.splat_u32s(class as u32)), on, off);
                        loss = simd.sub_f32s(loss, simd.mul_f32s(simd.mul_f32s(target, weights[at]), logit));
                        values[at] = exp(simd, logit);
                        totals[at] = simd.add_f32s(totals[at], values[at]);
                    }
                }
                for (total, &weight) in totals.iter_mut().zip(weights) {
                    loss = simd.mul_add_e_f32s(weight, ln(simd, *total), loss);
                    *total = simd.div_f32s(simd.splat_f32s(1.0), *total);
                }
                for (class, gradient) in bias_gradient[..biases.len()].iter_mut().enumerate() {
                    let values = &mut values[class * stride..][..count];
                    let mut sum = zero;
                    for at in 0..count {
                        let target =
                            simd.select_f32s(simd.equal_u32s(labels[at], simd.splat_u32s(class as u32)), on, off);
                        let error = simd.sub_f32s(simd.mul_f32s(values[at], totals[at]), target);
                        values[at] = simd.mul_f32s(error, simd.mul_f32s(weights[at], simd.splat_f32s(per_row)));
                        sum = simd.add_f32s(sum, values[at]);
                    }
                    *gradient += simd.reduce_sum_f32s(sum);
                }
                simd.reduce_sum_f32s(loss)
            },
        )
    }
}
