//! Tables that need no file, as CSV text whose last column is the target.

use std::f64::consts::{PI, TAU};

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::config::Builtin;
use crate::random::{Key, Stream};

/// Anderson's measurements, as printed in Fisher (1936), Annals of Eugenics 7: 179-188.
const IRIS: &str = include_str!("iris.csv");
const DEFAULT_ROWS: usize = 1000;

/// The `circle` table fills the square from minus this to plus this, about half of which the unit circle covers.
pub(crate) const CIRCLE_HALF_SIDE: f64 = 1.25;

/// The `hill` table fills the square from minus this to plus this, at whose edge the hill has nearly levelled out.
const HILL_HALF_SIDE: f64 = 2.5;

struct Point {
    x: f64,
    y: f64,
}

/// Draws a point and its target. Of two classes, `side` says which to draw where the table lets it.
type Generator = fn(random: &mut Stream, side: usize) -> (Point, String);

pub(super) fn csv(table: Builtin, rows: Option<usize>, seed: u64) -> Vec<u8> {
    let generator: Generator = match table {
        Builtin::Iris => return IRIS.into(),
        Builtin::Circle => |random, _| {
            let point = in_square(random, CIRCLE_HALF_SIDE);
            let label = if point.x.hypot(point.y) < 1.0 { "inside" } else { "outside" };
            (point, label.into())
        },
        Builtin::Circles => |random, side| {
            let angle = random.random_range(0.0..TAU);
            (near_polar(random, [0.5, 1.0][side], angle, 0.1), ["inner", "outer"][side].into())
        },
        Builtin::Spirals => |random, side| {
            let along = random.random_range(0.01..1.0_f64).sqrt();
            (near_polar(random, along, 3.0 * PI * along + PI * side as f64, 0.04), ["first", "second"][side].into())
        },
        Builtin::Xor => |random, _| {
            let point = in_square(random, 1.0);
            let label = if point.x * point.y > 0.0 { "same" } else { "different" };
            (point, label.into())
        },
        Builtin::Hill => |random, _| {
            let point = in_square(random, HILL_HALF_SIDE);
            let height = (-0.5 * (point.x * point.x + point.y * point.y)).exp();
            (point, format!("{height:.6}"))
        },
    };
    let mut random = Key::new(seed).named("table").stream();
    let mut text = String::from(if table == Builtin::Hill { "x,y,height\n" } else { "x,y,class\n" });
    for row in 0..rows.unwrap_or(DEFAULT_ROWS) {
        let (Point { x, y }, target) = generator(&mut random, row % 2);
        text += &format!("{x:.6},{y:.6},{target}\n");
    }
    text.into()
}

fn in_square(random: &mut Stream, half_side: f64) -> Point {
    Point { x: random.random_range(-half_side..half_side), y: random.random_range(-half_side..half_side) }
}

fn near_polar(random: &mut Stream, radius: f64, angle: f64, noise: f64) -> Point {
    let mut jitter = || noise * random.sample::<f64, _>(StandardNormal);
    Point { x: radius * angle.cos() + jitter(), y: radius * angle.sin() + jitter() }
}
