//! The forward and backward passes, over blocks of rows small enough to stay in cache.

use std::ops::Range;

use pulp::Simd;

use super::layout::{Layout, stride_for};
use super::loss::Loss;
use super::product::{Finish, Left, Product};
use super::transpose::transpose;
use super::vector::{Aligned, MOST_LANES};
use crate::train::step::{Dropout, Rules};
use crate::train::{Matrix, TrainingSet};

/// Few enough that a block stays in cache, and enough that the weights are not passed over too often.
const MOST_BLOCK_ROWS: usize = 160;

/// One block's values. Going backward, each layer's activations are overwritten by the loss's gradient at them.
pub(super) struct Workspace {
    block_rows: usize,
    /// The scaled inputs and then each hidden layer, `[rows, units]`, with their strides.
    layers: Vec<(Aligned, usize)>,
    /// The stride of the two matrices below.
    row_stride: usize,
    /// The last hidden layer as `[units, rows]`, and then room for the loss to work in.
    last_by_unit: Aligned,
    /// `[classes, rows]`: the logits, and then the gradient at them.
    outputs: Aligned,
    labels: Aligned,
    weights: Aligned,
    /// The rows whose inputs, labels and weights are in place. A small full batch is gathered only once.
    held: Vec<u32>,
}

impl Workspace {
    /// For batches of up to `rows`.
    pub fn new(layout: &Layout, rows: usize) -> Self {
        let block_rows = rows.div_ceil(rows.div_ceil(MOST_BLOCK_ROWS)).next_multiple_of(MOST_LANES);
        let input_stride = stride_for(layout.hidden[0].layer.inputs, layout.lanes);
        let strides = std::iter::once(input_stride).chain(layout.hidden.iter().map(|slot| slot.stride));
        let row_stride = stride_for(block_rows, layout.lanes);
        Self {
            block_rows,
            layers: strides.map(|stride| (Aligned::zeros(block_rows * stride), stride)).collect(),
            row_stride,
            last_by_unit: Aligned::zeros(layout.output.stride.max(2) * row_stride),
            outputs: Aligned::zeros(layout.output.layer.outputs * row_stride),
            labels: Aligned::zeros(block_rows),
            weights: Aligned::zeros(block_rows),
            held: Vec::new(),
        }
    }
}

/// One run's network, at its present weights.
pub(super) struct Pass<'a, S> {
    pub simd: S,
    pub layout: &'a Layout,
    pub matrix: &'a Matrix,
    pub set: &'a TrainingSet,
    pub parameters: &'a [f32],
}

