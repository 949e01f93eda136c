//! The geometry of the saved networks, and the slice that the report draws.

use std::collections::BTreeSet;

use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::evidence::Evidence;
use super::{CircleFit, Geometry, Results};
use crate::cca::{Block, Discriminant};
use crate::dataset::{Dataset, Scaling};
use crate::evaluate::quantile;
use crate::geometry::{Partition, Plane, Point, activity, circle_fit, tangent_polygon_error};
use crate::random::Key;
use crate::sweep::Plan;
use crate::{Backend, Result};

/// These keep the page small.
const SHOWN_ROWS: usize = 1500;
const SHOWN_DEPTHS: usize = 5;
const DRAWN_REGIONS: usize = 25_000;

/// Rows on a plane.
#[derive(Clone, Debug)]
pub(crate) struct Scatter {
    /// Each axis's name, and the offset and unit that turn a coordinate into what is shown.
    pub axes: [(String, f64, f64); 2],
    pub window: [[f64; 2]; 2],
    /// A sample of the rows, with their classes.
    pub points: Vec<(usize, Point)>,
    pub is_whole_space: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Slice {
    pub canonical: Option<Scatter>,
    /// Where the boundaries are: the table's two features, or else the canonical plane.
    pub plane: Scatter,
    /// Pooled CCA, then the best drawable network of each depth.
    pub panels: Vec<(String, Partition)>,
}

pub(super) struct Survey<'a> {
    pub plan: &'a Plan,
    pub dataset: &'a Dataset,
    pub standard: &'a Scaling,
    pub discriminant: Option<&'a Discriminant<'a>>,
    pub host: &'a Backend,
}

impl Survey<'_> {
    pub fn add_to(&self, results: &mut Results, all: &[Evidence]) -> Result<()> {
        let canonical = self.discriminant.and_then(|fit| Plane::canonical(fit, self.standard));
        let features = Plane::of_two_features(self.dataset, self.standard);
        let plane = features.as_ref().or(canonical.as_ref()).map(|plane| (plane, self.scatter(plane)));
        let partition = |model: &_| plane.as_ref().and_then(|(plane, scatter)| plane.partition(model, scatter.window));
        let pooled = self.discriminant.and_then(|fit| partition(&fit.pooled()));
        let mut panels: Vec<_> = pooled.map(|partition| ("CCA, pooled rule".into(), partition)).into_iter().collect();

        let rows = self.dataset.all_own_rows();
        let survey = |(index, one): (usize, &Evidence)| {
            let model = one.model()?;
            let (partition, activity) =
                rayon::join(|| partition(model), || activity(model, &self.dataset.inputs, &rows, self.host));
            let (regions, boundary_pieces) =
                partition.as_ref().map(|found| (found.regions_by_layer(), found.boundary.len())).unzip();
            Some(activity.map(|(patterns, dead_units)| {
                (
                    index,
                    Geometry { regions, boundary_pieces, patterns, dead_units, circle: self.circle(one) },
                    partition,
                )
            }))
        };
        let depths: BTreeSet<usize> = results.networks().map(|network| network.hidden.len()).collect();
        for depth in depths {
            let of_depth = all.par_iter().enumerate().filter(|(_, one)| one.candidate.shape.hidden().len() == depth);
            let mut drawable = Vec::new();
            for (index, geometry, partition) in of_depth.filter_map(survey).collect::<Result<Vec<_>>>()? {
                let network = &mut results.candidates[index];
let regions = geometry.regions.as_ref().and_then(|regions| regions.last().copied());
                network.geometry = Some(geometry);
                let merit = if network.name == results.model {
                    f64::MAX
                } else {
                    network.score.map_or(f64::MIN, |score| results.metric.sign() * score)
                };
                drawable.extend(
                    partition
                        .filter(|_| regions <= Some(DRAWN_REGIONS))
                        .map(|partition| (merit, network.name.clone(), partition)),
                );
            }
            let best = drawable.into_iter().min_by(|a, b| b.0.total_cmp(&a.0));
            panels.extend(best.filter(|_| panels.len() <= SHOWN_DEPTHS).map(|(_, name, partition)| (name, partition)));
        }
        results.slice = plane.map(|(_, plane)| Slice {
            canonical: canonical.as_ref().map(|plane| self.scatter(plane)),
            plane,
            panels,
        });
        Ok(())
    }

    fn circle(&self, network: &Evidence) -> Option<CircleFit> {
        let inside = self
            .dataset
            .schema
            .labels
            .find("inside")
            .filter(|_| self.plan.studies_circle() && self.dataset.schema.input_names() == ["x", "y"])?;
        let on_all_rows = &network.fits[(self.plan.splits.len() - 1) * self.plan.seeds(network.candidate)..];
        let fits: Vec<(usize, f64)> =
            on_all_rows.par_iter().filter_map(|fit| circle_fit(fit.model.as_ref()?, inside)).collect();
        let pieces = quantile(fits.iter().map(|fit| fit.0 as f64), 0.5)?;
        Some(CircleFit {
            pieces,
            area: quantile(fits.iter().map(|fit| fit.1), 0.5)?,
            tangent_area: tangent_polygon_error(pieces),
        })
    }

    fn scatter(&self, plane: &Plane) -> Scatter {
        let dataset = self.dataset;
let mut rows = self.dataset.all_own_rows();
        rows.shuffle(&mut Key::new(self.plan.config.seed).named("shown rows").stream());
        // Each class gets its share of the points, but a rare one enough to be seen.
        let quota = |(_, count): &(String, usize)| {
            (count * SHOWN_ROWS).div_ceil(dataset.own_rows).max((SHOWN_ROWS / dataset.classes()).min(40))
        };
        let mut room: Vec<usize> = dataset.account.classes.iter().map(quota).collect();
        rows.retain(|&row| {
            let room = &mut room[dataset.labels[row as usize] as usize];
            std::mem::replace(room, room.saturating_sub(1)) > 0
        });
        let points = plane.project(Block { inputs: &dataset.inputs, scaling: self.standard }, &rows, &self.host.device);
        // A few wild rows are left outside the window, rather than squeezing the rest into a corner.
        let window = [0, 1].map(|axis| {
            let [least, low, high, most] = [0.0, 0.01, 0.99, 1.0]
                .map(|share| quantile(points.iter().map(|point| point[axis]), share).unwrap_or_default());
            let reach = 0.25 * (high - low).max(0.1);
            let from = least.max(low - reach);
let to = most.min(high + reach);
            [from - 0.2 * reach, to + 0.2 * reach]
        });
        let is_inside =
            |(_, point): &(usize, Point)| (0..2).all(|axis| (window[axis][0]..window[axis][1]).contains(&point[axis]));
        let points =
            rows.iter().map(|&row| dataset.labels[row as usize] as usize).zip(points).filter(is_inside).collect();
        Scatter { axes: plane.axes.clone(), window, points, is_whole_space: plane.is_whole_space }
    }
}
