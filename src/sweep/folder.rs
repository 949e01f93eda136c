//! The run folder: whose it is, who is using it, and moving an old one aside.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Plan;
use crate::dataset::Dataset;
use crate::files::{self, PARTIAL_PREFIX, PendingFile};
use crate::{Backend, Config, Error, Result};

const IDENTITY: &str = "experiment.json";
const LOCK: &str = ".lock";
const SUBFOLDERS: [&str; 3] = ["runs", "models", "figures"];

/// All that the results depend on.
#[derive(PartialEq, Serialize, Deserialize)]
struct Identity {
    /// The folder's format. Its name marks the file as ours.
    trainer_run: u32,
    #[serde(flatten)]
    parts: serde_json::Map<String, serde_json::Value>,
}

impl Identity {
    fn new(plan: &Plan, dataset: &Dataset, backend: &Backend) -> Self {
        let hash = |bytes: &[u8]| format!("{:032x}", xxhash_rust::xxh3::xxh3_128(bytes));
        let names = hash(dataset.schema.columns.join("\0").as_bytes());
        let parts = [
            ("version", crate::VERSION.into()),
            ("backend", backend.name().into()),
            ("data", serde_json::json!({ "cells": dataset.hashes, "names": names })),
            ("starting checkpoint", plan.start.as_ref().map(|start| hash(&start.to_bytes())).into()),
            ("settings", serde_json::json!(plan.settings())),
        ];
        Self { trainer_run: 1, parts: parts.into_iter().map(|(name, value)| (name.into(), value)).collect() }
    }

    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(IDENTITY)).ok()?).ok()
    }

    fn difference(&self, other: &Self) -> &str {
        self.parts.iter().find(|(name, value)| other.parts.get(*name) != Some(value)).map_or("format", |(name, _)| name)
    }
}

pub(crate) struct RunFolder {
    pub path: PathBuf,
    /// Where what it held was moved to, and why.
    pub moved: Option<(PathBuf, String)>,
    /// Whether it already held this experiment.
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
        let is_content = |name: &str| ![LOCK, ".DS_Store"].contains(&name) && !name.starts_with(PARTIAL_PREFIX);
        if entries.flatten().any(|entry| is_content(&entry.file_name().to_string_lossy()))
            && Identity::read(path).is_none()
        {
            return Err(Error::output(path, "is not empty and is not a run folder; choose another with --out"));
        }
        Ok(())
    }

    /// Shards share the folder with each other. Any other command has it to itself.
    /// Files of the plan that move with an earlier run are followed to their new place.
    pub fn open(
        path: &Path,
        plan: &mut Plan,
        (dataset, backend): (&Dataset, &Backend),
        fresh: bool,
        is_shard: bool,
    ) -> Result<Self> {
        let identity = &Identity::new(plan, dataset, backend);
        let mut locks = vec![lock(path, is_shard)?];
let mut moved = None;
        if let Some(found) = Identity::read(path).filter(|found| !is_shard && (fresh || found != identity)) {
            let reason = if fresh {
                "a fresh start was asked for".into()
            } else {
                format!("it differs in its {}", identity.difference(&found))
            };
            let from = fs::canonicalize(path).map_err(Error::reading(path))?;
            if std::env::current_dir().is_ok_and(|here| here.starts_with(&from)) {
                return Err(Error::output(
                    path,
                    "holds an earlier run and cannot be moved aside from within; choose another with --out",
                ));
            }
            let numbered = (1_u32..).map(|number| from.with_added_extension(number.to_string()));
            let to = numbered.into_iter().find(|place| place.symlink_metadata().is_err()).unwrap_or_default();
            for file in plan.config.paths_mut().into_iter().flatten() {
                if let Some(within) =
                    fs::canonicalize(&file).ok().as_ref().and_then(|full| full.strip_prefix(&from).ok())
                {
                    *file = to.join(within);
                }
            }
            fs::rename(&from, &to).map_err(Error::writing(&to))?;
            locks.push(lock(&from, false)?);
            moved = Some((to, reason));
        }
        let resumed = Identity::read(path).is_some();
        if !resumed {
            PendingFile::create(&path.join(IDENTITY))?.finish_unless_present(crate::to_json(identity).as_bytes())?;
        }
        match Identity::read(path) {
            Some(found) if found == *identity => {}
            found => {
                let difference = found.as_ref().map_or("format", |found| identity.difference(found));
                return Err(Error::output(
                    path,
                    format!(
                        "holds an experiment that differs in its {difference}; every shard needs the same data and settings"
                    ),
                ));
            }
        }
        files::create_folder(&path.join(SUBFOLDERS[0]))?;
        if !is_shard {
            remove_partial_files(path);
        }
        let folder = Self { path: path.into(), moved, resumed, _locks: locks };
        // The one that is there may be the config in use, with the user's comments.
        let config = plan.config.to_toml()?;
        if Config::load(path.join("config.toml")).and_then(|found| found.to_toml()).ok().as_ref() != Some(&config) {
            folder.write("config.toml", config)?;
        }
        Ok(folder)
    }

    pub fn runs(&self) -> PathBuf {
        self.path.join(SUBFOLDERS[0])
    }

    /// Writes a file in the folder or one of its subfolders.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path.join(name);
        files::create_folder(path.parent().unwrap_or(&self.path))?;
        files::write(&path, bytes)
    }
}

fn lock(folder: &Path, shared: bool) -> Result<File> {
    RunFolder::check(folder)?;
    files::create_folder(folder)?;
    let path = folder.join(LOCK);
    let file = File::options().read(true).append(true).create(true).open(&path).map_err(Error::writing(&path))?;
    match if shared { file.try_lock_shared() } else { file.try_lock() } {
        Err(TryLockError::WouldBlock) => {
            Err(Error::output(folder, "is in use by another trainer; wait for it, or choose another folder with --out"))
        }
        // Some cluster file systems have no locks. Files still appear whole there.
        Err(TryLockError::Error(error)) if error.kind() != io::ErrorKind::Unsupported => {
            Err(Error::writing(&path)(error))
        }
        _ => Ok(file),
    }
}

/// Clears away what a killed process was in the middle of writing.
fn remove_partial_files(folder: &Path) {
    let entries =
        SUBFOLDERS.iter().chain([&""]).filter_map(|name| fs::read_dir(folder.join(name)).ok()).flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PARTIAL_PREFIX)) {
        let _ = fs::remove_file(entry.path());
    }
}
