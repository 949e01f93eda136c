//! Small workbooks and zip files, written as a test needs them.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};

use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

/// The style that shows a number of days as `h:mm:ss`, as `[h]:mm:ss` and as a date.
pub const CLOCK: usize = 1;
pub const ELAPSED: usize = 2;
pub const DATE: usize = 3;
/// The style that shows five digits.
pub const CODE: usize = 4;
const STYLES: &str = r#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="00000"/></numFmts><cellXfs><xf numFmtId="0"/><xf numFmtId="21"/><xf numFmtId="46"/><xf numFmtId="14"/><xf numFmtId="164"/></cellXfs></styleSheet>"#;

pub fn zipped(method: CompressionMethod, files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Rows and columns are counted from 1.
#[derive(Default)]
pub struct Sheet {
    /// The XML of each cell after its place, by row and column.
    cells: BTreeMap<usize, BTreeMap<usize, String>>,
    merges: String,
    pub is_hidden: bool,
}

fn place(row: usize, column: usize) -> String {
    let letters = |column: usize| char::from(b'A' + ((column - 1) % 26) as u8);
    let digits = std::iter::successors(Some(column), |column| Some((column - 1) / 26).filter(|&rest| rest > 0));
    format!("{}{row}", digits.map(letters).collect::<Vec<_>>().iter().rev().collect::<String>())
}

impl Sheet {
    pub fn of(csv: &str) -> Self {
        Self::at(1, 1, csv)
    }

    /// With the first cell of `csv` at this place.
    pub fn at(top: usize, left: usize, csv: &str) -> Self {
        let mut sheet = Self::default();
        for (line, row) in csv.lines().zip(top..) {
            line.split(',').zip(left..).for_each(|(cell, column)| sheet.set(row, column, cell));
        }
        sheet
    }

    pub fn set(&mut self, row: usize, column: usize, cell: &str) {
        let xml = match cell.parse::<f64>() {
            Ok(_) => format!("><v>{cell}</v>"),
            Err(_) => format!(r#" t="inlineStr"><is><t>{cell}</t></is>"#),
        };
        self.set_xml(row, column, &xml);
    }

    pub fn set_styled(&mut self, row: usize, column: usize, style: usize, number: f64) {
        self.set_xml(row, column, &format!(r#" s="{style}"><v>{number}</v>"#));
    }

    pub fn set_xml(&mut self, row: usize, column: usize, xml: &str) {
        self.cells.entry(row).or_default().insert(column, xml.into());
    }

    /// Keeps only the first cell, as Excel does.
    pub fn merge(&mut self, row: usize, column: usize, height: usize, width: usize) {
        for index in 1..height * width {
            self.set_xml(row + index / width, column + index % width, ">");
        }
        let last = place(row + height - 1, column + width - 1);
        self.merges += &format!(r#"<mergeCell ref="{}:{last}"/>"#, place(row, column));
    }

    fn xml(&self) -> String {
        let mut xml = "<worksheet><sheetData>".to_owned();
        for (&row, cells) in &self.cells {
            let cell = |(&column, cell)| format!(r#"<c r="{}"{cell}</c>"#, place(row, column));
            xml += &format!(r#"<row r="{row}">{}</row>"#, cells.iter().map(cell).collect::<String>());
        }
        xml + &format!("</sheetData><mergeCells>{}</mergeCells></worksheet>", self.merges)
    }

    pub fn bytes(self) -> Vec<u8> {
        Workbook { sheets: vec![self], ..Workbook::default() }.bytes()
    }
}

/// Its sheets are named `s0`, `s1` and so on.
#[derive(Default)]
pub struct Workbook {
    pub sheets: Vec<Sheet>,
    pub shared_text: String,
    pub asks_for_calculation: bool,
}

impl Workbook {
    pub fn bytes(&self) -> Vec<u8> {
        const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
        let mut files = Vec::new();
        let mut names = String::new();
        let mut links = String::new();
        for (index, sheet) in self.sheets.iter().enumerate() {
            let state = if sheet.is_hidden { "hidden" } else { "visible" };
            names += &format!(r#"<sheet name="s{index}" state="{state}" r:id="s{index}"/>"#);
            links += &format!(
                r#"<Relationship Id="s{index}" Type="{RELATIONS}/worksheet" Target="worksheets/s{index}.xml"/>"#
            );
            files.push((format!("xl/worksheets/s{index}.xml"), sheet.xml()));
        }
        let calculation = format!(r#"<calcPr fullCalcOnLoad="{}"/>"#, u8::from(self.asks_for_calculation));
        let root = format!(r#"<Relationship Id="w" Type="{RELATIONS}/officeDocument" Target="xl/workbook.xml"/>"#);
        let parts = [
            ("_rels/.rels", format!("<Relationships>{root}</Relationships>")),
            (
                "xl/workbook.xml",
                format!(r#"<workbook xmlns:r="{RELATIONS}"><sheets>{names}</sheets>{calculation}</workbook>"#),
            ),
            ("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>")),
            ("xl/styles.xml", STYLES.into()),
            ("xl/sharedStrings.xml", format!("<sst><si><t>{}</t></si></sst>", self.shared_text)),
        ];
        files.extend(parts.map(|(name, xml)| (name.to_owned(), xml)));
        let files: Vec<_> = files.iter().map(|(name, xml)| (name.as_str(), xml.as_bytes())).collect();
        zipped(CompressionMethod::Stored, &files)
    }
}
