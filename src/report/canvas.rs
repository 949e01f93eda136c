//! One look for every figure, over `plotters`.

use std::fmt::Write;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use serde::Serialize;

use crate::geometry::Point;
use crate::wording::shortened;

/// Okabe and Ito's palette, which is safe for colour-blind readers. Its yellow is too faint on white, and is left out.
pub(super) const PALETTE: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
    RGBColor(60, 60, 60),
];
pub(super) const INK: RGBColor = RGBColor(30, 30, 30);
pub(super) const GREY: RGBColor = RGBColor(125, 125, 125);
pub(super) const WIDTH: u32 = 480;
/// Dense paths are written in whole tenths of a pixel.
const FINE: f64 = 10.0;
const LEGEND_LINE: i32 = 18;

#[derive(Serialize)]
pub(super) struct Figure {
    /// Its file's stem.
    pub name: String,
    pub caption: String,
    pub svg: String,
}

pub(super) struct Axis {
    pub label: String,
    pub range: [f64; 2],
    pub ticks: Ticks,
}

pub(super) enum Ticks {
    Numbers,
    Percent,
    /// Coordinates are powers of ten.
    Log,
    /// One for each unit step, at its middle.
    Names(Vec<String>),
}

impl Axis {
    pub fn new(label: &str, range: [f64; 2], ticks: Ticks) -> Self {
        Self { label: shortened(label, 50), range, ticks }
    }

    /// Wide enough for the finite `values`, with a little room.
    pub fn around(label: &str, values: impl IntoIterator<Item = f64>, ticks: Ticks) -> Self {
        let ends = values.into_iter().filter(|value| value.is_finite()).map(|value| [value; 2]);
        let [low, high] =
            ends.reduce(|[low, high], [value, _]| [low.min(value), high.max(value)]).unwrap_or([0.0, 1.0]);
        let room = (0.04 * (high - low)).max(1e-3);
        Self::new(label, [low - room, high + room], ticks)
    }

    pub fn names<T: AsRef<str>>(label: &str, names: impl IntoIterator<Item = T>) -> Self {
        let names: Vec<String> = names.into_iter().map(|name| shortened(name.as_ref(), 22)).collect();
        Self::new(label, [0.0, names.len().max(1) as f64], Ticks::Names(names))
    }

    fn longest_name(&self) -> Option<u32> {
        let Ticks::Names(names) = &self.ticks else { return None };
        Some(7 * names.iter().map(|name| name.chars().count()).max().unwrap_or(0) as u32)
    }

    fn tick(&self, value: f64) -> String {
        let rounded = |value: f64, digits: usize| format!("{value:.digits$e}").parse::<f64>().unwrap_or(value) + 0.0;
        let plain = |value: f64| {
            if value == 0.0 || (1e-4..1e7).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
        };
        let is_zero = value.abs() < 1e-9 * (self.range[1] - self.range[0]);
        match self.ticks {
            Ticks::Numbers => plain(if is_zero { 0.0 } else { rounded(value, 9) }),
            Ticks::Percent => plain(if is_zero { 0.0 } else { rounded(100.0 * value, 6) }) + "%",
            Ticks::Log => plain(rounded(10_f64.powf(value), 1)),
            Ticks::Names(_) => String::new(),
        }
    }
}

/// How a series is told apart: by colour, and past the palette's end by shape too.
#[derive(Clone, Copy)]
pub(super) struct Mark(pub usize);

impl Mark {
    pub fn colour(self) -> RGBColor {
        PALETTE[self.0 % PALETTE.len()]
    }

    pub fn css(self) -> String {
        let RGBColor(red, green, blue) = self.colour();
        format!("#{red:02x}{green:02x}{blue:02x}")
    }

