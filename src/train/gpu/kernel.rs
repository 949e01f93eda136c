//! The kernel's entry points. They run the same passes and update, and differ in where a tile lies.
//!
//! In all of them the state is `[runs, parameters]`, `losses` is `[runs, steps]`, and `words` is from
//! [`Layout::words`](super::layout::Layout::words).

use cubecl::prelude::*;

use super::layout::{GROUP_ROWS, Group, Sizes, count_batches, read_batch, read_layer};
use super::pass::{Objective, backward, forward, window_of};
use super::update::{Optimiser, add_gradients, apply, find_block, total_loss, zero_gradients};

/// The groups that a workgroup takes of a spread batch. Few, so that a few runs still fill the device.
pub const SPREAD_GROUPS: usize = 4;
/// A spread batch is summed in parts of this many groups.
const SUMMED_GROUPS: usize = 64;

/// The cursor holds the step that [`pass`] takes next, and the one that it took. With the count on the device, every
/// step is launched with the same arguments, and nothing is uploaded for it.
pub const CURSOR_WORDS: usize = 2;
const NEXT_STEP: usize = 0;
const PASSED_STEP: usize = 1;

/// The steps of a call, and those that one launch takes.
#[derive(CubeLaunch, CubeType)]
pub struct Span {
    steps: u32,
    from: u32,
    to: u32,
}

/// A workgroup keeps one run's weights and a tile in its own memory for many steps. It has a thread for every block.
#[cube(launch_unchecked)]
pub fn resident(
    table: &[f32],
    targets: &[u32],
    words: &[u32],
    parameters: &mut [f32],
    first_moment: &mut [f32],
    second_moment: &mut [f32],
    losses: &mut [f32],
    sizes: &Sizes,
    objective: &Objective,
    optimiser: &Optimiser,
    span: &Span,
    tile_groups: u32,
    #[comptime] most_parameters: usize,
    #[comptime] tile_vectors: usize,
) {
    let run = CUBE_POS;
    let thread = UNIT_POS as usize;
    let count = sizes.parameters as usize;
    let start = run * count;
    let mut weights = Shared::<[f32]>::new_slice(most_parameters);
    let mut tile = Shared::<[Group]>::new_slice(tile_vectors);
    for index in range_stepped(thread, count, CUBE_DIM as usize) {
        weights[index] = parameters[start + index];
    }
    let has_block = thread < sizes.blocks as usize;
    let block = find_block(words, sizes, min(thread, sizes.blocks as usize - 1));
    for step in span.from..min(span.to, count_batches(words, sizes, run)) {
        let batch = read_batch(words, sizes, run, step);
        let mut gradients = zero_gradients();
        let mut loss = 0.0f32;
        for first_group in range_stepped(0usize, batch.length.div_ceil(GROUP_ROWS), tile_groups as usize) {
            let window = window_of(&batch, first_group, tile_groups as usize);
            forward(tile.as_mut_slice(), weights.as_slice(), table, words, sizes, objective, &batch, &window, false);
            backward(tile.as_mut_slice(), weights.as_slice(), targets, words, sizes, objective, &batch, &window, false);
            if has_block {
                add_gradients(&mut gradients, tile.as_slice(), sizes, &block, window.groups);
            }
            if thread == 0 {
                loss += total_loss(tile.as_slice(), sizes, window.groups);
            }
            sync_cube();
        }
        if thread == 0 {
            losses[run * span.steps as usize + step as usize] = loss;
        }
        if has_block {
            let first_moment = &mut first_moment[start..start + count];
            let second_moment = &mut second_moment[start..start + count];
            apply(weights.as_mut_slice(), first_moment, second_moment, &gradients, &block, &batch, optimiser);
        }
    }
    sync_cube();
    for index in range_stepped(thread, count, CUBE_DIM as usize) {
        parameters[start + index] = weights[index];
    }
}

/// The first half of a spread step. Workgroup `(x, run)` fills its own groups of `tiles`, which is
/// `[runs, batch_groups, stride]`.
#[cube(launch_unchecked)]
pub fn pass(
    table: &[f32],
    targets: &[u32],
    words: &[u32],
    parameters: &[f32],
    tiles: &mut [Group],
    cursor: &mut [u32],
    sizes: &Sizes,
    objective: &Objective,
    batch_groups: u32,
) {
    let run = CUBE_POS_Y as usize;
    let first_group = CUBE_POS_X as usize * SPREAD_GROUPS;
    let step = cursor[NEXT_STEP];
    if CUBE_POS == 0 && UNIT_POS == 0 {
        cursor[PASSED_STEP] = step;
    }
    if step < count_batches(words, sizes, run) {
        let batch = read_batch(words, sizes, run, step);
        if first_group * GROUP_ROWS < batch.length {
            let window = window_of(&batch, first_group, SPREAD_GROUPS);
            let weights = of_run(parameters, sizes, run);
            let tile_at = (run * batch_groups as usize + first_group) * sizes.stride as usize;
            let tile = &mut tiles[tile_at..tile_at + window.groups * sizes.stride as usize];
            forward(tile, weights, table, words, sizes, objective, &batch, &window, true);
            backward(tile, weights, targets, words, sizes, objective, &batch, &window, true);
        }
    }
}

