//! Reading memory that Python owns, without a copy. All of the binding's `unsafe` is here.
#![allow(unsafe_code, reason = "the Arrow C interface and the buffer protocol hand over raw pointers")]

use std::ffi::CStr;

use polars_arrow::ffi::{ArrowArrayStream, ArrowArrayStreamReader};
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use trainer::polars::prelude::{ArrayRef, PolarsResult};

pub const STREAM_CAPSULE: &CStr = c"arrow_array_stream";

/// The batches of an Arrow C stream. Each keeps its producer's buffers alive.
pub fn batches(capsule: &Bound<'_, PyCapsule>) -> PyResult<PolarsResult<Vec<ArrayRef>>> {
    let pointer = capsule.pointer_checked(Some(STREAM_CAPSULE))?.cast::<ArrowArrayStream>();
    // SAFETY: a capsule of this name holds an ArrowArrayStream. The interface has its consumer move the stream out and
    // leave a released one, which the capsule's destructor skips.
    let stream = unsafe { pointer.replace(ArrowArrayStream::empty()) };
    // SAFETY: the capsule's name is its producer's promise that the stream and its schema follow the interface.
    let reader = unsafe { ArrowArrayStreamReader::try_new(Box::new(stream)) };
    // SAFETY: the same promise covers the arrays that the stream gives.
    Ok(reader.and_then(|mut reader| std::iter::from_fn(|| unsafe { reader.next() }).collect()))
}

/// The items of a contiguous buffer, in the order of memory.
pub fn items<T: Element>(buffer: &PyBuffer<T>) -> PyResult<&[T]> {
    if buffer.item_count() == 0 || !(buffer.is_c_contiguous() || buffer.is_fortran_contiguous()) {
        return Err(PyValueError::new_err("the array must be contiguous, and not empty"));
    }
    // SAFETY: PyBuffer has checked the items' type and alignment, there are this many with no gap, and their owner may
    // not free or move them while the buffer is held. As with NumPy's own functions, a caller must not write to an
    // array from one thread while another has passed it in.
    Ok(unsafe { std::slice::from_raw_parts(buffer.buf_ptr().cast(), buffer.item_count()) })
}
