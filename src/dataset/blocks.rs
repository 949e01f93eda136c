//! Blocks of columns with no target, for CCA between them.

use super::roles::settle_type;
use super::{Encoded, Inputs};
use crate::config::{ColumnRef, DataConfig};
use crate::table::{Cells, Source, Table, Want};
use crate::wording::quoted;
use crate::{Error, Result};

/// Inputs, after their names.
type NamedInputs = (Vec<String>, Inputs);

/// Two blocks of columns for CCA, exactly as named, and the rows' lines.
pub(crate) fn column_blocks(
    source: &Source,
    data: &DataConfig,
    blocks: [&[ColumnRef]; 2],
    notes: &mut Vec<String>,
) -> Result<([NamedInputs; 2], Vec<u32>)> {
    let heading = &source.heading;
    let positions = [heading.find_all("--x", blocks[0])?, heading.find_all("--y", blocks[1])?];
    let categorical = heading.find_all("data.categorical", &data.categorical)?;
    let mut wants = vec![Want::Skip; heading.names.len()];
    for &position in positions.iter().flatten() {
        if std::mem::replace(&mut wants[position], Want::Infer) != Want::Skip {
            return Err(Error::setting("--x, --y", format!("{} is named twice", quoted(&heading.names[position]))));
        }
    }
    let mut table = source.read(&wants)?;
    notes.extend(super::build::drop_totals(&mut table));
    let Table { mut columns, lines, .. } = table;
    let mut block = |positions: &[usize]| {
        let mut names = Vec::new();
let mut encoded = Vec::new();
        for &position in positions {
            let name = &heading.names[position];
let cells = std::mem::replace(&mut columns[position], Cells::Numbers(Vec::new()));
            let typed = settle_type(cells, name, categorical.contains(&position), (heading, &lines), data)?;
            let (mut feature, mut column) = typed.encode(name, data);
            // Incomplete rows are left out of this analysis, so nothing needs marking as missing.
            if let Encoded::Numbers { indicator, .. } = &mut column {
                (*indicator, feature.kind) = (false, super::FeatureKind::Number { indicator: false });
            }
            names.extend(feature.input_names());
            encoded.push(column);
        }
        Ok((names, Inputs { columns: encoded }))
    };
    Ok(([block(&positions[0])?, block(&positions[1])?], lines))
}
