//! What training minimises. Each training step matches on it once.

use crate::config::Task;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Loss {
    /// Of the softmax, against a label with this share spread over all classes.
    CrossEntropy { smoothing: f32 },
    /// Half the squared error of the one output, against the standardised target.
    Squared,
}

impl Loss {
    pub fn new(task: Task, label_smoothing: f64) -> Self {
        match task {
            Task::Classification => Self::CrossEntropy { smoothing: label_smoothing as f32 },
            Task::Regression => Self::Squared,
        }
    }
}