    /// An SVG path of this mark at each point, which is in tenths of a pixel.
    fn stamps(self, points: impl Iterator<Item = [i32; 2]>, size: i32, opacity: f64) -> String {
        let across = 2 * size;
let side = 17 * size / 10;
let colour = self.css();
        let outline = match self.0 % 4 {
            0 => format!("m-{size} 0a{size} {size} 0 1 0 {across} 0a{size} {size} 0 1 0-{across} 0"),
            1 => format!("m-{0}-{0}h{side}v{side}h-{side}z", side / 2),
            2 => format!("m0-{0}l{0} {across}h-{1}z", size * 5 / 4, size * 5 / 4 * 2),
            _ => format!("m0-{0}l{0} {0}-{0} {0}-{0}-{0}z", size * 5 / 4),
        };
        let path: String = points.map(|[x, y]| format!("M{x} {y}{outline}")).collect();
        format!(r#"<path d="{path}" fill="{colour}" fill-opacity="{opacity}"/>"#)
    }
}

pub(super) struct Canvas<'a, 'b> {
    root: &'a DrawingArea<SVGBackend<'b>, Shift>,
    chart: ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>,
    /// Thousands of marks and segments as a few compact paths, which `plotters` would write as an element each.
    dense: String,
}

pub(super) struct Layout {
    /// Of the plotting area, in pixels.
    pub height: u32,
    pub x: Axis,
    pub y: Axis,
    pub has_grid: bool,
    pub legend: Vec<(Mark, String)>,
}

fn drawn<T, E: std::fmt::Debug>(outcome: Result<T, E>) -> T {
    outcome.expect("drawing into a string cannot fail")
}

fn font(size: u32) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK)
}

impl Layout {
    pub fn new(height: u32, x: Axis, y: Axis) -> Self {
        Self { height, x, y, has_grid: true, legend: Vec::new() }
    }

    pub fn draw(self, paint: impl FnOnce(&mut Canvas)) -> String {
        let Self { height, x, y, has_grid, legend } = self;
        let longest_tick = y
            .range
            .map(|end| y.tick(format!("{end:.2e}").parse().unwrap_or(end)).len() as u32)
            .into_iter()
            .max()
            .unwrap_or(0);
        let left = y.longest_name().unwrap_or(7 * longest_tick.clamp(4, 9)) + if y.label.is_empty() { 12 } else { 34 };
        let upright =
            x.longest_name().filter(|&longest| f64::from(longest) * x.range[1] > f64::from(WIDTH - left - 24));
        let bottom = upright.unwrap_or(12) + 32;
        let entry_width =
            30 + 7 * legend.iter().map(|(_, name)| name.chars().count().min(22)).max().unwrap_or(0) as i32;
        let per_line = ((WIDTH as i32 - 40) / entry_width) as usize;
        let legend_height = legend.len().div_ceil(per_line) as u32 * LEGEND_LINE as u32 + 6;

        let mut svg = String::new();
        let dense = {
            let root =
                SVGBackend::with_string(&mut svg, (WIDTH, 10 + height + bottom + legend_height)).into_drawing_area();
            let mut builder = ChartBuilder::on(&root);
            builder
                .margin_top(10)
                .margin_right(20)
                .margin_bottom(legend_height)
                .x_label_area_size(bottom)
                .y_label_area_size(left);
            let mut chart = drawn(builder.build_cartesian_2d(x.range[0]..x.range[1], y.range[0]..y.range[1]));
            let count = |axis: &Axis| if axis.longest_name().is_some() { 0 } else { 7 };
            let x_tick = |value: &f64| x.tick(*value);
let y_tick = |value: &f64| y.tick(*value);
            let mut mesh = chart.configure_mesh();
            mesh.x_labels(count(&x))
                .y_labels(count(&y))
                .x_label_formatter(&x_tick)
                .y_label_formatter(&y_tick)
                .x_desc(&x.label)
                .y_desc(&y.label);
            mesh.max_light_lines(0)
                .bold_line_style(INK.mix(0.1))
                .axis_style(GREY)
                .label_style(font(15))
                .axis_desc_style(font(16));
            drawn(if has_grid { &mut mesh } else { mesh.disable_mesh() }.draw());

            let mut canvas = Canvas { root: &root, chart, dense: String::new() };
            canvas.name_ticks(&x, &y, upright.is_some());
            paint(&mut canvas);
            for (index, (mark, name)) in legend.iter().enumerate() {
                let at = (
                    36 + (index % per_line) as i32 * entry_width,
                    (22 + height + bottom) as i32 + (index / per_line) as i32 * LEGEND_LINE,
                );
                canvas.dense += &mark.stamps([[at.0 * FINE as i32, at.1 * FINE as i32]].into_iter(), 45, 1.0);
                drawn(root.draw_text(
                    &shortened(name, 22),
                    &font(15).pos(Pos::new(HPos::Left, VPos::Center)),
                    (at.0 + 10, at.1),
                ));
            }
            drawn(root.present());
            canvas.dense
        };
        let under = format!(
            r#"<rect width="100%" height="100%" fill="white"/><g transform="scale({})">{dense}</g>"#,
            1.0 / FINE
        );
        svg.insert_str(svg.find('>').map_or(0, |end| end + 1), &under);
        svg
    }
}

