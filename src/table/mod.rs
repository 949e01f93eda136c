//! Files and Polars frames to and from columns, whole or in chunks. The only place that knows file formats.

mod archive;
mod blocks;
mod cells;
mod dates;
mod dialect;
mod footer;
mod frame;
mod header;
mod known;
mod notation;
mod parquet;
mod parse;
mod sheet;
mod signature;
mod summary;
mod text;
mod ticks;
mod write;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use polars::prelude::DataFrame;
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_128;

pub(crate) use self::cells::{Cells, Text};
pub(crate) use self::dates::{DateProblem, read_dates};
pub(crate) use self::known::Known;
pub(crate) use self::notation::{Notation, Side, UNDETECTED, is_dashed, is_dot_mark, is_zero_padded, may_mean_no_data};
pub(crate) use self::ticks::{Answer, tick_separator, ticks};
pub(crate) use self::write::{OutputColumn, TableWriter, csv_bytes, to_frame};
use self::{archive::Contents, frame::FrameSource, sheet::Uncomputed, signature::Format, text::TextSource};
use crate::config::{ColumnRef, DataConfig};
use crate::error::Subject;
use crate::wording::{listed, nearest, quoted};
use crate::{Error, Result, limits};

/// What is known of a table before its rows are read.
#[derive(Clone, Debug)]
pub(crate) struct Heading {
    /// What messages call the table.
    pub title: String,
    pub names: Vec<String>,
    /// False where the names were made up from positions.
    pub named: bool,
    pub notation: Notation,
    /// How the file was read, in a phrase.
    pub format: String,
    /// The first data row of a text file or a sheet.
    pub first_row: Vec<String>,
}

/// What the caller knows that can settle how a file is read.
#[derive(Default)]
pub(crate) struct Hints<'a> {
    /// If present, these show where the header is.
    pub names: Vec<&'a str>,
    /// The training file had decimal commas.
    pub decimal_comma: bool,
    /// The options that were ticked in the training file. A list of them, such as `1,3`, shows no decimal comma.
    pub options: Vec<&'a str>,
    /// For a later table.
    pub known: Option<Known>,
}

/// What a caller wants of one column.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Want {
    /// Numbers if every cell is a number or missing, else text.
    Infer,
    /// The cells as they are spelled.
    Text,
    Skip,
}

/// Rows of a table. A skipped column has no cells.
pub(crate) struct Table {
    pub columns: Vec<Cells>,
    /// Each row's line in its file, or its number in a frame, from 1.
    pub lines: Vec<u32>,
    /// Lines of a chunk that were skipped for having only empty cells.
    pub empty_lines: Vec<u32>,
}

/// An opened table.
pub(crate) struct Source {
    pub heading: Heading,
    body: Body,
    uncomputed: Uncomputed,
}

enum Body {
    Text(TextSource),
    Frame(FrameSource),
}

impl Source {
    /// Opens a file of any supported format, or a folder of Parquet files.
    pub fn open(path: &Path, options: &DataConfig, hints: &Hints) -> Result<Self> {
        let title = path.display().to_string();
        if path.is_dir() {
            return Self::from_frames(FrameSource::parquet(path)?, title, options);
        }
        let mut file = File::open(path).map_err(Error::reading(path))?;
        let is_pipe = !file.metadata().map_err(Error::reading(path))?.is_file();
        let mut start = Vec::new();
        file.by_ref().take(signature::START_BYTES).read_to_end(&mut start).map_err(Error::reading(path))?;
        match Format::of(&start) {
            Format::Other => {
                signature::expect_text(&start, &title)?;
                // A pipe can be read only once, and its start has just been taken.
                let origin = if is_pipe {
                    file.read_to_end(&mut start).map_err(Error::reading(path))?;
                    text::Origin::Memory(start.into())
                } else {
                    text::Origin::File(path.into())
                };
                Self::from_text(origin, title, options, hints)
            }
            _ if is_pipe => Err(Error::table(
                &title,
                "Parquet, workbooks and zip files cannot be read from a pipe; give the file itself",
            )),
            Format::Parquet => Self::from_frames(FrameSource::parquet(path)?, title, options),
            Format::Xls => sheet::open(path, sheet::Kind::Xls, title, options, hints),
            Format::Zip => match archive::contents(path, &title)? {
                Contents::Workbook(kind) => sheet::open(path, kind, title, options, hints),
                Contents::File(bytes) => {
                    signature::expect_text(&bytes, &title)?;
                    Self::from_text(text::Origin::Memory(bytes.into()), title, options, hints)
                }
            },
        }
    }

