//! The figures that show scores.

use std::collections::BTreeSet;

use plotters::style::{RGBColor, WHITE};

use super::canvas::{Axis, Canvas, Figure, GREY, INK, Layout, Mark, PALETTE, Ticks};
use super::{prose, tables};
use crate::config::Metric;
use crate::geometry::tangent_polygon_error;
use crate::results::{CandidateResult, Results};

const MOST_BARS: usize = 40;
const MOST_CURVES: usize = 12;
const CURVE_POINTS: usize = 200;

fn figure(name: &str, caption: impl Into<String>, svg: String) -> Option<Figure> {
    Some(Figure { name: name.into(), caption: caption.into(), svg })
}

/// From white at 0 to the colour itself at 1.
fn tint(RGBColor(red, green, blue): RGBColor, strength: f64) -> RGBColor {
    let [red, green, blue] =
        [red, green, blue].map(|part| (255.0 - strength.clamp(0.0, 1.0) * f64::from(255 - part)) as u8);
    RGBColor(red, green, blue)
}

fn score_ticks(metric: Metric) -> Ticks {
    if metric.unit().is_empty() { Ticks::Numbers } else { Ticks::Percent }
}

/// The better linear baseline, with its deciding score.
fn baseline(results: &Results) -> Option<(&str, f64)> {
    let linear = results.candidates.iter().filter(|one| one.hidden.is_empty());
    let named = linear.filter(|one| results.verdict.as_ref().is_none_or(|verdict| verdict.baseline == one.name));
    let signed = |score: f64| results.metric.sign() * score;
    named.filter_map(|one| Some((one.name.as_str(), one.score?))).min_by(|a, b| signed(b.1).total_cmp(&signed(a.1)))
}

pub(super) fn map(results: &Results) -> Option<Figure> {
    let placed = || results.networks().filter_map(|one| Some((one.hidden.len(), one.size?, one.score?, one)));
    let depths: Vec<usize> = placed().map(|place| place.0).collect::<BTreeSet<_>>().into_iter().collect();
    let sizes: Vec<usize> = placed().map(|place| place.1).collect::<BTreeSet<_>>().into_iter().collect();
    let metric = results.metric;
let baseline = baseline(results);
    let worst = placed().map(|place| metric.sign() * place.2).reduce(f64::min)?;
    let gain = |score: f64| metric.sign() * score - baseline.map_or(worst, |(_, base)| metric.sign() * base);
    // Gains within a few margins of zero stay pale.
    let full = placed()
        .map(|place| gain(place.2).abs())
        .fold(3.0 * results.verdict.as_ref().map_or(0.01, |verdict| verdict.margin), f64::max);
    let axis = |label, values: &[usize]| Axis::names(label, values.iter().map(usize::to_string));
    let layout = Layout::new(
        (64 * depths.len() as u32).clamp(90, 640),
        axis(prose::size_name(results), &sizes),
        axis("hidden layers", &depths),
    );
    let svg = Layout { has_grid: false, ..layout }.draw(|canvas| {
        for (depth, size, score, one) in placed() {
            let [x, y] = [
                sizes.partition_point(|&other| other < size),
                depths.len() - 1 - depths.partition_point(|&other| other < depth),
            ]
            .map(|at| at as f64);
            let strength = (gain(score) / full).abs();
            canvas.block(
                [[x + 0.02, y + 0.03], [x + 0.98, y + 0.97]],
                tint(PALETTE[if gain(score) < 0.0 { 5 } else { 0 }], 0.06 + 0.6 * strength),
            );
            if sizes.len() <= 8 && depths.len() <= 16 {
                let middle = [x + 0.5, y + 0.5];
let star = if one.name == results.model { " *" } else { "" };
                canvas.text((middle, -8), &(metric.show(score) + star), if sizes.len() > 5 { 15 } else { 19 }, INK);
                baseline.iter().for_each(|_| canvas.text((middle, 11), &metric.signed(gain(score)), 15, INK));
            }
        }
    });
    let against = baseline.map(|(name, score)| {
        format!(
            ", and its gain over {name} ({}). Blue is better than that linear baseline and orange worse",
            metric.show(score)
        )
    });
    figure("map", format!("Each network's {metric}{}. A star marks the saved model.", against.unwrap_or_default()), svg)
}

