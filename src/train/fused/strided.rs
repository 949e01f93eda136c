//! A matrix whose rows lie a fixed distance apart.

use super::vector::Aligned;

/// Element `(row, column)` is `values[row * stride + column]`.
#[derive(Clone, Copy)]
pub(super) struct Strided<Values> {
    pub values: Values,
    pub stride: usize,
}

impl<Values> Strided<Values> {
    #[inline(always)]
    pub fn new(values: Values, stride: usize) -> Self {
        Self { values, stride }
    }
}

impl Strided<Aligned> {
    pub fn zeros(rows: usize, stride: usize) -> Self {
        Self::new(Aligned::zeros(rows * stride), stride)
    }

    #[inline(always)]
    pub fn view(&self) -> Strided<&[f32]> {
        Strided::new(&self.values[..], self.stride)
    }

    #[inline(always)]
    pub fn view_mut(&mut self) -> Strided<&mut [f32]> {
        Strided::new(&mut self.values[..], self.stride)
    }
}
