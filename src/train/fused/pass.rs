//! The forward and backward passes, over blocks of rows small enough to stay in cache.

use std::ops::Range;

use pulp::Simd;

#[cfg(target_arch = "x86_64")]
use super::bf16::Bf16;
use super::dropout::Mask;
use super::layout::{Layout, stride_for};
use super::loss::BlockLoss;
use super::product::{Finish, Left, Product};
use super::strided::Strided;
use super::transpose::transpose;
use super::vector::{Aligned, MOST_LANES, load};
use crate::config::Precision;
use crate::task::Loss;
use crate::train::data::{InputScaling, Matrix, StoredTargets, TrainingSet};
use crate::train::step::Hyperparameters;

/// Few enough that a block stays in cache, and enough that the weights are not passed over too often.
const MOST_BLOCK_ROWS: usize = 160;
const GATHERED_ROWS: usize = 32;
/// The cross-entropy keeps two numbers for each row.
const LOSS_SCRATCH: usize = 2;

/// One block's values. Going backward, each layer's activations are overwritten by the loss's gradient at them.
pub(super) struct Workspace {
    block_rows: usize,
    /// The scaled inputs and then each hidden layer, `[rows, units]`.
    layers: Vec<Strided<Aligned>>,
    /// The last hidden layer as `[units, rows]`, and then room for the loss to work in.
    last_by_unit: Strided<Aligned>,
    /// `[outputs, rows]`, and then the gradient at them.
    outputs: Strided<Aligned>,
    targets: Aligned,
    weights: Aligned,
    /// The rows whose inputs, targets and weights are in place. A small full batch is gathered only once.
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
            layers: strides.map(|stride| Strided::zeros(block_rows, stride)).collect(),
            last_by_unit: Strided::zeros(layout.output.stride.max(LOSS_SCRATCH), row_stride),
            outputs: Strided::zeros(layout.output.layer.outputs, row_stride),
            targets: Aligned::zeros(block_rows),
            weights: Aligned::zeros(block_rows),
            held: Vec::new(),
        }
    }
}

/// One thread's part of a batch.
pub(super) struct Part<'a> {
    /// The rows of the whole batch.
    pub batch: &'a [u32],
    /// Which of them are this part's.
    pub span: Range<usize>,
    pub salt: u32,
    pub hyperparameters: &'a Hyperparameters,
    /// The hidden layers' weights as `[outputs, inputs]`.
    pub transposed: &'a [f32],
}

/// One run's network, at its present weights.
pub(super) struct Pass<'a, S> {
    pub simd: S,
    pub layout: &'a Layout,
    pub matrix: &'a Matrix,
    pub set: &'a TrainingSet,
    pub parameters: &'a [f32],
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only x86 has a product of bf16"))]
    pub precision: Precision,
}

