//! Scores, their uncertainty, and the verdict. `docs/method.md` gives the formulas.

mod binary;
mod bootstrap;
mod contest;
mod curves;
mod importance;
mod metrics;
mod statistics;
#[cfg(test)]
mod tests;
mod verdict;

pub(crate) use self::binary::odds_ratios;
pub use self::binary::{BinaryScores, OddsRatio, Rate};
pub use self::contest::Recommendation;
pub(crate) use self::contest::{Contender, Contest, Rules};
pub use self::curves::{CalibrationBin, Curves};
pub use self::importance::Importance;
pub(crate) use self::importance::importance;
pub use self::metrics::Scores;
pub(crate) use self::metrics::{HeldOut, Predictions};
pub(crate) use self::statistics::{mean, quantile};
pub use self::verdict::{Answer, Effect, Gain, Verdict};