impl<S: Simd> Pass<'_, S> {
    /// Writes `[rows, classes]`.
    pub fn logits(&self, workspace: &mut Workspace, rows: &[u32], logits: &mut [f32]) {
        let output = &self.layout.output;
        let classes = output.layer.outputs;
let biases = &self.parameters[output.biases..];
        for (rows, logits) in rows.chunks(workspace.block_rows).zip(logits.chunks_mut(workspace.block_rows * classes)) {
            self.forward(workspace, rows, None);
            for (row, logits) in logits.chunks_mut(classes).enumerate() {
                for (class, logit) in logits.iter_mut().enumerate() {
                    *logit = workspace.outputs[class * workspace.row_stride + row] + biases[class];
                }
            }
        }
    }

    /// Writes the share of the batch's mean gradient that comes from its rows in `span`, and gives their summed loss.
    pub fn gradient(
        &self,
        workspace: &mut Workspace,
        transposed: &[f32],
        (rules, salt): (Rules, u32),
        (batch, span): (&[u32], Range<usize>),
        gradient: &mut [f32],
    ) -> f32 {
        let layout = self.layout;
let output = &self.layout.output;
        let units: usize = layout.hidden.iter().map(|slot| slot.layer.outputs).sum();
        for slot in layout.hidden.iter().chain([output]) {
            gradient[slot.biases..][..slot.layer.outputs].fill(0.0);
        }
        let mut loss = 0.0;
        for start in span.clone().step_by(workspace.block_rows) {
            let rows = &batch[start..span.end.min(start + workspace.block_rows)];
            let first_counter = salt.wrapping_add((start * units) as u32);
            self.forward(workspace, rows, rules.dropout.map(|dropout| (dropout, [first_counter, units as u32])));

            let labels = &workspace.labels[..];
let weights = &workspace.weights[..];
            let biases = &self.parameters[output.biases..][..output.layer.outputs];
            let block = Loss {
                rows: rows.len(),
                labels,
                weights,
                biases,
                smoothing: rules.smoothing,
                per_row: 1.0 / batch.len() as f32,
            };
            loss += block.replace_logits(
                self.simd,
                (&mut workspace.outputs, workspace.row_stride),
                &mut workspace.last_by_unit,
                &mut gradient[output.biases..],
            );

            let gain = rules.dropout.map_or(1.0, |dropout| dropout.gain);
            self.backward(workspace, transposed, (rows.len(), start == span.start), gain, gradient);
        }
        loss
    }

    /// Leaves the logits, less their biases, in `outputs`. Dropout comes with its first counter and the step between rows.
    fn forward(&self, workspace: &mut Workspace, rows: &[u32], mut dropout: Option<(Dropout, [u32; 2])>) {
        let Self { simd, layout, parameters, .. } = *self;
        if workspace.held != rows {
            self.gather(rows, workspace);
        }
        for (index, slot) in layout.hidden.iter().enumerate() {
            let [(below, below_stride), (values, _), ..] = &mut workspace.layers[index..] else { unreachable!() };
            Product {
                dims: [rows.len(), slot.layer.inputs, slot.layer.outputs],
                left: Left::plain(below, *below_stride),
                right: (&parameters[slot.weights..], slot.stride),
                out: (values, slot.stride),
                finish: Finish::Relu(&parameters[slot.biases..]),
            }
            .compute(simd);
            if let Some((dropout, counters)) = &mut dropout {
                drop_units(simd, *dropout, *counters, [rows.len(), slot.layer.outputs], (values, slot.stride));
                counters[0] = counters[0].wrapping_add(slot.layer.outputs as u32);
            }
        }
        let output = &layout.output;
let (last, last_stride) = &workspace.layers[layout.hidden.len()];
        transpose(
            simd,
            [rows.len(), output.layer.inputs],
            (last, *last_stride),
            (&mut workspace.last_by_unit, workspace.row_stride),
        );
        Product {
            dims: [output.layer.outputs, output.layer.inputs, rows.len()],
            left: Left::plain(&parameters[output.weights..], output.stride),
            right: (&workspace.last_by_unit, workspace.row_stride),
            out: (&mut workspace.outputs, workspace.row_stride),
            finish: Finish::Store,
        }
        .compute(simd);
    }

    fn backward(
        &self,
        workspace: &mut Workspace,
        transposed: &[f32],
        (rows, is_first): (usize, bool),
        gain: f32,
        gradient: &mut [f32],
    ) {
        let into_gradient = || if is_first { Finish::Store } else { Finish::Add };
        let Self { simd, layout, parameters, .. } = *self;
        let output = &layout.output;
let (last, _) = &mut workspace.layers[layout.hidden.len()];
        let classes = output.layer.outputs;
let units = output.layer.inputs;
        Product {
            dims: [classes, rows, units],
            left: Left::plain(&workspace.outputs, workspace.row_stride),
            right: (last, output.stride),
            out: (&mut gradient[output.weights..], output.stride),
            finish: into_gradient(),
        }
        .compute(simd);
        Product {
            dims: [rows, classes, units],
            left: Left::transposed(&workspace.outputs, workspace.row_stride),
            right: (&parameters[output.weights..], output.stride),
            out: (last, output.stride),
            finish: Finish::Gate(gain, &mut gradient[layout.hidden[layout.hidden.len() - 1].biases..]),
        }
        .compute(simd);

        for (index, slot) in layout.hidden.iter().enumerate().rev() {
            let [(below, below_stride), (errors, _), ..] = &mut workspace.layers[index..] else { unreachable!() };
            let inputs = slot.layer.inputs;
let outputs = slot.layer.outputs;

            Product {
                dims: [inputs, rows, outputs],
                left: Left::transposed(below, *below_stride),
                right: (errors, slot.stride),
                out: (&mut gradient[slot.weights..], slot.stride),
                finish: into_gradient(),
            }
            .compute(simd);
            if index > 0 {
                Product {
                    dims: [rows, outputs, inputs],
                    left: Left::plain(errors, slot.stride),
                    right: (&transposed[slot.transposed..], *below_stride),
                    out: (below, *below_stride),
                    finish: Finish::Gate(gain, &mut gradient[layout.hidden[index - 1].biases..]),
                }
                .compute(simd);
            }
        }
    }

    /// Copies rows out of the shared matrix, filled and scaled for this run, with their labels and weights.
    #[inline(never)]
    fn gather(&self, rows: &[u32], workspace: &mut Workspace) {
        let Matrix { values, width, labels, .. } = self.matrix;
        let values = &values[..];
let labels = &labels[..];
let class_weights = &self.set.class_weights[..];
        rows.clone_into(&mut workspace.held);
        for ((label, weight), &row) in workspace.labels.iter_mut().zip(workspace.weights.iter_mut()).zip(rows) {
            let class = labels[row as usize];
            (*label, *weight) = (f32::from_bits(class), class_weights[class as usize]);
        }
        workspace.weights[rows.len()..].fill(0.0);
        let simd = self.simd;
let width = *width;
let (inputs, stride) = &mut workspace.layers[0];
        let inputs = &mut inputs[..];
let stride = *stride;
let padded = width.next_multiple_of(S::F32_LANES);
        let [fill, shift, scale] = self.set.transform.each_ref().map(|part| S::as_simd_f32s(&part[..padded]).0);
        simd.vectorize(
            #[inline(always)]
            move || {
                for (inputs, &row) in inputs.chunks_exact_mut(stride).zip(rows) {
                    let cells = S::as_simd_f32s(&values[row as usize * width..][..padded]).0;
                    let columns = S::as_mut_simd_f32s(inputs).0.iter_mut().zip(cells).zip(fill).zip(shift).zip(scale);
                    for ((((input, &cell), &fill), &shift), &scale) in columns {
                        let cell = simd.select_f32s(simd.equal_f32s(cell, cell), cell, fill);
                        *input = simd.mul_f32s(simd.sub_f32s(cell, shift), scale);
                    }
                }
            },
        );
    }
}