    pub fn from_frame(frame: &DataFrame, options: &DataConfig) -> Result<Self> {
        Self::from_frames(FrameSource::memory(frame), "the frame".into(), options)
    }

    pub fn from_csv(bytes: Vec<u8>, title: &str, options: &DataConfig) -> Result<Self> {
        Self::from_text(text::Origin::Memory(bytes.into()), title.into(), options, &Hints::default())
    }

    fn from_text(origin: text::Origin, title: String, options: &DataConfig, hints: &Hints) -> Result<Self> {
        let (heading, text) = TextSource::open(origin, title, options, hints)?;
        Self { heading, body: Body::Text(text), uncomputed: Uncomputed::default() }.with_checked_names(options)
    }

    fn from_frames(frames: FrameSource, title: String, options: &DataConfig) -> Result<Self> {
        let notation = Notation::new(options.decimal.unwrap_or('.'), options);
        let heading = Heading {
            title,
            names: frames.names.clone(),
            named: true,
            notation,
            format: frames.describe(),
            first_row: Vec::new(),
        };
        Self { heading, body: Body::Frame(frames), uncomputed: Uncomputed::default() }.with_checked_names(options)
    }

    fn with_checked_names(mut self, options: &DataConfig) -> Result<Self> {
        let Heading { title, names, named, .. } = &mut self.heading;
        if names.len() > limits::COLUMNS {
            let problem = format!("{title} has {} columns; the limit is {}", names.len(), limits::COLUMNS);
            return Err(Error::Limit(problem));
        }
        if let Some(given) = &options.names {
            if given.len() != names.len() {
                let problem = format!("gives {} names, but {title} has {} columns", given.len(), names.len());
                return Err(Error::setting("data.names", problem));
            }
            (*names, *named) = (given.clone(), true);
        }
        let mut seen = std::collections::HashMap::new();
        for (index, name) in names.iter_mut().enumerate() {
            *name = if name.trim().is_empty() { positional_name(index) } else { name.trim().into() };
            if let Some(first) = seen.insert(name.clone(), index) {
                let first = first + 1;
                let second = index + 1;
                let name = quoted(name);
                let problem =
                    format!("columns {first} and {second} are both named {name}; rename one, or set data.names");
                return Err(Error::table(title, problem));
            }
        }
        Ok(self)
    }

    /// Hands over the rows in order, some thousands at a time. Each chunk decides its own column types.
    pub fn for_each_chunk(&self, wants: &[Want], each: &mut dyn FnMut(Vec<Table>) -> Result<()>) -> Result<()> {
        match &self.body {
            Body::Text(text) => text.for_each_chunk(&self.heading, wants, &mut |chunks| {
                chunks.iter().try_for_each(|chunk| self.uncomputed.check(chunk, wants, &self.heading.title))?;
                each(chunks)
            }),
            Body::Frame(frames) => frames.for_each_chunk(&self.heading, wants, each),
        }
    }

    /// Reads all rows. The whole column decides its type.
    pub fn read(&self, wants: &[Want]) -> Result<Table> {
        let mut whole: Vec<_> = wants.iter().map(|_| cells::Joiner::default()).collect();
        let mut lines = Vec::new();
        let mut checked_rows = 0;
        self.for_each_chunk(wants, &mut |chunks| {
            lines.extend(chunks.iter().flat_map(|chunk| &chunk.lines));
            cells::join_all(&mut whole, &chunks);
            if lines.len() > checked_rows {
                checked_rows = lines.len() + lines.len() / 4;
                self.check_size(lines.len(), wants, whole.iter().map(cells::Joiner::text_bytes).sum())?;
            }
            Ok(())
        })?;
        // Text turned up late in a column of numbers, whose spellings are gone by now.
        if whole.iter().any(cells::Joiner::is_mixed) {
            let wants =
                whole.into_iter().zip(wants).map(|(column, &want)| if column.is_mixed() { Want::Text } else { want });
            return self.read(&wants.collect::<Vec<_>>());
        }
        if lines.is_empty() {
            return Err(Error::table(&self.heading.title, "has no data rows"));
        }
        Ok(Table { columns: whole.into_iter().map(cells::Joiner::finish).collect(), lines, empty_lines: Vec::new() })
    }

