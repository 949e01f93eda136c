//! Predicted numbers against the true ones, and against a table's only feature.

use super::{Figure, LEAST_SQUARES, USUAL_HEIGHT, row_size, rows_shown};
use crate::geometry::Point;
use crate::report::canvas::{Axis, INK, Layout, Mark, Ticks};
use crate::report::performance::Performance;
use crate::report::prose;
use crate::results::Results;
use crate::wording::counted;

const ROW_OPACITY: f64 = 0.55;
/// More kinks than this are marked smaller.
const MANY_KINKS: usize = 60;

fn along(points: &[Point], axis: usize) -> impl Iterator<Item = f64> {
    points.iter().map(move |point| point[axis])
}

/// `None` if there are no values.
fn extent(values: impl Iterator<Item = f64>) -> Option<[f64; 2]> {
    values.map(|value| [value; 2]).reduce(|[low, high], [value, _]| [low.min(value), high.max(value)])
}

/// Rows, with a dashed line where perfect predictions would lie.
fn against_ideal(x: Axis, y: Axis, rows: &[Point], ideal: [Point; 2]) -> String {
    Layout::new(USUAL_HEIGHT, x, y).draw(|canvas| {
        canvas.marks(Mark::nth(0), rows.iter().copied(), row_size(rows.len()), ROW_OPACITY);
        canvas.dashes(ideal, INK);
    })
}

pub(in crate::report) fn predicted(performance: &Performance) -> Option<Figure> {
    let rows: Vec<Point> = performance.predictions.iter().map(|row| [row.observed, row.predicted]).collect();
    let ends = extent(rows.iter().flatten().copied())?;
    let [x, y] = ["observed", "predicted"].map(|label| Axis::around(label, ends, Ticks::Numbers));
    let svg = against_ideal(x, y, &rows, ends.map(|end| [end; 2]));
    let caption = format!(
        "Predicted against observed for {}, on {} {}. The diagonal is ideal.",
        performance.model,
        rows.len(),
        performance.rows
    );
    Some(Figure::new("predicted", caption, svg))
}

pub(in crate::report) fn residuals(performance: &Performance) -> Option<Figure> {
    let predictions = performance.predictions.iter();
    let rows: Vec<Point> = predictions.map(|row| [row.predicted, row.observed - row.predicted]).collect();
    let ends = extent(along(&rows, 0))?;
    let x = Axis::around("predicted", ends, Ticks::Numbers);
    let y = Axis::around("observed less predicted", along(&rows, 1).chain([0.0]), Ticks::Numbers);
    let svg = against_ideal(x, y, &rows, ends.map(|end| [end, 0.0]));
    let caption = "Residuals on the same rows. A bend shows a shape that the model misses, and a fan shows errors that grow with the prediction.";
    Some(Figure::new("residuals", caption, svg))
}

/// Each drawn model's polyline over the rows.
pub(in crate::report) fn profiles(results: &Results) -> Vec<Figure> {
    let Some(profile) = &results.pictures.profile else { return Vec::new() };
    let feature = results.features.first().map_or("feature", String::as_str);
    let rows = &profile.rows;
    // All panels share their axes, so that they can be compared.
    let vertices = profile.panels.iter().flat_map(|panel| &panel.drawing);
    let everything: Vec<Point> = rows.iter().chain(vertices).copied().collect();
    let figures = profile.panels.iter().map(|panel| {
        let polyline = &panel.drawing;
        let kinks = &polyline[1..polyline.len() - 1];
        let x = Axis::around(feature, along(&everything, 0), Ticks::Numbers);
        let y = Axis::around(prose::target_name(results), along(&everything, 1), Ticks::Numbers);
        let svg = Layout::new(USUAL_HEIGHT, x, y).with_series(["row", "kink"]).draw(|canvas| {
            canvas.marks(Mark::nth(0), rows.iter().copied(), row_size(rows.len()), ROW_OPACITY);
            canvas.outlines([polyline.iter().copied()], r##"fill="none" stroke="#111" stroke-width="18""##);
            canvas.marks(Mark::nth(1), kinks.iter().copied(), if kinks.len() > MANY_KINKS { 18 } else { 34 }, 1.0);
        });
        let network = panel.network.as_deref();
        let caption = format!(
            "{}: {}. {} are shown.",
            network.map_or(LEAST_SQUARES.into(), prose::title),
            counted(kinks.len() + 1, "straight piece"),
            rows_shown(rows.len(), results.rows)
        );
        Figure::new(&format!("curve-{}", network.unwrap_or("cca")), caption, svg)
    });
    figures.collect()
}
