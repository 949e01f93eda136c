//! The stated limits. Input past one is refused before any long work.

use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{Error, Result};

pub(crate) const ROWS: usize = 1_000_000_000;
pub(crate) const COLUMNS: usize = 50_000;
/// Inputs of a network, after categories have become indicators.
pub(crate) const INPUTS: usize = 50_000;
/// The smaller of rows and inputs: CCA's decomposition grows with its cube.
pub(crate) const CCA_RANK: usize = 4_000;
pub(crate) const RECORD_BYTES: usize = 64 << 20;
/// Filled cells.
pub(crate) const SHEET_CELLS: usize = 100_000_000;
/// A sheet, spelled as CSV, may take the first and, for each filled cell, the second.
pub(crate) const SHEET_BYTES: usize = 64 << 20;
pub(crate) const SHEET_BYTES_PER_CELL: usize = 200;
pub(crate) const CONFIG_BYTES: u64 = 4 << 20;
pub(crate) const CLASSES: usize = 1_000;
pub(crate) const DEPTH: usize = 64;
pub(crate) const WIDTH: usize = 16_384;
pub(crate) const PARAMETERS: usize = 200_000_000;
pub(crate) const NETWORKS: usize = 1_000;
pub(crate) const EPOCHS: usize = 10_000_000;
pub(crate) const SPLITS: usize = 10_000;
pub(crate) const RUNS: usize = 1_000_000;

/// Refuses work whose estimated size is more than this process may have.
pub(crate) fn check_memory(bytes: f64, what: &str, remedy: &str) -> Result<()> {
    const ALWAYS_FITS: f64 = 256e6;
    if bytes < ALWAYS_FITS {
        return Ok(());
    }
    let Some(memory) = memory().filter(|&memory| bytes > memory) else { return Ok(()) };
    let needed = bytes / 1e9;
    let present = memory / 1e9;
    Err(Error::Limit(format!(
        "{what} needs about {needed:.1} GB of memory and this process may have {present:.1} GB; {remedy}"
    )))
}

/// The bytes that this process may hold: the least that the machine, its control group and `ulimit` allow.
pub(crate) fn memory() -> Option<f64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let own = sysinfo::get_current_pid().ok();
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(own.as_slice()), false, wanted);
    let process = own.and_then(|own| system.process(own));
    let limits = [
        Some(system.total_memory()).filter(|&total| total > 0),
        // A container's limit is on the root group, and Slurm's or systemd's on the process's own.
        system.cgroup_limits().map(|group| group.total_memory),
        process.and_then(Process::cgroup_limits).map(|group| group.total_memory),
        #[cfg(target_os = "linux")]
        rlimit::Resource::DATA.get_soft().ok(),
        // Stacks, libraries and the allocator's reserves take address space that no table can use.
        #[cfg(unix)]
        rlimit::Resource::AS.get_soft().ok().map(|space| {
            space.saturating_sub(process.map_or(0, |process| process.virtual_memory().saturating_sub(process.memory())))
        }),
    ];
    limits.into_iter().flatten().min().map(|bytes| bytes as f64)
}
