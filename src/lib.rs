//! Does a table need more than a linear model, and if so how deep and how wide?
//!
//! An [`Experiment`] trains ReLU networks of many shapes, compares them with two linear baselines on the same splits,
//! and gives a [`Verdict`] and a [`Model`]. The library prints nothing: progress comes by [`Experiment::on_event`].
//!
//! ```
//! use trainer::polars::df;
//! use trainer::{Answer, Config, Experiment};
//!
//! // Two dials, and an alarm that rings when they disagree in sign. No straight line separates that.
//! let dial = |speed: f64| (0..300).map(|row| (speed * f64::from(row)).sin()).collect::<Vec<_>>();
//! let left = dial(1.0);
//! let right = dial(2.3);
//! let alarm: Vec<bool> = left.iter().zip(&right).map(|(left, right)| left * right < 0.0).collect();
//! let frame = df!("left" => left, "right" => right, "alarm" => alarm)?;
//!
//! let mut config = Config::for_target("alarm");
//! config.model.hidden = Some(vec![vec![8], vec![8, 8]]);
//! config.evaluation.repeats = Some(1);
//! let outcome = Experiment::on_frame(&frame, config).run()?;
//! assert_eq!(outcome.results.verdict.unwrap().answer, Answer::NetworkIsBetter);
//!
//! let predictions = outcome.model.predict(&df!("left" => [0.8], "right" => [-0.7])?)?;
//! assert_eq!(predictions.column("prediction")?.str()?.get(0), Some("true"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`CcaAnalysis`] is canonical correlation analysis by itself:
//!
//! ```
//! use trainer::{Backend, BackendChoice, CcaAnalysis, CcaRequest, Config};
//!
//! let config = Config::from_toml("data.builtin = 'iris'")?;
//! let analysis = CcaAnalysis::run(&config, &CcaRequest::default(), &Backend::new(BackendChoice::Auto)?)?;
//! assert!((analysis.correlations[0] - 0.98482089).abs() < 1e-8);
//! # Ok::<(), trainer::Error>(())
//! ```

// The command names what it uses as any other program would.
#[cfg(feature = "cli")]
extern crate self as trainer;

mod additive;
mod apply;
mod backend;
mod cancellation;
mod cca;
#[cfg(feature = "cli")]
mod cli;
pub mod config;
mod dataset;
mod error;
mod evaluate;
mod experiment;
mod files;
mod folder;
mod geometry;
mod learn;
mod limits;
mod linear;
mod model;
mod note;
mod plan;
mod random;
mod report;
mod results;
mod starter;
mod summaries;
mod sweep;
mod table;
mod task;
mod tensors;
mod train;
mod wording;

/// The version of Polars whose frames this crate takes and gives.
pub use polars;

pub use self::apply::{Evaluation, Floats, Matrix, MatrixPredictor, Predictions, Predictor, Rows, Written};
pub use self::backend::{Backend, BackendChoice};
pub use self::cancellation::Cancellation;
pub use self::cca::{BlockAnalysis, CcaAnalysis, CcaRequest, FTest, PermutationTest};
#[cfg(feature = "cli")]
pub use self::cli::run_command_line;
pub use self::config::Config;
pub use self::dataset::{Account, ColumnAccount, NumberSummary, Role, Unit, UnitCount};
pub use self::error::{Argument, Error, Result};
pub use self::evaluate::{
    Answer, BinaryScores, Curves, Effect, EffectCurve, Gain, Importance, Interaction, Measure, Needs, NetBenefit,
    Prediction, Rate, Recommendation, Rung, Statistic, Subgroup, Subgroups, Validation, Verdict,
};
pub use self::experiment::{Event, Experiment, Outcome, RunInfo};
pub use self::folder::RunFile;
pub use self::learn::Tuning;
pub use self::model::{Coefficient, Equation, EquationFit, Estimator, Model, OddsRatio, Provenance};
pub use self::note::{Note, OutsideRange};
pub use self::plan::Scheme;
pub use self::results::{CandidateResult, CcaSummary, CircleFit, Geometry, MemberWeight, Results, TuningSummary};
pub use self::starter::starter_config;
pub use self::sweep::{Activity, Forecast, Phase, Shard};
pub use self::task::{CalibrationBin, ClassScores, NumberScores, Scores};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A result as JSON, byte for byte as the run folder has it.
///
/// # Panics
/// If `value` cannot be JSON, which is never so for this crate's types.
pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("results have only text keys") + "\n"
}
