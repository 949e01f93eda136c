//! Parquet files, alone or as the parts of a folder that Spark, Arrow, Polars or DuckDB wrote.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use polars::prelude::*;

use crate::error::contain_panic;
use crate::wording::quoted;
use crate::{Error, Result};

/// How a folder's name spells a missing value.
const MISSING_KEY: &str = "__HIVE_DEFAULT_PARTITION__";
/// Deeper folders can only be links that lead back to themselves.
const MOST_FOLDERS: usize = 32;

pub(super) struct ParquetFile {
    path: PathBuf,
    /// The columns in the file, and then those of its folders.
    pub names: Vec<String>,
    /// Columns of a type that is no cell, such as lists and pandas' periods.
    pub foreign: HashSet<String>,
    /// Columns that Polars reads rightly by their Parquet type, and not by the Arrow type that is stored beside it.
    plain: HashSet<String>,
    /// The columns that folders named `column=value` stand for.
    keys: HashMap<String, String>,
    /// The rows in each row group.
    pub groups: Vec<usize>,
}

/// The file, or all files under the folder, which must have the same columns.
pub(super) fn open_all(path: &Path) -> Result<Vec<ParquetFile>> {
    let mut files = Vec::new();
    gather(path, &mut Vec::new(), &mut files)?;
    let Some(first) = files.first() else {
        return Err(Error::table(
            &path.display().to_string(),
            "is a folder with no Parquet files; name the table's file",
        ));
    };
    let names: HashSet<&String> = first.names.iter().collect();
    for file in &files[1..] {
        if let Some(odd) = file.names.iter().collect::<HashSet<_>>().symmetric_difference(&names).min() {
            let problem = format!("only one of this file and {} has column {}", first.path.display(), quoted(odd));
            return Err(Error::table(&file.path.display().to_string(), problem));
        }
    }
    Ok(files)
}

/// `folders` are the names that led here from the table's own folder.
fn gather(path: &Path, folders: &mut Vec<String>, files: &mut Vec<ParquetFile>) -> Result<()> {
    if !path.is_dir() {
        files.push(ParquetFile::open(path, folders.split_last().map_or(&[], |(_file, above)| above))?);
        return Ok(());
    }
    let refuse = |problem| Err(Error::table(&path.display().to_string(), problem));
    // Its log says which of its files still count.
    if path.join("_delta_log").exists() {
        return refuse("is a Delta table, which is not read; export it as Parquet");
    }
    if folders.len() > MOST_FOLDERS {
        return refuse("lies too deep; does a link lead back to a folder above?");
    }
    let entries = fs::read_dir(path).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut names: Vec<String> =
        entries.map_err(Error::reading(path))?.iter().map(|entry| entry.file_name().to_string_lossy().into()).collect();
    names.retain(|name| !name.starts_with(['.', '_']) || (name.starts_with('_') && name.contains('=')));
    names.sort_by_cached_key(|name| natural_order(name));
    for name in names {
        let inner = path.join(&name);
        folders.push(name);
        gather(&inner, folders, files)?;
        folders.pop();
    }
    Ok(())
}

/// Puts `part-2` before `part-10`, since the order of rows can matter.
fn natural_order(name: &str) -> Vec<(Option<u128>, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    runs.map(|run| (String::from_utf8_lossy(run).parse().ok(), run.to_vec())).collect()
}

/// Undoes the `%20` with which a folder's name spells awkward characters.
fn unescaped(name: &str) -> String {
    let mut pieces = name.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece.bytes().skip(2))),
            None => bytes.extend("%".bytes().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into()
}

/// Polars panics on some damaged files, rather than giving an error.
fn with_reader<T>(path: &Path, work: impl FnOnce(ParquetReader<File>) -> PolarsResult<T>) -> Result<T> {
    let file = File::open(path).map_err(Error::reading(path))?;
    let outcome = contain_panic(|| work(ParquetReader::new(file)).map_err(|error| error.to_string())).flatten();
    outcome.map_err(|cause| Error::table(&path.display().to_string(), format!("cannot be read as Parquet: {cause}")))
}

impl ParquetFile {
    fn open(path: &Path, folders: &[String]) -> Result<Self> {
        let mut file = with_reader(path, |mut reader| {
            let mut file = Self {
                path: path.into(),
                names: Vec::new(),
                foreign: HashSet::new(),
                plain: HashSet::new(),
                keys: HashMap::new(),
                groups: reader.get_metadata()?.row_groups.iter().map(|group| group.num_rows()).collect(),
            };
            reader.schema()?.iter_values().for_each(|field| file.add_column(&field.name, &field.dtype));
            Ok(file)
        })?;
        for (name, value) in folders.iter().filter_map(|folder| folder.split_once('=')) {
            let name = unescaped(name);
            if !file.names.contains(&name) {
                file.names.push(name.clone());
                file.keys.insert(name, if value == MISSING_KEY { String::new() } else { unescaped(value) });
            }
        }
        Ok(file)
    }

    fn add_column(&mut self, name: &str, dtype: &ArrowDataType) {
        use ArrowDataType::{
            Decimal, Decimal256, Extension, FixedSizeList, Interval, LargeList, List, Map, Struct, Time32,
        };
        self.names.push(name.into());
        match dtype {
            Time32(_) => self.plain.insert(name.into()),
            Extension(kind) if matches!(kind.name.as_str(), "arrow.uuid" | "arrow.json" | "arrow.bool8") => {
                self.plain.insert(name.into())
            }
            Extension(_) | List(_) | LargeList(_) | FixedSizeList(..) | Struct(_) | Map(..) | Interval(_) => {
                self.foreign.insert(name.into())
            }
            Decimal256(..) | Decimal(39.., _) => self.foreign.insert(name.into()),
            _ => false,
        };
    }

    /// `length` rows from `start` of those of the named columns that the file truly has, in the order given.
    pub fn read(&self, names: &[&String], start: usize, length: usize) -> Result<Vec<Column>> {
        let mut found: HashMap<String, Column> = HashMap::new();
        for is_plain in [false, true] {
            let stored = names.iter().filter(|&&name| !self.keys.contains_key(name));
            let wanted: Vec<String> =
                stored.filter(|&&name| self.plain.contains(name) == is_plain).map(|&name| name.clone()).collect();
            if wanted.is_empty() {
                continue;
            }
            let frame = with_reader(&self.path, |mut reader| {
                if is_plain {
                    let mut metadata = reader.get_metadata()?.as_ref().clone();
                    metadata.key_value_metadata = None;
                    reader.set_metadata(metadata.into());
                }
                reader.with_columns(Some(wanted)).with_slice(Some((start, length))).finish()
            })?;
            found.extend(frame.columns().iter().map(|column| (column.name().to_string(), column.clone())));
        }
        let key =
            |name: &String| Some(Column::new(name.into(), [self.keys.get(name)?.as_str()]).new_from_index(0, length));
        Ok(names.iter().filter_map(|&name| found.remove(name).or_else(|| key(name))).collect())
    }
}
