//! Blocks of columns with no target, for CCA between them.

use super::choices::Declared;
use super::roles::{Typing, settle_type};
use super::splitting::{Leads, Search};
use super::{Inputs, Units};
use crate::config::{ColumnRef, Config};
use crate::table::{Cells, Source, Want};
use crate::task::Classes;
use crate::wording::quoted;
use crate::{Argument, Error, Note, Result};

pub(crate) struct NamedInputs {
    /// One for each input.
    pub names: Vec<String>,
    pub inputs: Inputs,
}

/// Two blocks of columns, exactly as named. Missing numbers are NaN, with no indicators.
pub(crate) struct ColumnBlocks {
    pub x: NamedInputs,
    pub y: NamedInputs,
    /// Each row's line in its file.
    pub lines: Vec<u32>,
    pub units: Units,
    pub notes: Vec<Note>,
}

impl ColumnBlocks {
    pub fn read(source: &Source, config: &Config, x: &[ColumnRef], y: &[ColumnRef]) -> Result<Self> {
        let heading = &source.heading;
        let x = heading.find_all(Argument::FirstBlock, x)?;
        let y = heading.find_all(Argument::SecondBlock, y)?;
        let declared = Declared::for_each_column(heading, &config.data)?;
        let mut wants = vec![Want::Skip; heading.names.len()];
        for &position in x.iter().chain(&y) {
            if std::mem::replace(&mut wants[position], Want::Infer) != Want::Skip {
                let problem = format!("{} is named twice", quoted(&heading.names[position]));
                return Err(Error::setting(Argument::Blocks, problem));
            }
        }
        let group_column = heading.find_all("evaluation.groups", config.evaluation.groups.as_slice())?.pop();
        group_column.into_iter().for_each(|column| wants[column] = Want::Text);
        let skipped_leads = Leads::ask_for(&heading.names, &mut wants, config);
        let mut table = source.read(&wants)?;
        let mut notes = super::build::drop_summaries(&mut table, source, &config.data);
        let typing = Typing { heading, lines: &table.lines, options: &config.data };
        let groups = group_column.map(|column| typing.complete_levels(&table, column)).transpose()?;
        let leads = Leads::from_skipped(&table, &skipped_leads, typing);
        let mut names = Vec::new();
        let mut features = Vec::new();
        let mut block = |positions: &[usize]| {
            let mut block = NamedInputs { names: Vec::new(), inputs: Inputs::new(Vec::new()) };
            for &position in positions {
                let name = &heading.names[position];
                let cells = std::mem::replace(&mut table.columns[position], Cells::Numbers(Vec::new()));
                let typed = settle_type(cells, name, declared[position], typing)?;
                for (mut feature, mut column) in typed.encode(name, declared[position], typing) {
                    // Incomplete rows are left out of this analysis, so nothing needs marking as missing.
                    feature.drop_indicator(&mut column);
                    names.push(name.as_str());
                    block.names.extend(feature.input_names());
                    block.inputs.columns.push(column);
                    features.push(feature);
                }
            }
            Ok(block)
        };
        let mut x = block(&x)?;
        let mut y = block(&y)?;
        notes.extend(super::account::missing_codes(&features, None));

        // The search sees both blocks as one table with no target.
        let x_columns = x.inputs.columns.len();
        x.inputs.columns.append(&mut y.inputs.columns);
        let strata = Classes { labels: vec![0; table.lines.len()], count: 1 };
        let search = Search { inputs: &x.inputs, names, strata: &strata, numbers: None, leads: &leads, config };
        let units = search.units(group_column.map(|column| heading.names[column].as_str()).zip(groups.as_ref()));
        y.inputs.columns = x.inputs.columns.split_off(x_columns);
        Ok(Self { x, y, units, lines: table.lines, notes })
    }
}
