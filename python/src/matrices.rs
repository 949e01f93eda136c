//! Predicting from NumPy's arrays where they lie, into memory that NumPy takes over.

use std::sync::Arc;

use pyo3::buffer::PyUntypedBuffer;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use trainer::{Backend, Floats, Matrix, MatrixPredictor as Ready, Note};

use crate::config::Config;
use crate::errors::{guarded, sentences};
use crate::memory::items;
use crate::model::Model;
use crate::threads::briefly;

/// Up to so many rows and products, waking other threads would cost more than the work, and the library wakes none.
const FEW_ROWS: usize = 64;
const FEW_PRODUCTS: usize = 1 << 22;

struct Parts {
    model: Arc<trainer::Model>,
    backend: Backend,
}

self_cell::self_cell! {
    struct Held {
        owner: Parts,
        #[covariant]
        dependent: Ready,
    }
}

/// Each method takes a contiguous matrix of f32 or f64, and gives the bytes of its output, with the notes.
#[pyclass(frozen, module = "trainer._native")]
pub struct MatrixPredictor {
    held: Held,
    threads: usize,
}

type Filled<'py> = PyResult<(Bound<'py, PyByteArray>, Vec<String>)>;

#[pymethods]
impl MatrixPredictor {
    #[new]
    fn new(py: Python<'_>, model: &Model, config: &Config, width: usize) -> PyResult<Self> {
        let held = briefly(py, config.threads, || {
            let parts = Parts { model: model.0.clone(), backend: Backend::new(config.backend)? };
            Held::try_new(parts, |parts| parts.model.matrix_predictor(width, &parts.backend))
        })?;
        Ok(Self { held, threads: config.threads })
    }

    /// As u32.
    fn classes<'py>(&self, array: &Bound<'py, PyAny>) -> Filled<'py> {
        self.fill(array, 1, |ready, matrix, out| ready.classes(matrix, out))
    }

    /// As f32.
    fn probabilities<'py>(&self, array: &Bound<'py, PyAny>) -> Filled<'py> {
        let classes = self.held.borrow_owner().model.classes().len();
        self.fill(array, classes.max(1), |ready, matrix, out| ready.probabilities(matrix, out))
    }

    /// As f64.
    fn numbers<'py>(&self, array: &Bound<'py, PyAny>) -> Filled<'py> {
        self.fill(array, 1, |ready, matrix, out| ready.numbers(matrix, out))
    }
}

impl MatrixPredictor {
    fn fill<'py, T: bytemuck::Pod>(
        &self,
        array: &Bound<'py, PyAny>,
        per_row: usize,
        job: fn(&Ready, Matrix, &mut [T]) -> trainer::Result<Vec<Note>>,
    ) -> Filled<'py> {
        let py = array.py();
        let buffer = PyUntypedBuffer::get(array)?;
        let values = match buffer.item_size() {
            4 => Floats::F32(items(buffer.as_typed()?)?),
            _ => Floats::F64(items(buffer.as_typed()?)?),
        };
        let matrix = if buffer.is_c_contiguous() { Matrix::RowMajor(values) } else { Matrix::ColumnMajor(values) };
        let rows = buffer.shape().first().copied().unwrap_or(1);
        let is_small = rows <= FEW_ROWS && rows * self.held.borrow_owner().model.parameters() <= FEW_PRODUCTS;
        let mut notes = Vec::new();
        let bytes = PyByteArray::new_with(py, rows * per_row * size_of::<T>(), |bytes| {
            let work = || job(self.held.borrow_dependent(), matrix, bytemuck::cast_slice_mut(bytes));
            notes = if is_small { guarded(work) } else { briefly(py, self.threads, work) }?;
            Ok(())
        })?;
        Ok((bytes, sentences(&notes)))
    }
}
