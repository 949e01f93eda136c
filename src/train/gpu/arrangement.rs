//! How a stack's work is dealt to workgroups and launches, within the adapter's limits.

use super::kernel::SPREAD_GROUPS;
use super::layout::{BLOCK_SIDE, GROUP_ROWS, Layout};
use super::pass::TERMS_AT_ONCE;
use crate::backend::GpuLimits;

const MOST_THREADS: usize = 256;
/// Threads that a GPU runs in step.
const WARP: usize = 32;
/// A resident run takes no more workgroup memory than this, so that several share a processor and hide each other's
/// waits.
const RESIDENT_BYTES: usize = 32 << 10;
/// Workgroup memory is asked for in multiples of this many floats, so that like shapes share a compiled kernel.
const MEMORY_GRAIN: usize = 1024;
/// Fewer runs than this fill a device better when their batches are spread, unless a batch takes only a few tiles.
const MANY_RUNS: usize = 64;
const FEW_TILES: usize = 2;
/// What WebGPU promises along each axis of a launch.
const MOST_WORKGROUPS: usize = 65_535;
/// The turns of its loops that a thread may take in a launch. Mesa's software adapter silently leaves a loop after
/// 65,535 in all.
const HARDWARE_TURNS: usize = 2_000_000;
const SOFTWARE_TURNS: usize = 50_000;

/// One workgroup to a run, and many steps to a launch.
pub struct Resident {
    pub threads: usize,
    pub tile_groups: usize,
    /// Floats of workgroup memory for the weights, and for the tile.
    pub weight_floats: usize,
    pub tile_floats: usize,
    /// In one launch.
    pub most_steps: usize,
}

impl Resident {
    /// `None` if the network is too large for a workgroup.
    pub fn new(layout: &Layout, batch_rows: usize, limits: GpuLimits) -> Option<Self> {
        let threads = (layout.sizes.blocks as usize).next_multiple_of(2 * WARP);
        let weight_floats = (layout.sizes.parameters as usize).next_multiple_of(MEMORY_GRAIN);
        let floats = limits.workgroup_bytes.min(RESIDENT_BYTES) / size_of::<f32>() / MEMORY_GRAIN * MEMORY_GRAIN;
        let tile_floats = floats.checked_sub(weight_floats)?;
        let most_groups = (tile_floats / layout.tile_floats(GROUP_ROWS)).min(threads / layout.threads_per_group());
        if most_groups == 0 || threads > limits.workgroup_threads.min(MOST_THREADS) {
            return None;
        }
        let batch_groups = batch_rows.div_ceil(GROUP_ROWS);
        let tiles = batch_groups.div_ceil(most_groups);
        let tile_groups = batch_groups.div_ceil(tiles);
        let turns = tiles * (pass_turns(layout, tile_groups, threads) + 2 * tile_groups);
        let most_steps = most_turns(limits) / turns;
        (most_steps > 0).then_some(Self { threads, tile_groups, weight_floats, tile_floats, most_steps })
    }

    pub fn beats_spreading(&self, runs: usize, batch_rows: usize) -> bool {
        runs >= MANY_RUNS || batch_rows <= FEW_TILES * self.tile_groups * GROUP_ROWS
    }
}

/// Many workgroups to a run, and two launches to a step.
pub struct Spread {
    pub threads: usize,
    pub batch_groups: usize,
    /// For each run.
    pub pass_workgroups: usize,
    pub update_threads: usize,
    pub update_workgroups: usize,
}

impl Spread {
    pub fn new(layout: &Layout, batch_rows: usize, limits: GpuLimits) -> Self {
        let batch_groups = batch_rows.div_ceil(GROUP_ROWS);
        let update_threads = 2 * WARP;
        Self {
            threads: limits.workgroup_threads.min(MOST_THREADS),
            batch_groups,
            pass_workgroups: batch_groups.div_ceil(SPREAD_GROUPS),
            update_threads,
            update_workgroups: (layout.sizes.blocks as usize + 1).div_ceil(update_threads),
        }
    }

    pub fn is_within(&self, layout: &Layout, limits: GpuLimits) -> bool {
        let turns = pass_turns(layout, SPREAD_GROUPS, self.threads).max(2 * self.batch_groups);
        let tile_bytes = layout.tile_floats(self.batch_groups * GROUP_ROWS) * size_of::<f32>();
        turns <= most_turns(limits)
            && self.pass_workgroups.max(self.update_workgroups) <= MOST_WORKGROUPS
            && tile_bytes <= limits.buffer_bytes
    }

    /// The rows of each run that can be scored in one launch, in tiles of about `floats` in all.
    pub fn scored_rows(layout: &Layout, runs: usize, floats: usize) -> usize {
        let groups = floats / (runs * layout.tile_floats(GROUP_ROWS));
        groups.clamp(1, MOST_WORKGROUPS * SPREAD_GROUPS) * GROUP_ROWS
    }
}

fn most_turns(limits: GpuLimits) -> usize {
    if limits.is_software { SOFTWARE_TURNS } else { HARDWARE_TURNS }
}

/// At least the turns of a thread's loops in both passes over a tile.
fn pass_turns(layout: &Layout, groups: usize, threads: usize) -> usize {
    let rounds = |items: usize| (groups * items).div_ceil(threads) + 1;
    let product = |units: u32, terms: u32| {
        rounds((units as usize).div_ceil(BLOCK_SIDE)) * (terms as usize / TERMS_AT_ONCE + TERMS_AT_ONCE + 4)
    };
    let places = &layout.places;
    let forward: usize = places.iter().map(|place| product(place.outputs, place.inputs)).sum();
    let backward: usize = places[1..].iter().map(|place| product(place.inputs, place.outputs)).sum();
    let gathering = rounds(places[0].inputs as usize) + rounds(places.len());
    gathering + forward + 3 * (places[places.len() - 1].outputs as usize + 2) + backward
}
