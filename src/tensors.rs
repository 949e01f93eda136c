//! Moving f64 values to and from Burn tensors, which would otherwise round them to f32.

use burn::tensor::{DType, Device, Tensor, TensorData};

/// A row-major matrix with this many columns.
pub(crate) fn tensor(values: Vec<f64>, columns: usize, device: &Device) -> Tensor<2> {
    let dims = [values.len() / columns, columns];
    Tensor::from_data(TensorData::new(values, dims), (device, DType::F64))
}

pub(crate) fn to_values<const D: usize>(tensor: Tensor<D>) -> Vec<f64> {
    tensor.into_data().try_into_vec_as().expect("a float tensor converts to f64")
}
