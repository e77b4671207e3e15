//! Gives batches to whatever takes Arrow's PyCapsule interface.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dovetail::arrow::ArrowReader;
use dovetail::arrow::arrow_array::{RecordBatch, RecordBatchIterator};
use dovetail::arrow::arrow_schema::{ArrowError, SchemaRef};
use pyo3::exceptions::{PyKeyboardInterrupt, PySystemExit};
use pyo3::prelude::*;

use crate::capsules::{self, Capsule};
use crate::errors::{OrRaise, exception};
use crate::waiting::{in_callback, wait};

/// The rows of some plans. Iterate over it for batches, or give it to PyArrow, Polars or DuckDB.
/// Each such use reads all the rows anew. Those of one map and partition keep their order.
///
/// Another library turns a failure into an exception of its own, with the same message. Leaving the
/// reader's `with` block raises Dovetail's in its place.
#[pyclass(frozen, module = "dovetail")]
pub struct Reader(Arc<Shared>);

struct Shared {
    client: dovetail::Client,
    plans: Vec<dovetail::Plan>,
    /// It is fetching already, for whoever reads first.
    unused: Mutex<Option<ArrowReader>>,
    schema: Mutex<Option<SchemaRef>>,
    /// What a stream could report only as text.
    failure: Mutex<Option<dovetail::Error>>,
}

/// No lock here is held across a wait, or across a call into Python.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    fn start(&self) -> dovetail::Result<ArrowReader> {
        let unused = lock(&self.unused).take();
        unused.map_or_else(|| self.client.arrow_reader(&self.plans), Ok)
    }

    fn schema(&self, py: Python) -> PyResult<SchemaRef> {
        if let Some(schema) = lock(&self.schema).clone() {
            return Ok(schema);
        }
        let mut reader = self.start().or_raise()?;
        let schema = wait(py, reader.schema())?;
        *lock(&self.unused) = Some(reader);
        Ok(lock(&self.schema).insert(schema).clone())
    }
}

impl Reader {
    pub fn new(client: dovetail::Client, plans: Vec<dovetail::Plan>) -> dovetail::Result<Self> {
        let (unused, (schema, failure)) =
            (Some(client.arrow_reader(&plans)?).into(), Default::default());
        Ok(Self(Arc::new(Shared { client, plans, unused, schema, failure })))
    }
}

#[pymethods]
impl Reader {
    fn __iter__(&self) -> PyResult<Batches> {
        Ok(Batches(self.0.start().or_raise()?.into()))
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Capsule<'py>> {
        capsules::of_schema(py, &*self.0.schema(py)?)
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Bound<PyAny>>,
    ) -> PyResult<Capsule<'py>> {
        // The interface lets a producer keep its own.
        _ = requested_schema;
        let stream = Stream { shared: self.0.clone(), reader: None };
        capsules::of_stream(py, RecordBatchIterator::new(stream, self.0.schema(py)?))
    }

    fn __enter__(reader: PyRef<Self>) -> PyRef<Self> {
        reader
    }

    #[pyo3(signature = (_kind, error, _traceback, /))]
    fn __exit__(
        &self,
        _kind: &Bound<PyAny>,
        error: &Bound<PyAny>,
        _traceback: &Bound<PyAny>,
    ) -> PyResult<()> {
        let (_unused, failure) = (lock(&self.0.unused).take(), lock(&self.0.failure).take());
        // Older versions of Polars panic, which is no `Exception`.
        let is_exit =
            error.is_instance_of::<PyKeyboardInterrupt>() || error.is_instance_of::<PySystemExit>();
        failure.filter(|_| !error.is_none() && !is_exit).map_or(Ok(()), |it| Err(exception(&it)))
    }
}

/// It starts only when it is read, since some libraries take a stream just for its schema. Any
/// thread may read or drop it, so it holds no Python object.
struct Stream {
    shared: Arc<Shared>,
    reader: Option<ArrowReader>,
}

impl Stream {
    fn read(&mut self) -> Result<Option<RecordBatch>, String> {
        let next = async {
            let reader = match &mut self.reader {
                Some(reader) => reader,
                none => none.insert(self.shared.start()?),
            };
            reader.next().await
        };
        let next = in_callback(next)?;
        let next = next.map_err(|error| lock(&self.shared.failure).insert(error).to_string())?;
        Ok(next.map(|(_, batch)| batch))
    }
}

impl Iterator for Stream {
    type Item = Result<RecordBatch, ArrowError>;

    /// A panic must not reach the consumer.
    fn next(&mut self) -> Option<Self::Item> {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.read()));
        let outcome = outcome.unwrap_or_else(|_| Err("Dovetail's reader has a fault".into()));
        let as_arrows = |message: String| {
            ArrowError::IoError(message.replace('\0', "\\0"), std::io::ErrorKind::Other.into())
        };
        outcome.map_err(as_arrows).transpose()
    }
}

#[pyclass(module = "dovetail")]
struct Batches(Mutex<ArrowReader>);

#[pymethods]
impl Batches {
    fn __iter__(batches: PyRef<Self>) -> PyRef<Self> {
        batches
    }

    fn __next__(&mut self, py: Python) -> PyResult<Option<Batch>> {
        let reader = self.0.get_mut().expect("it is never locked");
        Ok(wait(py, reader.next())?.map(|(partition, rows)| Batch { partition, rows }))
    }
}

/// Some rows of one partition. Give it to `pyarrow.record_batch`, `polars.DataFrame` or the like.
#[pyclass(frozen, module = "dovetail")]
pub struct Batch {
    #[pyo3(get)]
    partition: u32,
    rows: RecordBatch,
}

#[pymethods]
impl Batch {
    fn __len__(&self) -> usize {
        self.rows.num_rows()
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Capsule<'py>> {
        capsules::of_schema(py, self.rows.schema_ref())
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Bound<PyAny>>,
    ) -> PyResult<(Capsule<'py>, Capsule<'py>)> {
        _ = requested_schema;
        Ok((self.__arrow_c_schema__(py)?, capsules::of_batch(py, &self.rows)?))
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Bound<PyAny>>,
    ) -> PyResult<Capsule<'py>> {
        _ = requested_schema;
        capsules::of_stream(
            py,
            RecordBatchIterator::new([Ok(self.rows.clone())], self.rows.schema()),
        )
    }
}
