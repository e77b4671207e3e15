//! Polars gives an array of the null type one buffer, and Rust's Arrow accepts only none.

use arrow_array::ffi::FFI_ArrowArray;
use arrow_schema::DataType;

/// How an `ArrowArray` starts.
#[repr(C)]
struct Head {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *const *const u8,
    children: *const *mut Head,
    dictionary: *mut Head,
}

/// The array must follow the C data interface. It need not have this type.
pub(super) unsafe fn drop_buffers_of_nulls(array: &mut FFI_ArrowArray, data_type: &DataType) {
    // SAFETY: both structs have the layout of the C data interface.
    unsafe { visit(std::ptr::from_mut(array).cast(), data_type) }
}

unsafe fn visit(array: *mut Head, data_type: &DataType) {
    use DataType::*;
    // SAFETY: the caller vouches for the array, which has been moved to us with all that is in it.
    let Some(array) = (unsafe { array.as_mut() }) else { return };
    let fields = match data_type {
        Null => return array.n_buffers = 0,
        // SAFETY: as above.
        Dictionary(_, values) => return unsafe { visit(array.dictionary, values) },
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => vec![item],
        FixedSizeList(item, _) | Map(item, _) => vec![item],
        Struct(fields) => fields.iter().collect(),
        Union(fields, _) => fields.iter().map(|(_, field)| field).collect(),
        RunEndEncoded(ends, values) => vec![ends, values],
        _ => return,
    };
    let count = if array.children.is_null() { 0 } else { array.n_children };
    for (place, field) in (0..count as isize).zip(fields) {
        // SAFETY: as above, and it has this many children.
        unsafe { visit(array.children.offset(place).read(), field.data_type()) };
    }
}
