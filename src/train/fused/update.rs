//! The optimiser's update, over the whole padded buffer at once.

use pulp::Simd;
use rayon::prelude::*;

use super::vector::{Aligned, load};
use crate::config::Optimizer;
use crate::train::batches::Batch;
use crate::train::step::{ADAM_EPSILON, Hyperparameters, State};

/// A dead unit's moments and weights decay toward denormal numbers, which are very slow on some processors. They
/// become zero at this size, where they can no longer move anything.
const NEGLIGIBLE: f32 = 1e-30;
/// Floats that one thread updates at a time, where the step is shared.
const SHARE: usize = 1 << 14;

/// Applies the sum of the parts' gradients to the parameters and moments in `state`.
pub(super) fn apply<'a, S: Simd>(
    simd: S,
    hyperparameters: Hyperparameters,
    batch: &Batch,
    state: &mut State<Aligned>,
    mut gradients: impl ExactSizeIterator<Item = &'a [f32]>,
) {
    let gradient = gradients.next().expect("a batch has at least one part");
    if gradients.len() == 0 {
        return update(simd, hyperparameters, batch, state.each_mut().map(|values| &mut values[..]), gradient, &[]);
    }
    let others: Vec<&[f32]> = gradients.collect();
    let shares = state.each_mut().map(|values| values[..].par_chunks_mut(SHARE));
    let shares = (shares.parameters, shares.first_moment, shares.second_moment).into_par_iter();
    shares.enumerate().for_each(|(index, (parameters, first_moment, second_moment))| {
        let others: Vec<&[f32]> = others.iter().map(|other| &other[index * SHARE..]).collect();
        let share = State { parameters, first_moment, second_moment };
        update(simd, hyperparameters, batch, share, &gradient[index * SHARE..], &others);
    });
}

/// Moves each weight toward zero by `threshold`, and no further than zero.
#[inline(never)]
pub(super) fn soft_threshold<S: Simd>(simd: S, weights: &mut [f32], threshold: f32) {
    simd.vectorize(
        #[inline(always)]
        move || {
            let low = simd.splat_f32s(-threshold);
            let high = simd.splat_f32s(threshold);
            for weight in S::as_mut_simd_f32s(weights).0 {
                *weight = simd.sub_f32s(*weight, simd.min_f32s(simd.max_f32s(*weight, low), high));
            }
        },
    );
}

#[inline(always)]
fn flush<S: Simd>(simd: S, value: S::f32s) -> S::f32s {
    simd.select_f32s(
        simd.less_than_f32s(simd.abs_f32s(value), simd.splat_f32s(NEGLIGIBLE)),
        simd.splat_f32s(0.0),
        value,
    )
}

#[inline(never)]
fn update<S: Simd>(
    simd: S,
    hyperparameters: Hyperparameters,
    batch: &Batch,
    state: State<&mut [f32]>,
    gradient: &[f32],
    others: &[&[f32]],
) {
    let Hyperparameters { optimizer, momentum, beta2, weight_decay, .. } = hyperparameters;
    let State { parameters, first_moment, second_moment } = state;
    simd.vectorize(
        #[inline(always)]
        move || {
            let is_adam = optimizer == Optimizer::Adam;
            let kept = simd.splat_f32s(1.0 - batch.rate * weight_decay);
            let first_gain = simd.splat_f32s(if is_adam { 1.0 - momentum } else { 1.0 });
            let second_gain = simd.splat_f32s(1.0 - beta2);
            let momentum = simd.splat_f32s(momentum);
            let beta2 = simd.splat_f32s(beta2);
            // Both bias corrections are folded into the rate and the epsilon.
            let root = batch.second_correction.sqrt();
            let rate = simd.splat_f32s(if is_adam { -batch.rate * batch.first_correction / root } else { -batch.rate });
            let epsilon = simd.splat_f32s(ADAM_EPSILON / root);

            let moments = S::as_mut_simd_f32s(first_moment).0.iter_mut().zip(S::as_mut_simd_f32s(second_moment).0);
            let weights = S::as_mut_simd_f32s(parameters).0.iter_mut().zip(S::as_simd_f32s(gradient).0);
            for (index, ((parameter, &gradient), (first_moment, second_moment))) in weights.zip(moments).enumerate() {
                let mut gradient = gradient;
                for other in others {
                    gradient = simd.add_f32s(gradient, load::<S>(other, index * S::F32_LANES));
                }
                *first_moment =
                    flush(simd, simd.mul_add_e_f32s(*first_moment, momentum, simd.mul_f32s(gradient, first_gain)));
                let mut direction = *first_moment;
                if is_adam {
                    let blended = simd.mul_add_e_f32s(
                        simd.mul_f32s(gradient, second_gain),
                        gradient,
                        simd.mul_f32s(*second_moment, beta2),
                    );
                    *second_moment = simd.max_f32s(simd.splat_f32s(NEGLIGIBLE), blended);
                    direction = simd.div_f32s(direction, simd.add_f32s(simd.sqrt_f32s(*second_moment), epsilon));
                }
                *parameter = flush(simd, simd.mul_add_e_f32s(direction, rate, simd.mul_f32s(*parameter, kept)));
            }
        },
    );
}