impl<S: Simd> Pass<'_, S> {
    /// Writes `[rows, outputs]`.
    pub fn outputs(&self, workspace: &mut Workspace, rows: &[u32], outputs: &mut [f32]) {
        let width = self.layout.output.layer.outputs;
        let biases = &self.parameters[self.layout.output.biases..];
        for (rows, outputs) in rows.chunks(workspace.block_rows).zip(outputs.chunks_mut(workspace.block_rows * width)) {
            self.forward(workspace, rows, None);
            let Strided { values, stride } = workspace.outputs.view();
            for (row, outputs) in outputs.chunks_mut(width).enumerate() {
                for (unit, output) in outputs.iter_mut().enumerate() {
                    *output = values[unit * stride + row] + biases[unit];
                }
            }
        }
    }

    /// Writes the share of the batch's mean gradient that comes from a part's rows, and gives their summed loss.
    pub fn gradient(&self, workspace: &mut Workspace, part: &Part, gradient: &mut [f32]) -> f32 {
        let layout = self.layout;
        let output = &layout.output;
        let Hyperparameters { loss, dropout, .. } = *part.hyperparameters;
        let units: usize = layout.hidden.iter().map(|slot| slot.layer.outputs).sum();
        for slot in layout.hidden.iter().chain([output]) {
            gradient[slot.biases..][..slot.layer.outputs].fill(0.0);
        }
        let mut total = 0.0;
        for start in part.span.clone().step_by(workspace.block_rows) {
            let span = start..part.span.end.min(start + workspace.block_rows);
            let rows = &part.batch[span.clone()];
            let counter = part.salt.wrapping_add((start * units) as u32);
            self.forward(workspace, rows, dropout.map(|dropout| Mask { dropout, counter, per_row: units as u32 }));

            let block = BlockLoss {
                rows: rows.len(),
                targets: &workspace.targets,
                weights: &workspace.weights,
                biases: &self.parameters[output.biases..][..output.layer.outputs],
                per_row: 1.0 / part.batch.len() as f32,
                outputs: workspace.outputs.view_mut(),
                bias_gradient: &mut gradient[output.biases..],
            };
            total += match loss {
                Loss::CrossEntropy { smoothing } => {
                    block.cross_entropy(self.simd, smoothing, &mut workspace.last_by_unit.values)
                }
                Loss::Squared => block.squared_error(self.simd),
            };
            self.backward(workspace, part, span, gradient);
        }
        total
    }

    /// Leaves the outputs, less their biases, in the workspace.
    fn forward(&self, workspace: &mut Workspace, rows: &[u32], mut mask: Option<Mask>) {
        let Self { simd, layout, parameters, .. } = *self;
        if workspace.held != rows {
            rows.clone_into(&mut workspace.held);
            self.gather_targets(rows, workspace);
            self.gather_inputs(rows, workspace.layers[0].view_mut());
        }
        for (index, slot) in layout.hidden.iter().enumerate() {
            let [below, values, ..] = &mut workspace.layers[index..] else { unreachable!() };
            self.multiply(Product {
                rows: rows.len(),
                depth: slot.layer.inputs,
                columns: slot.layer.outputs,
                left: Left::plain(below.view()),
                right: slot.weights_in(parameters),
                out: values.view_mut(),
                finish: Finish::Relu { biases: &parameters[slot.biases..] },
            });
            if let Some(mask) = &mut mask {
                mask.apply(simd, rows.len(), slot.layer.outputs, values.view_mut());
                mask.counter = mask.counter.wrapping_add(slot.layer.outputs as u32);
            }
        }
        let output = &layout.output;
        let last = workspace.layers[layout.hidden.len()].view();
        transpose(simd, rows.len(), output.layer.inputs, last, workspace.last_by_unit.view_mut());
        Product {
            rows: output.layer.outputs,
            depth: output.layer.inputs,
            columns: rows.len(),
            left: Left::plain(output.weights_in(parameters)),
            right: workspace.last_by_unit.view(),
            out: workspace.outputs.view_mut(),
            finish: Finish::Store,
        }
        .compute(simd);
    }

    /// For the block that is at `span` in the batch.
    fn backward(&self, workspace: &mut Workspace, part: &Part, span: Range<usize>, gradient: &mut [f32]) {
        let Self { simd, layout, parameters, .. } = *self;
        let rows = span.len();
        let gain = part.hyperparameters.dropout.map_or(1.0, |dropout| dropout.gain);
        let into_gradient = || if span.start == part.span.start { Finish::Store } else { Finish::Add };
        let output = &layout.output;
        let last = &mut workspace.layers[layout.hidden.len()];
        Product {
            rows: output.layer.outputs,
            depth: rows,
            columns: output.layer.inputs,
            left: Left::plain(workspace.outputs.view()),
            right: last.view(),
            out: output.weights_in_mut(gradient),
            finish: into_gradient(),
        }
        .compute(simd);
        Product {
            rows,
            depth: output.layer.outputs,
            columns: output.layer.inputs,
            left: Left::transposed(workspace.outputs.view()),
            right: output.weights_in(parameters),
            out: last.view_mut(),
            finish: Finish::Gate { gain, column_sums: &mut gradient[layout.hidden[layout.hidden.len() - 1].biases..] },
        }
        .compute(simd);

        for (index, slot) in layout.hidden.iter().enumerate().rev() {
            let [below, errors, ..] = &mut workspace.layers[index..] else { unreachable!() };
            self.multiply(Product {
                rows: slot.layer.inputs,
                depth: rows,
                columns: slot.layer.outputs,
                left: Left::transposed(below.view()),
                right: errors.view(),
                out: slot.weights_in_mut(gradient),
                finish: into_gradient(),
            });
            if index > 0 {
                self.multiply(Product {
                    rows,
                    depth: slot.layer.outputs,
                    columns: slot.layer.inputs,
                    left: Left::plain(errors.view()),
                    right: Strided::new(&part.transposed[slot.transposed..], below.stride),
                    out: below.view_mut(),
                    finish: Finish::Gate { gain, column_sums: &mut gradient[layout.hidden[index - 1].biases..] },
                });
            }
        }
    }

    /// Computes one of a hidden layer's products.
    #[inline(always)]
    fn multiply(&self, product: Product) {
        #[cfg(target_arch = "x86_64")]
        if self.precision == Precision::Bf16
            && S::F32_LANES == MOST_LANES
            && Bf16::pays_for(&product)
            && let Some(bf16) = Bf16::detect()
        {
            return bf16.compute(product);
        }
        product.compute(self.simd);
    }

    /// Copies rows' targets out of the shared matrix, with their weights in the loss.
    #[inline(never)]
    fn gather_targets(&self, rows: &[u32], workspace: &mut Workspace) {
        let slots = workspace.targets.iter_mut().zip(workspace.weights.iter_mut()).zip(rows);
        match &self.matrix.targets {
            StoredTargets::Labels(labels) => {
                let labels = &labels[..];
                let class_weights = &self.set.class_weights[..];
                for ((target, weight), &row) in slots {
                    let class = labels[row as usize];
                    *target = f32::from_bits(class);
                    *weight = class_weights[class as usize];
                }
            }
            StoredTargets::Numbers { values, .. } => {
                let values = &values[..];
                let scaling = self.set.target_scaling;
                for ((target, weight), &row) in slots {
                    *target = scaling.apply(values[row as usize]);
                    *weight = 1.0;
                }
            }
        }
        workspace.weights[rows.len()..].fill(0.0);
    }

    /// Copies rows out of the shared matrix, filled and scaled for this run.
    #[inline(never)]
    fn gather_inputs(&self, rows: &[u32], inputs: Strided<&mut [f32]>) {
        let simd = self.simd;
        let Strided { values: inputs, stride } = inputs;
        let values = &self.matrix.values[..];
        let width = self.matrix.width;
        let padded = width.next_multiple_of(S::F32_LANES);
        let InputScaling { fill, shift, scale, low, high } = &self.set.input_scaling;
        let fill = S::as_simd_f32s(&fill[..padded]).0;
        let shift = S::as_simd_f32s(&shift[..padded]).0;
        let scale = S::as_simd_f32s(&scale[..padded]).0;
        let low = S::as_simd_f32s(&low[..padded]).0;
        let high = S::as_simd_f32s(&high[..padded]).0;
        simd.vectorize(
            #[inline(always)]
            move || {
                let stride = stride / S::F32_LANES;
                let inputs = S::as_mut_simd_f32s(inputs).0;
                // A column's constants stay in registers over some rows, whose cache lines stay until the next column.
                for (inputs, rows) in inputs.chunks_mut(GATHERED_ROWS * stride).zip(rows.chunks(GATHERED_ROWS)) {
                    for at in 0..fill.len() {
                        let [fill, shift, scale, low, high] = [fill[at], shift[at], scale[at], low[at], high[at]];
                        for (index, &row) in rows.iter().enumerate() {
                            let cell = load::<S>(values, row as usize * width + at * S::F32_LANES);
                            let cell = simd.select_f32s(simd.equal_f32s(cell, cell), cell, fill);
                            let scaled = simd.mul_f32s(simd.sub_f32s(cell, shift), scale);
                            inputs[index * stride + at] = simd.min_f32s(simd.max_f32s(scaled, low), high);
                        }
                    }
                }
            },
        );
    }
}
