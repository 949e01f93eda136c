//! Convex polygons, and cutting them with straight lines.

/// A function's value is taken as zero within this share of its coefficients.
const ROUNDING: f64 = 1e-12;

pub(crate) type Point = [f64; 2];
pub(crate) type Segment = [Point; 2];
/// The least and the greatest value along each axis.
pub(crate) type Window = [[f64; 2]; 2];

/// The function `a u + b v + c` on the plane, as `[a, b, c]`.
pub(super) type Affine = [f64; 3];

pub(super) fn value(function: Affine, [u, v]: Point) -> f64 {
    function[0] * u + function[1] * v + function[2]
}

/// Vertices in anticlockwise order.
#[derive(Clone, Debug)]
pub(crate) struct Polygon(pub Vec<Point>);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sign {
    Positive,
    /// Or zero everywhere.
    Negative,
    Both,
}

/// A polygon cut where a function is zero.
pub(super) struct Split {
    pub negative: Polygon,
    pub positive: Polygon,
    pub cut: Segment,
}

/// Values this close to zero are taken as zero, so that a line along an earlier cut leaves no sliver.
fn rounding(function: Affine) -> f64 {
    ROUNDING * (function[0].abs() + function[1].abs() + function[2].abs())
}

impl Polygon {
    pub fn rectangle([[left, right], [bottom, top]]: Window) -> Self {
        Self(vec![[left, bottom], [right, bottom], [right, top], [left, top]])
    }

    pub fn edges(&self) -> impl Iterator<Item = Segment> {
        self.0.iter().copied().zip(self.0.iter().copied().cycle().skip(1)).map(|(from, to)| [from, to])
    }

    pub fn area(&self) -> f64 {
        self.edges().map(|[from, to]| cross(from, to)).sum::<f64>() / 2.0
    }

    pub(super) fn sign(&self, function: Affine) -> Sign {
        let values = self.0.iter().map(|&vertex| value(function, vertex));
        let zero = rounding(function);
        let mut positive = false;
        let mut negative = false;
        for value in values {
            positive |= value > zero;
            negative |= value < -zero;
        }
        match (positive, negative) {
            (true, true) => Sign::Both,
            (true, false) => Sign::Positive,
            (false, _) => Sign::Negative,
        }
    }

    /// The function must take both signs here.
    pub(super) fn split(&self, function: Affine) -> Split {
        let zero = rounding(function);
        let mut parts = [0, 1].map(|_| Vec::with_capacity(self.0.len() + 1));
        let mut cut = None;
        let mut share = |parts: &mut [Vec<Point>; 2], point: Point| {
            parts.iter_mut().for_each(|part| part.push(point));
            cut.get_or_insert([point; 2])[1] = point;
        };
        for [from, to] in self.edges() {
            let before = value(function, from);
            let after = value(function, to);
            if before.abs() <= zero {
                share(&mut parts, from);
                continue;
            }
            parts[usize::from(before > 0.0)].push(from);
            if after.abs() > zero && (before > 0.0) != (after > 0.0) {
                let along = before / (before - after);
                share(&mut parts, [0, 1].map(|axis| from[axis] + along * (to[axis] - from[axis])));
            }
        }
        let [negative, positive] = parts.map(Self);
        Split { negative, positive, cut: cut.unwrap_or([self.0[0]; 2]) }
    }

    /// The part where the function is positive or, if not `positive`, the rest.
    pub(super) fn clip(self, function: Affine, positive: bool) -> Option<Self> {
        match self.sign(function) {
            Sign::Both if positive => Some(self.split(function).positive),
            Sign::Both => Some(self.split(function).negative),
            sign => ((sign == Sign::Positive) == positive).then_some(self),
        }
    }
}

pub(super) fn cross(a: Point, b: Point) -> f64 {
    a[0] * b[1] - a[1] * b[0]
}
