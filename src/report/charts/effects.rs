//! What single columns, and pairs of them, do to the prediction.

use super::{Figure, score_ticks};
use crate::evaluate::{EffectCurve, Needs, name_in_words};
use crate::report::canvas::{Axis, BLUE, Canvas, GREY, Layout, Mark, Ticks};
use crate::report::{prose, tables};
use crate::results::Results;
use crate::summaries::quantile;
use crate::wording::{quoted, shortened};

const MOST_CURVES: usize = 6;
const MOST_COLUMNS: usize = 15;
const FEWEST_COLUMNS: usize = 5;
/// A curve of whose variance a straight line misses no more than this share is straight.
const SLIGHT_BEND: f64 = 0.02;
/// Beside the strongest, a curve or a bar with this share of its variance or length would hardly show.
const FAINT: f64 = 0.01;
/// In pixels.
const HEIGHT: u32 = 190;
/// A curve with more than this many times the median height is drawn on a scale of its own.
const TALL: f64 = 2.0;
/// The histogram's share of a panel's height.
const FOOT: f64 = 0.16;
/// A bin with any rows has at least this share of the tallest one's height, so that it shows.
const LOWEST_BAR: f64 = 0.05;
/// In letters, above a bar.
const LONGEST_NAME: usize = 26;

fn is_bent(curve: &EffectCurve) -> bool {
    curve.bend > SLIGHT_BEND * curve.spread
}

/// The most bent columns if the table may bend, and then those that matter most.
fn chosen(results: &Results) -> Vec<&EffectCurve> {
    let strongest = results.effects.iter().map(|curve| curve.spread).fold(0.0, f64::max);
    let is_flat = |curve: &EffectCurve| curve.spread <= FAINT * strongest;
    let needs_curves = results.verdict.as_ref().is_some_and(|verdict| verdict.needs == Needs::Curves);
    // A bend that the verdict rests on is shown, however strong the straight columns are.
    let most_bend = results.effects.first().map_or(0.0, |curve| curve.bend);
    let least_bend = FAINT * if needs_curves { most_bend } else { strongest };
    let leads = |curve: &&EffectCurve| is_bent(curve) && curve.bend > least_bend && !prose::is_straight(results);
    // Two points cannot show a bend.
    let (mut curves, mut rest): (Vec<_>, Vec<_>) =
        results.effects.iter().filter(|curve| curve.x.len() > 2).partition(leads);
    rest.retain(|curve| !is_flat(curve));
    rest.sort_by(|a, b| b.spread.total_cmp(&a.spread));
    curves.append(&mut rest);
    curves.truncate(MOST_CURVES);
    curves
}

/// Small multiples. There are none where nothing predicts the target, since they would show only chance.
pub(in crate::report) fn effects(results: &Results) -> Vec<Figure> {
    if results.beats_guessing == Some(false) {
        return Vec::new();
    }
    let curves = chosen(results);
    // Panels share their upright axis, so that they can be compared, but for any that would flatten the rest.
    let height = |curve: &EffectCurve| {
        let [low, high] = extent([curve]);
        high - low
    };
    let usual = quantile(curves.iter().map(|curve| height(curve)), 0.5).unwrap_or_default();
    let is_tall = |curve: &EffectCurve| height(curve) > TALL * usual;
    let shared = extent(curves.iter().copied().filter(|curve| !is_tall(curve)));
    let figure = |(&curve, rank): (&&EffectCurve, usize)| {
        let remark = if is_tall(curve) { " It has a scale of its own." } else { "" };
        let svg = panel(results, curve, if is_tall(curve) { extent([curve]) } else { shared });
        Figure::new(&format!("effect-{rank}"), caption(results, curve) + remark, svg)
    };
    curves.iter().zip(1..).map(figure).collect()
}

/// The lowest and highest that some curves and their bands reach, zero included.
fn extent<'a>(curves: impl IntoIterator<Item = &'a EffectCurve>) -> [f64; 2] {
    let heights = curves.into_iter().flat_map(|curve| curve.y.iter().chain(curve.band.iter().flatten()));
    heights.fold([0.0_f64; 2], |[low, high], &height| [low.min(height), high.max(height)])
}

fn panel(results: &Results, curve: &EffectCurve, [low, high]: [f64; 2]) -> String {
    let range = [low - (high - low) * FOOT / (1.0 - FOOT), high];
    let ends = [curve.x[0], curve.x[curve.x.len() - 1]];
    let target = prose::target_name(results);
    let label = match &curve.class {
        Some(class) => format!("log-odds of {}", shortened(class, 16)),
        None => format!("change in {}", shortened(target, 18)),
    };
    let x = Axis::around(&curve.column, ends, Ticks::Numbers);
    Layout::new(HEIGHT, x, Axis::around(&label, range, Ticks::Numbers)).draw(|canvas| {
        let along = || curve.x.iter().copied();
        histogram(canvas, &curve.histogram, ends);
        canvas.dashes(ends.map(|end| [end, 0.0]), GREY);
        canvas.band(along().zip(curve.band.iter().copied()), Mark::nth(0));
        canvas.curve(along().zip(&curve.y).map(|(x, &y)| [x, y]), Mark::nth(0));
    })
}

fn caption(results: &Results, curve: &EffectCurve) -> String {
    let column = quoted(&curve.column);
    if results.classes.len() > 2 {
        format!("The effect of {column}, on the class whose curve is most bent.")
    } else if is_bent(curve) && !prose::is_straight(results) {
        format!("The effect of {column}. A straight line misses {:.0}% of it.", 100.0 * curve.bend / curve.spread)
    } else {
        format!("The effect of {column}.")
    }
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
    let all = &results.importance;
    let most = all.first()?.score_lost;
    let visible = all.iter().take_while(|one| one.score_lost > FAINT * most).count();
    let shown = &all[..visible.clamp(FEWEST_COLUMNS, MOST_COLUMNS).min(all.len())];
    let lost = shown.iter().map(|one| one.score_lost).chain([0.0]);
    let x = Axis::around(&prose::harm_name(results.metric), lost, score_ticks(results.metric).of_differences());
    let y = Axis::names("", shown.iter().map(|one| &one.column));
    let svg = Layout::new(18 * shown.len().max(FEWEST_COLUMNS) as u32, x, y).draw(|canvas| {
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
