//! Everything that an experiment found, and working it out from the records of its runs.

mod assemble;
mod blending;
mod finalist;
mod held_out;
mod ladder;
mod migration;
mod notes;
mod packaging;
mod round;
mod settling;
mod shapes;

use serde::{Deserialize, Serialize};

pub(crate) use self::assemble::{Findings, assemble, only_model};
pub(crate) use self::held_out::{CandidatePredictions, HeldOutTable};
pub(crate) use self::settling::is_settled;
pub(crate) use self::shapes::{Pictures, Scatter};
use crate::Note;
use crate::config::{Config, Metric, Task};
use crate::dataset::{Account, UnitCount};
use crate::evaluate::{
    BinaryScores, Curves, Effect, EffectCurve, Importance, Interaction, Recommendation, Rung, Validation, Verdict,
};
use crate::learn::Tuning;
use crate::model::{Equation, OddsRatio};
use crate::plan::Scheme;
use crate::task::Scores;

/// The version of the layout of `results.json`.
const FORMAT: u32 = 2;

/// What `results.json` holds. It has no times or paths. `Display` gives it as tables for a terminal.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Results {
    /// The version of this layout.
    pub format: u32,
    /// The release that made these results.
    pub version: String,
    /// What is predicted.
    pub task: Task,
    /// The table's rows that were used.
    pub rows: usize,
    /// The table's columns that were used.
    pub features: Vec<String>,
    /// The classes, sorted; none for numbers.
    pub classes: Vec<String>,
    /// The score that decides.
    pub metric: Metric,
    /// How rows were split.
    pub scheme: Scheme,
    /// The independent units among the rows that were scored.
    pub units: UnitCount,
    /// Whether some candidate is clearly better than guessing; `None` if no rows were held out.
    pub beats_guessing: Option<bool>,
    /// `None` under resubstitution, without both baselines and networks, or with too few units.
    pub verdict: Option<Verdict>,
    /// `None` under resubstitution.
    pub recommendation: Option<Recommendation>,
    /// The candidate that is saved as the model to use.
    pub model: String,
    /// What each step in depth adds, at equal size.
    pub depth_effects: Vec<Effect>,
    /// What each step in width, or in matched parameters, adds at equal depth.
    pub width_effects: Vec<Effect>,
    /// `None` if the config left nothing to choose.
    #[serde(default)]
    pub tuning: Option<TuningSummary>,
    /// `None` without baselines.
    pub cca: Option<CcaSummary>,
    /// The baselines, then the networks.
    pub candidates: Vec<CandidateResult>,
    /// For two classes, the recommended candidate's error rates.
    pub binary: Option<BinaryScores>,
    /// The recommended candidate on held-out rows, not corrected for selection. `None` under resubstitution.
    pub validation: Option<Validation>,
    /// The linear model of all rows, to quote. In JSON it is the fields `coefficients` and `equation`.
    #[serde(flatten)]
    pub equation: Equation,
    /// For two classes, those of the equation.
    pub odds_ratios: Vec<OddsRatio>,
    /// Of the recommended candidate, most important first. Empty without a report.
    pub importance: Vec<Importance>,
    /// Of the recommended candidate, the better baseline and the best network, in the first repeat.
    pub curves: Vec<Curves>,
    /// A curve for each numeric column, the most bent first.
    #[serde(default)]
    pub effects: Vec<EffectCurve>,
    /// The candidate that they are of.
    pub effects_model: Option<String>,
    /// Pairs of columns that act together, the strongest first.
    #[serde(default)]
    pub interactions: Vec<Interaction>,
    /// Fits that failed, and reasons for caution.
    #[serde(flatten, with = "crate::note::in_json")]
    pub notes: Vec<Note>,
    /// How the table was read.
    pub data: Account,
    /// The config with every default filled in, less its paths.
    pub settings: Config,
    /// In a very wide table, the number of inputs that networks read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screened_inputs: Option<usize>,
    /// Whether errors come from resampling held-out rows, rather than from the spread over folds.
    pub resamples_rows: bool,
    /// Whether the networks began with a checkpoint's weights.
    pub starts_from_checkpoint: bool,
    /// Whether they could set rows aside to stop early, where that was asked for.
    pub stops_early: bool,
    /// Whether their probabilities were calibrated on held-out rows.
    #[serde(default)]
    pub is_calibrated: bool,
    /// What the report draws from single rows. It is not stored.
    #[serde(skip)]
    pub(crate) pictures: Pictures,
}

/// CCA of the inputs against the target, on all rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CcaSummary {
    /// Largest first.
    pub correlations: Vec<f64>,
    /// What was added to the diagonal of the inputs' correlation matrix.
    pub ridge: f64,
}

/// One baseline or network.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CandidateResult {
    /// `cca`, `cca-pooled`, `logistic`, `ridge`, `additive`, `ensemble`, or a network's widths.
    pub name: String,
    /// Its place on the ladder; for the ensemble, that of its highest member.
    pub rung: Rung,
    /// The candidates that the ensemble is a weighted sum of, the weightiest first. Empty for any other.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberWeight>,
    /// A network's widths.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<usize>,
    /// Its column in the grid: the width of every layer, or the number of parameters that it was matched to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<usize>,
    /// Weights and biases or, for a linear model of a number or two classes, free coefficients.
    pub parameters: usize,
    /// Pooled over the runs, in proportion to their scored rows; `None` if all diverged.
    #[serde(flatten)]
    pub scores: Option<Scores>,
    /// The log-loss or RMSE on the rows that trained each run, to set beside that on held-out rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub training_loss: Option<f64>,
    /// The deciding score that comparisons use. It is pooled over folds where a fold lacks a class.
    pub score: Option<f64>,
    /// Its 95% interval, not corrected for selection.
    pub interval: Option<[f64; 2]>,
    /// The least, median and greatest accuracy of a run; `None` for numbers.
    pub accuracy_range: Option<[f64; 3]>,
    /// The same of the RMSE, for numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse_range: Option<[f64; 3]>,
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
    /// The mean training loss of the runs that reached each epoch. It is in `history.csv`, not in the JSON.
    #[serde(skip)]
    pub history: Vec<f32>,
}

/// One member of the ensemble.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemberWeight {
    /// The candidate.
    pub name: String,
    /// Its share. The shares add up to 1.
    pub share: f64,
}

/// How the networks were regularised, where each split chose that within its own training rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TuningSummary {
    /// What the saved networks were trained with.
    pub saved: Tuning,
    /// What each split that was scored chose.
    pub by_split: Vec<Tuning>,
}

/// What a network's layers and neurons do.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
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
        self.candidates.iter().filter(|candidate| candidate.rung == Rung::Network && candidate.members.is_empty())
    }

    pub(crate) fn baselines(&self) -> impl Iterator<Item = &CandidateResult> + Clone {
        self.candidates.iter().filter(|candidate| candidate.rung == Rung::Linear && candidate.members.is_empty())
    }
}
