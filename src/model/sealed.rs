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

const FORMAT: u32 = 1;
const METADATA_KEY: &str = "trainer";
const BEFORE_CHECKSUM: &[u8] = br#"{\"checksum\":\""#;
const CHECKSUM_DIGITS: usize = 32;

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
pub(crate) struct Bundle(BTreeMap<String, (Dtype, Vec<usize>, Vec<u8>)>);

impl Bundle {
    pub fn add<E: Element>(&mut self, name: &str, dims: &[usize], values: &[E]) {
        self.0.insert(name.into(), (E::DTYPE, dims.to_vec(), bytemuck::cast_slice(values).to_vec()));
    }

    pub fn add_list<E: Element>(&mut self, name: &str, values: &[E]) {
        self.add(name, &[values.len()], values);
    }

    pub fn seal(&self, content: &impl Serialize) -> Vec<u8> {
        let envelope = Envelope { checksum: "0".repeat(CHECKSUM_DIGITS), format: FORMAT, content };
        let json = serde_json::to_string(&envelope).expect("metadata has only text keys");
        let views = self.0.iter().map(|(name, (dtype, dims, bytes))| {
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
    path: PathBuf,
    data: Vec<u8>,
    data_start: usize,
    index: safetensors::tensor::Metadata,
}

impl Sealed {
    pub fn open<T: DeserializeOwned>(path: &Path) -> Result<(T, Self)> {
        let foreign = || Error::stored(path, "is not a trainer checkpoint");
        let damaged =
            |cause: &str| Error::stored(path, format!("is damaged: {cause}; restore it from a copy or train again"));
        let mut file = File::open(path).map_err(Error::reading(path))?;
        let mut data = Vec::new();
        // The start is enough to turn away a large file of another kind.
        file.by_ref().take(4096).read_to_end(&mut data).map_err(Error::reading(path))?;
        if checksum_range(&data).is_none() {
            return Err(if data.len() < 100 { damaged("it is cut short") } else { foreign() });
        }
        file.read_to_end(&mut data).map_err(Error::reading(path))?;
        let (header_bytes, index) =
            SafeTensors::read_metadata(&data).map_err(|_| damaged("it is cut short or its header has changed"))?;
        let json = index.metadata().as_ref().and_then(|keys| keys.get(METADATA_KEY)).ok_or_else(foreign)?;
        let envelope: Envelope<serde_json::Value> =
            serde_json::from_str(json).map_err(|_| damaged("its metadata has changed"))?;
        if envelope.format > FORMAT {
            let problem =
                format!("has format {}, and this release reads up to {FORMAT}; upgrade trainer", envelope.format);
            return Err(Error::stored(path, problem));
        }
        if !stamp(&mut data) {
            return Err(damaged("its checksum does not match"));
        }
        let content = serde_json::from_value(envelope.content).map_err(|_| foreign())?;
        Ok((content, Self { path: path.into(), data, data_start: 8 + header_bytes, index }))
    }

    pub fn fault(&self, problem: impl Into<String>) -> Error {
        Error::stored(&self.path, problem)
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
}