pub(super) fn scores(results: &Results) -> Option<Figure> {
    let metric = if results.is_resubstitution() { Metric::Accuracy } else { results.metric };
    let span = |one: &CandidateResult| match results.is_resubstitution() {
        true => one.accuracy_range,
        false => one.score.map(|score| one.interval.map_or([score; 3], |[low, high]| [low, score, high])),
    };
    let shown: Vec<_> = results.candidates.iter().filter_map(|one| Some((one, span(one)?))).take(MOST_BARS).collect();
    let x = Axis::around(&metric.to_string(), shown.iter().flat_map(|(_, span)| *span), score_ticks(metric));
    let mut layout =
        Layout::new(22 * shown.len().max(4) as u32, x, Axis::names("", shown.iter().map(|(one, _)| &one.name)));
    layout.legend = ["network", "baseline", "saved model"]
        .into_iter()
        .enumerate()
        .map(|(index, name)| (Mark(index), name.into()))
        .collect();
    let svg = layout.draw(|canvas| {
        if let Some((_, score)) = baseline(results).filter(|_| metric == results.metric) {
            canvas.dashes(vec![[score, 0.0], [score, shown.len() as f64]], GREY);
        }
        for (index, (one, [low, middle, high])) in shown.iter().enumerate() {
            let y = (shown.len() - index) as f64 - 0.5;
let mark = Mark(if one.name == results.model { 2 } else { usize::from(one.hidden.is_empty()) });
            canvas.line([[*low, y], [*high, y]], mark.colour(), 2);
            canvas.marks(mark, [[*middle, y]], 50, 1.0);
        }
    });
    let bars = if results.is_resubstitution() {
        "Median, worst and best seed on the training rows."
    } else {
        "Held-out scores with 95% intervals. The candidates share their splits, so their differences are known better than the bars suggest."
    };
    figure("scores", bars, svg)
}

pub(super) fn learning_curves(results: &Results) -> Option<Figure> {
    let thinned = |history: &[f32]| {
        let step = history.len().div_ceil(CURVE_POINTS);
        let point = |(index, losses): (usize, &[f32])| {
            let loss = f64::from(losses.iter().sum::<f32>()) / losses.len() as f64;
            [(index * step) as f64 + (losses.len() + 1) as f64 / 2.0, loss.max(1e-9).log10()]
        };
        history.chunks(step).enumerate().map(point).collect::<Vec<_>>()
    };
    let trained = results.networks().filter(|one| !one.history.is_empty());
    let curves: Vec<_> = trained.take(MOST_CURVES).map(|one| (one.name.clone(), thinned(&one.history))).collect();
    curves.first()?;
    let along = |axis: usize| curves.iter().flat_map(|(_, points)| points).map(move |point| point[axis]);
    let mut layout = Layout::new(
        280,
        Axis::around("epoch", along(0), Ticks::Numbers),
        Axis::around("training loss", along(1), Ticks::Log),
    );
    layout.legend = curves.iter().enumerate().map(|(index, (name, _))| (Mark(index), name.clone())).collect();
    let svg = layout.draw(|canvas| {
        for (index, (_, points)) in curves.iter().enumerate() {
            canvas.line(points.iter().copied(), Mark(index).colour(), 1);
            canvas.marks(Mark(index), points.iter().rev().step_by(points.len().div_ceil(6)).copied(), 32, 1.0);
        }
    });
    figure(
        "learning-curves",
        "The training loss, averaged over runs, on a logarithmic scale. It includes any dropout and label smoothing.",
        svg,
    )
}

pub(super) fn confusion(results: &Results) -> Option<Figure> {
    let model = results.candidate(&results.model).filter(|model| model.confusion.len() <= tables::MOST_CLASSES)?;
    let classes = model.confusion.len();
    let layout = Layout::new(
        (50 * classes as u32).clamp(200, 400),
        Axis::names("predicted", &results.classes),
        Axis::names("true", &results.classes),
    );
    let digits = model.confusion.iter().flatten().max()?.to_string().len();
    let size = ((680 / (classes * digits)).min(380 / classes) as u32).min(18);
    let svg = Layout { has_grid: false, ..layout }.draw(|canvas| {
        for (truth, row) in model.confusion.iter().enumerate() {
            for (predicted, &count) in row.iter().enumerate().filter(|(_, count)| **count > 0 || classes <= 10) {
                let x = predicted as f64;
let y = (classes - 1 - truth) as f64;
let share = count as f64 / row.iter().sum::<usize>().max(1) as f64;
                canvas.block([[x, y], [x + 1.0, y + 1.0]], tint(PALETTE[0], share.sqrt()));
                canvas.text(([x + 0.5, y + 0.5], 0), &count.to_string(), size, if share > 0.55 { WHITE } else { INK });
            }
        }
    });
    figure("confusion", tables::confusion_title(results, model) + ". Shading is the share of each true class.", svg)
}

