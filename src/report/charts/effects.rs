//! What single columns, and pairs of them, do to the prediction.

use super::{Figure, score_ticks};
use crate::evaluate::{EffectCurve, name_in_words};
use crate::report::canvas::{Axis, BLUE, Canvas, GREY, Layout, Mark, Ticks};
use crate::report::{prose, tables};
use crate::results::Results;
use crate::wording::{quoted, shortened};

const MOST_CURVES: usize = 6;
const MOST_COLUMNS: usize = 15;
/// In pixels.
const HEIGHT: u32 = 190;
/// The histogram's share of a panel's height.
const FOOT: f64 = 0.16;
/// A bin with any rows has at least this share of the tallest one's height, so that it shows.
const LOWEST_BAR: f64 = 0.05;
/// In letters, above a bar.
const LONGEST_NAME: usize = 26;

/// Small multiples: the most bent columns if the table may bend, and otherwise those that matter most.
pub(in crate::report) fn effects(results: &Results) -> Vec<Figure> {
    if results.beats_guessing == Some(false) {
        return Vec::new();
    }
    // Two points cannot show a bend.
    let mut curves: Vec<&EffectCurve> =
        results.effects.iter().filter(|one| one.x.len() > 2 && one.spread > 0.0).collect();
    if prose::is_straight(results) {
        curves.sort_by(|a, b| b.spread.total_cmp(&a.spread));
    }
    curves.truncate(MOST_CURVES);
    // All panels share their upright axis, so that they can be compared.
    let heights = || curves.iter().flat_map(|curve| curve.y.iter().chain(curve.band.iter().flatten())).copied();
    let low = heights().fold(0.0, f64::min);
    let high = heights().fold(0.0, f64::max);
    let range = [low - (high - low) * FOOT / (1.0 - FOOT), high];
    curves.iter().zip(1_usize..).map(|(curve, rank)| panel(results, curve, rank, range)).collect()
}

fn panel(results: &Results, curve: &EffectCurve, rank: usize, range: [f64; 2]) -> Figure {
    let ends = [curve.x[0], curve.x[curve.x.len() - 1]];
    let target = prose::target_name(results);
    let label = match &curve.class {
        Some(class) => format!("log-odds of {}", shortened(class, 16)),
        None => format!("change in {}", shortened(target, 18)),
    };
    let x = Axis::around(&curve.column, ends, Ticks::Numbers);
    let svg = Layout::new(HEIGHT, x, Axis::around(&label, range, Ticks::Numbers)).draw(|canvas| {
        let along = || curve.x.iter().copied();
        histogram(canvas, &curve.histogram, ends);
        canvas.dashes(ends.map(|end| [end, 0.0]), GREY);
        canvas.band(along().zip(curve.band.iter().copied()), Mark::nth(0));
        canvas.curve(along().zip(&curve.y).map(|(x, &y)| [x, y]), Mark::nth(0));
    });
    let mut caption = format!("The effect of {}.", quoted(&curve.column));
    if !prose::is_straight(results) {
        caption += &format!(" A straight line misses {:.0}% of its variance.", 100.0 * curve.bend / curve.spread);
    }
    Figure::new(&format!("effect-{rank}"), caption, svg)
}

/// Along the foot of the plot.
fn histogram(canvas: &mut Canvas, shares: &[f64], [from, to]: [f64; 2]) {
    let [floor, ceiling] = canvas.heights();
    let tallest = shares.iter().copied().fold(0.0, f64::max);
    let width = (to - from) / shares.len() as f64;
    let bars = shares.iter().enumerate().filter(|(_, share)| **share > 0.0).map(|(bin, share)| {
        let [left, right] = [0.05, 0.95].map(|edge| from + (bin as f64 + edge) * width);
        let top = floor + (share / tallest).max(LOWEST_BAR) * FOOT * (ceiling - floor);
        [[left, floor], [left, top], [right, top], [right, floor]]
    });
    canvas.outlines(bars, r##"fill="#c8c8c8""##);
}

pub(in crate::report) fn interactions(results: &Results) -> Option<Figure> {
    let pairs = tables::strongest_pairs(results);
    pairs.first()?;
    let label = if results.classes.is_empty() { "typical joint effect" } else { "typical joint effect, in log-odds" };
    let x = Axis::around(label, pairs.iter().map(|pair| pair.strength.sqrt()).chain([0.0]), Ticks::Numbers);
    let y = Axis::names("", pairs.iter().map(|_| ""));
    let svg = Layout::new(40 * pairs.len() as u32, x, y).without_grid().draw(|canvas| {
        for (index, pair) in pairs.iter().enumerate() {
            let foot = (pairs.len() - 1 - index) as f64;
            let names = pair.columns.each_ref().map(|name| shortened(name, LONGEST_NAME));
            canvas.heading(foot + 0.72, 0, &names.join(" × "));
            canvas.block([[0.0, foot + 0.15], [pair.strength.sqrt(), foot + 0.48]], BLUE);
        }
    });
    let caption = "The columns that act together most. A bar is the standard deviation of what a pair does beyond each one's own curve.";
    Some(Figure::new("interactions", caption, svg))
}

pub(in crate::report) fn importance(results: &Results) -> Option<Figure> {
    let shown = &results.importance[..results.importance.len().min(MOST_COLUMNS)];
    shown.first()?;
    let lost = shown.iter().map(|one| one.score_lost).chain([0.0]);
    let x = Axis::around(&prose::harm_name(results.metric), lost, score_ticks(results.metric).of_differences());
    let y = Axis::names("", shown.iter().map(|one| &one.column));
    let svg = Layout::new(20 * shown.len().max(5) as u32, x, y).draw(|canvas| {
        for (index, one) in shown.iter().enumerate() {
            let top = (shown.len() - index) as f64;
            canvas.block([[0.0, top - 0.2], [one.score_lost, top - 0.8]], BLUE);
        }
    });
    let caption = format!(
        "How much worse {} does on held-out rows when one column is shuffled. Columns that carry the same information hide each other.",
        name_in_words(&results.model)
    );
    Some(Figure::new("importance", caption, svg))
}
