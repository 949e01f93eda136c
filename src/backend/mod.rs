//! Choosing a Burn device.

#[cfg(feature = "wgpu")]
mod gpu;

use std::fmt;
use std::str::FromStr;

use burn::tensor::Device;

#[cfg(feature = "wgpu")]
pub(crate) use self::gpu::GpuLimits;
use crate::error::contain_panic;
use crate::{Error, Result};

#[cfg(not(any(feature = "flex", feature = "ndarray")))]
compile_error!("turn on at least one backend feature: flex, ndarray or wgpu");

/// Which backend to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BackendChoice {
    /// A hardware GPU if `wgpu` is built in and one is present, else `ndarray` if that is built in, else `flex`.
    #[default]
    Auto,
    /// Burn's CPU backend, with this crate's fused step.
    Flex,
    /// Burn's older CPU backend.
    Ndarray,
    /// The best GPU, or the one at this position in [`Backend::gpus`].
    Wgpu(Option<usize>),
}

impl FromStr for BackendChoice {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let text = text.trim().to_lowercase();
        match (text.as_str(), text.strip_prefix("wgpu:").map(str::parse)) {
            ("auto" | "", _) => Ok(Self::Auto),
            ("flex", _) => Ok(Self::Flex),
            ("ndarray", _) => Ok(Self::Ndarray),
            ("wgpu", _) => Ok(Self::Wgpu(None)),
            (_, Some(Ok(index))) => Ok(Self::Wgpu(Some(index))),
            _ => Err("choose from auto, flex, ndarray, wgpu, or wgpu:N for the GPU at position N".into()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Flex,
    Ndarray,
    Wgpu,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Flex => "flex",
            Self::Ndarray => "ndarray",
            Self::Wgpu => "wgpu",
        }
    }
}

/// A device that is ready to use.
#[derive(Clone, Debug)]
pub struct Backend {
    kind: Kind,
    description: String,
    /// Why `auto` took no GPU, in a build that could have.
    passed_over: Option<String>,
    pub(crate) device: Device,
    #[cfg(feature = "wgpu")]
    pub(crate) gpu: Option<GpuLimits>,
}

impl Backend {
    /// Opens a backend. One that is not built in gives the `cargo` line that adds it.
    pub fn new(choice: BackendChoice) -> Result<Self> {
        match choice {
            BackendChoice::Auto => {
                #[cfg(not(feature = "wgpu"))]
                let passed_over = None;
                #[cfg(feature = "wgpu")]
                let passed_over = match gpu::open_hardware() {
                    Ok(gpu) => return Ok(gpu),
                    Err(reason) => Some(reason),
                };
                let cpu = Self::new(BackendChoice::Ndarray).or_else(|_| Self::new(BackendChoice::Flex))?;
                Ok(Self { passed_over, ..cpu })
            }
            #[cfg(feature = "flex")]
            BackendChoice::Flex => Ok(Self::on_cpu(Kind::Flex, Device::flex())),
            #[cfg(not(feature = "flex"))]
            BackendChoice::Flex => Err(not_built_in("flex")),
            #[cfg(feature = "ndarray")]
            #[expect(deprecated, reason = "Burn prefers flex, but ndarray stays supported")]
            BackendChoice::Ndarray => Ok(Self::on_cpu(Kind::Ndarray, Device::ndarray())),
            #[cfg(not(feature = "ndarray"))]
            BackendChoice::Ndarray => Err(not_built_in("ndarray")),
            #[cfg(feature = "wgpu")]
            BackendChoice::Wgpu(index) => gpu::open(index),
            #[cfg(not(feature = "wgpu"))]
            BackendChoice::Wgpu(_) => Err(not_built_in("wgpu")),
        }
    }

    fn on_cpu(kind: Kind, device: Device) -> Self {
        Self {
            kind,
            description: "CPU".into(),
            passed_over: None,
            device,
            #[cfg(feature = "wgpu")]
            gpu: None,
        }
    }

    /// The names of the backends in this build.
    pub fn built_in() -> Vec<&'static str> {
        let all = [
            (Kind::Flex, cfg!(feature = "flex")),
            (Kind::Ndarray, cfg!(feature = "ndarray")),
            (Kind::Wgpu, cfg!(feature = "wgpu")),
        ];
        all.into_iter().filter_map(|(kind, present)| present.then_some(kind.name())).collect()
    }

    /// A line on each adapter that wgpu finds; none if it is not built in.
    pub fn gpus() -> Vec<String> {
        cfg_select! {
            feature = "wgpu" => { gpu::descriptions() }
            _ => { Vec::new() }
        }
    }

    /// `flex`, `ndarray` or `wgpu`.
    pub fn name(&self) -> &'static str {
        self.kind.name()
    }

    /// The hardware, in a phrase.
    pub fn description(&self) -> &str {
        &self.description
    }

    pub(crate) fn is_gpu(&self) -> bool {
        self.kind == Kind::Wgpu
    }

    pub(crate) fn is_flex(&self) -> bool {
        self.kind == Kind::Flex
    }

    /// Where f64 work runs, since many GPUs have none.
    pub(crate) fn host(&self) -> Self {
        match self.is_gpu().then(|| Self::new(BackendChoice::Flex)) {
            Some(Ok(flex)) => flex,
            _ => self.clone(),
        }
    }

    /// Runs tensor work. Burn reports a lost device or exhausted memory by panicking, which becomes an error here.
    pub(crate) fn guard<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        if !self.is_gpu() {
            return Ok(work());
        }
        contain_panic(work).map_err(|cause| {
            Error::Device(format!(
                "{self} was lost or ran out of memory ({cause}). Finished runs are kept, and the same command goes on from them. Another backend would train them all again"
            ))
        })
    }
}

#[cfg(not(all(feature = "wgpu", feature = "ndarray")))]
fn not_built_in(feature: &str) -> Error {
    let problem = format!("{feature} is not built in; build with `cargo build --release --features {feature}`");
    Error::setting(crate::Argument::Backend, problem)
}

impl fmt::Display for Backend {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({})", self.name(), self.description)?;
        self.passed_over.iter().try_for_each(|reason| write!(out, ", since {reason}"))
    }
}