/// A square from 0 to 1 with its diagonal, and something for each featured candidate.
fn against_diagonal(
    results: &Results,
    [x, y]: [&str; 2],
    paint: impl Fn(&mut Canvas, Mark, &crate::Curves),
) -> Option<String> {
    results.curves.first()?;
    let [x, y] = [x, y].map(|label| Axis::new(label, [-0.02, 1.02], Ticks::Numbers));
    let legend = results.curves.iter().enumerate().map(|(index, curves)| (Mark(index), curves.name.clone())).collect();
    Some(Layout { legend, ..Layout::new(320, x, y) }.draw(|canvas| {
        canvas.dashes(vec![[0.0; 2], [1.0; 2]], GREY);
        results.curves.iter().enumerate().rev().for_each(|(index, curves)| paint(canvas, Mark(index), curves));
    }))
}

pub(super) fn roc(results: &Results) -> Option<Figure> {
    let svg = against_diagonal(results, ["false positive rate", "true positive rate"], |canvas, mark, curves| {
        let points = curves
            .roc
            .iter()
            .enumerate()
            .map(|(index, &rate)| [index as f64 / (curves.roc.len() - 1) as f64, rate.into()]);
        canvas.line([[0.0; 2]].into_iter().chain(points), mark.colour(), 2);
    })?;
    let averaged =
        if results.classes.len() > 2 { ", each class against the rest and averaged over classes" } else { "" };
    figure("roc", format!("ROC curves on held-out rows{averaged}."), svg)
}

pub(super) fn calibration(results: &Results) -> Option<Figure> {
    let svg = against_diagonal(results, ["stated probability", "observed frequency"], |canvas, mark, curves| {
        canvas.line(curves.calibration.iter().map(|bin| [bin.stated, bin.observed]), mark.colour(), 1);
        curves.calibration.iter().for_each(|bin| {
            canvas.marks(mark, [[bin.stated, bin.observed]], 20 + (70.0 * bin.share.sqrt()) as i32, 0.85)
        });
    })?;
    let class = if results.classes.len() > 2 { "predicted" } else { "positive" };
    figure(
        "calibration",
        format!(
            "Calibration of the {class} class on held-out rows. Larger marks hold more rows; the diagonal is ideal."
        ),
        svg,
    )
}

pub(super) fn importance(results: &Results) -> Option<Figure> {
    let shown = results.importance.get(..results.importance.len().min(20)).filter(|shown| !shown.is_empty())?;
    let label = format!("{} {}", results.metric, if results.metric == Metric::LogLoss { "added" } else { "lost" });
    let x = Axis::around(&label, shown.iter().map(|one| one.score_lost).chain([0.0]), score_ticks(results.metric));
    let svg = Layout::new(20 * shown.len().max(5) as u32, x, Axis::names("", shown.iter().map(|one| &one.column)))
        .draw(|canvas| {
            for (index, one) in shown.iter().enumerate() {
                let top = (shown.len() - index) as f64;
                canvas.block([[0.0, top - 0.2], [one.score_lost, top - 0.8]], PALETTE[0]);
            }
        });
    figure(
        "importance",
        format!(
            "Permutation importance for {} on held-out rows. Columns that carry the same information hide each other.",
            results.model
        ),
        svg,
    )
}

pub(super) fn circle(results: &Results) -> Option<Figure> {
    let fits = results.networks().filter_map(|one| Some((one.hidden.len(), one.geometry.as_ref()?.circle?)));
    let points: Vec<_> = fits
        .filter(|(_, fit)| fit.pieces > 0.0)
        .map(|(depth, fit)| (depth, [fit.pieces.log10(), fit.area.log10()]))
        .collect();
    let most = points.iter().map(|(_, point)| point[0]).reduce(f64::max)?.max(1.0);
    let along = (0..=50).map(|step| 0.5 + (most - 0.5) * f64::from(step) / 50.0);
    let tangents: Vec<_> = along.filter_map(|x| Some([x, tangent_polygon_error(10_f64.powf(x))?.log10()])).collect();
    let all = |axis: usize| points.iter().map(|(_, point)| point).chain(&tangents).map(move |point| point[axis]);
    let depths: BTreeSet<usize> = points.iter().map(|(depth, _)| *depth).collect();
    let mut layout = Layout::new(
        320,
        Axis::around("straight pieces", all(0), Ticks::Log),
        Axis::around("area between boundary and circle", all(1), Ticks::Log),
    );
    layout.legend = depths.iter().map(|&depth| (Mark(depth - 1), crate::wording::counted(depth, "layer"))).collect();
    let svg = layout.draw(|canvas| {
        canvas.dashes(tangents.clone(), INK);
        points.iter().for_each(|&(depth, point)| canvas.marks(Mark(depth - 1), [point], 45, 0.9));
    });
    figure(
        "curved-surface",
        "Each network's exact error against its number of pieces. The dashed line is that of as many evenly spaced tangents.",
        svg,
    )
}
