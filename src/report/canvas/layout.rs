//! The frame of a figure: its axes, margins and legend.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{Axis, Canvas, FINE, GREY, INK, LETTER_WIDTH, LONGEST_NAME, Mark, TEXT_SIZE, Ticks, drawn, font};
use crate::wording::shortened;

/// All lengths are in pixels.
const WIDTH: u32 = 430;
const TOP_MARGIN: u32 = 10;
const RIGHT_MARGIN: u32 = 20;
const GAP: u32 = 12;
const LABEL_ROOM: u32 = 22;
const UNDER_TICKS: u32 = 32;
const LEGEND_LEFT: u32 = 24;
const LEGEND_WIDTH: u32 = WIDTH - LEGEND_LEFT;
const LEGEND_LINE: u32 = 18;
const LEGEND_MARK_ROOM: u32 = 30;
/// More names than this on an axis are set smaller.
const MANY_NAMES: usize = 28;

pub(in crate::report) struct Layout {
    /// Of the plotting area, in pixels.
    pub height: u32,
    pub x: Axis,
    pub y: Axis,
    pub has_grid: bool,
    pub legend: Vec<LegendEntry>,
}

pub(in crate::report) struct LegendEntry {
    pub mark: Mark,
    pub name: String,
}

struct Margins {
    left: u32,
    bottom: u32,
    /// Whether the names on the x axis are too long to lie side by side.
    has_upright_names: bool,
    entry_width: u32,
    entries_per_line: u32,
    legend_height: u32,
}

impl Layout {
    pub fn new(height: u32, x: Axis, y: Axis) -> Self {
        Self { height, x, y, has_grid: true, legend: Vec::new() }
    }

    pub fn without_grid(self) -> Self {
        Self { has_grid: false, ..self }
    }

    /// Names the series from `Mark::nth(0)` on.
    pub fn with_series<T: AsRef<str>>(self, names: impl IntoIterator<Item = T>) -> Self {
        let entry = |(series, name): (usize, T)| LegendEntry { mark: Mark::nth(series), name: name.as_ref().into() };
        Self { legend: names.into_iter().enumerate().map(entry).collect(), ..self }
    }

    pub fn with_entry(mut self, mark: Mark, name: &str) -> Self {
        self.legend.push(LegendEntry { mark, name: name.into() });
        self
    }

