//! The forward and backward passes over one tile, which the threads of a workgroup share.

use cubecl::prelude::*;

use super::layout::{
    BLOCK_SIDE, GROUP_ROWS, Group, INPUT_CONSTANTS, Layer, RunBatch, Sizes, TARGET_CONSTANTS, float_at, read_layer,
};
use crate::train::burn_step::MISSING;
use crate::train::step::Dropout;

/// Terms of a sum whose loads are all asked for before the first is needed.
pub const TERMS_AT_ONCE: usize = 8;

const FIRST_SHIFT: u32 = Dropout::ROUNDS[0].shift;
const FIRST_MULTIPLIER: u32 = Dropout::ROUNDS[0].multiplier;
const SECOND_SHIFT: u32 = Dropout::ROUNDS[1].shift;
const SECOND_MULTIPLIER: u32 = Dropout::ROUNDS[1].multiplier;
const UNUSED_BITS: u32 = Dropout::UNUSED_BITS;

/// The settings that the passes apply.
#[derive(CubeLaunch, CubeType)]
pub struct Objective {
    /// 1 for half the squared error, and 0 for the cross-entropy.
    is_squared: u32,
    smoothing: f32,
    dropout_threshold: u32,
    dropout_gain: f32,
}

/// The groups of a batch that a tile holds. Lanes past the batch's end repeat its last row, at a weight of 0.
#[derive(CubeType)]
pub struct Window {
    pub first_group: usize,
    pub groups: usize,
}

/// At most `most_groups` of the batch, from `first_group`, which must be one of its own.
#[cube]
pub fn window_of(batch: &RunBatch, first_group: usize, most_groups: usize) -> Window {
    Window { first_group, groups: min(batch.length.div_ceil(GROUP_ROWS) - first_group, most_groups) }
}

/// Waits until every thread's writes to the tile can be read.
#[cube]
fn sync_tile(#[comptime] in_storage: bool) {
    if in_storage {
        sync_storage();
    } else {
        sync_cube();
    }
}

/// The table's row in one lane of a group of the batch.
#[cube]
fn table_row(words: &[u32], batch: &RunBatch, group: usize, lane: usize) -> usize {
    words[batch.rows_at + min(group * GROUP_ROWS + lane, batch.length - 1)] as usize
}

/// Writes the scaled inputs, and each layer's constant 1.
#[cube]
fn gather(tile: &mut [Group], table: &[f32], words: &[u32], sizes: &Sizes, batch: &RunBatch, window: &Window) {
    let stride = sizes.stride as usize;
    let width = read_layer(words, 0usize).inputs;
    for item in range_stepped(UNIT_POS as usize, window.groups * width, CUBE_DIM as usize) {
        let group = item / width;
        let column = item % width;
        let at = batch.constants_at + column;
        let mut filled = Group::new(0.0f32);
        #[unroll]
        for lane in 0..GROUP_ROWS {
            let cell = table[table_row(words, batch, window.first_group + group, lane) * width + column];
            filled.insert(lane, select(cell >= MISSING, float_at(words, at), cell));
        }
        let scaled = (filled - Group::new(float_at(words, at + width))) * Group::new(float_at(words, at + 2 * width));
        let low = Group::new(float_at(words, at + 3 * width));
        let high = Group::new(float_at(words, at + 4 * width));
        tile[group * stride + column] = min(max(scaled, low), high);
    }
    for item in range_stepped(UNIT_POS as usize, window.groups * sizes.layers as usize, CUBE_DIM as usize) {
        let layer = read_layer(words, item / window.groups);
        tile[item % window.groups * stride + layer.errors_at - 1] = Group::new(1.0f32);
    }
}

/// One thread's part of a layer's product: a group, and the units `first_unit`, `first_unit + unit_step` and so on.
#[derive(CubeType)]
struct Share {
    group: usize,
    first_unit: usize,
    unit_step: usize,
    units: usize,
}

/// Neighbouring threads take the same units of neighbouring groups, so that they load the same weights.
#[cube]
fn share_of(item: usize, window: &Window, units: usize) -> Share {
    Share {
        group: item % window.groups,
        first_unit: item / window.groups,
        unit_step: units.div_ceil(BLOCK_SIDE),
        units,
    }
}

/// Term `k` of a unit's sum is `tile[values_at + k] * weights[weights_at + unit * per_unit + k * per_term]`.
#[derive(CubeType)]
struct Terms {
    values_at: usize,
    count: usize,
    weights_at: usize,
    per_unit: usize,
    per_term: usize,
}

