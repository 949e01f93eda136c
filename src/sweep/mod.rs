//! Cutting a study's runs into jobs, spreading them over threads and shards, and keeping their records.

mod jobs;
mod record;
mod schedule;
mod shard;
mod worker;

pub(crate) use self::jobs::Jobs;
pub(crate) use self::record::{Fit, Record};
pub(crate) use self::schedule::{Sweep, Tally};
pub use self::shard::Shard;
