//! The run folder: its layout, whose it is, who is using it, and moving an old one aside.

mod identity;
mod layout;

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use self::identity::Identity;
pub(crate) use self::layout::RESULTS_FILE;
pub use self::layout::RunFile;
use crate::files::{self, PARTIAL_PREFIX, PendingFile};
use crate::plan::Study;
use crate::{Config, Error, Result};

/// How a command uses a folder.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// Alone, going on from the same experiment and moving another aside.
    Resume,
    /// Alone, moving any earlier run aside.
    Fresh,
    /// Beside other shards of the same experiment.
    Shard,
}

/// Where an earlier run now is, and why.
pub(crate) struct MovedAside {
    pub to: PathBuf,
    pub reason: String,
}

pub(crate) struct RunFolder {
    path: PathBuf,
    /// A fingerprint of the experiment, with which its jobs are marked.
    pub experiment: String,
    pub moved: Option<MovedAside>,
    /// Whether it already held this experiment, or one with the same runs.
    pub resumed: bool,
    /// The lock of a folder that was moved is held too, so that a process that had just opened it cannot take it.
    _locks: Vec<File>,
}

impl RunFolder {
    /// Refuses a place that could not become a run folder, without changing anything.
    pub fn check(path: &Path) -> Result<()> {
        let entries = match fs::read_dir(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            entries => entries.map_err(Error::writing(path))?,
        };
        let lock = RunFile::Lock.path_in(path);
        let is_content =
            |entry: fs::DirEntry| entry.path() != lock && entry.file_name() != ".DS_Store" && !is_partial(&entry);
        if entries.flatten().any(is_content) && Identity::read(path).is_none() {
            return Err(Error::folder(path, "is not empty and is not a run folder"));
        }
        Ok(())
    }

    pub fn open(path: &Path, study: &Study, access: Access) -> Result<Self> {
        let identity = Identity::new(study);
        let mut config = study.settings.as_config().clone();
        let mut locks = vec![lock(path, access)?];
        let earlier = Identity::read(path);
        let shares_runs = access == Access::Resume && earlier.as_ref().is_some_and(|found| found.runs == identity.runs);
        let reason = earlier.and_then(|found| match access {
            Access::Fresh => Some("a fresh start was asked for".into()),
            Access::Resume if found != identity => Some(format!("it differs in its {}", identity.difference(&found))),
            _ => None,
        });
        let mut moved = None;
        if let Some(reason) = reason {
            let from = fs::canonicalize(path).map_err(Error::reading(path))?;
            remove_partial_files(&from);
            // Windows renames no folder that has an open file, which also keeps a newcomer's folder from being moved.
            if cfg!(windows) {
                locks.clear();
            }
            moved = Some(MovedAside { to: move_aside(&from, &mut config)?, reason });
            locks.push(lock(&from, access)?);
        }
        check_inputs_are_safe(path, &mut config)?;
        let resumed = shares_runs || Identity::read(path).is_some();
        claim(path, &identity)?;
        files::create_folder(&layout::runs_folder(path))?;
        if let Some(moved) = moved.as_ref().filter(|_| shares_runs) {
            copy_runs(&moved.to, path)?;
        }
        if access != Access::Shard {
            remove_partial_files(path);
        }
        let folder = Self { path: path.into(), experiment: identity.runs, moved, resumed, _locks: locks };
        // The one that is there may be the config in use, with the user's comments.
        let config = config.to_toml()?;
        if Config::load(folder.path_of(RunFile::Config)).and_then(|found| found.to_toml()).ok().as_ref()
            != Some(&config)
        {
            folder.write(RunFile::Config, config)?;
        }
        Ok(folder)
    }

    pub fn path_of(&self, file: RunFile) -> PathBuf {
        file.path_in(&self.path)
    }

    pub fn write(&self, file: RunFile, bytes: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path_of(file);
        files::create_folder(path.parent().unwrap_or(&self.path))?;
        match file {
            RunFile::Record(_) | RunFile::State(_) => files::write_unsynced(&path, bytes),
            _ => files::write(&path, bytes),
        }
    }
}

