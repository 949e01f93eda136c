//! The figures that show rows and exact boundaries on a plane.

use super::canvas::{Axis, Canvas, Figure, INK, Layout, Mark, Ticks};
use crate::evaluate::mean;
use crate::geometry::{Partition, Point};
use crate::results::{Results, Scatter};
use crate::wording::{counted, shortened};

/// Marks differ for this many classes.
const MOST_IN_LEGEND: usize = 28;

impl Scatter {
    fn shown(&self, point: Point) -> Point {
        [0, 1].map(|axis| self.axes[axis].1 + self.axes[axis].2 * point[axis])
    }

    fn layout(&self, classes: &[String], most_in_legend: usize) -> Layout {
        let corners = [0, 1].map(|end| self.shown([self.window[0][end], self.window[1][end]]));
        let [x, y] =
            [0, 1].map(|axis| Axis::new(&self.axes[axis].0, [corners[0][axis], corners[1][axis]], Ticks::Numbers));
        let legend = classes
            .iter()
            .filter(|_| classes.len() <= most_in_legend)
            .enumerate()
            .map(|(class, name)| (Mark(class), name.clone()));
        Layout { has_grid: false, legend: legend.collect(), ..Layout::new(390, x, y) }
    }

    fn of_class(&self, class: usize) -> impl Iterator<Item = Point> {
        self.points.iter().filter(move |(own, _)| *own == class).map(|(_, point)| self.shown(*point))
    }

    /// Rare classes go on top.
    fn draw_rows(&self, canvas: &mut Canvas, results: &Results) {
        let mut classes: Vec<usize> = (0..results.classes.len()).collect();
        classes.sort_by_key(|&class| std::cmp::Reverse(results.data.classes[class].1));
        let size = if self.points.len() > 400 { 19 } else { 28 };
        classes.into_iter().for_each(|class| canvas.marks(Mark(class), self.of_class(class), size, 0.8));
    }

    fn rows_shown(&self, results: &Results) -> String {
        match self.points.len() {
            shown if shown < results.rows => format!("{shown} of the {} rows", results.rows),
            all => format!("All {all} rows"),
        }
    }
}

pub(super) fn canonical(results: &Results) -> Option<Figure> {
    let scatter = results.slice.as_ref()?.canonical.as_ref()?;
    let svg = scatter.layout(&results.classes, MOST_IN_LEGEND).draw(|canvas| {
        scatter.draw_rows(canvas, results);
        for (class, name) in results.classes.iter().enumerate().filter(|_| (8..=60).contains(&results.classes.len())) {
            if let [Some(x), Some(y)] = [0, 1].map(|axis| mean(scatter.of_class(class).map(|point| point[axis]))) {
                canvas.text(([x, y], 0), &shortened(name, 10), 19, INK);
            }
        }
    });
    Some(Figure {
        name: "canonical".into(),
        caption: format!("{}, projected onto the canonical plane.", scatter.rows_shown(results)),
        svg,
    })
}

pub(super) fn boundaries(results: &Results) -> Vec<Figure> {
    let Some(slice) = &results.slice else { return Vec::new() };
    let panel = |(name, partition): &(String, Partition)| {
        let scatter = &slice.plane;
        let svg =
            scatter.layout(&results.classes, 7).draw(|canvas| draw_partition(canvas, scatter, partition, results));
        let pieces = counted(partition.boundary.len(), "boundary piece");
        let (stem, caption) = match partition.regions_by_layer().last() {
            Some(&regions) => (name.as_str(), format!("{name}: {}, {pieces}.", counted(regions, "region"))),
            None => ("cca", format!("{name}: {pieces}.")),
        };
        Figure { name: format!("boundary-{stem}"), caption, svg }
    };
    slice.panels.iter().map(panel).collect()
}

/// What the reader must know of the slice.
pub(super) fn slice_note(results: &Results) -> Option<String> {
    let plane = &results.slice.as_ref()?.plane;
    let rows = plane.rows_shown(results);
    Some(match plane.is_whole_space {
        true => format!("The table has two features, so this is the whole space. {rows} are shown."),
        false => format!(
            "This is a slice along the canonical plane. The points are projections ({}), so a row may lie on the wrong side of a boundary here and still be classified rightly.",
            rows.to_lowercase()
        ),
    })
}

fn draw_partition(canvas: &mut Canvas, scatter: &Scatter, partition: &Partition, results: &Results) {
    for class in 0..results.classes.len() {
        let cells = partition.cells.iter().filter(|(own, _)| *own == class);
        let cells: Vec<Vec<Point>> =
            cells.map(|(_, cell)| cell.0.iter().map(|&point| scatter.shown(point)).collect()).collect();
        canvas
            .outlines(cells.iter().map(Vec::as_slice), &format!(r#"fill="{}" fill-opacity="0.16""#, Mark(class).css()));
    }
    let segments = |canvas: &mut Canvas, segments: &[[Point; 2]], attributes: String| {
        let shown: Vec<[Point; 2]> = segments.iter().map(|ends| ends.map(|end| scatter.shown(end))).collect();
        canvas.outlines(shown.iter().map(|ends| &ends[..]), &attributes);
    };
    // The more cuts there are, the fainter each is drawn.
    let opacity = (6.0 / (partition.cuts.iter().map(Vec::len).sum::<usize>() as f64 + 1.0).powf(0.35)).min(0.6);
    for (layer, cuts) in partition.cuts.iter().enumerate() {
        segments(
            canvas,
            cuts,
            format!(r##"data-layer="{}" stroke="#555" stroke-width="5" stroke-opacity="{opacity:.2}""##, layer + 1),
        );
    }
    scatter.draw_rows(canvas, results);
    segments(canvas, &partition.boundary, r##"stroke="#111" stroke-width="15" stroke-linecap="round""##.into());
}
