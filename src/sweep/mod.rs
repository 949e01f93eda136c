//! Cutting a study's runs into jobs, spreading them over threads and shards, and keeping their records.

mod crew;
mod forecast;
mod jobs;
mod progress;
mod record;
mod schedule;
mod shard;
mod worker;

pub use self::forecast::Forecast;
pub(crate) use self::jobs::Jobs;
pub use self::progress::{Activity, Phase};
pub(crate) use self::record::{Fit, Record};
pub(crate) use self::schedule::{Direction, Sweep, Tally};
pub use self::shard::Shard;
