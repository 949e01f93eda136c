//! The figures that show rows, exact regions, and boundaries or contours on a plane.

use super::{Figure, LEAST_SQUARES, row_size, rows_shown};
use crate::config::Task;
use crate::geometry::{Partition, Point, Segment};
use crate::report::canvas::{Axis, Canvas, INK, Layout, LegendEntry, Mark, Ticks};
use crate::report::numerals::{MOST_DIGITS, short};
use crate::report::prose;
use crate::results::{Results, Scatter};
use crate::summaries::mean;
use crate::wording::{counted, quoted, shortened};

const HEIGHT: u32 = 340;
/// Marks differ for this many classes.
const MOST_IN_LEGEND: usize = 28;
const MOST_IN_PANEL_LEGEND: usize = 12;
/// So many classes are too many to look up in a legend, and few enough to name where they lie.
const NAMED_CLASSES: std::ops::RangeInclusive<usize> = 8..=60;

/// The classes, or the bands of the target.
fn zones(results: &Results) -> Vec<LegendEntry> {
    if results.task == Task::Classification {
        let classes = results.classes.iter().enumerate();
        return classes.map(|(class, name)| LegendEntry { mark: Mark::nth(class), name: name.clone() }).collect();
    }
    let levels: Vec<String> = results.pictures.levels.iter().map(|&level| short(level, MOST_DIGITS)).collect();
    let highest = levels.last().map_or_else(|| "all values".into(), |level| format!("over {level}"));
    let names = levels.iter().map(|level| format!("up to {level}")).chain([highest]);
    names.enumerate().map(|(band, name)| LegendEntry { mark: Mark::on_ramp(band, levels.len() + 1), name }).collect()
}

impl Scatter {
    fn shown(&self, [u, v]: Point) -> Point {
        [self.axes[0].shown(u), self.axes[1].shown(v)]
    }

    fn layout(&self, results: &Results, most_classes: usize) -> Layout {
        let [x, y] = [0_usize, 1].map(|index| {
            let axis = &self.axes[index];
            Axis::new(&axis.name, self.window[index].map(|end| axis.shown(end)), Ticks::Numbers)
        });
        let legend = if results.classes.len() <= most_classes { zones(results) } else { Vec::new() };
        Layout { legend, ..Layout::new(HEIGHT, x, y).without_grid() }
    }

    fn rows_in(&self, zone: usize) -> impl Iterator<Item = Point> {
        self.rows.iter().filter(move |row| row.zone == zone).map(|row| self.shown(row.point))
    }

    /// Rare classes go on top.
    fn draw_rows(&self, canvas: &mut Canvas, results: &Results) {
        let zones = zones(results);
        let mut order: Vec<usize> = (0..zones.len()).collect();
        order.sort_by_key(|&zone| std::cmp::Reverse(results.data.classes.get(zone).map(|(_, rows)| *rows)));
        for zone in order {
            canvas.marks(zones[zone].mark, self.rows_in(zone), row_size(self.rows.len()), 0.8);
        }
    }

    fn draw_segments(&self, canvas: &mut Canvas, segments: &[Segment], attributes: &str) {
        canvas.outlines(segments.iter().map(|ends| ends.map(|end| self.shown(end))), attributes);
    }

