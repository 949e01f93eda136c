//! The geometry of the saved networks, and the pictures that the report draws.

mod pictures;
mod rows;

use std::collections::BTreeSet;

use rayon::prelude::*;

use self::pictures::{Panel, Profile, Slice};
pub(crate) use self::pictures::{Pictures, Scatter};
use super::{CandidateResult, CircleFit, Geometry, HeldOutTable, Results};
use crate::cca::Canonical;
use crate::config::Task;
use crate::dataset::{Dataset, Scaling};
use crate::evaluate::Rung;
use crate::geometry::{Activity, CircleError, Line, Partition, Plane, Zones, tangent_polygon_error};
use crate::model::Pipeline;
use crate::summaries::quantile;
use crate::task::Decision;
use crate::{Backend, Result};

/// These keep the page small. A surface has many contours where classes have few boundaries.
const SHOWN_DEPTHS: usize = 5;
const DRAWN_CLASS_REGIONS: usize = 25_000;
const DRAWN_SURFACE_REGIONS: usize = 12_000;

pub(super) struct Survey<'a> {
    pub dataset: &'a Dataset,
    pub standard: &'a Scaling,
    pub canonical: Option<&'a Canonical<'a>>,
    pub decision: Decision,
    pub seed: u64,
    pub studies_circle: bool,
    pub host: &'a Backend,
}

/// One candidate's models of all rows.
pub(super) struct SavedFits<'a> {
    pub saved: Option<&'a Pipeline>,
    /// Every seed that was kept.
    pub on_all_rows: Vec<&'a Pipeline>,
}

/// The part of the input space on which regions are found.
enum Stage<'a> {
    Line(Line),
    Plane { plane: &'a Plane, scatter: Scatter, zones: Zones<'a> },
    Nowhere,
}

impl Stage<'_> {
    fn partition(&self, pipeline: &Pipeline) -> Option<Partition> {
        match self {
            Self::Line(line) => line.partition(pipeline),
            Self::Plane { plane, scatter, zones } => plane.partition(pipeline, scatter.window, *zones),
            Self::Nowhere => None,
        }
    }
}

/// A model that may be drawn.
struct Drawable<'a> {
    /// Its place among the candidates; `None` for CCA.
    candidate: Option<usize>,
    pipeline: &'a Pipeline,
    partition: Partition,
}

struct Measured<'a> {
    candidate: usize,
    geometry: Geometry,
    drawable: Option<Drawable<'a>>,
}

