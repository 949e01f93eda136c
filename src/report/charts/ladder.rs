//! What each rung of the ladder gains over the lowest.

use super::{Figure, score_ticks};
use crate::evaluate::{Gain, Rung, Verdict, name_in_words};
use crate::report::canvas::{Axis, GREY, Layout, Mark};
use crate::report::prose;
use crate::results::{CandidateResult, Results};

/// In pixels.
const ROW_HEIGHT: u32 = 62;
const HEADING_RISE: i32 = 22;
/// Where a bar lies in its row, from the row's foot.
const BAR_HEIGHT: f64 = 0.33;

/// The best model on one rung.
struct Step<'a> {
    model: &'a CandidateResult,
    /// `None` for the baseline itself.
    gain: Option<&'a Gain>,
}

fn steps<'a>(results: &'a Results, verdict: &'a Verdict) -> Vec<Step<'a>> {
    let best_on = |rung: Rung| {
        let gains = verdict.gains.iter().filter_map(|gain| Some((results.candidate(&gain.name)?, gain)));
        let best = gains.filter(|(model, _)| model.rung == rung).min_by(|a, b| b.1.gain.total_cmp(&a.1.gain));
        best.map(|(model, gain)| Step { model, gain: Some(gain) })
    };
    let baseline = results.candidate(&verdict.baseline).map(|model| Step { model, gain: None });
    [baseline, best_on(Rung::Additive), best_on(Rung::Network)].into_iter().flatten().collect()
}

pub(in crate::report) fn ladder(results: &Results) -> Option<Figure> {
    let verdict = results.verdict.as_ref()?;
    let metric = results.metric;
    let margin = verdict.margin;
    let steps = steps(results, verdict);
    let ends = steps.iter().filter_map(|step| step.gain).flat_map(|gain| gain.interval);
    let label = format!("{} from the linear model", prose::gain_name(metric));
    let x = Axis::around(&label, ends.chain([-0.2 * margin, 1.2 * margin]), score_ticks(metric).of_differences());
    let y = Axis::names("", steps.iter().map(|_| ""));
    let top = steps.len() as f64;
    let svg = Layout::new(ROW_HEIGHT * steps.len() as u32, x, y).without_grid().draw(|canvas| {
        canvas.band([0.0, margin].map(|x| (x, [0.0, top])), Mark::line(GREY));
        for (index, step) in steps.iter().enumerate() {
            let y = top - 1.0 - index as f64 + BAR_HEIGHT;
            let (fits, mark) = match step.model.rung {
                Rung::Linear => ("Straight lines", Mark::nth(1)),
                Rung::Additive => ("Curves", Mark::nth(3)),
                Rung::Network => ("Interactions", Mark::nth(0)),
            };
            let score = step.model.score.map(|score| format!(", {}", metric.show(score))).unwrap_or_default();
            canvas.heading(y, HEADING_RISE, &format!("{fits}: {}{score}", name_in_words(&step.model.name)));
            canvas.curve(step.gain.iter().flat_map(|gain| gain.interval).map(|x| [x, y]), mark);
            canvas.marks(mark, [[step.gain.map_or(0.0, |gain| gain.gain), y]], 55, 1.0);
        }
    });
    let caption = format!(
        "The best model on each rung of the ladder, with its {metric} and the 95% interval of its gain. Further right is better. A gain within the grey strip, under {}, is too small to matter.{}",
        metric.amount(margin),
        steps.iter().filter_map(|step| prose::gloss(results, &step.model.name)).collect::<String>()
    );
    Some(Figure::new("ladder", caption, svg))
}
