//! Which hidden units the table's rows switch on.

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::dataset::Inputs;
use crate::model::{Pipeline, Prepared, to_floats};
use crate::{Backend, Result};

pub(crate) struct Activity {
    /// Distinct sets of active units.
    pub patterns: usize,
    /// For each hidden layer of each member, the units that no row switches on.
    pub dead_units: Vec<usize>,
}

/// What some of the rows switch on.
struct Chunk {
    /// A hash of each row's active units.
    patterns: Vec<u64>,
    /// For each layer and unit, 1 if any row switches it on.
    alive: Vec<Vec<u8>>,
}

impl Activity {
    pub fn measure(pipeline: &Pipeline, inputs: &Inputs, rows: &[u32], backend: &Backend) -> Result<Self> {
        let prepared = pipeline.on(backend)?;
        let of_chunk = |rows: &[u32]| Chunk::new(&prepared, inputs.scaled(rows, &pipeline.encoder), rows.len());
        let chunks = rows.par_chunks(prepared.rows_at_once()).map(of_chunk).collect::<Result<Vec<_>>>()?;
        let mut patterns: Vec<u64> = chunks.iter().flat_map(|chunk| &chunk.patterns).copied().collect();
        patterns.sort_unstable();
        patterns.dedup();
        let dead = |(layer, &width): (usize, &usize)| {
            (0..width).filter(|&unit| chunks.iter().all(|chunk| chunk.alive[layer][unit] == 0)).count()
        };
        let hidden = pipeline.body.members.iter().flat_map(|member| member.network.shape.hidden());
        Ok(Self { patterns: patterns.len(), dead_units: hidden.enumerate().map(dead).collect() })
    }
}

impl Chunk {
    fn new(prepared: &Prepared, scaled: Vec<f32>, rows: usize) -> Result<Self> {
        let mut patterns = vec![0; rows];
        let mut alive = Vec::new();
        prepared.forward(scaled, |values| {
            let width = values.dims()[2];
            let active: Vec<u8> = to_floats(values.clone()).into_iter().map(|value| u8::from(value > 0.0)).collect();
            let mut ever = vec![0; width];
            for (pattern, row) in patterns.iter_mut().zip(active.chunks(width)) {
                *pattern = xxh3_64_with_seed(row, *pattern);
                ever.iter_mut().zip(row).for_each(|(ever, now)| *ever |= now);
            }
            alive.push(ever);
            values
        })?;
        Ok(Self { patterns, alive })
    }
}
