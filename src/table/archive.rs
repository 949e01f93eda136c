//! Zip files, which are workbooks or hold a table of text.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use zip::result::ZipResult;
use zip::{CompressionMethod, ZipArchive};

use super::sheet::Kind;
use crate::wording::{counted, listed};
use crate::{Error, Result};

/// No name, time or flags.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

pub(super) type Archive = ZipArchive<BufReader<File>>;

pub(super) enum Contents {
    Workbook(Kind),
    /// The only file, plain or as gzip.
    File(Vec<u8>),
}

pub(super) fn open(path: &Path) -> ZipResult<Archive> {
    ZipArchive::new(BufReader::new(File::open(path)?))
}

/// The place of the first file whose name ends so, in any letter case.
pub(super) fn find(archive: &Archive, ending: &str) -> Option<usize> {
    archive.file_names_raw().position(|name| name.to_ascii_lowercase().ends_with(ending.as_bytes()))
}

pub(super) fn contents(path: &Path, title: &str) -> Result<Contents> {
    let unreadable = |cause| Error::table(title, format!("cannot be read as a workbook or a zip file: {cause}"));
    let mut archive = open(path).map_err(unreadable)?;
    for (part, kind) in [("workbook.xml", Kind::Xlsx), ("workbook.bin", Kind::Xlsb), ("content.xml", Kind::Ods)] {
        if find(&archive, part).is_some() {
            return Ok(Contents::Workbook(kind));
        }
    }
    let names: Vec<_> = archive.file_names_raw().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
    // Folders have an empty last part, and macOS adds hidden files.
    let is_table =
        |&index: &usize| names[index].rsplit('/').next().is_some_and(|last| !last.is_empty() && !last.starts_with('.'));
    match (0..names.len()).filter(is_table).collect::<Vec<_>>()[..] {
        [only] => still_packed(&mut archive, only).map(Contents::File).map_err(unreadable),
        ref several => {
            let count = counted(several.len(), "file");
            let names = listed(several.iter().map(|&index| &names[index]));
            Err(Error::table(title, format!("is a zip of {count} ({names}); unpack it and name the table")))
        }
    }
}

/// Zip and gzip wrap the same stream and checksum. Rewrapped, a large table is unpacked only as its rows are read.
fn still_packed(archive: &mut Archive, index: usize) -> ZipResult<Vec<u8>> {
    let mut bytes = Vec::new();
    // Unlike the raw file, this one is refused for a password or an unknown method.
    let mut file = archive.by_index(index)?;
    if file.compression() != CompressionMethod::DEFLATE {
        file.read_to_end(&mut bytes)?;
        return Ok(bytes);
    }
    drop(file);
    let mut file = archive.by_index_raw(index)?;
    bytes.extend(GZIP_HEADER);
    file.read_to_end(&mut bytes)?;
    bytes.extend(file.crc32().to_le_bytes());
    // Gzip keeps the size modulo 2^32.
    bytes.extend((file.size() as u32).to_le_bytes());
    Ok(bytes)
}