    /// The figure as SVG.
    pub fn draw(self, paint: impl FnOnce(&mut Canvas)) -> String {
        let margins = self.margins();
        let size = (WIDTH, TOP_MARGIN + self.height + margins.bottom + margins.legend_height);
        let mut svg = String::new();
        let dense = {
            let root = SVGBackend::with_string(&mut svg, size).into_drawing_area();
            let mut builder = ChartBuilder::on(&root);
            builder
                .margin_top(TOP_MARGIN)
                .margin_right(RIGHT_MARGIN)
                .margin_bottom(margins.legend_height)
                .x_label_area_size(margins.bottom)
                .y_label_area_size(margins.left);
            let [across, up] = [&self.x, &self.y].map(|axis| axis.range[0]..axis.range[1]);
            let chart = drawn(builder.build_cartesian_2d(across, up));
            let mut canvas = Canvas { root: &root, chart, x: &self.x, y: &self.y, dense: String::new() };
            self.draw_mesh(&mut canvas, &margins);
            self.draw_names(&canvas, &margins);
            paint(&mut canvas);
            self.draw_legend(&mut canvas, &margins);
            drawn(root.present());
            canvas.dense
        };
        let ground = r#"<rect width="100%" height="100%" fill="white"/>"#;
        let under = format!(r#"{ground}<g transform="scale({})">{dense}</g>"#, 1.0 / FINE);
        svg.insert_str(svg.find('>').map_or(0, |end| end + 1), &under);
        svg
    }

    fn margins(&self) -> Margins {
        let left = self.y.longest_tick() + GAP + if self.y.label.is_empty() { 0 } else { LABEL_ROOM };
        let room = f64::from(WIDTH - left - 2 * GAP);
        let upright = self.x.longest_name().filter(|&longest| f64::from(longest) * self.x.range[1] > room);
        let letters = self.legend.iter().map(|entry| entry.name.chars().count().min(LONGEST_NAME)).max().unwrap_or(0);
        let entry_width = LEGEND_MARK_ROOM + LETTER_WIDTH * letters as u32;
        let entries_per_line = LEGEND_WIDTH / entry_width;
        Margins {
            left,
            bottom: upright.unwrap_or(GAP) + UNDER_TICKS,
            has_upright_names: upright.is_some(),
            entry_width,
            entries_per_line,
            legend_height: (self.legend.len() as u32).div_ceil(entries_per_line) * LEGEND_LINE + GAP / 2,
        }
    }

    fn draw_mesh(&self, canvas: &mut Canvas, margins: &Margins) {
        let room_for_ticks = (WIDTH - margins.left - RIGHT_MARGIN) / (self.x.longest_tick() + GAP);
        let x_tick = |place: &f64| self.x.tick(*place);
        let y_tick = |place: &f64| self.y.tick(*place);
        let mut mesh = canvas.chart.configure_mesh();
        mesh.x_labels(self.x.numbered_ticks().min(room_for_ticks as usize))
            .y_labels(self.y.numbered_ticks())
            .x_label_formatter(&x_tick)
            .y_label_formatter(&y_tick)
            .x_desc(&self.x.label)
            .y_desc(&self.y.label);
        mesh.max_light_lines(0)
            .bold_line_style(INK.mix(0.1))
            .axis_style(GREY)
            .label_style(font(TEXT_SIZE))
            .axis_desc_style(font(TEXT_SIZE + 1));
        if !self.has_grid {
            mesh.disable_mesh();
        }
        drawn(mesh.draw());
    }

    fn draw_names(&self, canvas: &Canvas, margins: &Margins) {
        let style = |names: &[String], anchor: HPos| {
            font(if names.len() > MANY_NAMES { 11 } else { TEXT_SIZE }).pos(Pos::new(anchor, VPos::Center))
        };
        if let Ticks::Names(names) = &self.x.ticks {
            for (index, name) in names.iter().enumerate() {
                let (x, y) = canvas.pixel([index as f64 + 0.5, self.y.range[0]]);
                drawn(if margins.has_upright_names {
                    let upright = style(names, HPos::Right).transform(FontTransform::Rotate270);
                    canvas.root.draw_text(name, &upright, (x, y + 7))
                } else {
                    canvas.root.draw_text(name, &style(names, HPos::Center), (x, y + 14))
                });
            }
        }
        if let Ticks::Names(names) = &self.y.ticks {
            // These read downward.
            for (index, name) in names.iter().enumerate() {
                let (x, y) = canvas.pixel([self.x.range[0], self.y.range[1] - (index as f64 + 0.5)]);
                drawn(canvas.root.draw_text(name, &style(names, HPos::Right), (x - 7, y)));
            }
        }
    }

    fn draw_legend(&self, canvas: &mut Canvas, margins: &Margins) {
        let top = TOP_MARGIN + self.height + margins.bottom + GAP;
        let style = font(TEXT_SIZE).pos(Pos::new(HPos::Left, VPos::Center));
        for (entry, index) in self.legend.iter().zip(0_u32..) {
            let x = (LEGEND_LEFT + index % margins.entries_per_line * margins.entry_width) as i32;
            let y = (top + index / margins.entries_per_line * LEGEND_LINE) as i32;
            canvas.dense += &entry.mark.stamps([[x * FINE as i32, y * FINE as i32]].into_iter(), 45, 1.0);
            drawn(canvas.root.draw_text(&shortened(&entry.name, LONGEST_NAME), &style, (x + 10, y)));
        }
    }
}