#[cube]
fn add_term(sums: &mut Array<Group>, tile: &[Group], weights: &[f32], share: &Share, terms: &Terms, k: usize) {
    let value = tile[terms.values_at + k];
    #[unroll]
    for own in 0..BLOCK_SIDE {
        let unit = min(share.first_unit + own * share.unit_step, share.units - 1);
        let weight = weights[terms.weights_at + unit * terms.per_unit + k * terms.per_term];
        sums[own] = fma(value, Group::new(weight), sums[own]);
    }
}

#[cube]
fn weighted_sums(tile: &[Group], weights: &[f32], share: &Share, terms: &Terms) -> Array<Group> {
    let mut sums = Array::<Group>::new(BLOCK_SIDE);
    #[unroll]
    for own in 0..BLOCK_SIDE {
        sums[own] = Group::new(0.0f32);
    }
    let rounds = terms.count / TERMS_AT_ONCE;
    for round in 0..rounds {
        #[unroll]
        for offset in 0..TERMS_AT_ONCE {
            add_term(&mut sums, tile, weights, share, terms, round * TERMS_AT_ONCE + offset);
        }
    }
    for k in rounds * TERMS_AT_ONCE..terms.count {
        add_term(&mut sums, tile, weights, share, terms, k);
    }
    sums
}

/// ReLU and dropout. `counter` is that of the first lane, and each further lane adds `per_row`.
#[cube]
fn activate(sums: Group, counter: u32, per_row: u32, objective: &Objective) -> Group {
    let zero = Group::new(0.0f32);
    let mut values = select_many(sums.less_than(&zero), zero, sums);
    if objective.dropout_threshold > 0 {
        #[unroll]
        for lane in 0..GROUP_ROWS {
            let mut bits = counter + lane as u32 * per_row;
            bits = (bits ^ (bits >> FIRST_SHIFT)) * FIRST_MULTIPLIER;
            bits = (bits ^ (bits >> SECOND_SHIFT)) * SECOND_MULTIPLIER;
            let is_dropped = (bits >> UNUSED_BITS) < objective.dropout_threshold;
            values.insert(lane, select(is_dropped, 0.0f32, values.extract(lane) * objective.dropout_gain));
        }
    }
    values
}

/// Fills the tile from the table, as far as the network's outputs.
#[cube]
pub fn forward(
    tile: &mut [Group],
    weights: &[f32],
    table: &[f32],
    words: &[u32],
    sizes: &Sizes,
    objective: &Objective,
    batch: &RunBatch,
    window: &Window,
    #[comptime] in_storage: bool,
) {
    gather(tile, table, words, sizes, batch, window);
    sync_tile(in_storage);
    for index in 0..sizes.layers as usize {
        let layer = read_layer(words, index);
        let items = window.groups * layer.outputs.div_ceil(BLOCK_SIDE);
        for item in range_stepped(UNIT_POS as usize, items, CUBE_DIM as usize) {
            let share = share_of(item, window, layer.outputs);
            let group_at = share.group * sizes.stride as usize;
            let terms = Terms {
                values_at: group_at + layer.inputs_at,
                count: layer.inputs + 1,
                weights_at: layer.weights_at,
                per_unit: 1usize,
                per_term: layer.outputs,
            };
            let sums = weighted_sums(&*tile, weights, &share, &terms);
            let first_row = ((window.first_group + share.group) * GROUP_ROWS) as u32;
            let counter = batch.salt + first_row * sizes.hidden_units + layer.units_below;
            #[unroll]
            for own in 0..BLOCK_SIDE {
                let unit = share.first_unit + own * share.unit_step;
                let mut values = sums[own];
                if index + 1 < sizes.layers as usize {
                    values = activate(values, counter + unit as u32, sizes.hidden_units, objective);
                }
                if unit < layer.outputs {
                    tile[group_at + layer.outputs_at + unit] = values;
                }
            }
        }
        sync_tile(in_storage);
    }
}

/// A group's rows as the loss sees them.
#[derive(CubeType)]
struct Labelled {
    /// Each row's class, or its standardised number.
    targets: Group,
    /// In the summed loss.
    weights: Group,
    /// In the batch's mean.
    shares: Group,
}