impl Canvas<'_, '_> {
    fn name_ticks(&self, x: &Axis, y: &Axis, upright: bool) {
        for (axis, is_x) in [(x, true), (y, false)] {
            let Ticks::Names(names) = &axis.ticks else { continue };
            let size = if names.len() > 28 { 11 } else { 15 };
            for (index, name) in names.iter().enumerate() {
                let middle = index as f64 + 0.5;
let right = font(size).pos(Pos::new(HPos::Right, VPos::Center));
                // Names on the y axis read downward.
                let (at, offset, style) = match (is_x, upright) {
                    (false, _) => ([x.range[0], y.range[1] - middle], (-7, 0), right),
                    (true, true) => ([middle, y.range[0]], (0, 7), right.transform(FontTransform::Rotate270)),
                    (true, false) => {
                        ([middle, y.range[0]], (0, 14), font(size).pos(Pos::new(HPos::Center, VPos::Center)))
                    }
                };
                let (across, down) = self.chart.backend_coord(&at.into());
                drawn(self.root.draw_text(name, &style, (across + offset.0, down + offset.1)));
            }
        }
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = Point>, colour: RGBColor, width: u32) {
        drawn(self.chart.draw_series(LineSeries::new(points.into_iter().map(Into::into), colour.stroke_width(width))));
    }

    pub fn dashes(&mut self, points: Vec<Point>, colour: RGBColor) {
        drawn(self.chart.draw_series(DashedLineSeries::new(
            points.into_iter().map(Into::into),
            5,
            4,
            colour.stroke_width(1),
        )));
    }

    pub fn block(&mut self, corners: [Point; 2], colour: RGBColor) {
        drawn(self.chart.draw_series([Rectangle::new(corners.map(Into::into), colour.filled())]));
    }

    /// Centred on a point, and then moved down by some pixels.
    pub fn text(&self, (at, down): (Point, i32), text: &str, size: u32, colour: RGBColor) {
        let (x, y) = self.chart.backend_coord(&at.into());
        drawn(self.root.draw_text(
            text,
            &font(size).color(&colour).pos(Pos::new(HPos::Center, VPos::Center)),
            (x, y + down),
        ));
    }

    fn fine(&self, [x, y]: Point) -> [i32; 2] {
        let (across, down) = self.chart.plotting_area().get_pixel_range();
let x_range = self.chart.x_range();
let y_range = self.chart.y_range();
        let place = |share: f64, pixels: std::ops::Range<i32>| {
            ((f64::from(pixels.start) + share * f64::from(pixels.end - 1 - pixels.start)) * FINE).round() as i32
        };
        [
            place((x - x_range.start) / (x_range.end - x_range.start), across),
            place((y_range.end - y) / (y_range.end - y_range.start), down),
        ]
    }

    /// `size` is a radius, in tenths of a pixel.
    pub fn marks(&mut self, mark: Mark, points: impl IntoIterator<Item = Point>, size: i32, opacity: f64) {
        let stamps = mark.stamps(points.into_iter().map(|point| self.fine(point)), size, opacity);
        self.dense += &stamps;
    }

    /// Many polygons or segments as one path with these SVG attributes, in which lengths are tenths of a pixel.
    pub fn outlines<'p>(&mut self, shapes: impl Iterator<Item = &'p [Point]>, attributes: &str) {
        let mut path = String::new();
        for shape in shapes {
            let mut points: Vec<[i32; 2]> = shape.iter().map(|&point| self.fine(point)).collect();
            points.dedup();
            if let [[x, y], _, ..] = points[..] {
                drawn(write!(path, "M{x} {y}"));
                points
                    .windows(2)
                    .for_each(|pair| drawn(write!(path, "l{} {}", pair[1][0] - pair[0][0], pair[1][1] - pair[0][1])));
            }
        }
        drawn(write!(self.dense, r#"<path {attributes} d="{}"/>"#, path.replace(" -", "-")));
    }
}
