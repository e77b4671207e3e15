//! What Arrow's specification allows, and Rust's Arrow cannot hold as it is.

use std::sync::Arc;

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::{
    Array, BinaryArray, DictionaryArray, Int8Array, Int32Array, StringArray, make_array,
};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_data::{ArrayData, ArrayDataBuilder};
use arrow_schema::DataType::{self, *};
use arrow_schema::{Field, FieldRef};
use fastrand::Rng;

use super::arrays::{dictionary, flat_types, nested_types, random_array};
use super::c_api::{CWriter, foreign, with_metadata};
use super::{Job, assert_same_row, batch_of};

fn field(is_nullable: bool, of: &ArrayData) -> FieldRef {
    Field::new("x", of.data_type().clone(), is_nullable).into()
}

/// A row for each flag, which says whether it is valid.
fn rows(data_type: DataType, valid: &[u8]) -> ArrayDataBuilder {
    let nulls: NullBuffer = valid.iter().map(|&flag| flag == 1).collect();
    ArrayData::builder(data_type).len(valid.len()).nulls(Some(nulls))
}

fn structs(is_nullable: bool, child: ArrayData, valid: &[u8]) -> ArrayData {
    foreign(rows(Struct([field(is_nullable, &child)].into()), valid).add_child_data(child))
}

/// Lists of one required item each.
fn lists(kind: fn(FieldRef) -> DataType, items: ArrayData, valid: &[u8]) -> ArrayData {
    let (data_type, len) = (kind(field(false, &items)), valid.len() as i32);
    let buffers = match data_type {
        List(_) | Map(..) => vec![Buffer::from_iter(0..=len)],
        LargeList(_) => vec![Buffer::from_iter(0..=i64::from(len))],
        ListView(_) => vec![Buffer::from_iter(0..len), Buffer::from_iter((0..len).map(|_| 1))],
        _ => vec![],
    };
    foreign(rows(data_type, valid).buffers(buffers).add_child_data(items))
}

const LISTS: [fn(FieldRef) -> DataType; 4] =
    [List, LargeList, ListView, |item| FixedSizeList(item, 1)];

/// Texts, of which the second is not UTF-8.
fn stale_texts(valid: &[u8]) -> ArrayData {
    let bytes = BinaryArray::from_vec(vec![b"a", b"\xff\xfe", b"c"]).into_data();
    foreign(rows(Utf8, valid).buffers(bytes.buffers().to_vec()))
}

/// Three rows, of which the second is null.
fn children_with_a_null() -> [ArrayData; 3] {
    let texts = StringArray::from(vec![Some("a"), None, Some("c")]);
    let coded = DictionaryArray::new(Int8Array::from(vec![0, 1, 2]), Arc::new(texts.clone()));
    [Int32Array::from(vec![Some(1), None, Some(3)]).into_data(), texts.into(), coded.into()]
}

fn batch(column: &ArrayData) -> ArrayData {
    structs(true, column.clone(), &vec![1; column.len()])
}

fn open(job: &Job, validate: bool, batch: &ArrayData) -> CWriter {
    CWriter::open(job, validate, &FFI_ArrowSchema::try_from(batch.data_type()).unwrap()).unwrap()
}

/// A validating reader gets the column's rows, whether or not the writer validates.
#[track_caller]
fn assert_round_trips(column: &ArrayData) {
    let expected = batch_of(make_array(column.clone()));
    for validate in [false, true] {
        let (job, batch) = (Job::new(1, 1, &[]), batch(column));
        let writer = open(&job, validate, &batch);
        writer.write(&batch).unwrap();
        writer.commit(&job);
        let [(_, piece)] = &job.read(job.plan())[..] else { panic!("not one piece") };
        assert_eq!(piece.num_rows(), column.len());
        (0..column.len()).for_each(|row| assert_same_row((piece, row), (&expected, row)));
    }
}

#[test]
fn a_null_may_hide_bytes_that_are_not_text() {
    assert_round_trips(&stale_texts(&[1, 0, 1]));
    assert_round_trips(&structs(true, stale_texts(&[1, 1, 1]), &[1, 0, 1]));
    let items = structs(true, stale_texts(&[1, 0, 1]), &[1, 1, 1]);
    LISTS.into_iter().for_each(|kind| assert_round_trips(&lists(kind, items.clone(), &[1, 1, 1])));
    let keys = rows(dictionary(Int8, Utf8), &[1, 1, 0]).add_buffer(Buffer::from([0_u8, 1, 99]));
    assert_round_trips(&foreign(keys.add_child_data(stale_texts(&[1, 0, 1]))));
}

#[test]
fn a_null_may_hide_a_view_of_nothing() {
    let views = Buffer::from_vec(vec![1 | u128::from(b'a') << 32, u128::MAX >> 1 ^ 1 << 31]);
    for data_type in [Utf8View, BinaryView] {
        assert_round_trips(&foreign(rows(data_type, &[1, 0]).add_buffer(views.clone())));
    }
}

