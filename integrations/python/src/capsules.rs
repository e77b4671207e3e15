//! Arrow's PyCapsule interface, by which arrays pass between libraries with no copy.

use std::ffi::CStr;

use dovetail::arrow::arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use dovetail::arrow::arrow_array::ffi_stream::FFI_ArrowArrayStream;
use dovetail::arrow::arrow_array::{Array, RecordBatch, RecordBatchReader, StructArray};
use dovetail::arrow::arrow_schema::{Schema, SchemaRef};
use dovetail::arrow::{import_batch, import_schema};
use pyo3::exceptions::{PyOSError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::{OrRaise, invalid};

const SCHEMA: &CStr = c"arrow_schema";
const ARRAY: &CStr = c"arrow_array";
const STREAM: &CStr = c"arrow_array_stream";

pub type Capsule<'py> = Bound<'py, PyCapsule>;

pub fn of_schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Capsule<'py>> {
    let schema = FFI_ArrowSchema::try_from(schema).map_err(|error| invalid(error.to_string()))?;
    PyCapsule::new_with_value(py, schema, SCHEMA)
}

pub fn of_batch<'py>(py: Python<'py>, batch: &RecordBatch) -> PyResult<Capsule<'py>> {
    let array = FFI_ArrowArray::new(&StructArray::from(batch.clone()).into_data());
    PyCapsule::new_with_value(py, array, ARRAY)
}

pub fn of_stream(
    py: Python,
    batches: impl RecordBatchReader + Send + 'static,
) -> PyResult<Capsule> {
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), STREAM)
}

fn contents<T>(capsule: &Bound<PyAny>, name: &CStr) -> PyResult<*mut T> {
    Ok(capsule.cast::<PyCapsule>()?.pointer_checked(Some(name))?.cast().as_ptr())
}

fn take_schema(capsule: &Bound<PyAny>) -> PyResult<FFI_ArrowSchema> {
    // SAFETY: a capsule of this name holds an `ArrowSchema`, which its consumer may move.
    Ok(unsafe { FFI_ArrowSchema::from_raw(contents(capsule, SCHEMA)?) })
}

pub fn schema_of(object: &Bound<PyAny>) -> PyResult<SchemaRef> {
    let Some(export) = object.getattr_opt("__arrow_c_schema__")? else {
        return Err(not_arrow(object, "an Arrow schema"));
    };
    // SAFETY: its producer vouches for the schema.
    unsafe { import_schema(&take_schema(&export.call0()?)?) }.or_raise()
}

fn not_arrow(object: &Bound<PyAny>, wanted: &str) -> PyErr {
    let given = object.get_type();
    PyTypeError::new_err(format!("{given} is not {wanted}: it lacks Arrow's PyCapsule interface"))
}

/// The arrays of another library's array or stream.
pub struct Source {
    pub schema: FFI_ArrowSchema,
    array: Option<FFI_ArrowArray>,
    stream: Option<FFI_ArrowArrayStream>,
}

impl Source {
    pub fn is_offered_by(object: &Bound<PyAny>) -> PyResult<bool> {
        Ok(object.hasattr("__arrow_c_array__")? || object.hasattr("__arrow_c_stream__")?)
    }

    pub fn of(object: &Bound<PyAny>) -> PyResult<Self> {
        if let Some(export) = object.getattr_opt("__arrow_c_array__")? {
            let (schema, array): (Bound<PyAny>, Bound<PyAny>) = export.call0()?.extract()?;
            // SAFETY: a capsule of this name holds an `ArrowArray`, which its consumer may move.
            let array = unsafe { FFI_ArrowArray::from_raw(contents(&array, ARRAY)?) };
            return Ok(Self { schema: take_schema(&schema)?, array: Some(array), stream: None });
        }
        let Some(export) = object.getattr_opt("__arrow_c_stream__")? else {
            return Err(not_arrow(object, "Arrow data"));
        };
        let capsule = export.call0()?;
        // SAFETY: a capsule of this name holds an `ArrowArrayStream`, which its consumer may move.
        let mut stream = unsafe { FFI_ArrowArrayStream::from_raw(contents(&capsule, STREAM)?) };
        let (mut schema, get_schema) = (FFI_ArrowSchema::empty(), stream.get_schema());
        fill(object.py(), &mut stream, get_schema, &mut schema)?;
        Ok(Self { schema, array: None, stream: Some(stream) })
    }

    /// What is read from a stream may be gone for good.
    pub fn is_stream(&self) -> bool {
        self.stream.is_some()
    }

    pub fn next_array(&mut self, py: Python) -> PyResult<Option<FFI_ArrowArray>> {
        let Some(stream) = &mut self.stream else { return Ok(self.array.take()) };
        let mut array = FFI_ArrowArray::empty();
        fill(py, stream, stream.get_next(), &mut array)?;
        Ok((!array.is_released()).then_some(array))
    }

    pub fn batch_schema(&self) -> PyResult<SchemaRef> {
        // SAFETY: its producer vouches for the schema.
        unsafe { import_schema(&self.schema) }.or_raise()
    }

    /// `schema` is what `batch_schema` gave.
    pub fn next_batch(&mut self, py: Python, schema: &SchemaRef) -> PyResult<Option<RecordBatch>> {
        let Some(array) = self.next_array(py)? else { return Ok(None) };
        // SAFETY: its producer vouches for the array's shape, and its values are validated.
        py.detach(|| unsafe { import_batch(schema.clone(), array, true) }).map(Some).or_raise()
    }
}

type Callback<T> = Option<unsafe extern "C" fn(*mut FFI_ArrowArrayStream, *mut T) -> i32>;

/// Calls the producer without the GIL, since it may run a whole query.
fn fill<T: Send>(
    py: Python,
    stream: &mut FFI_ArrowArrayStream,
    callback: Callback<T>,
    out: &mut T,
) -> PyResult<()> {
    let callback = callback.filter(|_| stream.release().is_some());
    let callback = callback.ok_or_else(|| invalid("the Arrow stream has been read already"))?;
    // SAFETY: the stream is not released, and `out` is an empty struct of the callback's kind.
    let code = py.detach(|| unsafe { callback(stream, out) });
    if code == 0 {
        return Ok(());
    }
    // SAFETY: after a failure the stream gives null, or text that lasts until its next call.
    let cause = unsafe {
        let text = stream.get_last_error().map(|get| get(stream)).filter(|text| !text.is_null());
        text.map(|text| CStr::from_ptr(text).to_string_lossy()).unwrap_or_default()
    };
    Err(PyOSError::new_err(format!("the Arrow stream that was given failed: {cause}")))
}
