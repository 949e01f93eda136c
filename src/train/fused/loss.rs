//! Softmax cross-entropy and its gradient, with a row in each lane.

use pulp::Simd;

use super::vector::{exp, ln, load, store};

/// One block's targets.
pub(super) struct Loss<'a> {
    pub rows: usize,
    /// Each row's class, in the bits of a float.
    pub labels: &'a [f32],
    /// Zero past the last row.
    pub weights: &'a [f32],
    pub biases: &'a [f32],
    pub smoothing: f32,
    /// One over the rows of the whole batch.
    pub per_row: f32,
}

impl Loss<'_> {
    /// Turns `[classes, rows]` logits, less their biases, into the gradient at them. Gives the summed loss.
    #[inline(never)]
    pub fn replace_logits<S: Simd>(
        self,
        simd: S,
        (values, stride): (&mut [f32], usize),
        bias_gradient: &mut [f32],
    ) -> f32 {
        let Self { rows, labels, weights, biases, smoothing, per_row } = self;
        simd.vectorize(
            #[inline(always)]
            move || {
                let (zero, off_target) = (simd.splat_f32s(0.0), smoothing / biases.len() as f32);
                let (on, off) = (simd.splat_f32s(1.0 - smoothing + off_target), simd.splat_f32s(off_target));
                let mut loss = zero;
                for row in (0..rows).step_by(S::F32_LANES) {
                    let (label, weight) = (simd.transmute_u32s_f32s(load::<S>(labels, row)), load::<S>(weights, row));
                    let mut largest = simd.splat_f32s(f32::MIN);
                    for (class, &bias) in biases.iter().enumerate() {
                        largest = simd.max_f32s(
                            largest,
                            simd.add_f32s(load::<S>(values, class * stride + row), simd.splat_f32s(bias)),
                        );
                    }
                    let (mut total, mut expected_logit) = (zero, zero);
                    for (class, &bias) in biases.iter().enumerate() {
                        let logit = simd.sub_f32s(
                            simd.add_f32s(load::<S>(values, class * stride + row), simd.splat_f32s(bias)),
                            largest,
                        );
                        let target = simd.select_f32s(simd.equal_u32s(label, simd.splat_u32s(class as u32)), on, off);
                        let odds = exp(simd, logit);
                        (total, expected_logit) =
                            (simd.add_f32s(total, odds), simd.mul_add_e_f32s(target, logit, expected_logit));
                        store::<S>(values, class * stride + row, odds);
                    }
                    loss = simd.mul_add_e_f32s(weight, simd.sub_f32s(ln(simd, total), expected_logit), loss);
                    let share = simd.mul_f32s(weight, simd.splat_f32s(per_row));
                    let per_odds = simd.div_f32s(simd.splat_f32s(1.0), total);
                    for class in 0..biases.len() {
                        let target = simd.select_f32s(simd.equal_u32s(label, simd.splat_u32s(class as u32)), on, off);
                        let error =
                            simd.sub_f32s(simd.mul_f32s(load::<S>(values, class * stride + row), per_odds), target);
                        store::<S>(values, class * stride + row, simd.mul_f32s(error, share));
                    }
                }
                for (class, gradient) in bias_gradient[..biases.len()].iter_mut().enumerate() {
                    let mut sum = zero;
                    for &errors in S::as_simd_f32s(&values[class * stride..][..rows.next_multiple_of(S::F32_LANES)]).0 {
                        sum = simd.add_f32s(sum, errors);
                    }
                    *gradient += simd.reduce_sum_f32s(sum);
                }
                simd.reduce_sum_f32s(loss)
            },
        )
    }
}
