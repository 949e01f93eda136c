//! Whether more repeats could change the verdict.

use super::assemble::own_stage;
use super::blending::Blender;
use super::finalist::{Finalist, Rounds, Stage};
use crate::evaluate::Contest;
use crate::learn::Candidate;
use crate::plan::Study;
use crate::random::Key;
use crate::sweep::Record;

/// After one repeat, the verdict must be the same with standard errors this many times larger.
const FIRST_DOUBT: f64 = 2.0;

/// Repeats reuse the same rows, so they can only sharpen the estimate of a standard error, and shrink it a little.
/// A finding stops the repeats only if it would stand with far larger errors, so looking early adds hardly any false
/// ones. Stopping because none is within reach adds none.
pub(crate) fn is_settled(study: &Study, candidates: &[Candidate], records: Vec<Record>, repeats: usize) -> bool {
    let rounds = &Rounds::new(study, repeats);
    let mut finalists = Finalist::all(study, candidates, records, rounds);
    if let Some(blender) = Blender::new(study, rounds, own_stage(study)) {
        blender.calibrate(&mut finalists);
    }
    let round = &rounds.comparing;
    let contenders = finalists.iter().filter_map(|one| one.contender(Stage::Comparing)).collect();
    let key = Key::new(study.settings.seed).named("settling");
    let Some(mut contest) =
        Contest::rough(contenders, &round.held_out, study.settings.criteria, round.comparison(), key)
    else {
        return false;
    };
    let Some(recommendation) = contest.recommend() else { return false };
    let diverged = finalists.iter().filter(|one| one.is_single_network() && one.runs.failed > 0).count();
    let finding =
        |contest: &Contest| contest.verdict(&recommendation, diverged).map(|verdict| (verdict.answer, verdict.needs));
    let doubt = FIRST_DOUBT.powf(1.0 / repeats as f64);
    contest.scale_errors(doubt);
    let strict = finding(&contest);
    // The best that the remaining repeats could bring.
    contest.scale_errors(1.0 / doubt.sqrt());
    contest.expect_more_repeats(study.settings.scheme.repeats() as f64 / repeats as f64);
    strict.is_some() && strict == finding(&contest)
}
