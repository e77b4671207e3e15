//! Turns a record, which may be any bytes at all, into a batch.

use std::sync::Arc;

use arrow_array::types::{BinaryType, LargeBinaryType, LargeUtf8Type, Utf8Type};
use arrow_array::{
    ArrayRef, BinaryViewArray, OffsetSizeTrait, PrimitiveArray, RecordBatch, RecordBatchOptions,
    StringViewArray, downcast_primitive, make_array,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::{ArrayData, UnsafeFlag};
use arrow_schema::{ArrowError, DataType, SchemaRef};

use super::{MARK, Room, Shape, parts};
use crate::arrow::gather::Gathered;
use crate::arrow::unchecked::{build, byte_array, offsets};
use crate::base::limits::MAX_RECORD_BYTES;
use crate::codec::bits::sum;
use crate::codec::columns::{Aligned, StreamReader};
use crate::codec::input::Input;

pub struct BatchDecoder {
    streams: StreamReader,
    skip_validation: UnsafeFlag,
    /// A few bytes can stand for any number of equal values, so what they decode to has a limit.
    pub most_bytes: usize,
}

/// One record, while it is decoded.
struct Decoding<'a> {
    streams: &'a mut StreamReader,
    skip_validation: &'a UnsafeFlag,
    input: Input<'a>,
    room: Room,
}

fn malformed(reason: &str) -> ArrowError {
    ArrowError::ParseError(reason.into())
}

impl BatchDecoder {
    pub fn new(skip_validation: UnsafeFlag) -> Self {
        Self { streams: StreamReader::default(), skip_validation, most_bytes: MAX_RECORD_BYTES }
    }

    pub fn decode(&mut self, record: &[u8], schema: &SchemaRef) -> Gathered<RecordBatch> {
        let Self { streams, skip_validation, most_bytes } = self;
        let Some((&MARK, columns)) = record.split_first() else {
            return crate::arrow::ipc::decode_batch(record, schema, skip_validation);
        };
        let (input, room) = (Input::new(columns), Room(*most_bytes));
        let mut decoding = Decoding { streams, skip_validation, input, room };
        crate::arrow::ipc::without_panic(|| {
            let rows = decoding.input.count().map_err(malformed)?;
            let fields = schema.fields().iter();
            let columns = fields.map(|field| decoding.array(field.data_type(), rows));
            let columns = columns.collect::<Gathered<_>>()?;
            decoding.input.finish().map_err(malformed)?;
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            RecordBatch::try_new_with_options(schema.clone(), columns, &options)
        })
    }
}

