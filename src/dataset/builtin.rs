//! Tables that need no file, as CSV text whose last column is the label.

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

pub(super) fn csv(table: Builtin, rows: Option<usize>, seed: u64) -> Vec<u8> {
    let point: fn(&mut Stream, usize) -> (f64, f64, &'static str) = match table {
        Builtin::Iris => return IRIS.into(),
        Builtin::Circle => |random, _| {
            let (x, y) = in_square(random, CIRCLE_HALF_SIDE);
            (x, y, if x.hypot(y) < 1.0 { "inside" } else { "outside" })
        },
        Builtin::Circles => |random, side| {
            let angle = random.random_range(0.0..TAU);
            let (x, y) = near_polar(random, [0.5, 1.0][side], angle, 0.1);
            (x, y, ["inner", "outer"][side])
        },
        Builtin::Spirals => |random, side| {
            let along = random.random_range(0.01..1.0_f64).sqrt();
            let (x, y) = near_polar(random, along, 3.0 * PI * along + PI * side as f64, 0.04);
            (x, y, ["first", "second"][side])
        },
        Builtin::Xor => |random, _| {
            let (x, y) = in_square(random, 1.0);
            (x, y, if x * y > 0.0 { "same" } else { "different" })
        },
    };
    let mut random = Key::new(seed).named("table").stream();
    let lines = (0..rows.unwrap_or(DEFAULT_ROWS)).map(|row| {
        let (x, y, label) = point(&mut random, row % 2);
        format!("{x:.6},{y:.6},{label}\n")
    });
    std::iter::once("x,y,class\n".to_owned()).chain(lines).collect::<String>().into()
}

fn in_square(random: &mut Stream, half_side: f64) -> (f64, f64) {
    (random.random_range(-half_side..half_side), random.random_range(-half_side..half_side))
}

fn near_polar(random: &mut Stream, radius: f64, angle: f64, noise: f64) -> (f64, f64) {
    let mut jitter = || noise * random.sample::<f64, _>(StandardNormal);
    (radius * angle.cos() + jitter(), radius * angle.sin() + jitter())
}
