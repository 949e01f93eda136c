//! Safetensors files with a format number and a checksum over every byte.
//!
//! The metadata has one key, `trainer`, whose value is JSON that starts with the checksum: the XXH3-128 of the whole
//! file with the checksum's own digits as zeros.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::{Error, Result};

const FORMAT: u32 = 2;
const METADATA_KEY: &str = "trainer";
const BEFORE_CHECKSUM: &[u8] = br#"{\"checksum\":\""#;
const CHECKSUM_DIGITS: usize = 32;
/// The start is enough to turn away a large file of another kind.
const START_BYTES: u64 = 4096;
/// No file of ours is this short.
const FEWEST_BYTES: usize = 100;
/// The header's length comes first.
const LENGTH_BYTES: usize = 8;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    checksum: String,
    format: u32,
    content: T,
}

pub(crate) trait Element: bytemuck::Pod {
    const DTYPE: Dtype;
}

impl Element for f32 {
    const DTYPE: Dtype = Dtype::F32;
}

impl Element for f64 {
    const DTYPE: Dtype = Dtype::F64;
}

impl Element for u32 {
    const DTYPE: Dtype = Dtype::U32;
}

fn checksum_range(file: &[u8]) -> Option<Range<usize>> {
    let start = memchr::memmem::find(file, BEFORE_CHECKSUM)? + BEFORE_CHECKSUM.len();
    Some(start..start + CHECKSUM_DIGITS).filter(|range| range.end <= file.len())
}

/// Writes the checksum into a file, and says whether it was there already.
fn stamp(file: &mut [u8]) -> bool {
    let Some(range) = checksum_range(file) else { return false };
    let stored = file[range.clone()].to_vec();
    file[range.clone()].fill(b'0');
    let checksum = format!("{:032x}", xxh3_128(file));
    file[range].copy_from_slice(checksum.as_bytes());
    stored == checksum.as_bytes()
}

/// Named tensors on their way into a file.
#[derive(Default)]
pub(crate) struct Bundle(BTreeMap<String, Entry>);

struct Entry {
    dtype: Dtype,
    dims: Vec<usize>,
    bytes: Vec<u8>,
}

impl Bundle {
    pub fn add<E: Element>(&mut self, name: &str, dims: &[usize], values: &[E]) {
        let bytes = bytemuck::cast_slice(values).to_vec();
        self.0.insert(name.into(), Entry { dtype: E::DTYPE, dims: dims.to_vec(), bytes });
    }

    pub fn add_list<E: Element>(&mut self, name: &str, values: &[E]) {
        self.add(name, &[values.len()], values);
    }

    pub fn seal(&self, content: &impl Serialize) -> Vec<u8> {
        let envelope = Envelope { checksum: "0".repeat(CHECKSUM_DIGITS), format: FORMAT, content };
        let json = serde_json::to_string(&envelope).expect("metadata has only text keys");
        let views = self.0.iter().map(|(name, Entry { dtype, dims, bytes })| {
            (name, TensorView::new(*dtype, dims.clone(), bytes).expect("the dims are those of the values"))
        });
        let metadata = HashMap::from([(METADATA_KEY.to_owned(), json)]);
        let mut file = safetensors::serialize(views, Some(metadata)).expect("valid views serialise");
        stamp(&mut file);
        file
    }
}

/// A file whose checksum holds.
pub(crate) struct Sealed {
    /// What messages call it.
    path: PathBuf,
    pub format: u32,
    pub content: serde_json::Value,
    data: Vec<u8>,
    data_start: usize,
    index: safetensors::tensor::Metadata,
}

fn foreign(path: &Path) -> Error {
    Error::stored(path, "is not a trainer checkpoint")
}

fn damaged(path: &Path, cause: &str) -> Error {
    Error::stored(path, format!("is damaged: {cause}; restore it from a copy or train again"))
}

impl Sealed {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).map_err(Error::reading(path))?;
        let mut data = Vec::new();
        file.by_ref().take(START_BYTES).read_to_end(&mut data).map_err(Error::reading(path))?;
        if checksum_range(&data).is_some() {
            file.read_to_end(&mut data).map_err(Error::reading(path))?;
        }
        Self::from_bytes(data, path)
    }

    /// `path` is only for messages.
    pub fn from_bytes(mut data: Vec<u8>, path: &Path) -> Result<Self> {
        if checksum_range(&data).is_none() {
            return Err(if data.len() < FEWEST_BYTES { damaged(path, "it is cut short") } else { foreign(path) });
        }
        let (header_bytes, index) = SafeTensors::read_metadata(&data)
            .map_err(|_| damaged(path, "it is cut short or its header has changed"))?;
        let json = index.metadata().as_ref().and_then(|keys| keys.get(METADATA_KEY)).ok_or_else(|| foreign(path))?;
        let Envelope { format, content, .. } =
            serde_json::from_str(json).map_err(|_| damaged(path, "its metadata has changed"))?;
        if format > FORMAT {
            let problem = format!("has format {format}, and this release reads up to {FORMAT}; upgrade trainer");
            return Err(Error::stored(path, problem));
        }
        if !stamp(&mut data) {
            return Err(damaged(path, "its checksum does not match"));
        }
        Ok(Self { path: path.into(), format, content, data, data_start: LENGTH_BYTES + header_bytes, index })
    }

    /// What [`Bundle::seal`] was given.
    pub fn content<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.content)
            .map_err(|error| self.fault(format!("is damaged, or not a trainer checkpoint: {error}")))
    }

    pub fn fault(&self, problem: impl Into<String>) -> Error {
        Error::stored(&self.path, problem)
    }

    pub fn has(&self, name: &str) -> bool {
        self.index.info(name).is_some()
    }

    pub fn list<E: Element>(&self, name: &str) -> Result<Vec<E>> {
        let found = self.index.info(name).filter(|info| info.dtype == E::DTYPE);
        let (start, end) = found.ok_or_else(|| self.fault(format!("lacks the tensor {name}")))?.data_offsets;
        Ok(bytemuck::pod_collect_to_vec(&self.data[self.data_start..][start..end]))
    }

    /// A tensor that must have these dims.
    pub fn tensor<E: Element>(&self, name: &str, dims: &[usize]) -> Result<Vec<E>> {
        if self.index.info(name).is_some_and(|info| info.shape != dims) {
            return Err(self.fault(format!("the tensor {name} should have the shape {dims:?}")));
        }
        self.list(name)
    }

    /// A tensor of a model, which a NaN or an infinity would make useless.
    pub fn finite_tensor<E: Element + Into<f64>>(&self, name: &str, dims: &[usize]) -> Result<Vec<E>> {
        let values = self.tensor::<E>(name, dims)?;
        if !values.iter().all(|&value| value.into().is_finite()) {
            return Err(self.fault(format!("the tensor {name} holds a value that is not a finite number")));
        }
        Ok(values)
    }
}
