//! The two blocks of an analysis: as a table gives them, and with their CCA.

use burn::tensor::Device;

use super::moments::{Moments, Solution};
use super::{Block, Pair, target_inputs};
use crate::config::{ColumnRef, Config, RecipeName};
use crate::dataset::{ColumnAccount, ColumnBlocks, Dataset, Encoded, NamedInputs, Role, Units};
use crate::table::Source;
use crate::task::Targets;
use crate::{Note, Result};

/// The ridge that keeps a correlation from being 1 only because the rows are few.
const FEW_ROWS_RIDGE: f64 = 0.5;

pub(super) struct Problem {
    pub blocks: Pair<NamedInputs>,
    /// The rows to use.
    pub rows: Vec<u32>,
    /// The unit of each of `rows`, by its position among them.
    pub units: Units,
    /// Every row's line in its file.
    pub lines: Vec<u32>,
    pub notes: Vec<Note>,
}

impl Problem {
    /// The features against the target.
    pub fn against_target(source: &Source, config: &Config) -> Result<Self> {
        // The plain recipe adds no level effects, which would put the target on both sides.
        let mut plain = config.clone();
        plain.training.recipe = Some(RecipeName::Plain);
        let dataset = Dataset::read(source, &plain, None)?;
        let rows = dataset.all_own_rows();
        let Dataset { schema, inputs, targets, units, lines, account, .. } = dataset;
        let target_names = match targets {
            Targets::Classes(_) => schema.labels.classes.clone(),
            Targets::Numbers(_) => vec![schema.target.clone()],
        };
        let blocks = Pair {
            x: NamedInputs { names: schema.input_names(), inputs },
            y: NamedInputs { names: target_names, inputs: target_inputs(&targets) },
        };
        let notes = account.columns.iter().filter_map(note_on).chain(account.notes).collect();
        Ok(Self { blocks, units: units.pick(&rows), rows, lines, notes })
    }

    /// Two blocks of columns, over the rows that have every number.
    pub fn between(source: &Source, config: &Config, x: &[ColumnRef], y: &[ColumnRef]) -> Result<Self> {
        let ColumnBlocks { x, y, lines, units, mut notes } = ColumnBlocks::read(source, config, x, y)?;
        let mut rows = x.inputs.all_rows();
        for column in x.inputs.columns.iter().chain(&y.inputs.columns) {
            if let Encoded::Numbers { values, .. } = column {
                rows.retain(|&row| !values[row as usize].is_nan());
            }
        }
        if rows.len() < lines.len() {
            notes.push(Note::IncompleteRows { rows: lines.len() - rows.len() });
        }
        Ok(Self { blocks: Pair { x, y }, units: units.pick(&rows), rows, lines, notes })
    }
}

/// An analysis shows no account of the table, so what changes its meaning becomes a note.
fn note_on(column: &ColumnAccount) -> Option<Note> {
    if column.role == Role::LeftOut {
        return Some(Note::ColumnLeftOut { column: column.name.clone(), reason: column.detail.clone() });
    }
    (column.filled > 0).then(|| Note::ColumnFilled { column: column.name.clone(), cells: column.filled })
}

#[derive(Clone, Copy)]
pub(super) struct Ridge {
    pub size: f64,
    /// A target takes none.
    pub on_both_blocks: bool,
}

impl Ridge {
    pub fn by_block(self) -> Pair<f64> {
        Pair { x: self.size, y: if self.on_both_blocks { self.size } else { 0.0 } }
    }
}

/// The CCA of two blocks over some rows.
pub(super) struct Solved<'a> {
    pub blocks: Pair<Block<'a>>,
    pub rows: &'a [u32],
    pub device: &'a Device,
    pub moments: Moments,
    /// The one that was used.
    pub ridge: Ridge,
    pub solution: Solution,
}

impl<'a> Solved<'a> {
    /// A ridge of 0 is raised where the rows are too few. `None` if either block is constant over `rows`.
    pub fn new(blocks: Pair<Block<'a>>, rows: &'a [u32], ridge: Ridge, device: &'a Device) -> Option<Self> {
        let moments = Moments::new(blocks, rows, device)?;
        let ranks = moments.ranks();
        let needs_ridge = ridge.size == 0.0 && ranks.x + ranks.y >= rows.len();
        let ridge = if needs_ridge { Ridge { size: FEW_ROWS_RIDGE, ..ridge } } else { ridge };
        let solution = moments.solve(ridge.by_block());
        Some(Self { blocks, rows, device, moments, ridge, solution })
    }
}
