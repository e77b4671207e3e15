//! The ways to say where rows go.

use dovetail::arrow::arrow_array::ffi::from_ffi_and_data_type;
use dovetail::arrow::arrow_array::{RecordBatch, downcast_integer_array, make_array};
use dovetail::arrow::arrow_schema::{DataType, Schema};
use dovetail::arrow::hash_partitions;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use crate::capsules::Source;
use crate::errors::invalid;

/// What `by_hash` returns.
#[pyclass(frozen, from_py_object, module = "dovetail")]
#[derive(Clone)]
pub struct ByHash(Vec<String>);

/// Tells `Writer.write` to send each row to the partition that the hash of these columns picks.
///
/// Equal keys get the same partition in every process, also if their types differ in width or
/// layout, as `int32` and `int64`, or `string` and a dictionary of strings do. Times must have
/// the same unit, and decimals the same scale.
#[pyfunction(signature = (*columns))]
pub fn by_hash(columns: &Bound<PyTuple>) -> PyResult<ByHash> {
    ByHash::new(columns.extract().or_else(|_| columns.extract().map(|(list,)| list))?)
}

#[pymethods]
impl ByHash {
    #[new]
    fn new(columns: Vec<String>) -> PyResult<Self> {
        if columns.is_empty() {
            return Err(invalid("name at least one column to hash"));
        }
        Ok(Self(columns))
    }

    fn __getnewargs__(&self) -> (Vec<String>,) {
        (self.0.clone(),)
    }
}

/// The places of the columns to hash.
pub struct Keys(Vec<usize>);

impl Keys {
    fn find(ByHash(names): &ByHash, schema: &Schema) -> PyResult<Self> {
        let all: Vec<_> = schema.fields().iter().map(|field| field.name()).collect();
        let place =
            |name: &String| match Vec::from_iter((0..all.len()).filter(|&i| all[i] == name))[..] {
                [only] => Ok(only),
                [] => Err(invalid(format!("there is no column {name:?} to hash, among {all:?}"))),
                _ => Err(invalid(format!("several columns are named {name:?}"))),
            };
        names.iter().map(place).collect::<PyResult<_>>().map(Self)
    }

    pub fn partitions(&self, batch: &RecordBatch, count: u32) -> dovetail::Result<Vec<u32>> {
        hash_partitions(&Vec::from_iter(self.0.iter().map(|&i| batch.column(i).clone())), count)
    }
}

pub enum Partitions {
    All(u32),
    ByHash(Keys),
    EachRow(Vec<u32>),
}

impl Partitions {
    pub fn of(given: &Bound<PyAny>, schema: &Schema, count: u32) -> PyResult<Self> {
        let checked = |partition: i128| {
            u32::try_from(partition).ok().filter(|&it| it < count).ok_or_else(|| {
                invalid(format!("no partition {partition}: the shuffle has {count} partitions"))
            })
        };
        if let Ok(columns) = given.cast::<ByHash>() {
            Keys::find(columns.get(), schema).map(Self::ByHash)
        } else if given.is_instance_of::<PyString>() {
            Err(invalid(format!("to partition by a column, pass dovetail.by_hash({given:?})")))
        } else if Source::is_offered_by(given)? {
            from_arrow(given, checked).map(Self::EachRow)
        } else if let Ok(partition) = given.extract::<i64>() {
            checked(partition.into()).map(Self::All)
        } else {
            let each =
                given.try_iter()?.map(|partition| checked(partition?.extract::<i64>()?.into()));
            each.collect::<PyResult<_>>().map(Self::EachRow)
        }
    }
}

fn from_arrow(given: &Bound<PyAny>, checked: impl Fn(i128) -> PyResult<u32>) -> PyResult<Vec<u32>> {
    let mut source = Source::of(given)?;
    let data_type = DataType::try_from(&source.schema).ok().filter(DataType::is_integer);
    let data_type =
        data_type.ok_or_else(|| invalid("the partitions are not a column of integers"))?;
    let mut partitions = Vec::new();
    while let Some(array) = source.next_array(given.py())? {
        // SAFETY: its producer vouches that the array has this type, of which any value is valid.
        let data = unsafe { from_ffi_and_data_type(array, data_type.clone()) };
        let array = &*make_array(data.map_err(|error| invalid(error.to_string()))?);
        if array.null_count() > 0 {
            return Err(invalid("a row's partition is null"));
        }
        downcast_integer_array!(
            array => for &partition in array.values() {
                partitions.push(checked(partition.into())?);
            },
            _ => {}
        )
    }
    Ok(partitions)
}
