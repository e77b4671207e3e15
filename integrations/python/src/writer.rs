//! Writes whatever has Arrow's PyCapsule interface.

use std::sync::Mutex;

use dovetail::WriterOptions;
use dovetail::arrow::ArrowWriter;
use dovetail::arrow::arrow_array::RecordBatch;
use dovetail::arrow::arrow_schema::{Schema, SchemaRef};
use pyo3::prelude::*;
use serde_json::Value;

use crate::capsules::Source;
use crate::errors::{OrRaise, cancelled, invalid};
use crate::partitions::Partitions;
use crate::values::{Commit, Location, PartitionSize};
use crate::waiting::{unless_signalled, wait};

pub struct Output {
    pub client: dovetail::Client,
    pub shuffle: dovetail::Shuffle,
    pub map: u32,
    pub attempt: u64,
    pub options: WriterOptions,
}

/// Writes the output of one attempt of one map, from one thread at a time. Rows of a partition keep
/// their order. Leaving its `with` block without a commit aborts it.
#[pyclass(module = "dovetail")]
pub struct Writer {
    output: Output,
    /// Never locked. It only lets the writer be shared, as every Python object may be.
    state: Mutex<State>,
}

enum State {
    WithoutSchema,
    Open(Box<ArrowWriter>),
    Committed,
    Aborted(&'static str),
}

impl Writer {
    pub fn new(output: Output, schema: Option<SchemaRef>) -> PyResult<Self> {
        let mut writer = Self { output, state: State::WithoutSchema.into() };
        schema.map(|schema| writer.open(&schema).map(drop)).transpose()?;
        Ok(writer)
    }

    fn state(&mut self) -> &mut State {
        self.state.get_mut().expect("it is never locked")
    }

    fn open(&mut self, schema: &SchemaRef) -> PyResult<&mut ArrowWriter> {
        if matches!(self.state(), State::WithoutSchema) {
            let Output { client, shuffle, map, attempt, options } = &self.output;
            let opened = client.arrow_writer(
                shuffle,
                *map,
                *attempt,
                options.clone(),
                without_row_range(schema),
            );
            *self.state() = State::Open(opened.or_raise()?.into());
        }
        match self.state() {
            State::Open(writer) => Ok(writer),
            ended => Err(ended.refusal()),
        }
    }

    /// Sets `is_whole` to false while rows may have been read and not written.
    fn write_all(
        &mut self,
        data: &Bound<PyAny>,
        partitions: &Bound<PyAny>,
        is_whole: &mut bool,
    ) -> PyResult<()> {
        let (py, count) = (data.py(), self.output.shuffle.partitions());
        let mut source = Source::of(data)?;
        let schema = source.batch_schema()?;
        let partitions = Partitions::of(partitions, &schema, count)?;
        let writer = self.open(&schema)?;
        // A wrong schema is refused while a stream is still unread.
        wait(py, writer.write(0, &RecordBatch::new_empty(schema.clone())))?;
        *is_whole = !source.is_stream();
        let mut batches = std::iter::from_fn(|| source.next_batch(py, &schema).transpose());
        let (mut counted, mut done) = (Vec::new(), 0);
        if let Partitions::EachRow(each) = &partitions {
            counted = batches.by_ref().collect::<PyResult<_>>()?;
            let (given, rows) =
                (each.len(), counted.iter().map(RecordBatch::num_rows).sum::<usize>());
            if given != rows {
                return Err(invalid(format!("{given} partitions were given for {rows} rows")));
            }
        }
        let rest = (!matches!(partitions, Partitions::EachRow(_))).then_some(batches);
        for batch in counted.into_iter().map(Ok).chain(rest.into_iter().flatten()) {
            let batch = &batch?;
            let write = async {
                match &partitions {
                    Partitions::All(partition) => writer.write(*partition, batch).await,
                    Partitions::ByHash(keys) => {
                        writer.write_rows(&keys.partitions(batch, count)?, batch).await
                    }
                    Partitions::EachRow(each) => {
                        writer.write_rows(&each[done..][..batch.num_rows()], batch).await
                    }
                }
            };
            unless_signalled(py, write).inspect_err(|_| *is_whole = false)?.or_raise()?;
            done += batch.num_rows();
        }
        *is_whole = true;
        Ok(())
    }
}

/// The schema of a pandas frame says how many rows its index has. That would keep maps from having
/// the same schema, and means nothing after a shuffle.
fn without_row_range(schema: &SchemaRef) -> SchemaRef {
    let mut schema = Schema::clone(schema);
    if let Some(mut frame) = schema.metadata.get("pandas").and_then(|it| it.parse::<Value>().ok())
        && let Some(Value::Array(indexes)) = frame.get_mut("index_columns")
    {
        indexes.retain(Value::is_string);
        schema.metadata.insert("pandas".to_owned(), frame.to_string());
    }
    schema.into()
}

impl State {
    fn refusal(&self) -> PyErr {
        match self {
            Self::Aborted(reason) => cancelled(reason),
            Self::WithoutSchema => invalid("nothing was written, so the writer needs a `schema`"),
            _ => invalid("the writer is already committed"),
        }
    }
}

#[pymethods]
impl Writer {
    /// Copies the rows of a batch, a table or a stream, from any library that can export Arrow.
    ///
    /// `partitions` is one partition for all rows, `by_hash(...)`, or a partition for each row, as a
    /// list or an Arrow column. A failure after rows were read from a table or a stream aborts the
    /// writer.
    fn write(&mut self, data: &Bound<PyAny>, partitions: &Bound<PyAny>) -> PyResult<()> {
        let mut is_whole = true;
        let outcome = self.write_all(data, partitions, &mut is_whole);
        if !is_whole {
            *self.state() = State::Aborted("a write failed before its end, so rows are missing");
        }
        outcome
    }

    /// Stores what is left, and makes the output durable.
    fn commit(&mut self, py: Python) -> PyResult<Commit> {
        let writer = match std::mem::replace(self.state(), State::Aborted("its commit failed")) {
            State::Open(writer) => writer,
            other => {
                *self.state() = other;
                return Err(self.state().refusal());
            }
        };
        let commit = wait(py, writer.commit())?;
        *self.state() = State::Committed;
        let sizes = PartitionSize::list(commit.sizes);
        Ok(Commit::new(Location(commit.location), sizes, commit.content_hash))
    }

    /// Discards the output unless it is committed, and waits until what was stored is removed.
    fn abort(&mut self, py: Python) -> PyResult<()> {
        match std::mem::replace(self.state(), State::Aborted("the writer was aborted")) {
            State::Open(writer) => unless_signalled(py, writer.abort())?,
            State::Committed => *self.state() = State::Committed,
            _ => {}
        }
        Ok(())
    }

    fn __enter__(writer: PyRef<Self>) -> PyRef<Self> {
        writer
    }

    #[pyo3(signature = (_kind, _error, _traceback, /))]
    fn __exit__(
        &mut self,
        py: Python,
        _kind: &Bound<PyAny>,
        _error: &Bound<PyAny>,
        _traceback: &Bound<PyAny>,
    ) -> PyResult<()> {
        self.abort(py)
    }
}