#[inline(never)]
fn drop_units<S: Simd>(
    simd: S,
    dropout: Dropout,
    [first, per_row]: [u32; 2],
    [rows, units]: [usize; 2],
    (values, stride): (&mut [f32], usize),
) {
    const LANE_NUMBERS: [u32; MOST_LANES] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
    simd.vectorize(
        #[inline(always)]
        move || {
            let lane_numbers: S::u32s =
                bytemuck::pod_read_unaligned(bytemuck::cast_slice(&LANE_NUMBERS[..S::F32_LANES]));
            let threshold = simd.splat_u32s(dropout.threshold << 8);
let gain = simd.splat_f32s(dropout.gain);
            for (row, values) in values.chunks_exact_mut(stride).take(rows).enumerate() {
                let mut counters =
                    simd.add_u32s(lane_numbers, simd.splat_u32s(first.wrapping_add(per_row.wrapping_mul(row as u32))));
                for value in S::as_mut_simd_f32s(&mut values[..units.next_multiple_of(S::F32_LANES)]).0 {
                    let mut bits = counters;
                    for (shift, multiplier) in [(16, Dropout::MULTIPLIERS[0]), (15, Dropout::MULTIPLIERS[1])] {
                        bits = simd.xor_u32s(bits, simd.wrapping_dyn_shr_u32s(bits, simd.splat_u32s(shift)));
                        bits = simd.mul_u32s(bits, simd.splat_u32s(multiplier));
                    }
                    *value = simd.select_f32s(
                        simd.less_than_u32s(bits, threshold),
                        simd.splat_f32s(0.0),
                        simd.mul_f32s(*value, gain),
                    );
                    counters = simd.add_u32s(counters, simd.splat_u32s(S::F32_LANES as u32));
                }
            }
        },
    );
}
