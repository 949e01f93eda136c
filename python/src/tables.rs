//! Tables to and from Python, through the Arrow C interface.

use std::path::PathBuf;

use polars_arrow::array::StructArray;
use polars_arrow::ffi::export_iterator;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use trainer::Rows;
use trainer::polars::prelude::{
    ArrayRef, ArrowDataType, ArrowField, Column, CompatLevel, DataFrame, PolarsResult, Series, polars_err,
};

use crate::errors::guarded;
use crate::memory::{STREAM_CAPSULE, batches};

pub enum Table {
    File(PathBuf),
    Frame(DataFrame),
}

impl Table {
    /// From an Arrow table or a path.
    pub fn new(table: &Bound<'_, PyAny>) -> PyResult<Self> {
        if !table.hasattr("__arrow_c_stream__")? {
            return table.extract().map(Self::File);
        }
        let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
        let batches = batches(&capsule)?;
        let frame = guarded(|| Ok(batches.and_then(joined)))?;
        frame.map(Self::Frame).map_err(|error| PyValueError::new_err(format!("the table cannot be read: {error}")))
    }

    pub fn rows(&self) -> Rows<'_> {
        match self {
            Self::File(path) => Rows::File(path),
            Self::Frame(frame) => Rows::Frame(frame),
        }
    }
}

fn joined(batches: Vec<ArrayRef>) -> PolarsResult<DataFrame> {
    let batches: Option<Vec<&StructArray>> = batches.iter().map(|batch| batch.as_any().downcast_ref()).collect();
    let batches = batches.filter(|batches| !batches.is_empty()).ok_or(polars_err!(NoData: "it has no rows"))?;
    let column = |(index, field): (usize, &ArrowField)| {
        let chunks: Vec<ArrayRef> = batches.iter().map(|batch| batch.values()[index].clone()).collect();
        Series::try_from((field, chunks)).map(Column::from)
    };
    DataFrame::new_infer_height(batches[0].fields().iter().enumerate().map(column).collect::<PolarsResult<_>>()?)
}

/// A frame that the library made, for any reader of the Arrow C interface.
#[pyclass(frozen, module = "trainer._native")]
pub struct Frame(pub DataFrame);

#[pymethods]
impl Frame {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer ignore the request.
        drop(requested_schema);
        let mut frame = self.0.clone();
        frame.align_chunks();
        let level = CompatLevel::newest();
        let fields = frame.columns().iter().map(|column| column.field().to_arrow(level));
        let layout = ArrowDataType::Struct(fields.collect());
        let batches = frame.iter_chunks(level, false).map(|batch| {
            StructArray::try_new(layout.clone(), batch.height(), batch.into_arrays(), None).map(StructArray::boxed)
        });
        let batches: Vec<PolarsResult<ArrayRef>> = batches.collect();
        let stream = export_iterator(Box::new(batches.into_iter()), ArrowField::new("".into(), layout, false));
        PyCapsule::new_with_value(py, stream, STREAM_CAPSULE)
    }
}
