//! Which hidden units the table's rows switch on.

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::dataset::Inputs;
use crate::model::{Classifier, to_floats};
use crate::{Backend, Result};

/// The number of distinct activation patterns over `rows`, and for each layer the units that no row switches on.
pub(crate) fn activity(
    model: &Classifier,
    inputs: &Inputs,
    rows: &[u32],
    backend: &Backend,
) -> Result<(usize, Vec<usize>)> {
    let prepared = model.on(backend)?;
let hidden = model.network.shape.hidden();
    let of_chunk = |rows: &[u32]| {
        let mut patterns = vec![0; rows.len()];
let mut alive = Vec::new();
        prepared.forward(inputs.scaled(rows, &model.scaling), |values| {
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
        Ok((patterns, alive))
    };
    let chunks = rows.par_chunks(prepared.rows_at_once()).map(of_chunk).collect::<Result<Vec<_>>>()?;
    let mut patterns: Vec<u64> = chunks.iter().flat_map(|(patterns, _)| patterns).copied().collect();
    patterns.sort_unstable();
    patterns.dedup();
    let dead = |(layer, &width): (usize, &usize)| {
        (0..width).filter(|&unit| chunks.iter().all(|(_, alive)| alive[layer][unit] == 0)).count()
    };
    Ok((patterns.len(), hidden.iter().enumerate().map(dead).collect()))
}
