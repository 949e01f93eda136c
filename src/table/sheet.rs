//! Workbooks. A sheet is spelled out as CSV, so that one set of rules finds titles, headers and types.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{Data, Range, Reader, Sheets, Xlsx};

use super::{Hints, Source, text::Origin};
use crate::config::DataConfig;
use crate::error::contain_panic;
use crate::wording::{listed, quoted};
use crate::{Error, Result, limits};

pub(super) fn open(path: &Path, title: String, options: &DataConfig, hints: &Hints) -> Result<Source> {
    let unreadable = |cause: String| Error::table(&title, format!("cannot be read as a workbook: {cause}"));
    let (sheet, cells) = contain_panic(|| read_sheet(path, &title, options)).map_err(unreadable)??;
    // Blank lines stand for the rows above the first cell, so that line numbers are the sheet's row numbers.
    let blank_lines = vec![b'\n'; cells.start().map_or(0, |(row, _)| row as usize)];
    let mut csv = csv::Writer::from_writer(blank_lines);
    for row in cells.rows() {
        csv.write_record(row.iter().map(spell)).map_err(|error| unreadable(error.to_string()))?;
    }
    let bytes = csv.into_inner().map_err(|error| unreadable(error.to_string()))?;
    let mut options = options.clone();
    (options.separator, options.encoding) = (Some(",".into()), Some("utf-8".into()));
    let mut source = Source::from_text(Origin::Memory(bytes.into()), title, &options, hints)?;
    source.heading.format =
        source.heading.format.replacen("comma-separated text", &format!("sheet {}", quoted(&sheet)), 1);
    Ok(source)
}

/// The chosen sheet, or else the one with the most cells.
fn read_sheet(path: &Path, title: &str, options: &DataConfig) -> Result<(String, Range<Data>)> {
    let unreadable = |cause: calamine::Error| Error::table(title, format!("cannot be read as a workbook: {cause}"));
    let mut workbook = calamine::open_workbook_auto(path).map_err(unreadable)?;
    let mut names = workbook.sheet_names();
    if let Some(wanted) = &options.sheet {
        let problem = format!("{title} has no sheet {}; it has {}", quoted(wanted), listed(&names));
        names.retain(|name| name.to_lowercase() == wanted.to_lowercase());
        if names.is_empty() {
            return Err(Error::setting("data.sheet", problem));
        }
    }
    let mut largest: Option<(usize, String, Range<Data>)> = None;
    for name in names {
        if let Sheets::Xlsx(workbook) = &mut workbook
            && spanned_cells(workbook, &name) > limits::SHEET_CELLS as u64
        {
            let sheet = quoted(&name);
            let limit = limits::SHEET_CELLS;
            return Err(Error::Limit(format!("sheet {sheet} of {title} spans more than the limit of {limit} cells")));
        }
        let cells = workbook.worksheet_range(&name).map_err(unreadable)?;
        let used = cells.used_cells().count();
        if largest.as_ref().is_none_or(|(most, ..)| used > *most) {
            largest = Some((used, name, cells));
        }
    }
    largest.map(|(_, name, cells)| (name, cells)).ok_or_else(|| Error::table(title, "has no sheets"))
}

/// One stray cell in a far corner would make the dense range enormous.
fn spanned_cells(workbook: &mut Xlsx<BufReader<File>>, sheet: &str) -> u64 {
    workbook.worksheet_cells_reader(sheet).map_or(0, |cells| cells.dimensions().len())
}

fn spell(cell: &Data) -> String {
    match cell {
        Data::DateTime(time) if time.is_datetime() => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
        Data::Error(_) => String::new(),
        other => other.to_string(),
    }
}
