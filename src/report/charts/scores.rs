//! The figures that compare candidates, for either task.

use std::collections::BTreeSet;

use super::{Figure, score_ticks};
use crate::config::Task;
use crate::evaluate::{Rung, name_in_words};
use crate::geometry::Point;
use crate::report::canvas::{Axis, BLUE, GREY, INK, Layout, Mark, TEXT_SIZE, Ticks, VERMILION, tint};
use crate::report::prose;
use crate::results::{CandidateResult, Results};

const MOST_BARS: usize = 40;
const MOST_CURVES: usize = 12;
const CURVE_POINTS: usize = 200;
const MARKS_PER_CURVE: usize = 6;
/// A logarithmic axis needs a floor.
const LEAST_LOSS: f64 = 1e-9;
/// On the map, gains within this many margins of zero stay pale.
const PALE_MARGINS: f64 = 3.0;
/// A larger map has no room for figures.
const MOST_LABELLED_SIZES: usize = 8;
const MOST_LABELLED_DEPTHS: usize = 16;
/// Where the columns times the letters of a score are more than this, the map's figures are set smaller.
const LARGE_LETTERS: usize = 30;

#[derive(Clone, Copy)]
struct Baseline<'a> {
    name: &'a str,
    score: f64,
}

/// The better linear baseline.
fn baseline(results: &Results) -> Option<Baseline<'_>> {
    let signed = |baseline: &Baseline| results.metric.sign() * baseline.score;
    results
        .baselines()
        .filter(|one| results.verdict.as_ref().is_none_or(|verdict| verdict.baseline == one.name))
        .filter_map(|one| Some(Baseline { name: &one.name, score: one.score? }))
        .min_by(|a, b| signed(b).total_cmp(&signed(a)))
}

/// A network's place on the map.
struct Tile {
    depth: usize,
    size: usize,
    score: f64,
    is_saved: bool,
}

fn tiles(results: &Results) -> Vec<Tile> {
    let tile = |one: &CandidateResult| {
        Some(Tile { depth: one.hidden.len(), size: one.size?, score: one.score?, is_saved: one.name == results.model })
    };
    results.networks().filter_map(tile).collect()
}

pub(in crate::report) fn map(results: &Results) -> Option<Figure> {
    let metric = results.metric;
    let tiles = Some(tiles(results)).filter(|tiles| tiles.len() > 1)?;
    let baseline = baseline(results);
    let worst = tiles.iter().map(|tile| metric.sign() * tile.score).reduce(f64::min)?;
    let reference = baseline.map_or(worst, |baseline| metric.sign() * baseline.score);
    let gain = |tile: &Tile| metric.sign() * tile.score - reference;
    let usual_margin = if metric.is_error() { metric.default_margin() * reference.abs() } else { 0.01 };
    let margin = results.verdict.as_ref().map_or(usual_margin, |verdict| verdict.margin);
    let full = tiles.iter().map(|tile| gain(tile).abs()).fold(PALE_MARGINS * margin, f64::max).max(f64::MIN_POSITIVE);

    let steps = |of: fn(&Tile) -> usize| Vec::from_iter(tiles.iter().map(of).collect::<BTreeSet<usize>>());
    let depths = steps(|tile| tile.depth);
    let sizes = steps(|tile| tile.size);
    let axis = |label: &str, values: &[usize]| Axis::names(label, values.iter().map(usize::to_string));
    let height = (64 * depths.len() as u32).clamp(90, 640);
    let layout = Layout::new(height, axis(prose::size_name(results), &sizes), axis("hidden layers", &depths));
    let letters = tiles.iter().map(|tile| metric.show(tile.score).len()).fold(6, usize::max);
    let text_size = if sizes.len() * letters > LARGE_LETTERS { TEXT_SIZE } else { 19 };
    let svg = layout.without_grid().draw(|canvas| {
        for tile in &tiles {
            let x = sizes.partition_point(|&size| size < tile.size) as f64;
            let y = (depths.len() - 1 - depths.partition_point(|&depth| depth < tile.depth)) as f64;
            let colour = if gain(tile) < 0.0 { VERMILION } else { BLUE };
            let strength = 0.06 + 0.6 * (gain(tile) / full).abs();
            canvas.block([[x + 0.02, y + 0.03], [x + 0.98, y + 0.97]], tint(colour, strength));
            if sizes.len() <= MOST_LABELLED_SIZES && depths.len() <= MOST_LABELLED_DEPTHS {
                let middle = [x + 0.5, y + 0.5];
                let star = if tile.is_saved { " *" } else { "" };
                canvas.text(middle, -8, &(metric.show(tile.score) + star), text_size, INK);
                if baseline.is_some() {
                    canvas.text(middle, 11, &metric.signed(gain(tile)), TEXT_SIZE, INK);
                }
            }
        }
    });
    let against = baseline.map_or_else(String::new, |Baseline { name, score }| {
        let name = name_in_words(name);
        let score = metric.show(score);
        format!(", and its gain over {name} ({score}). Blue is better than that and orange worse")
    });
    let star = if tiles.iter().any(|tile| tile.is_saved) { " A star marks the saved model." } else { "" };
    Some(Figure::new("map", format!("Each network's {metric}{against}.{star}"), svg))
}

