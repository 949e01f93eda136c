//! What is predicted, classes or numbers, and all that follows from it: the loss, the head and the scores.

mod band;
mod classes;
mod head;
mod loss;
mod metric;
mod numbers;
mod scores;
mod targets;

pub(crate) use self::band::{Band, COVERAGE};
pub use self::classes::{CalibrationBin, ClassScores};
pub(crate) use self::classes::{ClassPredictions, ClassTruth, Decision, Forecast, Ranking, Tie};
pub(crate) use self::head::{Head, Predicted, argmax, softmax};
pub(crate) use self::loss::Loss;
pub use self::numbers::NumberScores;
pub(crate) use self::numbers::NumberTruth;
pub use self::scores::Scores;
pub(crate) use self::scores::{Rescorer, Truth, row_means};
pub(crate) use self::targets::{Classes, Targets, count_codes};
