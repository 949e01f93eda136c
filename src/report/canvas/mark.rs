//! Colours, and the marks that stand for rows and series.

use plotters::style::RGBColor;

pub(in crate::report) const BLUE: RGBColor = RGBColor(0, 114, 178);
pub(in crate::report) const VERMILION: RGBColor = RGBColor(213, 94, 0);
pub(in crate::report) const INK: RGBColor = RGBColor(30, 30, 30);
pub(in crate::report) const GREY: RGBColor = RGBColor(125, 125, 125);

/// Okabe and Ito's palette, which is safe for colour-blind readers. Its yellow is too faint on white, and is left out.
const PALETTE: [RGBColor; 7] = [
    BLUE,
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    VERMILION,
    RGBColor(60, 60, 60),
];
/// Viridis, whose lightness rises evenly, so that it too is safe for colour-blind readers.
const RAMP: [[f64; 3]; 5] =
    [[68.0, 1.0, 84.0], [59.0, 82.0, 139.0], [33.0, 145.0, 140.0], [94.0, 201.0, 98.0], [253.0, 231.0, 37.0]];
const SHAPES: [Shape; 4] = [Shape::Disc, Shape::Square, Shape::Triangle, Shape::Diamond];

/// How a series is told apart: by colour, and past the palette's end by shape too.
#[derive(Clone, Copy)]
pub(in crate::report) struct Mark {
    pub colour: RGBColor,
    shape: Shape,
}

#[derive(Clone, Copy)]
enum Shape {
    Disc,
    /// A disc with a rim, which shows on a ground of its own colour.
    RimmedDisc,
    Square,
    Triangle,
    Diamond,
    /// Stands for a line.
    Dash,
}

impl Mark {
    pub fn nth(series: usize) -> Self {
        Self { colour: PALETTE[series % PALETTE.len()], shape: SHAPES[series % SHAPES.len()] }
    }

    pub fn line(colour: RGBColor) -> Self {
        Self { colour, shape: Shape::Dash }
    }

    /// For one of some ordered bands, from dark to light.
    pub fn on_ramp(band: usize, bands: usize) -> Self {
        let position = (band * (RAMP.len() - 1)) as f64 / (bands.max(2) - 1) as f64;
        let stop = (position as usize).min(RAMP.len() - 2);
        let along = position - stop as f64;
        let part = |part: usize| (RAMP[stop][part] + along * (RAMP[stop + 1][part] - RAMP[stop][part])).round() as u8;
        Self { colour: RGBColor(part(0), part(1), part(2)), shape: Shape::RimmedDisc }
    }

    pub fn css(self) -> String {
        let RGBColor(red, green, blue) = self.colour;
        format!("#{red:02x}{green:02x}{blue:02x}")
    }

    /// An SVG path of this mark at each point. Points and the radius `size` are in tenths of a pixel.
    pub(super) fn stamps(self, points: impl Iterator<Item = [i32; 2]>, size: i32, opacity: f64) -> String {
        let across = 2 * size;
        // These give the shapes about the same area.
        let side = 17 * size / 10;
        let reach = size * 5 / 4;
        let outline = match self.shape {
            Shape::Disc | Shape::RimmedDisc => {
                format!("m-{size} 0a{size} {size} 0 1 0 {across} 0a{size} {size} 0 1 0-{across} 0")
            }
            Shape::Square => format!("m-{0}-{0}h{side}v{side}h-{side}z", side / 2),
            Shape::Triangle => format!("m0-{reach}l{reach} {across}h-{}z", 2 * reach),
            Shape::Diamond => format!("m0-{reach}l{reach} {reach}-{reach} {reach}-{reach}-{reach}z"),
            Shape::Dash => format!("m-{0}-10h{1}v20h-{1}z", 3 * size / 2, 3 * size),
        };
        let rim = if matches!(self.shape, Shape::RimmedDisc) { r##" stroke="#333" stroke-width="4""## } else { "" };
        let path: String = points.map(|[x, y]| format!("M{x} {y}{outline}")).collect();
        format!(r#"<path d="{path}" fill="{}" fill-opacity="{opacity}"{rim}/>"#, self.css())
    }
}

/// From white at 0 to the colour itself at 1.
pub(in crate::report) fn tint(RGBColor(red, green, blue): RGBColor, strength: f64) -> RGBColor {
    let part = |part: u8| (255.0 - strength.clamp(0.0, 1.0) * f64::from(255 - part)) as u8;
    RGBColor(part(red), part(green), part(blue))
}
