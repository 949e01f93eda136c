//! The held-out predictions that a run folder lists.

use crate::task::{Decision, Predicted, Targets};

/// Each list has an entry for every scored row, in the table's order.
pub(crate) struct HeldOutTable {
    /// The rows' lines in their file.
    pub lines: Vec<u32>,
    pub targets: Targets,
    pub decision: Decision,
    /// For each repeat, the rows' folds, from 1.
    pub folds: Vec<Vec<u32>>,
    /// The recommended candidate, the better baseline and the best network, in the order of the results. Empty under
    /// resubstitution.
    pub candidates: Vec<CandidatePredictions>,
}

pub(crate) struct CandidatePredictions {
    pub name: String,
    /// Repeat by repeat, and within each seed by seed.
    pub passes: Vec<Predicted>,
}
