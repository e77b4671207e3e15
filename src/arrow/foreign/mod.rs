//! Takes schemas and batches from other Arrow libraries, through the C data interface.

#![allow(unsafe_code)]

mod hidden;
mod nulls;
mod picks;
mod schema;
mod visible;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::{RecordBatch, RecordBatchOptions, make_array};
use arrow_schema::{ArrowError, DataType, SchemaRef};

use crate::{Error, Result};
use hidden::without_hidden;

/// Reads the schema of a batch. Unlike Arrow's own import, it refuses one of which a part would be
/// lost, and it never panics.
///
/// # Safety
///
/// `schema` must follow the C data interface.
pub unsafe fn import_schema(schema: &FFI_ArrowSchema) -> Result<SchemaRef> {
    if schema.release().is_none() {
        return Err(Error::invalid("`schema` is already released"));
    }
    // SAFETY: the caller vouches for the schema.
    let read = || Ok(unsafe { schema::read_schema(schema) });
    import("`schema` is not valid", read)?.map(Arc::new)
}

/// Makes a batch of a struct array, which it copies only where a null or a slice hides something
/// that Rust's Arrow would refuse. With `validate`, invalid values are an error.
///
/// # Safety
///
/// `array` must follow the C data interface, and have the type of `schema`. Without `validate`, the
/// values that can be seen must be valid.
pub unsafe fn import_batch(
    schema: SchemaRef,
    mut array: FFI_ArrowArray,
    validate: bool,
) -> Result<RecordBatch> {
    if array.is_released() {
        return Err(Error::invalid("`array` is already released"));
    }
    let (children, columns) = (array.num_children(), schema.fields().len());
    if children != columns {
        return Err(Error::invalid(format!(
            "`array` has {children} columns, and `schema` {columns}"
        )));
    }
    import("`array` is not a batch of `schema`", || {
        let data_type = DataType::Struct(schema.fields().clone());
        // SAFETY: the caller vouches that the array follows the C Data Interface.
        let data = unsafe {
            nulls::drop_buffers_of_nulls(&mut array, &data_type);
            from_ffi_and_data_type(array, data_type)?
        };
        data.validate()?;
        if data.null_count() > 0 {
            return Err(ArrowError::CDataInterface("it has null rows".into()));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(data.len()));
        // Once stored, invalid values would read as damage, which no rerun of the map mends.
        let columns = data.child_data().iter().zip(schema.fields()).map(|(column, field)| {
            let column = without_hidden(column.slice(data.offset(), data.len()), validate);
            column.map(make_array).map_err(|error| {
                ArrowError::CDataInterface(format!("in column {:?}: {error}", field.name()))
            })
        });
        let columns = columns.collect::<Result<_, _>>()?;
        RecordBatch::try_new_with_options(schema, columns, &options)
    })
}

/// Arrow's importers panic on some mistakes of the caller, which must not poison the writer.
fn import<T>(failure: &str, convert: impl FnOnce() -> Result<T, ArrowError>) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(convert)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(payload) => Error::of_panic(&*payload).to_string(),
    };
    Err(Error::invalid(format!("{failure}: {cause}")))
}
