//! How the prediction follows each of the most bent columns.

use super::Figure;
use crate::evaluate::{EffectCurve, Needs};
use crate::report::canvas::{Axis, BLUE, GREY, Layout, Ticks};
use crate::report::prose;
use crate::results::Results;
use crate::wording::{quoted, shortened};

const MOST_CURVES: usize = 6;
/// In pixels.
const HEIGHT: u32 = 170;
/// In letters, in a caption.
const LONGEST_NAME: usize = 80;

/// Small multiples. There are none unless the verdict finds more than a linear model, since chance bends curves too.
pub(in crate::report) fn effects(results: &Results) -> Vec<Figure> {
    if !results.verdict.as_ref().is_some_and(|verdict| matches!(verdict.needs, Needs::Curves | Needs::Interactions)) {
        return Vec::new();
    }
    let is_bent = |curve: &&EffectCurve| curve.x.len() > 1 && curve.bend > 0.0 && curve.spread > 0.0;
    let curves: Vec<&EffectCurve> = results.effects.iter().filter(is_bent).take(MOST_CURVES).collect();
    // All panels share their upright axis, so that they can be compared.
    let heights: Vec<f64> = curves.iter().flat_map(|curve| curve.y.iter().copied()).chain([0.0]).collect();
    curves.iter().zip(1_usize..).map(|(curve, rank)| panel(results, curve, rank, &heights)).collect()
}

fn panel(results: &Results, curve: &EffectCurve, rank: usize, heights: &[f64]) -> Figure {
    let label = if results.classes.is_empty() { "effect" } else { "log-odds" };
    let x = Axis::around(&curve.column, curve.x.iter().copied(), Ticks::Numbers);
    let y = Axis::around(label, heights.iter().copied(), Ticks::Numbers);
    let svg = Layout::new(HEIGHT, x, y).draw(|canvas| {
        canvas.dashes([curve.x[0], curve.x[curve.x.len() - 1]].map(|end| [end, 0.0]), GREY);
        canvas.line(curve.x.iter().zip(&curve.y).map(|(&x, &y)| [x, y]), BLUE, 2);
    });
    let outcome = match &curve.class {
        Some(class) => format!("the log-odds of {}", quoted(class)),
        None => shortened(prose::target_name(results), LONGEST_NAME),
    };
    let caption = format!(
        "The effect of {} on {outcome}. A straight line misses {:.0}% of its variance.",
        shortened(&curve.column, LONGEST_NAME),
        100.0 * curve.bend / curve.spread
    );
    Figure::new(&format!("effect-{rank}"), caption, svg)
}
