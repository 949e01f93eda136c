//! Using a fitted model: predicting, explaining, scoring and exporting.

mod columns;
mod contrasts;
mod contributions;
mod empty_rows;
mod evaluation;
mod explain;
mod matrix;
mod onnx;
mod predictor;
mod subgroups;
mod unfamiliar;

pub use self::evaluation::Evaluation;
pub use self::matrix::{Floats, Matrix, MatrixPredictor};
pub use self::predictor::{Predictions, Predictor, Rows, Written};
pub(crate) use self::predictor::{prediction_columns, prediction_names};
