//! On built-in tables whose truth is smooth: how the error falls as a network lays more flat pieces on it.

use std::collections::BTreeSet;

use super::{Figure, USUAL_HEIGHT};
use crate::config::Builtin;
use crate::geometry::{Point, tangent_polygon_error};
use crate::report::canvas::{Axis, INK, Layout, LegendEntry, Mark, Ticks};
use crate::results::{CandidateResult, Results};
use crate::wording::counted;

const TANGENT_STEPS: u32 = 50;
/// The logarithm of the fewest tangents that are drawn, which is a little over three.
const FEWEST_TANGENTS: f64 = 0.5;
const MARK_SIZE: i32 = 45;

/// A network on logarithmic axes.
struct Placed {
    depth: usize,
    point: Point,
}

impl Placed {
    /// `None` where there is no logarithm.
    fn new(network: &CandidateResult, pieces: f64, error: f64) -> Option<Self> {
        (pieces > 0.0 && error > 0.0)
            .then(|| Self { depth: network.hidden.len(), point: [pieces, error].map(f64::log10) })
    }
}

fn mark(depth: usize) -> Mark {
    Mark::nth(depth.saturating_sub(1))
}

/// Wide enough for the networks and for `others`.
fn layout(labels: [&str; 2], networks: &[Placed], others: &[Point]) -> Layout {
    let points = || networks.iter().map(|one| &one.point).chain(others);
    let [x, y] = [0_usize, 1].map(|axis| Axis::around(labels[axis], points().map(|point| point[axis]), Ticks::Log));
    let depths: BTreeSet<usize> = networks.iter().map(|one| one.depth).collect();
    let legend = depths.into_iter().map(|depth| LegendEntry { mark: mark(depth), name: counted(depth, "layer") });
    Layout { legend: legend.collect(), ..Layout::new(USUAL_HEIGHT, x, y) }
}

pub(in crate::report) fn circle(results: &Results) -> Option<Figure> {
    let place = |network: &CandidateResult| {
        let fit = network.geometry.as_ref()?.circle?;
        Placed::new(network, fit.pieces, fit.area)
    };
    let networks: Vec<Placed> = results.networks().filter_map(place).collect();
    let most = networks.iter().map(|one| one.point[0]).reduce(f64::max)?.max(1.0);
    let tangent = |step: u32| {
        let x = FEWEST_TANGENTS + (most - FEWEST_TANGENTS) * f64::from(step) / f64::from(TANGENT_STEPS);
        Some([x, tangent_polygon_error(10_f64.powf(x))?.log10()])
    };
    let tangents: Vec<Point> = (0..=TANGENT_STEPS).filter_map(tangent).collect();
    let svg = layout(["straight pieces", "area between boundary and circle"], &networks, &tangents).draw(|canvas| {
        canvas.dashes(tangents.iter().copied(), INK);
        networks.iter().for_each(|one| canvas.marks(mark(one.depth), [one.point], MARK_SIZE, 0.9));
    });
    let caption = "Each network's exact error against its number of pieces. The dashed line is that of as many evenly spaced tangents.";
    Some(Figure::new("curved-surface", caption, svg))
}

pub(in crate::report) fn hill(results: &Results) -> Option<Figure> {
    results.settings.data.builtin.filter(|&table| table == Builtin::Hill)?;
    let place = |network: &CandidateResult| {
        let regions = *network.geometry.as_ref()?.regions.as_ref()?.last()?;
        Placed::new(network, regions as f64, network.scores?.numbers()?.rmse)
    };
    let mut networks: Vec<Placed> = results.networks().filter_map(place).collect();
    networks.first()?;
    networks.sort_by(|a, b| a.depth.cmp(&b.depth).then(a.point[0].total_cmp(&b.point[0])));
    let svg = layout(["linear regions", "RMSE"], &networks, &[]).draw(|canvas| {
        for same_depth in networks.chunk_by(|a, b| a.depth == b.depth) {
            let mark = mark(same_depth[0].depth);
            canvas.line(same_depth.iter().map(|one| one.point), mark.colour, 1);
            canvas.marks(mark, same_depth.iter().map(|one| one.point), MARK_SIZE, 0.9);
        }
    });
    let rows = if results.scheme.holds_out() { "held-out" } else { "training" };
    let caption = format!(
        "Each network's error on {rows} rows against the number of flat pieces that its saved fit lays on the hill, on logarithmic scales. Lines join networks of one depth."
    );
    Some(Figure::new("curved-surface", caption, svg))
}
