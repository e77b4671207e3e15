//! Moves batches between DataFusion's version of Arrow and the library's, with no copy.
#![allow(unsafe_code)]

use std::ptr;

use arrow::array::{Array, RecordBatch, RecordBatchOptions, StructArray};
use arrow::datatypes::{DataType, FieldRef, SchemaRef};
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use datafusion::common::{Result, exec_err};
use dovetail::arrow::{arrow_array, arrow_schema, import_batch, import_schema};

use crate::external;

/// One schema in both versions.
#[derive(Clone, Debug)]
pub struct Bridge {
    engine: SchemaRef,
    pub library: arrow_schema::SchemaRef,
}

impl Bridge {
    pub fn new(engine: SchemaRef) -> Result<Self> {
        let exported = FFI_ArrowSchema::try_from(engine.as_ref())?;
        // SAFETY: both versions' types are the C data interface's struct, which Arrow has just made.
        let library = unsafe { import_schema(&*ptr::from_ref(&exported).cast()) };
        Ok(Self { engine, library: library.map_err(external)? })
    }

    pub fn to_library(&self, batch: RecordBatch) -> Result<arrow_array::RecordBatch> {
        let rows = StructArray::from(batch);
        let expected = self.engine.fields().iter().map(|field| field.data_type());
        let found = rows.columns().iter().map(|column| column.data_type());
        if expected.len() != found.len()
            || !expected.zip(found).all(|(expected, found)| is_laid_out_as(expected, found))
        {
            return exec_err!(
                "a batch of {} is not of its plan's {}",
                rows.data_type(),
                self.engine
            );
        }
        let mut exported = FFI_ArrowArray::new(&rows.into_data());
        // SAFETY: both versions' types are the C data interface's struct, and `from_raw` leaves a
        // released one behind. Its types were just checked, and a Rust array's values are valid.
        let imported = unsafe {
            let moved = arrow_array::ffi::FFI_ArrowArray::from_raw((&raw mut exported).cast());
            import_batch(self.library.clone(), moved, false)
        };
        imported.map_err(external)
    }

    pub fn to_engine(&self, batch: arrow_array::RecordBatch) -> Result<RecordBatch> {
        let (expected, found) = (self.library.fields(), batch.schema_ref().fields());
        if !expected.iter().map(|it| it.data_type()).eq(found.iter().map(|it| it.data_type())) {
            return exec_err!("the shuffle holds {}, and not {}", batch.schema(), self.engine);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        let rows = arrow_array::Array::into_data(arrow_array::StructArray::from(batch));
        let mut exported = arrow_array::ffi::FFI_ArrowArray::new(&rows);
        let data_type = DataType::Struct(self.engine.fields().clone());
        // SAFETY: as above.
        let rows = unsafe {
            from_ffi_and_data_type(FFI_ArrowArray::from_raw((&raw mut exported).cast()), data_type)?
        };
        let (_, columns, _) = StructArray::from(rows).into_parts();
        Ok(RecordBatch::try_new_with_options(self.engine.clone(), columns, &options)?)
    }
}

/// DataFusion's batches may name nested fields otherwise than their plan does, or be stricter
/// about nulls. Arrow's own lenient comparisons would also pass a union's members in another order.
fn is_laid_out_as(expected: &DataType, found: &DataType) -> bool {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView, Map, Struct};
    let alike =
        |one: &FieldRef, other: &FieldRef| is_laid_out_as(one.data_type(), other.data_type());
    match (expected, found) {
        (List(one), List(other))
        | (LargeList(one), LargeList(other))
        | (ListView(one), ListView(other))
        | (LargeListView(one), LargeListView(other))
        | (Map(one, _), Map(other, _)) => alike(one, other),
        (FixedSizeList(one, size), FixedSizeList(other, its)) => size == its && alike(one, other),
        (Struct(one), Struct(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| alike(one, other))
        }
        _ => expected == found,
    }
}
