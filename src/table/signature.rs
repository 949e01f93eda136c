//! Telling a file's format by its first bytes, and naming the formats that are not read.

use std::io::Read;

use crate::{Error, Result};

/// Enough to tell any format, even through gzip.
pub(super) const START_BYTES: u64 = 4096;
pub(super) const GZIP: &[u8] = b"\x1f\x8b";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Parquet,
    /// A workbook or a zipped table.
    Zip,
    Xls,
    Other,
}

/// A format that is not read.
struct Foreign {
    starts: &'static [&'static [u8]],
    name: &'static str,
    remedy: &'static str,
}

const UNPACK: &str = "unpack it first";
const FROM_PYTHON: &str = "save the table with pandas' to_parquet or to_csv";
const STATA: Foreign = Foreign {
    starts: &[b"<stata_dta>"],
    name: "a Stata file",
    remedy: "save it as CSV with Stata's `export delimited`, or convert it with pandas.read_stata",
};
const TAR: Foreign = Foreign { starts: &[], name: "a tar archive", remedy: UNPACK };
const FOREIGN: &[Foreign] = &[
    Foreign {
        starts: &[b"$FL2@(#)", b"$FL3@(#)"],
        name: "an SPSS file",
        remedy: "save it as CSV with SPSS's File > Export, or convert it with pandas.read_spss",
    },
    STATA,
    Foreign {
        starts: &[b"HEADER RECORD*******LIB", b"\0\0\0\0\0\0\0\0\0\0\0\0\xc2\xea\x81\x60"],
        name: "a SAS file",
        remedy: "save it as CSV with SAS's PROC EXPORT, or convert it with pandas.read_sas",
    },
    Foreign {
        starts: &[b"X\n\0\0\0", b"RDX2\nX\n", b"RDX3\nX\n"],
        name: "an R data file",
        remedy: "save the table with R's write.csv",
    },
    Foreign {
        starts: &[b"MATLAB 5.0 MAT-file", b"MATLAB 7.3 MAT-file"],
        name: "a MATLAB file",
        remedy: "save the table with MATLAB's writetable",
    },
    Foreign { starts: &[b"ARROW1\0", b"FEA1\0"], name: "an Arrow or Feather file", remedy: FROM_PYTHON },
    Foreign { starts: &[b"\x89HDF"], name: "an HDF5 file", remedy: FROM_PYTHON },
    Foreign { starts: &[b"\x93NUMPY"], name: "a NumPy array", remedy: FROM_PYTHON },
    Foreign { starts: &[b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"], name: "a pickle", remedy: FROM_PYTHON },
    Foreign { starts: &[b"[{\"", b"{\"", b"[\n  {", b"[\n    {", b"{\n "], name: "JSON", remedy: FROM_PYTHON },
    Foreign { starts: &[b"SQLite format 3\0"], name: "an SQLite database", remedy: "export the table as CSV" },
    Foreign {
        starts: &[b"<?xml", b"<html", b"<!DOCTYPE html", b"<table"],
        name: "HTML or XML",
        remedy: "open it in a spreadsheet and save it as xlsx or CSV",
    },
    Foreign { starts: &[b"BZh91AY&SY"], name: "packed by bzip2", remedy: UNPACK },
    Foreign { starts: &[b"\xfd7zXZ\0"], name: "packed by xz", remedy: UNPACK },
    Foreign { starts: &[b"\x28\xb5\x2f\xfd"], name: "packed by zstd", remedy: UNPACK },
    Foreign { starts: &[b"7z\xbc\xaf"], name: "a 7-Zip archive", remedy: UNPACK },
];

impl Format {
    pub fn of(start: &[u8]) -> Self {
        match start {
            // A header may begin with the gene PAR1.
            [b'P', b'A', b'R', b'1', next, ..] if !next.is_ascii_graphic() && !next.is_ascii_whitespace() => {
                Self::Parquet
            }
            [b'P', b'K', 3, 4, ..] => Self::Zip,
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Self::Xls,
            _ => Self::Other,
        }
    }
}

/// Refuses bytes, gzipped or not, that start as a known format other than delimited text does.
pub(super) fn expect_text(start: &[u8], title: &str) -> Result<()> {
    let mut unpacked = Vec::new();
    let start = if start.starts_with(GZIP) {
        // Only the start is at hand, so the stream may well end short.
        let _ = flate2::bufread::GzDecoder::new(start).take(START_BYTES).read_to_end(&mut unpacked);
        &unpacked
    } else {
        start
    };
    if Format::of(start) != Format::Other || start.starts_with(GZIP) {
        return Err(Error::table(title, format!("holds Parquet, a workbook or another archive; {UNPACK}")));
    }
    let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start).trim_ascii_start();
    let starts_with = |known: &&[u8]| start.get(..known.len()).is_some_and(|own| own.eq_ignore_ascii_case(known));
    let foreign = match start {
        // Before Stata 13: the release, the byte order, and the file's type.
        [102..=115, 1 | 2, 1, ..] => Some(&STATA),
        _ if start.get(257..262) == Some(b"ustar") && start.contains(&0) => Some(&TAR),
        _ => FOREIGN.iter().find(|foreign| foreign.starts.iter().any(starts_with)),
    };
    foreign.map_or(Ok(()), |Foreign { name, remedy, .. }| {
        Err(Error::table(title, format!("is {name}, which is not read; {remedy}")))
    })
}
