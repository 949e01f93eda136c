//! One look for every figure, over `plotters`.

mod axis;
mod layout;
mod mark;

use std::fmt::Write;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub(super) use self::axis::{Axis, Ticks};
pub(super) use self::layout::{Layout, LegendEntry};
pub(super) use self::mark::{BLUE, GREY, INK, Mark, VERMILION, tint};
use crate::geometry::Point;

/// Dense paths are written in whole tenths of a pixel.
const FINE: f64 = 10.0;
/// In pixels.
pub(super) const TEXT_SIZE: u32 = 15;
const LETTER_WIDTH: u32 = 7;
/// In letters, on an axis or in a legend.
const LONGEST_NAME: usize = 24;

/// Points are values along the axes.
pub(super) struct Canvas<'a, 'b> {
    root: &'a DrawingArea<SVGBackend<'b>, Shift>,
    chart: ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>,
    x: &'a Axis,
    y: &'a Axis,
    /// Thousands of marks and segments as a few compact paths, which `plotters` would write as an element each.
    dense: String,
}

fn drawn<T, E: std::fmt::Debug>(outcome: Result<T, E>) -> T {
    outcome.expect("drawing into a string cannot fail")
}

fn font(size: u32) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK)
}

impl Canvas<'_, '_> {
    fn place(&self, [x, y]: Point) -> (f64, f64) {
        (self.x.place(x), self.y.place(y))
    }

    fn places(&self, points: impl IntoIterator<Item = Point>) -> Vec<(f64, f64)> {
        points.into_iter().map(|point| self.place(point)).collect()
    }

    /// Of a point that is already placed.
    fn pixel(&self, [x, y]: Point) -> (i32, i32) {
        self.chart.backend_coord(&(x, y))
    }

    fn fine(&self, point: Point) -> [i32; 2] {
        let (x, y) = self.place(point);
        let (across, down) = self.chart.plotting_area().get_pixel_range();
        let [left, right] = self.x.range;
        let [bottom, top] = self.y.range;
        let along = |share: f64, pixels: std::ops::Range<i32>| {
            ((f64::from(pixels.start) + share * f64::from(pixels.end - 1 - pixels.start)) * FINE).round() as i32
        };
        [along((x - left) / (right - left), across), along((top - y) / (top - bottom), down)]
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = Point>, colour: RGBColor, width: u32) {
        let series = LineSeries::new(self.places(points), colour.stroke_width(width));
        drawn(self.chart.draw_series(series));
    }

    pub fn dashes(&mut self, points: impl IntoIterator<Item = Point>, colour: RGBColor) {
        let series = DashedLineSeries::new(self.places(points), 5, 4, colour.stroke_width(1));
        drawn(self.chart.draw_series(series));
    }

    pub fn block(&mut self, corners: [Point; 2], colour: RGBColor) {
        let corners = corners.map(|corner| self.place(corner));
        drawn(self.chart.draw_series([Rectangle::new(corners, colour.filled())]));
    }

    /// Centred on a point, and then moved `down` by some pixels.
    pub fn text(&self, at: Point, down: i32, text: &str, size: u32, colour: RGBColor) {
        let (x, y) = self.chart.backend_coord(&self.place(at));
        let style = font(size).color(&colour).pos(Pos::new(HPos::Center, VPos::Center));
        drawn(self.root.draw_text(text, &style, (x, y + down)));
    }

    /// Begins at the left edge of the plot, some pixels above the height `y`.
    pub fn heading(&self, y: f64, up: i32, text: &str) {
        let (x, y) = self.pixel([self.x.range[0], self.y.place(y)]);
        drawn(self.root.draw_text(text, &font(TEXT_SIZE).pos(Pos::new(HPos::Left, VPos::Center)), (x + 6, y - up)));
    }

    /// Smoother than `line`, whose points are whole pixels. It is cut off at the foot of the plot.
    pub fn curve(&mut self, points: impl IntoIterator<Item = Point>, mark: Mark) {
        let [floor, _] = self.heights();
        let points: Vec<Point> = points.into_iter().collect();
        let raised = |[x, y]: Point, [other_x, other_y]: Point| {
            if y >= floor { [x, y] } else { [x + (other_x - x) * (floor - y) / (other_y - y), floor] }
        };
        let shown = points.array_windows().filter(|[from, to]| from[1] >= floor || to[1] >= floor);
        let attributes = format!(r#"stroke="{}" stroke-width="20" stroke-linecap="round""#, mark.css());
        self.outlines(shown.map(|&[from, to]| [raised(from, to), raised(to, from)]), &attributes);
    }

    /// Shades between the ends of each interval, which stands at a place along the x axis.
    pub fn band(&mut self, intervals: impl IntoIterator<Item = (f64, [f64; 2])>, mark: Mark) {
        let (low, high): (Vec<Point>, Vec<Point>) =
            intervals.into_iter().map(|(x, [low, high])| ([x, low], [x, high])).unzip();
        let outline = low.into_iter().chain(high.into_iter().rev());
        self.outlines([outline], &format!(r#"fill="{}" fill-opacity="0.18""#, mark.css()));
    }

    /// The lowest and highest values that the y axis shows.
    pub fn heights(&self) -> [f64; 2] {
        self.y.ends()
    }

    /// `size` is a radius, in tenths of a pixel.
    pub fn marks(&mut self, mark: Mark, points: impl IntoIterator<Item = Point>, size: i32, opacity: f64) {
        let stamps = mark.stamps(points.into_iter().map(|point| self.fine(point)), size, opacity);
        self.dense += &stamps;
    }

    /// Many polygons or segments as one path with these SVG attributes, in which lengths are tenths of a pixel.
    pub fn outlines<S: IntoIterator<Item = Point>>(&mut self, shapes: impl IntoIterator<Item = S>, attributes: &str) {
        let mut path = String::new();
        for shape in shapes {
            let mut points: Vec<[i32; 2]> = shape.into_iter().map(|point| self.fine(point)).collect();
            points.dedup();
            let [[x, y], _, ..] = points[..] else { continue };
            drawn(write!(path, "M{x} {y}"));
            for [from, to] in points.array_windows() {
                drawn(write!(path, "l{} {}", to[0] - from[0], to[1] - from[1]));
            }
        }
        drawn(write!(self.dense, r#"<path {attributes} d="{}"/>"#, path.replace(" -", "-")));
    }
}
