//! Everything that an experiment found, and working it out from the records of its runs.

mod assemble;
mod evidence;
mod notes;
mod shapes;

use serde::Serialize;

pub(crate) use self::assemble::{Findings, assemble};
pub(crate) use self::shapes::{Scatter, Slice};
use crate::config::{Config, Method, Metric};
use crate::dataset::Account;
use crate::evaluate::{BinaryScores, Curves, Effect, Importance, OddsRatio, Recommendation, Scores, Verdict};

/// What `results.json` holds. It has no times or paths. `Display` gives it as tables for a terminal.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Results {
    /// The version of this layout.
    pub format: u32,
    /// The table's rows that were used.
    pub rows: usize,
    /// The table's columns that were used.
    pub features: Vec<String>,
    /// The classes, sorted.
    pub classes: Vec<String>,
    /// The score that decides.
    pub metric: Metric,
    /// `None` under resubstitution, or without both baselines and networks.
    pub verdict: Option<Verdict>,
    /// `None` under resubstitution.
    pub recommendation: Option<Recommendation>,
    /// The candidate that is saved as the model to use.
    pub model: String,
    /// What each step in depth adds, at equal size.
    pub depth_effects: Vec<Effect>,
    /// What each step in width, or in matched parameters, adds at equal depth.
    pub width_effects: Vec<Effect>,
    /// `None` without baselines.
    pub cca: Option<CcaSummary>,
    /// The baselines, then the networks.
    pub candidates: Vec<CandidateResult>,
    /// For two classes, the recommended candidate's error rates.
    pub binary: Option<BinaryScores>,
    /// For two classes, those of the logistic baseline on all rows.
    pub odds_ratios: Vec<OddsRatio>,
    /// Of the recommended candidate, most important first. Empty without a report.
    pub importance: Vec<Importance>,
    /// Of the recommended candidate and the better baseline, in the first repeat.
    pub curves: Vec<Curves>,
    /// Fits that failed, and reasons for caution.
    pub notes: Vec<String>,
    /// How the table was read.
    pub data: Account,
    /// The config with every default filled in, less its paths.
    pub settings: Config,
    /// Whether errors come from resampling held-out rows, rather than from the spread over folds.
    pub resamples_rows: bool,
    /// Whether the networks began with a checkpoint's weights.
    pub starts_from_checkpoint: bool,
    /// What the report draws on the plane.
    #[serde(skip)]
    pub(crate) slice: Option<Slice>,
}

/// CCA of the inputs against the classes, on all rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CcaSummary {
    /// Largest first.
    pub correlations: Vec<f64>,
    /// What was added to the diagonal of the inputs' correlation matrix.
    pub ridge: f64,
}

/// One baseline or network.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CandidateResult {
    /// `cca`, `cca-pooled`, `logistic`, or a network's widths.
    pub name: String,
    /// A network's widths.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<usize>,
    /// Its column in the grid: the width of every layer, or the number of parameters that it was matched to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<usize>,
    /// Weights and biases.
    pub parameters: usize,
    /// Means over the runs, but with calibration pooled over folds; `None` if all diverged.
    #[serde(flatten)]
    pub scores: Option<Scores>,
    /// The deciding score that comparisons use. It is pooled over folds where a fold lacks a class.
    pub score: Option<f64>,
    /// Its 95% interval, not corrected for selection.
    pub interval: Option<[f64; 2]>,
    /// The least, median and greatest accuracy of a run.
    pub accuracy_range: Option<[f64; 3]>,
    /// Scored runs that finished.
    pub runs: usize,
    /// Those that got every scored row right.
    pub perfect_runs: usize,
    /// Runs that diverged or did not converge, the refit on all rows included.
    pub failed_runs: usize,
    /// Rows are true classes. From the first repeat and seed or, under resubstitution, from the saved checkpoint.
    pub confusion: Vec<Vec<usize>>,
    /// The deciding score on each split, averaged over seeds.
    pub split_scores: Vec<f64>,
    /// A baseline's ridge or penalty on all rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regularisation: Option<f64>,
    /// Of a network's saved checkpoint, if there is a report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub geometry: Option<Geometry>,
    /// The mean training loss of the runs that reached each epoch.
    #[serde(skip)]
    pub history: Vec<f32>,
}

/// What a network's layers and neurons do.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Geometry {
    /// Linear regions on the slice after each hidden layer; `None` past the cap, or if there is no slice.
    pub regions: Option<Vec<usize>>,
    /// Straight pieces of the class boundaries on the slice.
    pub boundary_pieces: Option<usize>,
    /// Distinct sets of active units over the table's rows.
    pub patterns: usize,
    /// For each hidden layer, the units that no row switches on.
    pub dead_units: Vec<usize>,
    /// On the built-in `circle` table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub circle: Option<CircleFit>,
}

/// A network's boundary against the true circle, as medians over its runs on all rows.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct CircleFit {
    /// Straight pieces of the boundary.
    pub pieces: f64,
    /// The exact area between the boundary and the unit circle.
    pub area: f64,
    /// The same for a polygon of as many evenly spaced tangents.
    pub tangent_area: Option<f64>,
}

impl Results {
    /// The candidate of this name.
    pub fn candidate(&self, name: &str) -> Option<&CandidateResult> {
        self.candidates.iter().find(|candidate| candidate.name == name)
    }

    pub(crate) fn networks(&self) -> impl Iterator<Item = &CandidateResult> + Clone {
        self.candidates.iter().filter(|candidate| !candidate.hidden.is_empty())
    }

    pub(crate) fn is_resubstitution(&self) -> bool {
        self.settings.method() == Method::Resubstitution
    }
}
