//! Choosing a workbook's sheet, and gathering its filled cells.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use std::rc::Rc;

use calamine::{Data, DataRef, Dimensions, Reader, SheetType, SheetVisible, Sheets, Style, open_workbook};

use super::grid::{Cell, Grid, Place, Value};
use super::{ods, unreadable};
use crate::config::DataConfig;
use crate::table::archive;
use crate::wording::{listed, quoted};
use crate::{Error, Result, limits};

/// The most rows that any spreadsheet has.
const MOST_ROWS: u32 = 1 << 24;
const CODE_DIGITS: std::ops::Range<usize> = 2..20;
/// Memory is checked each time that this many more bytes are held.
const CHECKED_BYTES: usize = 32 << 20;

/// Told from the contents, since systems often give an xlsx the name of an xls.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::table) enum Kind {
    Xlsx,
    Xlsb,
    Xls,
    Ods,
}

struct Workbook<'a> {
    sheets: Sheets<BufReader<File>>,
    title: &'a str,
    /// Its writer asks that every formula be worked out on loading.
    is_stale: bool,
    /// For each sheet of an ods, whose merged ranges calamine does not give.
    ods_merges: Vec<Vec<Dimensions>>,
}

/// The chosen sheet, or else the visible one with the most cells.
pub(super) fn read_sheet(path: &Path, kind: Kind, title: &str, options: &DataConfig) -> Result<Grid> {
    let mut workbook = Workbook::open(path, kind, title)?;
    let mut sheets = workbook.sheets.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    let all = listed(sheets.iter().map(|sheet| &sheet.name));
    sheets.retain(|sheet| match &options.sheet {
        Some(wanted) => sheet.name.to_lowercase() == wanted.to_lowercase(),
        None => sheet.visible == SheetVisible::Visible,
    });
    if let (Some(wanted), []) = (&options.sheet, &sheets[..]) {
        return Err(Error::setting("data.sheet", format!("{title} has no sheet {}; it has {all}", quoted(wanted))));
    }
    let mut largest = Grid { name: String::new(), cells: Vec::new(), merges: HashMap::new() };
    for sheet in sheets {
        let cells = workbook.cells(&sheet.name)?;
        if cells.len() > largest.cells.len() {
            largest.name = sheet.name;
            largest.cells = cells;
        }
    }
    if largest.cells.is_empty() {
        let which = options.sheet.as_deref().map_or("any visible sheet".into(), quoted);
        return Err(Error::table(title, format!("has no rows in {which}; data.sheet can name one of {all}")));
    }
    workbook.pad_codes(&mut largest).map_err(|cause| unreadable(title, cause))?;
    let merges = workbook.merges(&largest.name).map_err(|cause| unreadable(title, cause))?;
    largest.merges = merges.iter().map(|range| (range.start.into(), range.end.into())).collect();
    Ok(largest)
}