#[test]
fn a_null_parent_may_hide_a_null_in_a_required_child() {
    for child in children_with_a_null() {
        let inner = structs(false, child.clone(), &[1, 1, 1]);
        assert_round_trips(&structs(false, inner.clone(), &[1, 0, 1]));
        for kind in LISTS {
            assert_round_trips(&lists(kind, child.clone(), &[1, 0, 1]));
            assert_round_trips(&lists(kind, inner.clone(), &[1, 0, 1]));
            assert_round_trips(&structs(true, lists(kind, child.clone(), &[1, 1, 1]), &[1, 0, 1]));
        }
        let pair = Struct(vec![field(false, &child); 2].into());
        let entries = foreign(rows(pair, &[1, 1, 1]).child_data(vec![child; 2]));
        assert_round_trips(&lists(|entry| Map(entry, false), entries, &[1, 0, 1]));
    }
}

#[test]
fn a_slice_may_hide_a_null_in_a_required_child() {
    for (child, kind) in children_with_a_null().iter().flat_map(|it| LISTS.map(|kind| (it, kind))) {
        let whole = lists(kind, child.clone(), &[1, 1, 1]);
        assert_round_trips(&whole.slice(0, 1));
        assert_round_trips(&whole.slice(2, 1));
    }
}

#[test]
fn a_null_that_nothing_hides_refuses_only_its_batch() {
    for (child, kind) in children_with_a_null().iter().flat_map(|it| LISTS.map(|kind| (it, kind))) {
        for validate in [false, true] {
            let (job, column) = (Job::new(1, 1, &[]), lists(kind, child.clone(), &[1, 1, 1]));
            let writer = open(&job, validate, &batch(&column));
            let refusal = writer.write(&batch(&column)).unwrap_err();
            assert!(refusal.contains("\"x\" has nulls, but is not nullable"), "{refusal}");
            writer.write(&batch(&column.slice(2, 1))).unwrap();
            writer.commit(&job);
            assert_eq!(job.read(job.plan())[0].1.num_rows(), 1);
        }
    }
}

#[test]
fn every_type_keeps_its_values_beside_hidden_ones() {
    let mut rng = Rng::with_seed(9);
    let twice = nested_types(&Utf8View).into_iter().flat_map(|inner| nested_types(&inner));
    let types = flat_types().into_iter().chain(nested_types(&LargeUtf8)).chain(twice);
    let fields = types.enumerate().map(|(i, it)| Field::new(format!("c{i}"), it, true));
    let mut fields: Vec<_> = fields.collect();
    let mut children: Vec<_> =
        fields.iter().map(|field| random_array(&mut rng, field, 30).to_data()).collect();
    let hiding = rows(Utf8, &[0; 30]).add_buffer(Buffer::from_iter(0..=30));
    children.push(foreign(hiding.add_buffer(Buffer::from([0xff_u8; 30]))));
    fields.push(Field::new("stale", Utf8, true));
    let valid: Vec<_> = (0..30).map(|_| rng.u8(..4).min(1)).collect();
    assert_round_trips(&foreign(rows(Struct(fields.into()), &valid).child_data(children)));
}

fn plain(format: &str) -> FFI_ArrowSchema {
    FFI_ArrowSchema::try_new(format, vec![], None).unwrap()
}

fn parent(child: FFI_ArrowSchema, name: &str) -> FFI_ArrowSchema {
    FFI_ArrowSchema::try_new("+s", vec![child.with_name(name).unwrap()], None).unwrap()
}

#[track_caller]
fn assert_refused(schema: FFI_ArrowSchema, cause: &str) {
    let refusal = CWriter::open(&Job::new(1, 1, &[]), true, &schema).err().expect("it was taken");
    assert!(refusal.contains(cause) && !refusal.contains("not a struct"), "{refusal}");
}

#[test]
fn a_dictionary_of_an_extension_type_is_refused() {
    let uuid = with_metadata(plain("w:16"), &[(b"ARROW:extension:name", b"arrow.uuid")]);
    let coded = FFI_ArrowSchema::try_new("i", vec![], Some(uuid)).unwrap();
    let cause = "the field \"user.id\" is a dictionary whose values have an extension type";
    assert_refused(parent(parent(coded, "id"), "user"), cause);
}

#[test]
fn a_repeated_metadata_key_is_refused() {
    let twice = |schema| with_metadata(schema, &[(b"k", b"1"), (b"other", b""), (b"k", b"2")]);
    assert_refused(twice(parent(plain("i"), "n")), "the schema has the metadata key \"k\" twice");
    assert_refused(parent(twice(plain("i")), "n"), "\"n\" has the metadata key \"k\" twice");
}

#[test]
fn metadata_that_is_not_text_is_refused_by_name() {
    let value = with_metadata(plain("i"), &[(b"k", b"\xff")]);
    assert_refused(parent(value, "n"), "\"n\" has metadata that is not UTF-8, under the key \"k\"");
    let key = with_metadata(parent(plain("i"), "n"), &[(b"\xff", b"v")]);
    assert_refused(key, "the schema has metadata that is not UTF-8");
    assert_refused(parent(plain("?"), "n"), "not supported");
}
