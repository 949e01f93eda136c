//! The stated limits. Input past one is refused before any long work.

use crate::{Error, Result};

pub(crate) const ROWS: usize = 1_000_000_000;
pub(crate) const COLUMNS: usize = 50_000;
/// Inputs of a network, after categories have become indicators.
pub(crate) const INPUTS: usize = 50_000;
/// The smaller of rows and inputs: CCA's decomposition grows with its cube.
pub(crate) const CCA_RANK: usize = 4_000;
pub(crate) const RECORD_BYTES: usize = 64 << 20;
pub(crate) const SHEET_CELLS: usize = 200_000_000;
pub(crate) const CONFIG_BYTES: u64 = 4 << 20;
pub(crate) const CLASSES: usize = 1_000;
pub(crate) const DEPTH: usize = 64;
pub(crate) const WIDTH: usize = 16_384;
pub(crate) const PARAMETERS: usize = 200_000_000;
pub(crate) const NETWORKS: usize = 1_000;
pub(crate) const EPOCHS: usize = 10_000_000;
pub(crate) const SPLITS: usize = 10_000;
pub(crate) const RUNS: usize = 1_000_000;

/// Refuses work whose estimated size is more than this machine, or this container, has.
pub(crate) fn check_memory(bytes: f64, what: &str, remedy: &str) -> Result<()> {
    const ALWAYS_FITS: f64 = 256e6;
    if bytes < ALWAYS_FITS {
        return Ok(());
    }
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let memory = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) as f64;
    if memory > 0.0 && bytes > memory {
        let needed = bytes / 1e9;
        let present = memory / 1e9;
        return Err(Error::Limit(format!(
            "{what} needs about {needed:.1} GB of memory and this machine has {present:.1} GB; {remedy}"
        )));
    }
    Ok(())
}