struct Bar<'a> {
    candidate: &'a CandidateResult,
    /// Its low end, its mark and its high end.
    span: [f64; 3],
}

/// What a bar's mark stands for.
#[derive(Clone, Copy, PartialEq)]
enum Series {
    Network,
    Baseline,
    Saved,
    Additive,
    Ensemble,
}

impl Series {
    fn of(candidate: &CandidateResult, results: &Results) -> Self {
        match candidate.rung {
            _ if candidate.name == results.model => Self::Saved,
            _ if !candidate.members.is_empty() => Self::Ensemble,
            Rung::Linear => Self::Baseline,
            Rung::Additive => Self::Additive,
            Rung::Network => Self::Network,
        }
    }

    fn mark(self) -> Mark {
        Mark::nth(self as usize)
    }
}

pub(in crate::report) fn scores(results: &Results) -> Option<Figure> {
    let holds_out = results.scheme.holds_out();
    let metric = if holds_out { results.metric } else { results.task.usual_metric() };
    let span = |one: &CandidateResult| {
        if !holds_out {
            return one.accuracy_range.or(one.rmse_range);
        }
        one.score.map(|score| one.interval.map_or([score; 3], |[low, high]| [low, score, high]))
    };
    let bars = results.candidates.iter().filter_map(|candidate| Some(Bar { candidate, span: span(candidate)? }));
    let series = |candidate: &CandidateResult| Series::of(candidate, results);
    // Only networks are left out of a long list, so that it still ends with the ensemble.
    let bars = bars.enumerate().filter(|(index, bar)| *index < MOST_BARS || series(bar.candidate) != Series::Network);
    let bars: Vec<Bar> = bars.map(|(_, bar)| bar).collect();
    bars.first()?;
    let label = format!("{metric} ({} is better)", prose::better(metric));
    let x = Axis::around(&label, bars.iter().flat_map(|bar| bar.span), score_ticks(metric));
    let y = Axis::names("", bars.iter().map(|bar| prose::label(&bar.candidate.name)));
    let layout = Layout::new(21 * bars.len().max(4) as u32, x, y);
    let svg = layout.draw(|canvas| {
        if let Some(Baseline { score, .. }) = baseline(results).filter(|_| metric == results.metric) {
            canvas.dashes([[score, 0.0], [score, bars.len() as f64]], GREY);
        }
        for (index, bar) in bars.iter().enumerate() {
            let [low, middle, high] = bar.span;
            let y = (bars.len() - index) as f64 - 0.5;
            let mark = series(bar.candidate).mark();
            canvas.line([[low, y], [high, y]], mark.colour, 2);
            canvas.marks(mark, [[middle, y]], 50, 1.0);
        }
    });
    let caption = if holds_out {
        "Every model's held-out score, with its 95% interval. All were scored on the same rows, so their differences are known better than these bars suggest."
    } else {
        "Median, worst and best seed on the training rows."
    };
    Some(Figure::new("scores", format!("{caption} The green triangle is the saved model."), svg))
}

/// Epochs against the logarithm of the loss, averaged over runs of epochs.
fn thinned(history: &[f32]) -> Vec<Point> {
    let step = history.len().div_ceil(CURVE_POINTS);
    let point = |(index, losses): (usize, &[f32])| {
        let loss = f64::from(losses.iter().sum::<f32>()) / losses.len() as f64;
        [(index * step) as f64 + (losses.len() + 1) as f64 / 2.0, loss.max(LEAST_LOSS).log10()]
    };
    history.chunks(step).enumerate().map(point).collect()
}

pub(in crate::report) fn learning_curves(results: &Results) -> Option<Figure> {
    let trained = || results.networks().filter(|one| !one.history.is_empty()).take(MOST_CURVES);
    let curves: Vec<Vec<Point>> = trained().map(|one| thinned(&one.history)).collect();
    curves.first()?;
    let along = |axis: usize| curves.iter().flatten().map(move |point| point[axis]);
    let x = Axis::around("epoch", along(0), Ticks::Numbers);
    let y = Axis::around("training loss", along(1), Ticks::Log);
    let svg = Layout::new(280, x, y).with_series(trained().map(|one| prose::label(&one.name))).draw(|canvas| {
        for (series, points) in curves.iter().enumerate() {
            let mark = Mark::nth(series);
            canvas.line(points.iter().copied(), mark.colour, 1);
            canvas.marks(mark, points.iter().rev().step_by(points.len().div_ceil(MARKS_PER_CURVE)).copied(), 32, 1.0);
        }
    });
    let meaning = match results.task {
        Task::Classification => "It includes any dropout and label smoothing.",
        Task::Regression => "It is on the standardised target, and includes any dropout.",
    };
    let caption = format!(
        "The training loss, averaged over runs, on a logarithmic scale. A run that has ended keeps its last loss. {meaning}"
    );
    Some(Figure::new("learning-curves", caption, svg))
}
