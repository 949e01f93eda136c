//! What calamine does not tell of an OpenDocument workbook: its merged ranges, its size and its durations.

use std::io::{BufReader, Read};

use calamine::Dimensions;
use quick_xml::events::{BytesStart, Event};

use super::grid::Place;
use super::unreadable;
use crate::{Error, Result, limits};

/// Calamine holds a value and a formula for each cell that a sheet spans, and hands over a copy.
const BYTES_PER_CELL: f64 = 120.0;
/// A sheet that spans more cells than this must have one in a hundred filled.
const MOST_SPARSE_CELLS: f64 = 4e6;

/// One sheet, as far as it has been read.
#[derive(Default)]
struct Survey {
    merges: Vec<Dimensions>,
    row: u32,
    column: u32,
    row_repeats: u32,
    /// How many cells the latest one stands for.
    copies: f64,
    filled: f64,
    text_bytes: f64,
    height: u32,
    width: u32,
}

/// The merged ranges of each sheet. Refuses a workbook that calamine would need too much memory to open.
pub(super) fn survey(content: impl Read, title: &str) -> Result<Vec<Vec<Dimensions>>> {
    let mut xml = quick_xml::Reader::from_reader(BufReader::new(content));
    xml.config_mut().check_end_names = false;
    let mut sheets: Vec<Survey> = Vec::new();
    let mut buffer = Vec::new();
    loop {
        match (xml.read_event_into(&mut buffer).map_err(|cause| unreadable(title, cause))?, sheets.last_mut()) {
            (Event::Eof, _) => break,
            (Event::Start(tag) | Event::Empty(tag), _) if tag.name().0 == "table:table" => {
                sheets.extend(has(&tag, "table:name").then(Survey::default));
            }
            (Event::Start(tag) | Event::Empty(tag), Some(sheet)) => sheet.see(&tag),
            (Event::Text(text), Some(sheet)) => sheet.text_bytes += sheet.copies * text.trim().len() as f64,
            _ => {}
        }
        buffer.clear();
    }
    let mut bytes = 0.0;
    for sheet in &sheets {
        let span = f64::from(sheet.height) * f64::from(sheet.width);
        if span > MOST_SPARSE_CELLS.max(100.0 * sheet.filled) {
            let corner = Place { row: sheet.height - 1, column: sheet.width - 1 };
            let problem = format!("a sheet of {title} reaches to {corner} and is nearly empty");
            return Err(Error::Limit(format!("{problem}; remove cells far from the table, or save it as xlsx")));
        }
        bytes += BYTES_PER_CELL * span + 3.0 * sheet.text_bytes;
    }
    limits::check_memory(bytes, title, "save it as CSV")?;
    Ok(sheets.into_iter().map(|sheet| sheet.merges).collect())
}

impl Survey {
    fn see(&mut self, tag: &BytesStart) {
        match tag.name().0 {
            "table:table-row" => {
                self.row = self.row.saturating_add(self.row_repeats);
                self.row_repeats = count(tag, "table:number-rows-repeated");
                self.column = 0;
            }
            "table:table-cell" | "table:covered-table-cell" => {
                let start = (self.row, self.column);
                let repeats = count(tag, "table:number-columns-repeated");
                self.column = self.column.saturating_add(repeats);
                self.copies = f64::from(repeats) * f64::from(self.row_repeats);
                if !has(tag, "office:value-type") && !has(tag, "table:formula") {
                    return;
                }
                self.filled += self.copies;
                self.height = self.row.saturating_add(self.row_repeats);
                self.width = self.width.max(self.column);
                let last_row = start.0.saturating_add(count(tag, "table:number-rows-spanned") - 1);
                let last_column = start.1.saturating_add(count(tag, "table:number-columns-spanned") - 1);
                let end = (last_row, last_column);
                self.merges.extend((end != start).then_some(Dimensions { start, end }));
            }
            _ => {}
        }
    }
}

fn has(tag: &BytesStart, attribute: &str) -> bool {
    matches!(tag.try_get_attribute(attribute), Ok(Some(_)))
}

/// At least 1, which is also what no attribute means.
fn count(tag: &BytesStart, attribute: &str) -> u32 {
    tag.try_get_attribute(attribute).ok().flatten().and_then(|found| found.value.parse().ok()).unwrap_or(1).max(1)
}

/// The seconds in an ISO 8601 duration such as `PT01H30M05.5S`.
pub(super) fn seconds(duration: &str) -> Option<f64> {
    let sign = if duration.starts_with('-') { -1.0 } else { 1.0 };
    let mut rest = duration.trim_start_matches('-').strip_prefix('P')?;
    let mut total = 0.0;
    for (letter, unit) in [('D', 86_400.0), ('H', 3600.0), ('M', 60.0), ('S', 1.0)] {
        if let Some((number, after)) = rest.split_once(letter) {
            total += unit * number.trim_start_matches('T').parse::<f64>().ok()?;
            rest = after;
        }
    }
    rest.is_empty().then_some(sign * total)
}