    fn draw_partition(&self, canvas: &mut Canvas, partition: &Partition, results: &Results) {
        // Bands are told apart by their shade alone, and have many more borders than classes do.
        let has_classes = results.task == Task::Classification;
        let fill_opacity = if has_classes { 0.16 } else { 0.6 };
        let border_width = if has_classes { 15 } else { 9 };
        for (zone, entry) in zones(results).into_iter().enumerate() {
            let cells = partition.cells.iter().filter(|cell| cell.zone == zone);
            let outlines = cells.map(|cell| cell.polygon.0.iter().map(|&corner| self.shown(corner)));
            canvas.outlines(outlines, &format!(r#"fill="{}" fill-opacity="{fill_opacity}""#, entry.mark.css()));
        }
        // The more cuts there are, the fainter each is drawn.
        let opacity = (6.0 / (partition.regions() as f64).powf(0.35)).min(0.6);
        for (cuts, layer) in partition.cuts.iter().zip(1_usize..) {
            let style =
                format!(r##"data-layer="{layer}" stroke="#555" stroke-width="5" stroke-opacity="{opacity:.2}""##);
            self.draw_segments(canvas, cuts, &style);
        }
        self.draw_rows(canvas, results);
        let style = format!(r##"stroke="#111" stroke-width="{border_width}" stroke-linecap="round""##);
        self.draw_segments(canvas, &partition.boundary, &style);
    }
}

pub(in crate::report) fn canonical(results: &Results) -> Option<Figure> {
    let scatter = results.pictures.canonical.as_ref()?;
    let svg = scatter.layout(results, MOST_IN_LEGEND).draw(|canvas| {
        scatter.draw_rows(canvas, results);
        if !NAMED_CLASSES.contains(&results.classes.len()) {
            return;
        }
        for (class, name) in results.classes.iter().enumerate() {
            if let [Some(x), Some(y)] = [0_usize, 1].map(|axis| mean(scatter.rows_in(class).map(|point| point[axis]))) {
                canvas.text([x, y], 0, &shortened(name, 10), 19, INK);
            }
        }
    });
    let colours = match results.task {
        Task::Classification => String::new(),
        Task::Regression => format!(" and coloured by {}", quoted(prose::target_name(results))),
    };
    let rows = rows_shown(scatter.rows.len(), results.rows);
    let caution = flattery(results);
    Some(Figure::new("canonical", format!("{rows}, projected onto the canonical plane{colours}.{caution}"), svg))
}

/// Each drawn model's boundaries, or its surface.
pub(in crate::report) fn slices(results: &Results) -> Vec<Figure> {
    let Some(slice) = &results.pictures.slice else { return Vec::new() };
    let scatter = &slice.scatter;
    let figures = slice.panels.iter().map(|panel| {
        let partition = &panel.drawing;
        let layout = scatter.layout(results, MOST_IN_PANEL_LEGEND);
        let svg = layout.draw(|canvas| scatter.draw_partition(canvas, partition, results));
        let network = panel.network.as_deref();
        let kind = if results.task == Task::Classification { "boundary" } else { "surface" };
        Figure::new(&format!("{kind}-{}", network.unwrap_or("cca")), caption(results.task, network, partition), svg)
    });
    figures.collect()
}

fn caption(task: Task, network: Option<&str>, partition: &Partition) -> String {
    let regions = counted(partition.regions(), "region");
    let pieces = counted(partition.boundary.len(), "boundary piece");
    match (task, network.map(prose::title)) {
        (Task::Classification, Some(name)) => format!("{name}: {regions}, {pieces}."),
        (Task::Classification, None) => format!("Linear CCA: {pieces}."),
        (Task::Regression, Some(name)) => format!("{name}: {regions}, with a flat piece of the surface on each."),
        (Task::Regression, None) => format!("{LEAST_SQUARES}: one plane."),
    }
}

/// A sentence to append, where the rows are few for the columns.
fn flattery(results: &Results) -> &'static str {
    const ROWS_PER_FEATURE: usize = 10;
    if results.rows < ROWS_PER_FEATURE * results.features.len() {
        " The plane was fitted to these few rows, so it sorts them better than it would new ones."
    } else {
        ""
    }
}

/// What the reader must know of the slice.
pub(in crate::report) fn slice_note(results: &Results) -> Option<String> {
    let scatter = &results.pictures.slice.as_ref()?.scatter;
    let rows = rows_shown(scatter.rows.len(), results.rows);
    if scatter.is_whole_space {
        return Some(format!("The table has two features, so this is the whole space. {rows} are shown."));
    }
    let caution = match results.task {
        Task::Classification => "lie on the wrong side of a boundary here and still be classified rightly",
        Task::Regression => "differ in colour from the surface here and still be predicted well",
    };
    let rows = rows.to_lowercase();
    Some(format!(
        "This is a slice along the canonical plane. The points are projections ({rows}), so a row may {caution}.{}",
        flattery(results)
    ))
}
