//! Files that appear whole or not at all, and the encoding of those that are read.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result};

/// How the name of a file that is still being written begins.
pub(crate) const PARTIAL_PREFIX: &str = ".partial-";
/// The hexadecimal digits after that, which stand for the file's final name, and the random letters that end it.
const TAG_DIGITS: usize = 16;
const RANDOM_LETTERS: usize = 6;
/// No command pauses for this long in the middle of a file.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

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
        let temporary = tempfile::Builder::new()
            .prefix(&partial_prefix(&path))
            .rand_bytes(RANDOM_LETTERS)
            .make_in(folder_of(&path), |name| File::create_new(name))
            .map_err(Error::writing(&path))?;
        if let Ok(replaced) = path.metadata() {
            temporary.as_file().set_permissions(replaced.permissions()).map_err(Error::writing(&path))?;
        }
        Ok(Self { temporary, path })
    }

    /// For an output that the user names. It may not replace one of the command's own inputs or join a folder that is
    /// one, and what an interrupted command left of it is cleared away.
    pub fn create_apart_from(path: &Path, inputs: &[&Path]) -> Result<Self> {
        let output = fs::canonicalize(path).ok();
        if output.is_some() && inputs.iter().any(|input| fs::canonicalize(input).ok() == output) {
            return Err(Error::output(path, "is an input of this command and would be lost; choose another output"));
        }
        let folder = fs::canonicalize(folder_of(path)).unwrap_or_default();
        if inputs.iter().any(|input| fs::canonicalize(input).is_ok_and(|input| folder.starts_with(input))) {
            return Err(Error::output(path, "is inside the folder that is read as the table; choose another output"));
        }
        let file = Self::create(path)?;
        // The lock tells others that this file is alive. Without locks, they go by its age.
        let _ = file.temporary.as_file().try_lock();
        remove_abandoned_beside(&file.path);
        Ok(file)
    }

    pub fn writer(&self) -> Result<File> {
        self.temporary.as_file().try_clone().map_err(Error::writing(&self.path))
    }

    pub fn finish(self) -> Result<()> {
        self.sync()?;
        self.rename()
    }

    /// A network file system may report a full disk or quota only now.
    fn sync(&self) -> Result<()> {
        match self.temporary.as_file().sync_all() {
            Err(error) if matches!(error.kind(), io::ErrorKind::Unsupported | io::ErrorKind::InvalidInput) => Ok(()),
            outcome => outcome.map_err(Error::writing(&self.path)),
        }
    }

    fn write(&self, bytes: &[u8]) -> Result<()> {
        self.temporary.as_file().write_all(bytes).map_err(Error::writing(&self.path))
    }

    fn rename(self) -> Result<()> {
        self.temporary.persist(&self.path).map(drop).map_err(|failure| Error::writing(&self.path)(failure.error))
    }

    pub fn finish_with(self, bytes: &[u8]) -> Result<()> {
        self.write(bytes)?;
        self.finish()
    }

    /// Writes the file unless another process has just done so.
    pub fn finish_unless_present(self, bytes: &[u8]) -> Result<()> {
        self.write(bytes)?;
        self.sync()?;
        match self.temporary.persist_noclobber(&self.path).map_err(|failure| failure.error) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(Error::writing(&self.path)(error)),
            _ => Ok(()),
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn partial_prefix(path: &Path) -> String {
    let tag = xxh3_64(path.file_name().unwrap_or_default().as_encoded_bytes());
    format!("{PARTIAL_PREFIX}{tag:0TAG_DIGITS$x}")
}

/// Whether a partial file's writer still holds its lock, or `None` where there are no locks.
pub(crate) fn is_being_written(partial: &Path) -> Option<bool> {
    match File::open(partial).ok()?.try_lock_shared() {
        Ok(()) => Some(false),
        Err(TryLockError::WouldBlock) => Some(true),
        Err(TryLockError::Error(_)) => None,
    }
}

/// Removes what killed commands left of this output, and of others long ago: a lock may not reach another machine.
fn remove_abandoned_beside(output: &Path) {
    let own_prefix = partial_prefix(output);
    let is_abandoned = |entry: &fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let rest = name.strip_prefix(PARTIAL_PREFIX).filter(|rest| rest.len() == TAG_DIGITS + RANDOM_LETTERS)?;
        u64::from_str_radix(rest.get(..TAG_DIGITS)?, 16).ok()?;
        let found = entry.metadata().ok().filter(fs::Metadata::is_file)?;
        let is_old = found.modified().ok()?.elapsed().is_ok_and(|age| age > ABANDONED_AFTER);
        // An empty one may be so new that its writer has yet to lock it.
        let is_of_this_output = name.starts_with(&own_prefix) && found.len() > 0;
        Some(is_being_written(&entry.path()).map_or(is_old, |is_held| !is_held && (is_old || is_of_this_output)))
    };
    let entries = fs::read_dir(folder_of(output)).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| is_abandoned(entry) == Some(true)) {
        let _ = fs::remove_file(entry.path());
    }
}

pub(crate) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    PendingFile::create(path)?.finish_with(bytes.as_ref())
}

/// Does not wait for the disk. For the many small files that carry a checksum and are made again if it fails.
pub(crate) fn write_unsynced(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let file = PendingFile::create(path)?;
    file.write(bytes.as_ref())?;
    file.rename()
}

pub(crate) fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(Error::writing(path))
}

/// The likeliest encoding of text that starts with these bytes. A byte-order mark overrides it when decoding.
pub(crate) fn encoding_of(start: &[u8]) -> &'static Encoding {
    if str::from_utf8(start).err().and_then(|error| error.error_len()).is_none() {
        return UTF_8;
    }
    // The detector knows prose, so it is given the words. It would take the lone sign in `£5` for a Polish letter.
    // No byte below `@` continues a character in the East Asian encodings.
    let words: Vec<&[u8]> = start.split(|&byte| byte < b'@').filter(|word| word.len() > 1).collect();
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&words.join(&b' '), false);
    detector.guess(None, Utf8Detection::Deny)
}