/// `targets` has each of the table's rows' class, or the bits of its stored number.
#[cube]
fn label(targets: &[u32], words: &[u32], objective: &Objective, batch: &RunBatch, group: usize) -> Labelled {
    let at = batch.constants_at + INPUT_CONSTANTS * read_layer(words, 0usize).inputs;
    let mut values = Group::new(0.0f32);
    let mut weights = Group::new(0.0f32);
    #[unroll]
    for lane in 0..GROUP_ROWS {
        let stored = targets[table_row(words, batch, group, lane)];
        let mut weight = 1.0f32;
        if objective.is_squared == 1 {
            values.insert(lane, (f32::reinterpret(stored) - float_at(words, at)) * float_at(words, at + 1));
        } else {
            values.insert(lane, stored as f32);
            weight = float_at(words, at + TARGET_CONSTANTS + stored as usize);
        }
        weights.insert(lane, select(group * GROUP_ROWS + lane < batch.length, weight, 0.0f32));
    }
    Labelled { targets: values, weights, shares: weights / Group::new(batch.length as f32) }
}

/// Sets a group's errors from its logits, and gives its losses.
#[cube]
fn cross_entropy(tile: &mut [Group], group_at: usize, last: &Layer, rows: &Labelled, smoothing: f32) -> Group {
    let logits_at = group_at + last.outputs_at;
    let mut largest = tile[logits_at];
    for class in 1..last.outputs {
        largest = max(largest, tile[logits_at + class]);
    }
    let mut total = Group::new(0.0f32);
    for class in 0..last.outputs {
        total += (tile[logits_at + class] - largest).exp();
    }
    let off = Group::new(smoothing / last.outputs as f32);
    let on = off + Group::new(1.0f32 - smoothing);
    let mut losses = total.ln();
    for class in 0..last.outputs {
        let logits = tile[logits_at + class] - largest;
        let targets = select_many(rows.targets.equal(&Group::new(class as f32)), on, off);
        losses -= targets * logits;
        tile[group_at + last.errors_at + class] = (logits.exp() / total - targets) * rows.shares;
    }
    losses
}

/// The same for half the squared error.
#[cube]
fn squared_error(tile: &mut [Group], group_at: usize, last: &Layer, rows: &Labelled) -> Group {
    let errors = tile[group_at + last.outputs_at] - rows.targets;
    tile[group_at + last.errors_at] = errors * rows.shares;
    errors * errors * Group::new(0.5f32)
}

/// After [`forward`], writes the losses and every layer's errors. A tile must have no more groups than threads.
#[cube]
pub fn backward(
    tile: &mut [Group],
    weights: &[f32],
    targets: &[u32],
    words: &[u32],
    sizes: &Sizes,
    objective: &Objective,
    batch: &RunBatch,
    window: &Window,
    #[comptime] in_storage: bool,
) {
    let stride = sizes.stride as usize;
    let layers = sizes.layers as usize;
    let thread = UNIT_POS as usize;
    if thread < window.groups {
        let last = read_layer(words, layers - 1);
        let rows = label(targets, words, objective, batch, window.first_group + thread);
        let losses = if objective.is_squared == 1 {
            squared_error(tile, thread * stride, &last, &rows)
        } else {
            cross_entropy(tile, thread * stride, &last, &rows, objective.smoothing)
        };
        tile[thread * stride + stride - 1] = losses * rows.weights;
    }
    sync_tile(in_storage);
    let zero = Group::new(0.0f32);
    for done in 1..layers {
        let layer = read_layer(words, layers - done);
        for item in range_stepped(thread, window.groups * layer.inputs.div_ceil(BLOCK_SIDE), CUBE_DIM as usize) {
            let share = share_of(item, window, layer.inputs);
            let group_at = share.group * stride;
            let terms = Terms {
                values_at: group_at + layer.errors_at,
                count: layer.outputs,
                weights_at: layer.weights_at,
                per_unit: layer.outputs,
                per_term: 1usize,
            };
            let sums = weighted_sums(&*tile, weights, &share, &terms);
            #[unroll]
            for own in 0..BLOCK_SIDE {
                let unit = share.first_unit + own * share.unit_step;
                if unit < layer.inputs {
                    // The errors of the layer below lie just before its outputs.
                    let at = group_at + layer.inputs_at + unit;
                    let errors = sums[own] * Group::new(objective.dropout_gain);
                    tile[at - layer.inputs] = select_many(tile[at].greater_than(&zero), errors, zero);
                }
            }
        }
        sync_tile(in_storage);
    }
}