    fn check_size(&self, rows: usize, wants: &[Want], text_bytes: usize) -> Result<()> {
        if rows > limits::ROWS {
            return Err(Error::Limit(format!(
                "{} has more than the limit of {} rows",
                self.heading.title,
                limits::ROWS
            )));
        }
        let cells = rows * wants.iter().filter(|&&want| want != Want::Skip).count();
        let what = format!("holding the first {rows} rows of {}", self.heading.title);
        // Lists double as they grow, finding copies and groups takes several numbers for each row, and levels copy text.
        let bytes = 16.0 * cells as f64 + 128.0 * rows as f64 + 3.0 * text_bytes as f64;
        limits::check_memory(bytes, &what, "use fewer rows or columns")
    }
}

/// The name of a column that has none.
pub(crate) fn positional_name(index: usize) -> String {
    format!("column_{}", index + 1)
}

impl Heading {
    /// The column with exactly this name or, failing that, the only one that differs in case or in how accents are typed.
    pub fn position_of(&self, name: &str) -> Option<usize> {
        let name = name.trim();
        self.names.iter().position(|other| other == name).or_else(|| {
            let fold = |name: &str| name.nfkc().collect::<String>().to_lowercase();
            let folded = fold(name);
            let mut alike = (0..self.names.len()).filter(|&index| fold(&self.names[index]) == folded);
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    /// The column that the setting `key` refers to.
    pub fn find(&self, key: impl Into<Subject> + Copy, column: &ColumnRef) -> Result<usize> {
        let count = self.names.len();
        let by_position = |position: usize| {
            let problem = || format!("there is no column {position}; {} has columns 1 to {count}", self.title);
            (1..=count).contains(&position).then(|| position - 1).ok_or_else(|| Error::setting(key, problem()))
        };
        let name = match column {
            ColumnRef::Position(position) => return by_position(*position),
            ColumnRef::Name(name) => name,
        };
        match (self.position_of(name), name.trim().parse()) {
            (Some(index), _) => Ok(index),
            (None, Ok(position)) => by_position(position),
            (None, Err(_)) => {
                let remedy = match nearest(name, self.names.iter().map(String::as_str)) {
                    Some(guess) if self.named => {
                        format!("did you mean {}? Its columns are {}", quoted(guess), listed(&self.names))
                    }
                    _ => format!("it has no header, so give a position from 1 to {count}, or set data.header = true"),
                };
                Err(Error::setting(key, format!("{} has no column {}; {remedy}", self.title, quoted(name))))
            }
        }
    }

    pub fn find_all(&self, key: impl Into<Subject> + Copy, columns: &[ColumnRef]) -> Result<Vec<usize>> {
        columns.iter().map(|column| self.find(key, column)).collect()
    }
}

impl Table {
    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// Keeps the rows for which `keep` is true.
    pub fn retain(&mut self, keep: &[bool]) {
        if keep.contains(&false) {
            cells::retain(&mut self.lines, keep);
            self.columns.iter_mut().for_each(|column| column.retain(keep));
        }
    }

    /// A fingerprint of the cells, and of the names that say what they are.
    pub fn hash(&self, heading: &Heading) -> String {
        let mut hashes: Vec<u128> = self.columns.par_iter().map(Cells::hash).collect();
        hashes.push(xxh3_128(heading.names.join("\0").as_bytes()));
        format!("{:032x}", xxh3_128(bytemuck::cast_slice(&hashes)))
    }
}
