//! The uncertainty of scores, and the verdict. `docs/method.md` gives the formulas.

mod binary;
mod blend;
mod bootstrap;
mod calibration;
mod contest;
mod curves;
mod effects;
mod equation;
mod importance;
mod influence;
mod local_effects;
mod names;
mod recommend;
mod statistics;
#[cfg(test)]
mod tests;
mod validation;
mod verdict;

pub use self::binary::{BinaryScores, NetBenefit};
pub(crate) use self::blend::{Blend, Budget, Stacking, calibrated_loss};
pub(crate) use self::bootstrap::HeldOut;
pub use self::contest::Rung;
pub(crate) use self::contest::{Comparison, Contender, Contest, Criteria, Standing};
pub use self::curves::Curves;
pub use self::effects::Effect;
pub use self::importance::Importance;
pub(crate) use self::importance::{HeldOutModel, Shuffling};
pub use self::influence::Rate;
pub use self::local_effects::{EffectCurve, Interaction};
pub(crate) use self::local_effects::{Probe, Refit};
pub(crate) use self::names::name_in_words;
pub use self::recommend::Recommendation;
pub(crate) use self::validation::Assessment;
pub use self::validation::{Measure, Prediction, Statistic, Subgroup, Subgroups, Validation};
pub use self::verdict::{Answer, Gain, Needs, Verdict};

/// With fewer groups or blocks than this, no test can be trusted.
pub(crate) const FEWEST_UNITS: usize = 8;
pub(crate) use self::names::TWIN_SUFFIX;
