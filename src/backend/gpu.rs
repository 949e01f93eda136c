//! Finding and opening a wgpu adapter.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use burn::tensor::wgpu::WgpuBackend;
use burn::tensor::{Device, DeviceKind};
use wgpu::{AdapterInfo, DeviceType};

use super::{Backend, Kind};
use crate::error::contain_panic;
use crate::{Argument, Error, Result};

/// What the adapter says that it can do.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GpuLimits {
    pub workgroup_bytes: usize,
    pub workgroup_threads: usize,
    pub buffer_bytes: usize,
    pub is_software: bool,
}

/// One graphics API both lists the adapters and opens them, so that a position in the list means the same to both.
const API: WgpuBackend = if cfg!(target_vendor = "apple") { WgpuBackend::Metal } else { WgpuBackend::Vulkan };

/// Best first. They are listed once, since each listing starts the driver afresh.
static ADAPTERS: LazyLock<Vec<AdapterInfo>> = LazyLock::new(list_adapters);

fn list_adapters() -> Vec<AdapterInfo> {
    let backends = if API == WgpuBackend::Metal { wgpu::Backends::METAL } else { wgpu::Backends::VULKAN };
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let mut found: Vec<_> =
        cubecl::future::block_on(instance.enumerate_adapters(backends)).iter().map(wgpu::Adapter::get_info).collect();
    let order = [
        DeviceType::DiscreteGpu,
        DeviceType::IntegratedGpu,
        DeviceType::VirtualGpu,
        DeviceType::Other,
        DeviceType::Cpu,
    ];
    found.sort_by_key(|adapter| order.iter().position(|&kind| kind == adapter.device_type));
    found
}

fn describe(adapter: &AdapterInfo) -> String {
    let kind = match adapter.device_type {
        DeviceType::DiscreteGpu => "discrete GPU",
        DeviceType::IntegratedGpu => "integrated GPU",
        DeviceType::VirtualGpu => "virtual GPU",
        DeviceType::Cpu => "software adapter",
        DeviceType::Other => "unknown kind",
    };
    format!("{}, {kind}", adapter.name)
}

pub(super) fn descriptions() -> Vec<String> {
    ADAPTERS.iter().map(describe).collect()
}

/// The best adapter if it is a real GPU, or else why it is not used.
pub(super) fn open_hardware() -> std::result::Result<Backend, String> {
    let best = ADAPTERS.first().ok_or("wgpu found no adapter")?;
    if matches!(best.device_type, DeviceType::Cpu | DeviceType::Other) {
        return Err(format!("the best adapter is not known to be a GPU: {}", describe(best)));
    }
    open(None).map_err(|error| error.to_string())
}

pub(super) fn open(index: Option<usize>) -> Result<Backend> {
    // Burn can set up each device only once in a process.
    static OPENED: Mutex<BTreeMap<usize, Backend>> = Mutex::new(BTreeMap::new());
    let mut opened = OPENED.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let index = index.unwrap_or(0);
    if let Some(backend) = opened.get(&index) {
        return Ok(backend.clone());
    }
    let adapters = &*ADAPTERS;
    if adapters.is_empty() {
        return Err(Error::Device(
            "wgpu found no adapter. Install your GPU's Vulkan driver (on Debian, `nvidia-driver` for NVIDIA or \
             `mesa-vulkan-drivers` for AMD and Intel), or use the flex backend"
                .into(),
        ));
    }
    let adapter = adapters.get(index).ok_or_else(|| {
        Error::setting(Argument::Backend, format!("there is no wgpu:{index}; the last is wgpu:{}", adapters.len() - 1))
    })?;
    let among_its_kind = adapters[..index].iter().filter(|other| other.device_type == adapter.device_type).count();
    let kind = match adapter.device_type {
        DeviceType::DiscreteGpu => DeviceKind::DiscreteGpu(among_its_kind),
        DeviceType::IntegratedGpu => DeviceKind::IntegratedGpu(among_its_kind),
        DeviceType::VirtualGpu => DeviceKind::VirtualGpu(among_its_kind),
        DeviceType::Cpu => DeviceKind::Cpu,
        DeviceType::Other => DeviceKind::DefaultDevice,
    };
    let started = contain_panic(|| {
        Device::wgpu_options().graphics_api(API).device_kind(kind).init_with_setup().map_err(|error| error.to_string())
    });
    let (device, setup) =
        started.flatten().map_err(|cause| Error::Device(format!("cannot open {}: {cause}", adapter.name)))?;
    let adapter = setup.adapter.get_info();
    let limits = setup.device.limits();
    let gpu = GpuLimits {
        workgroup_bytes: limits.max_compute_workgroup_storage_size as usize,
        workgroup_threads: limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x)
            as usize,
        buffer_bytes: limits.max_buffer_size.min(limits.max_storage_buffer_binding_size) as usize,
        is_software: adapter.device_type == DeviceType::Cpu,
    };
    let backend =
        Backend { kind: Kind::Wgpu, description: describe(&adapter), passed_over: None, device, gpu: Some(gpu) };
    Ok(opened.entry(index).or_insert(backend).clone())
}
