//! All that an experiment's results depend on, by which a folder knows whose it is.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::RunFile;
use crate::Config;
use crate::plan::Study;

const FORMAT: u32 = 2;

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    /// The folder's format. Its name marks the file as ours.
    trainer_run: u32,
    /// A fingerprint of the part that trained runs depend on, with which they are marked.
    #[serde(default)]
    pub runs: String,
    #[serde(flatten)]
    parts: serde_json::Map<String, serde_json::Value>,
}

fn hash(bytes: &[u8]) -> String {
    format!("{:032x}", xxh3_128(bytes))
}

impl Identity {
    pub fn new(study: &Study) -> Self {
        let parts_with = |settings: Config| {
            let parts = [
                ("version", crate::VERSION.into()),
                ("backend", study.backend.name().into()),
                ("data", study.dataset.hashes.clone().into()),
                ("starting checkpoint", study.start.as_ref().map(|start| hash(&start.to_bytes())).into()),
                ("settings", serde_json::json!(settings)),
            ];
            serde_json::Map::from_iter(parts.map(|(name, value)| (name.to_string(), value)))
        };
        let runs = hash(crate::to_json(&parts_with(study.settings.of_the_runs())).as_bytes());
        Self { trainer_run: FORMAT, runs, parts: parts_with(study.settings.portable()) }
    }

    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(RunFile::Identity.path_in(folder)).ok()?).ok()
    }

    /// The name of a part that differs. Another release differs in much, but that is the cause.
    pub fn difference(&self, other: &Self) -> &str {
        let names = std::iter::once("version").chain(self.parts.keys().map(String::as_str));
        names.into_iter().find(|&name| self.parts.get(name) != other.parts.get(name)).unwrap_or("format")
    }
}
