//! Workbooks. A sheet is spelled out as CSV, so that one set of rules finds titles, headers and types.

mod grid;
mod ods;
mod spelling;
mod workbook;

use std::path::Path;

pub(super) use self::spelling::Uncomputed;
pub(super) use self::workbook::Kind;
use super::{Hints, Source, text::Origin};
use crate::config::DataConfig;
use crate::error::contain_panic;
use crate::wording::{counted, quoted};
use crate::{Error, Result};

pub(super) fn open(path: &Path, kind: Kind, title: String, options: &DataConfig, hints: &Hints) -> Result<Source> {
    let read = contain_panic(|| workbook::read_sheet(path, kind, &title, options));
    let mut grid = read.map_err(|cause| unreadable(&title, cause))??;
    let strays = grid.take_strays();
    let headings = grid.take_headings();
    let mut options = DataConfig { separator: Some(",".into()), encoding: Some("utf-8".into()), ..options.clone() };
    let open_as_text = |options: &DataConfig| -> Result<Source> {
        let spelled = spelling::spell(&grid, options.decimal == Some(','), &title)?;
        let source = Source::from_text(Origin::Memory(spelled.csv.into()), title.clone(), options, hints)?;
        Ok(Source { uncomputed: spelled.uncomputed, ..source })
    };
    let mut source = open_as_text(&options)?;
    // Numbers that were typed as text have decimal commas, by which a true 1.234 would be read as 1234.
    if source.heading.notation.decimal_comma && options.decimal.is_none() {
        options.decimal = Some(',');
        source = open_as_text(&options)?;
    }
    let format = &mut source.heading.format;
    *format = format.replacen("comma-separated text", &format!("sheet {}", quoted(&grid.name)), 1);
    for (cells, noun) in [(strays, "stray cell"), (headings, "merged heading")] {
        if let Some(first) = cells.first() {
            *format += &format!(", {} left out from {}", counted(cells.len(), noun), first.place);
        }
    }
    Ok(source)
}

fn unreadable(title: &str, cause: impl std::fmt::Display) -> Error {
    Error::table(title, format!("cannot be read as a workbook: {cause}"))
}