impl Survey<'_> {
    /// Fills in the networks' geometry and the pictures. `fits` has an entry for each candidate.
    pub fn add_to(&self, results: &mut Results, fits: &[SavedFits], held_out: &HeldOutTable) -> Result<()> {
        let levels = self.levels().unwrap_or_default();
        let canonical = self.canonical.and_then(|fit| Plane::canonical(fit, self.standard));
        let features = Plane::of_two_features(self.dataset, self.standard);
        let stage = self.stage(features.as_ref().or(canonical.as_ref()), &levels);

        let linear: Option<Pipeline> = self.canonical.map(|fit| fit.linear());
        let mut drawn: Vec<Drawable> = Vec::new();
        if let Some(pipeline) = &linear {
            drawn.extend(stage.partition(pipeline).map(|partition| Drawable { candidate: None, pipeline, partition }));
        }
        let after_linear = drawn.len();
        let depths: BTreeSet<usize> = results.networks().map(|network| network.hidden.len()).collect();
        for depth in depths {
            let best = self.add_depth(depth, results, fits, &stage)?;
            if drawn.len() <= SHOWN_DEPTHS {
                drawn.extend(best);
            }
        }
        let additive = results.candidates.iter().position(|one| one.rung == Rung::Additive && one.members.is_empty());
        let ensemble = results.candidates.iter().position(|one| one.name == results.model && !one.members.is_empty());
        let (additive, ensemble) =
            rayon::join(|| self.panel_only(additive?, fits, &stage), || self.panel_only(ensemble?, fits, &stage));
        if let Some(additive) = additive {
            drawn.insert(after_linear, additive);
        }
        drawn.extend(ensemble);

        let mut pictures = Pictures {
            are_known: true,
            levels: levels.clone(),
            canonical: canonical.as_ref().map(|plane| self.scatter(plane, &levels)),
            predictions: self.predictions(held_out, &results.model).unwrap_or_default(),
            ..Pictures::default()
        };
        let name = |one: &Drawable| one.candidate.map(|index| results.candidates[index].name.clone());
        match stage {
            Stage::Line(line) => {
                let panel = |one: &Drawable| Some(Panel { network: name(one), drawing: line.polyline(one.pipeline)? });
                let panels = drawn.iter().filter_map(panel).collect();
                pictures.profile = Some(Profile { rows: self.profile_rows(), panels });
            }
            Stage::Plane { scatter, .. } => {
                let panels = drawn.into_iter().map(|one| Panel { network: name(&one), drawing: one.partition });
                pictures.slice = Some(Slice { scatter, panels: panels.collect() });
            }
            Stage::Nowhere => {}
        }
        results.pictures = pictures;
        Ok(())
    }

    fn has_classes(&self) -> bool {
        self.dataset.targets.task() == Task::Classification
    }

    fn stage<'s>(&self, plane: Option<&'s Plane>, levels: &'s [f64]) -> Stage<'s> {
        if !self.has_classes()
            && let Some(line) = Line::of_one_feature(self.dataset, self.standard)
        {
            return Stage::Line(line);
        }
        let Some(plane) = plane else { return Stage::Nowhere };
        let zones = if self.has_classes() { Zones::Classes(self.decision) } else { Zones::Bands(levels) };
        Stage::Plane { plane, scatter: self.scatter(plane, levels), zones }
    }

    /// Fills in the geometry of the networks of one depth, and gives the best of them that can be drawn.
    fn add_depth<'f>(
        &self,
        depth: usize,
        results: &mut Results,
        fits: &[SavedFits<'f>],
        stage: &Stage,
    ) -> Result<Option<Drawable<'f>>> {
        let is_of_depth =
            |one: &CandidateResult| one.rung == Rung::Network && one.members.is_empty() && one.hidden.len() == depth;
        let networks: Vec<usize> = (0..fits.len()).filter(|&index| is_of_depth(&results.candidates[index])).collect();
        let measured = networks.into_par_iter().map(|index| self.measure(index, &fits[index], stage));
        let mut drawables = Vec::new();
        for one in measured.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            results.candidates[one.candidate].geometry = Some(one.geometry);
            drawables.extend(one.drawable);
        }
        let merit_of = |one: &Drawable| one.candidate.map_or(f64::MIN, |index| merit(results, index));
        Ok(drawables.into_iter().min_by(|a, b| merit_of(b).total_cmp(&merit_of(a))))
    }

    /// `None` if the candidate has no saved model.
    fn measure<'f>(&self, candidate: usize, fits: &SavedFits<'f>, stage: &Stage) -> Result<Option<Measured<'f>>> {
        let Some(pipeline) = fits.saved else { return Ok(None) };
        let rows = self.dataset.all_own_rows();
        let (partition, activity) = rayon::join(
            || stage.partition(pipeline),
            || Activity::measure(pipeline, &self.dataset.inputs, &rows, self.host),
        );
        let Activity { patterns, dead_units } = activity?;
        let geometry = Geometry {
            regions: partition.as_ref().map(Partition::regions_by_layer),
            boundary_pieces: partition.as_ref().filter(|_| self.has_classes()).map(|found| found.boundary.len()),
            patterns,
            dead_units,
            circle: self.circle(&fits.on_all_rows),
        };
        let drawable = partition.and_then(|partition| self.drawable(candidate, pipeline, partition));
        Ok(Some(Measured { candidate, geometry, drawable }))
    }

    /// For a candidate that is drawn, but has no layers of its own to measure.
    fn panel_only<'f>(&self, candidate: usize, fits: &[SavedFits<'f>], stage: &Stage) -> Option<Drawable<'f>> {
        let pipeline = fits.get(candidate)?.saved?;
        self.drawable(candidate, pipeline, stage.partition(pipeline)?)
    }

    /// `None` if it has too many regions to draw.
    fn drawable<'f>(&self, candidate: usize, pipeline: &'f Pipeline, partition: Partition) -> Option<Drawable<'f>> {
        let most_regions = if self.has_classes() { DRAWN_CLASS_REGIONS } else { DRAWN_SURFACE_REGIONS };
        (partition.regions() <= most_regions).then_some(Drawable { candidate: Some(candidate), pipeline, partition })
    }

    fn circle(&self, seeds: &[&Pipeline]) -> Option<CircleFit> {
        // A config can drop the built-in table's columns or merge its classes, and the circle is then not the truth.
        if !self.studies_circle || self.dataset.schema.input_names() != ["x", "y"] {
            return None;
        }
        let inside = self.dataset.account.classes.iter().position(|(name, _)| name == "inside")?;
        let errors: Vec<CircleError> =
            seeds.par_iter().filter_map(|pipeline| CircleError::measure(pipeline, inside, self.decision)).collect();
        let pieces = quantile(errors.iter().map(|error| error.pieces as f64), 0.5)?;
        let area = quantile(errors.iter().map(|error| error.area), 0.5)?;
        Some(CircleFit { pieces, area, tangent_area: tangent_polygon_error(pieces) })
    }
}

/// The saved model comes before all others, and the rest go by their scores.
fn merit(results: &Results, candidate: usize) -> f64 {
    let network = &results.candidates[candidate];
    if network.name == results.model {
        return f64::MAX;
    }
    // Under resubstitution there is no deciding score, and a surface is then judged by how closely it fits.
    let fit = network.scores.and_then(|scores| scores.numbers()).map(|scores| scores.rmse);
    network.score.or(fit).map_or(f64::MIN, |score| results.metric.sign() * score)
}
