//! The uncertainty of scores, and the verdict. `docs/method.md` gives the formulas.

mod binary;
mod blend;
mod bootstrap;
mod contest;
mod curves;
mod effects;
mod importance;
mod local_effects;
mod odds;
mod recommend;
mod statistics;
#[cfg(test)]
mod tests;
mod verdict;

pub use self::binary::{BinaryScores, Rate};
pub(crate) use self::blend::{Blend, Budget, Stacking, calibrated_loss};
pub(crate) use self::bootstrap::HeldOut;
pub use self::contest::Rung;
pub(crate) use self::contest::{Comparison, Contender, Contest, Criteria, Standing};
pub use self::curves::Curves;
pub use self::effects::Effect;
pub use self::importance::Importance;
pub(crate) use self::importance::{HeldOutModel, Shuffling};
pub(crate) use self::local_effects::Probe;
pub use self::local_effects::{EffectCurve, Interaction};
pub use self::odds::OddsRatio;
pub(crate) use self::odds::odds_ratios;
pub use self::recommend::Recommendation;
pub use self::verdict::{Answer, Gain, Needs, Verdict};