impl Decoding<'_> {
    fn array(&mut self, data_type: &DataType, rows: usize) -> Gathered<ArrayRef> {
        let shape = Shape::of(data_type);
        self.room.spend(rows, shape.row_bytes())?;
        let nulls = match shape {
            Shape::Nulls | Shape::Indirect => None,
            _ => self.streams.validity(&mut self.input, rows).map_err(malformed)?,
        };
        let nulls = nulls.map(|bits| NullBuffer::new(BooleanBuffer::new(buffer(bits), 0, rows)));
        let builder = || ArrayData::builder(data_type.clone()).len(rows).nulls(nulls.clone());
        let builder = match shape {
            Shape::Nulls => builder(),
            Shape::Flags => {
                let flags = self.streams.flags(&mut self.input, rows).map_err(malformed)?;
                builder().add_buffer(buffer(flags))
            }
            Shape::Fixed(0) => builder().add_buffer(Buffer::default()),
            Shape::Fixed(width) => {
                let values = buffer(self.values(rows, width, &nulls)?);
                if data_type.is_primitive() {
                    return primitives(data_type, values, nulls);
                }
                builder().add_buffer(values)
            }
            Shape::Strings => return self.strings(data_type, rows, nulls),
            Shape::Lists(item) => {
                let lengths = self.values(rows, size_of::<u32>(), &nulls)?;
                let lengths = bytemuck::cast_slice(lengths.contents());
                let items = self.child(item.data_type(), sum(lengths) as usize)?;
                builder().buffers(buffers_of_lists(data_type, lengths)).add_child_data(items)
            }
            Shape::Fields(each, fields) => {
                let children = fields.iter().map(|it| self.child(it.data_type(), rows * each));
                builder().child_data(children.collect::<Gathered<_>>()?)
            }
            Shape::Indirect => {
                let parts = parts::fields(data_type).into_iter().map(|part| {
                    let rows = self.input.count().map_err(malformed)?;
                    self.child(part.data_type(), rows)
                });
                parts::join(data_type, rows, parts.collect::<Gathered<_>>()?)?
            }
        };
        build(builder, self.skip_validation).map(make_array)
    }

    fn child(&mut self, data_type: &DataType, rows: usize) -> Gathered<ArrayData> {
        Ok(self.array(data_type, rows)?.to_data())
    }

    fn values(
        &mut self,
        rows: usize,
        width: usize,
        nulls: &Option<NullBuffer>,
    ) -> Gathered<Aligned> {
        let count = rows - nulls.as_ref().map_or(0, NullBuffer::null_count);
        let values = self.streams.values(&mut self.input, count, width).map_err(malformed)?;
        Ok(with_zeros_for_nulls(values, width, nulls))
    }

    fn strings(
        &mut self,
        data_type: &DataType,
        rows: usize,
        nulls: Option<NullBuffer>,
    ) -> Gathered<ArrayRef> {
        let count = rows - nulls.as_ref().map_or(0, NullBuffer::null_count);
        let strings = self.streams.strings(&mut self.input, count, self.room.0);
        let (lengths, text) = strings.map_err(malformed)?;
        self.room.spend(text.len, 1)?;
        let lengths = with_zeros_for_nulls(lengths, size_of::<u32>(), &nulls);
        let lengths = bytemuck::cast_slice(lengths.contents());
        let (text, skip) = (buffer(text), self.skip_validation);
        // Text behind offsets is validated all at once, and behind views only string by string.
        Ok(match data_type {
            DataType::Utf8 => Arc::new(byte_array::<Utf8Type>(lengths, text, nulls, skip)?),
            DataType::Binary => Arc::new(byte_array::<BinaryType>(lengths, text, nulls, skip)?),
            DataType::LargeUtf8 => {
                Arc::new(byte_array::<LargeUtf8Type>(lengths, text, nulls, skip)?)
            }
            DataType::LargeBinary => {
                Arc::new(byte_array::<LargeBinaryType>(lengths, text, nulls, skip)?)
            }
            DataType::Utf8View => Arc::new(StringViewArray::from(&byte_array::<Utf8Type>(
                lengths, text, nulls, skip,
            )?)),
            _ => Arc::new(BinaryViewArray::from(&byte_array::<BinaryType>(
                lengths, text, nulls, skip,
            )?)),
        })
    }
}

/// Takes a fraction of the time that a builder does, which shows with small batches.
fn primitives(
    data_type: &DataType,
    values: Buffer,
    nulls: Option<NullBuffer>,
) -> Gathered<ArrayRef> {
    macro_rules! array_of {
        ($type:ty) => {{
            let array = PrimitiveArray::<$type>::try_new(values.into(), nulls)?;
            Ok(Arc::new(array.with_data_type(data_type.clone())))
        }};
    }
    downcast_primitive! {
        data_type => (array_of),
        _ => Err(malformed(&format!("{data_type} is no valid type"))),
    }
}

fn buffer(Aligned { words, len }: Aligned) -> Buffer {
    Buffer::from_vec(words).slice_with_length(0, len)
}

fn with_zeros_for_nulls(values: Aligned, width: usize, nulls: &Option<NullBuffer>) -> Aligned {
    #[inline(always)]
    fn spread(values: &[u8], width: usize, nulls: &NullBuffer, out: &mut [u8]) {
        for (value, row) in values.chunks_exact(width).zip(nulls.valid_indices()) {
            out[row * width..][..width].copy_from_slice(value);
        }
    }
    let Some(nulls) = nulls else { return values };
    let mut all = Aligned::zeros(nulls.len() * width);
    match width {
        4 => spread(values.contents(), 4, nulls, all.with_slack()),
        8 => spread(values.contents(), 8, nulls, all.with_slack()),
        16 => spread(values.contents(), 16, nulls, all.with_slack()),
        _ => spread(values.contents(), width, nulls, all.with_slack()),
    }
    all
}

fn buffers_of_lists(data_type: &DataType, lengths: &[u32]) -> Vec<Buffer> {
    fn views<O: OffsetSizeTrait>(lengths: &[u32]) -> Vec<Buffer> {
        let starts = offsets::<O>(lengths).slice(0, lengths.len()).into_inner();
        vec![starts, lengths.iter().map(|&length| O::usize_as(length as usize)).collect()]
    }
    match data_type {
        DataType::ListView(_) => views::<i32>(lengths),
        DataType::LargeListView(_) => views::<i64>(lengths),
        DataType::LargeList(_) => vec![offsets::<i64>(lengths).into_inner()],
        _ => vec![offsets::<i32>(lengths).into_inner()],
    }
}
