//! The plan of runs, scheduling them, and the run folder that lets them resume.

mod candidates;
mod folder;
mod plan;
mod record;
mod schedule;
mod splits;
mod worker;

pub(crate) use self::candidates::{Candidate, Kind};
pub(crate) use self::folder::RunFolder;
pub(crate) use self::plan::Plan;
pub(crate) use self::record::{Fit, Record};
pub use self::schedule::Shard;
pub(crate) use self::schedule::Sweep;