impl<'a> Workbook<'a> {
    fn open(path: &Path, kind: Kind, title: &'a str) -> Result<Self> {
        let mut is_stale = false;
        let mut ods_merges = Vec::new();
        if kind != Kind::Xls {
            let damaged = |cause| unreadable(title, cause);
            let mut archive = archive::open(path).map_err(damaged)?;
            if let Some(texts) = archive::find(&archive, "sharedstrings.xml") {
                let bytes = archive.by_index_raw(texts).map_err(damaged)?.size();
                limits::check_memory(4.0 * bytes as f64, &format!("the text of {title}"), "save it as CSV")?;
            }
            if let Some(settings) = archive::find(&archive, "workbook.xml") {
                let mut xml = Vec::new();
                let mut part = archive.by_index(settings).map_err(damaged)?.take(limits::CONFIG_BYTES);
                part.read_to_end(&mut xml).map_err(|cause| unreadable(title, cause))?;
                is_stale = memchr::memmem::find(&xml, br#"fullCalcOnLoad="1""#).is_some();
            }
            if kind == Kind::Ods {
                ods_merges = ods::survey(archive.by_name("content.xml").map_err(damaged)?, title)?;
            }
        }
        let sheets = match kind {
            Kind::Xlsx => open_workbook(path).map(Sheets::Xlsx).map_err(|cause| unreadable(title, cause)),
            Kind::Xlsb => open_workbook(path).map(Sheets::Xlsb).map_err(|cause| unreadable(title, cause)),
            Kind::Ods => open_workbook(path).map(Sheets::Ods).map_err(|cause| unreadable(title, cause)),
            // An xlsx with a password starts as an xls does.
            Kind::Xls => open_workbook(path)
                .map(Sheets::Xls)
                .map_err(|cause| unreadable(title, format!("{cause}; if it has a password, save a copy without one"))),
        }?;
        Ok(Self { sheets, title, is_stale, ods_merges })
    }

    fn cells(&mut self, name: &str) -> Result<Vec<Cell>> {
        let title = self.title;
        let mut gathered = Gathered { sheet: format!("sheet {} of {title}", quoted(name)), ..Gathered::default() };
        match &mut self.sheets {
            Sheets::Xlsx(workbook) => {
                let damaged = |cause| unreadable(title, cause);
                let mut reader = workbook.worksheet_cells_reader(name).map_err(damaged)?;
                // Some writers store 0 for every formula, and leave the work to the spreadsheet.
                let mut placeholders = self.is_stale.then(Vec::new);
                while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(damaged)? {
                    match (&cell.formula, &cell.value, &mut placeholders) {
                        (Some(_), DataRef::Float(0.0), Some(zeros)) => zeros.push(gathered.cells.len()),
                        (None, ..) | (_, DataRef::Empty, _) => {}
                        _ => placeholders = None,
                    }
                    match cell.value {
                        DataRef::Empty if cell.formula.is_some() => {
                            gathered.push(cell.pos.into(), Value::Uncomputed)?
                        }
                        value => gathered.add(cell.pos.into(), &value)?,
                    }
                }
                placeholders.into_iter().flatten().for_each(|index| gathered.cells[index].value = Value::Uncomputed);
            }
            Sheets::Xlsb(workbook) => {
                let damaged = |cause| unreadable(title, cause);
                let mut reader = workbook.worksheet_cells_reader(name).map_err(damaged)?;
                while let Some(cell) = reader.next_cell().map_err(damaged)? {
                    gathered.add(cell.get_position().into(), cell.get_value())?;
                }
            }
            whole => {
                let range = whole.worksheet_range(name).map_err(|cause| unreadable(title, cause))?;
                let start = Place::from(range.start().unwrap_or_default());
                for (row, column, data) in range.used_cells() {
                    let place = Place { row: start.row + row as u32, column: start.column + column as u32 };
                    gathered.add_data(place, data)?;
                }
            }
        }
        let mut cells = gathered.cells;
        if !cells.is_sorted_by_key(|cell| cell.place) {
            cells.sort_by_key(|cell| cell.place);
        }
        Ok(cells)
    }

    /// Gives their leading zeros to numbers with a format such as `00000`, which marks them as codes.
    fn pad_codes(&mut self, grid: &mut Grid) -> std::result::Result<(), calamine::XlsxError> {
        let Sheets::Xlsx(workbook) = &mut self.sheets else { return Ok(()) };
        let mut reader = workbook.worksheet_cells_reader(&grid.name)?;
        let digits = |style: &Style| {
            let code = &style.number_format.as_ref()?.format_code;
            (CODE_DIGITS.contains(&code.len()) && code.bytes().all(|byte| byte == b'0')).then_some(code.len())
        };
        let digits: Vec<Option<usize>> = reader.styles().iter().map(digits).collect();
        if digits.iter().all(Option::is_none) {
            return Ok(());
        }
        while let Some((row, column, style)) = reader.next_style_id()? {
            if let Some(digits) = digits[style]
                && let Ok(index) = grid.cells.binary_search_by_key(&Place { row, column }, |cell| cell.place)
                && let Value::Number(number) = grid.cells[index].value
                && number >= 0.0
                && number.fract() == 0.0
            {
                grid.cells[index].value = Value::Text(format!("{number:0digits$}").into());
            }
        }
        Ok(())
    }

    fn merges(&mut self, name: &str) -> std::result::Result<Vec<Dimensions>, calamine::Error> {
        Ok(match &mut self.sheets {
            Sheets::Xlsx(workbook) => workbook.merge_cells_by_sheet_name(name)?,
            Sheets::Xlsb(workbook) => workbook.merge_cells_by_sheet_name(name)?,
            Sheets::Xls(workbook) => workbook.merge_cells_by_sheet_name(name)?,
            Sheets::Ods(workbook) => {
                let mut by_name = workbook.sheet_names().into_iter().zip(std::mem::take(&mut self.ods_merges));
                by_name.find(|(sheet, _)| sheet == name).map(|(_, merges)| merges).unwrap_or_default()
            }
        })
    }
}

#[derive(Default)]
struct Gathered {
    /// What messages call it.
    sheet: String,
    cells: Vec<Cell>,
    /// The workbook's shared texts, by where it holds them.
    shared: HashMap<usize, Rc<str>>,
    text_bytes: usize,
    checked_bytes: usize,
}

impl Gathered {
    fn add(&mut self, place: Place, value: &DataRef) -> Result<()> {
        match value {
            DataRef::SharedString(text) if !text.trim_start().is_empty() => {
                let shared = self.shared.entry(text.as_ptr().addr()).or_insert_with(|| Rc::from(*text)).clone();
                self.push(place, Value::Text(shared))
            }
            other => self.add_data(place, &other.clone().into()),
        }
    }

    fn add_data(&mut self, place: Place, data: &Data) -> Result<()> {
        let value = match data {
            Data::Empty | Data::Error(_) => return Ok(()),
            Data::String(text) if text.trim_start().is_empty() => return Ok(()),
            Data::Float(number) => Value::Number(*number),
            Data::Int(number) => Value::Number(*number as f64),
            Data::DateTime(days) => Value::Days(*days),
            Data::DurationIso(text) if let Some(seconds) = ods::seconds(text) => Value::Number(seconds),
            other => {
                let text = other.to_string();
                self.text_bytes += text.len() + size_of::<Cell>();
                Value::Text(text.into())
            }
        };
        self.push(place, value)
    }

    fn push(&mut self, place: Place, value: Value) -> Result<()> {
        let sheet = &self.sheet;
        if place.row >= MOST_ROWS || place.column as usize >= limits::COLUMNS {
            return Err(Error::Limit(format!("{sheet} has a cell at {place}, past the edge of any spreadsheet")));
        }
        if self.cells.len() == limits::SHEET_CELLS {
            return Err(Error::Limit(format!("{sheet} has more than the limit of {} cells", limits::SHEET_CELLS)));
        }
        self.cells.push(Cell { place, value });
        // The list doubles as it grows.
        let bytes = 2 * size_of_val(&self.cells[..]) + self.text_bytes;
        if bytes > self.checked_bytes {
            self.checked_bytes = bytes + CHECKED_BYTES;
            limits::check_memory(self.checked_bytes as f64, sheet, "save it as CSV")?;
        }
        Ok(())
    }
}