/// Renames a folder to the first free number. Files of `config` that move with it are followed to their new place.
fn move_aside(from: &Path, config: &mut Config) -> Result<PathBuf> {
    if std::env::current_dir().and_then(fs::canonicalize).is_ok_and(|here| here.starts_with(from)) {
        return Err(Error::folder(from, "holds an earlier run and cannot be moved aside from within"));
    }
    let mut numbered = (1_u32..).map(|number| from.with_added_extension(number.to_string()));
    let to = numbered.find(|place| place.symlink_metadata().is_err()).unwrap_or_default();
    for file in config.paths_mut().into_iter().flatten() {
        if let Some(within) = fs::canonicalize(&file).ok().as_ref().and_then(|full| full.strip_prefix(from).ok()) {
            *file = to.join(within);
        }
    }
    fs::rename(from, &to).map_err(Error::writing(&to))?;
    Ok(to)
}

/// The earlier folder keeps its own, so that it stays whole.
fn copy_runs(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(layout::runs_folder(from)).into_iter().flatten().flatten() {
        let copy = layout::runs_folder(to).join(entry.file_name());
        fs::copy(entry.path(), &copy).map_err(Error::writing(&copy))?;
    }
    Ok(())
}

/// Refuses a table or a checkpoint that lies where the run will write.
fn check_inputs_are_safe(folder: &Path, config: &mut Config) -> Result<()> {
    let files = RunFile::AT_TOP.map(|file| file.path_in(folder));
    let places = files.into_iter().chain(layout::SUBFOLDERS.map(|name| folder.join(name)));
    let written: Vec<PathBuf> = places.filter_map(|place| fs::canonicalize(place).ok()).collect();
    for input in config.paths_mut().into_iter().flatten() {
        if fs::canonicalize(&input).is_ok_and(|full| written.iter().any(|place| full.starts_with(place))) {
            return Err(Error::folder(folder, format!("this run would write over its own input, {}", input.display())));
        }
    }
    Ok(())
}

/// Of shards that start together, one writes the identity and the others must agree with it.
fn claim(folder: &Path, identity: &Identity) -> Result<()> {
    if Identity::read(folder).is_none() {
        PendingFile::create(&RunFile::Identity.path_in(folder))?
            .finish_unless_present(crate::to_json(identity).as_bytes())?;
    }
    let difference = match Identity::read(folder) {
        Some(found) if found == *identity => return Ok(()),
        Some(found) => identity.difference(&found),
        None => "format",
    };
    let problem =
        format!("holds an experiment that differs in its {difference}; every shard needs the same data and settings");
    Err(Error::output(folder, problem))
}

fn lock(folder: &Path, access: Access) -> Result<File> {
    RunFolder::check(folder)?;
    files::create_folder(folder)?;
    let path = RunFile::Lock.path_in(folder);
    let file = File::options().read(true).append(true).create(true).open(&path).map_err(Error::writing(&path))?;
    match if access == Access::Shard { file.try_lock_shared() } else { file.try_lock() } {
        Err(TryLockError::WouldBlock) => {
            Err(Error::folder(folder, "is in use by another trainer, which must end first"))
        }
        // Cluster file systems without locks say so with ENOSYS, ENOLCK, 524 and more. Files still appear whole there.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
    }
}

fn is_partial(entry: &fs::DirEntry) -> bool {
    entry.file_name().to_string_lossy().starts_with(PARTIAL_PREFIX)
}

/// Clears away what a killed process was in the middle of writing.
fn remove_partial_files(folder: &Path) {
    let places = layout::SUBFOLDERS.iter().map(|name| folder.join(name)).chain([folder.into()]);
    for entry in places.filter_map(|place| fs::read_dir(place).ok()).flatten().flatten().filter(is_partial) {
        if files::is_being_written(&entry.path()) != Some(true) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
