//! Files that appear whole or not at all, and the encoding of those that are read.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use tempfile::NamedTempFile;

use crate::{Error, Result};

/// How the name of a file that is still being written begins.
pub(crate) const PARTIAL_PREFIX: &str = ".partial-";

/// An output that takes its final name only when it is complete.
pub(crate) struct PendingFile {
    temporary: NamedTempFile,
    path: PathBuf,
}

impl PendingFile {
    pub fn create(path: &Path) -> Result<Self> {
        // Renaming over a link or a device would replace it, so follow the first and refuse the second.
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(Error::output(&path, "is not a regular file; name a file to write"));
        }
        let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let temporary = tempfile::Builder::new().prefix(PARTIAL_PREFIX).make_in(folder, |name| File::create_new(name));
        let temporary = temporary.map_err(Error::writing(&path))?;
        if let Ok(replaced) = path.metadata() {
            temporary.as_file().set_permissions(replaced.permissions()).map_err(Error::writing(&path))?;
        }
        Ok(Self { temporary, path })
    }

    /// Like [`Self::create`], but refuses to replace one of the command's own inputs.
    pub fn create_apart_from(path: &Path, inputs: &[&Path]) -> Result<Self> {
        let output = fs::canonicalize(path).ok();
        if output.is_some() && inputs.iter().any(|input| fs::canonicalize(input).ok() == output) {
            return Err(Error::output(path, "is an input of this command and would be lost; choose another output"));
        }
        Self::create(path)
    }

    pub fn writer(&self) -> Result<File> {
        self.temporary.as_file().try_clone().map_err(Error::writing(&self.path))
    }

    pub fn finish(self) -> Result<()> {
        self.temporary.persist(&self.path).map(drop).map_err(|failure| Error::writing(&self.path)(failure.error))
    }

    pub fn finish_with(self, bytes: &[u8]) -> Result<()> {
        self.temporary.as_file().write_all(bytes).map_err(Error::writing(&self.path))?;
        self.finish()
    }

    /// Writes the file unless another process has just done so.
    pub fn finish_unless_present(self, bytes: &[u8]) -> Result<()> {
        let written = self.temporary.as_file().write_all(bytes).and_then(|()| self.temporary.as_file().sync_all());
        match written.and_then(|()| self.temporary.persist_noclobber(&self.path).map_err(|failure| failure.error)) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(Error::writing(&self.path)(error)),
            _ => Ok(()),
        }
    }
}

pub(crate) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    PendingFile::create(path)?.finish_with(bytes.as_ref())
}

pub(crate) fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(Error::writing(path))
}

/// The likeliest encoding of text that starts with these bytes. A byte-order mark overrides it when decoding.
pub(crate) fn encoding_of(start: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(start, false);
    detector.guess(None, Utf8Detection::Allow)
}