/// The second half. Thread `(block, run)` reads the whole batch.
#[cube(launch_unchecked)]
pub fn update(
    words: &[u32],
    tiles: &[Group],
    parameters: &mut [f32],
    first_moment: &mut [f32],
    second_moment: &mut [f32],
    losses: &mut [f32],
    cursor: &mut [u32],
    sizes: &Sizes,
    optimiser: &Optimiser,
    batch_groups: u32,
    steps: u32,
) {
    let run = CUBE_POS_Y as usize;
    let number = ABSOLUTE_POS_X as usize;
    let step = cursor[PASSED_STEP];
    if run == 0 && number == 0 {
        cursor[NEXT_STEP] = step + 1;
    }
    if step < count_batches(words, sizes, run) {
        let batch = read_batch(words, sizes, run, step);
        let groups = batch.length.div_ceil(GROUP_ROWS);
        let stride = sizes.stride as usize;
        let tile = &tiles[run * batch_groups as usize * stride..(run * batch_groups as usize + groups) * stride];
        if number < sizes.blocks as usize {
            let block = find_block(words, sizes, number);
            let mut gradients = zero_gradients();
            for first in range_stepped(0usize, groups, SUMMED_GROUPS) {
                let part = &tile[first * stride..groups * stride];
                add_gradients(&mut gradients, part, sizes, &block, min(groups - first, SUMMED_GROUPS));
            }
            let start = run * sizes.parameters as usize;
            let end = start + sizes.parameters as usize;
            let weights = &mut parameters[start..end];
            let first_moment = &mut first_moment[start..end];
            let second_moment = &mut second_moment[start..end];
            apply(weights, first_moment, second_moment, &gradients, &block, &batch, optimiser);
        }
        // One more thread than blocks is launched.
        if number == sizes.blocks as usize {
            let mut loss = 0.0f32;
            for first in range_stepped(0usize, groups, SUMMED_GROUPS) {
                loss += total_loss(&tile[first * stride..groups * stride], sizes, min(groups - first, SUMMED_GROUPS));
            }
            losses[run * steps as usize + step as usize] = loss;
        }
    }
}

/// Like [`pass`] on each run's only batch, but forward alone. `outputs` is `[runs, batch_groups × rows, outputs]`.
#[cube(launch_unchecked)]
pub fn score(
    table: &[f32],
    words: &[u32],
    parameters: &[f32],
    tiles: &mut [Group],
    outputs: &mut [f32],
    sizes: &Sizes,
    objective: &Objective,
    batch_groups: u32,
) {
    let run = CUBE_POS_Y as usize;
    let first_group = CUBE_POS_X as usize * SPREAD_GROUPS;
    let stride = sizes.stride as usize;
    let batch = read_batch(words, sizes, run, 0u32);
    if first_group * GROUP_ROWS < batch.length {
        let window = window_of(&batch, first_group, SPREAD_GROUPS);
        let groups_before = run * batch_groups as usize + first_group;
        let tile = &mut tiles[groups_before * stride..(groups_before + window.groups) * stride];
        forward(tile, of_run(parameters, sizes, run), table, words, sizes, objective, &batch, &window, true);
        let last = read_layer(words, sizes.layers as usize - 1);
        for item in range_stepped(UNIT_POS as usize, window.groups * last.outputs, CUBE_DIM as usize) {
            let group = item / last.outputs;
            let unit = item % last.outputs;
            let values = tile[group * stride + last.outputs_at + unit];
            #[unroll]
            for lane in 0..GROUP_ROWS {
                outputs[((groups_before + group) * GROUP_ROWS + lane) * last.outputs + unit] = values.extract(lane);
            }
        }
    }
}

#[cube]
fn of_run<'a>(parameters: &'a [f32], sizes: &Sizes, run: usize) -> &'a [f32] {
    let start = run * sizes.parameters as usize;
    &parameters[start..start + sizes.parameters as usize]
}
