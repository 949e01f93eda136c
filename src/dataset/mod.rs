//! From a table to inputs and targets: column roles, encoding, scaling, the independent unit, and dealing rows.

mod account;
mod blocks;
mod bookkeeping;
mod build;
pub(crate) mod builtin;
mod choices;
pub(crate) mod dealing;
mod dependence;
mod encoding;
mod inputs;
mod labels;
mod leaks;
mod level_effects;
mod levels;
mod measurements;
mod missing_codes;
mod names;
mod near_leaks;
mod options;
mod ranges;
mod roles;
mod scaling;
mod schema;
mod selection;
mod splitting;
mod target;
mod test_file;
mod units;

pub use self::account::{Account, ColumnAccount, NumberSummary, Role};
pub(crate) use self::blocks::{ColumnBlocks, NamedInputs};
pub(crate) use self::build::open_source;
pub(crate) use self::encoding::Surprises;
pub(crate) use self::inputs::{Encoded, Inputs, LARGEST_INPUT, fingerprint};
use self::level_effects::ManyLevels;
pub(crate) use self::levels::Levels;
pub(crate) use self::scaling::Scaling;
pub(crate) use self::schema::{Binding, Feature, FeatureKind, Schema};
pub(crate) use self::splitting::Timeline;
pub(crate) use self::target::{Labelled, TargetColumn};
pub(crate) use self::units::Units;
pub use self::units::{Unit, UnitCount};
use crate::task::Targets;

/// A table that is ready to train on. Rows of a separate test file follow the table's own.
#[derive(Clone)]
pub(crate) struct Dataset {
    pub schema: Schema,
    pub inputs: Inputs,
    pub targets: Targets,

    /// Each row's line in its file.
    pub lines: Vec<u32>,
    /// The number of rows that are not from a test file.
    pub own_rows: usize,
    pub units: Units,
    /// Each own row's fold, where a column gives them.
    pub folds: Option<Vec<u32>>,
    /// Where a column gives the order in time.
    pub timeline: Option<Timeline>,
    pub account: Account,
    /// A fingerprint of the table's names and cells, then of the test file's.
    pub hashes: Vec<String>,
    /// A fingerprint of the own rows as encoded, by which a model knows its training table.
    pub rows_hash: String,
    /// The categories whose level effects are fitted on this table. A checkpoint's are only looked up.
    many_levels: Vec<ManyLevels>,
}

impl Dataset {
    /// With those of a test file.
    pub fn rows(&self) -> usize {
        self.targets.rows()
    }

    pub fn all_own_rows(&self) -> Vec<u32> {
        (0..self.own_rows as u32).collect()
    }
}
