//! What a C program cannot test: no export causes a panic.

use std::ffi::CStr;

use super::handle::{dovetail_cancel, dovetail_free, dovetail_memory_used};
use super::status::{
    DOVETAIL_INTERNAL, DOVETAIL_INVALID_ARGUMENT, DOVETAIL_OK, dovetail_last_error,
};
use crate::ffi::handles::{self, Object};

struct Faulty {
    panics_on_close: bool,
}

impl Object for Faulty {
    fn name() -> &'static str {
        "a faulty object"
    }

    fn close(&self) {
        assert!(!self.panics_on_close, "fault in close");
    }

    fn memory_used(&self) -> u64 {
        panic!("fault in a call");
    }
}

fn last_message() -> String {
    // SAFETY: neither pointer is ever null, and no call fails before the copy is made.
    unsafe { CStr::from_ptr((*dovetail_last_error()).message) }.to_string_lossy().into()
}

#[test]
fn a_panic_poisons_its_handle_until_it_is_freed() {
    let handle = handles::insert(Faulty { panics_on_close: false });
    let mut bytes = 7;
    // SAFETY: the pointer is to a local.
    assert_eq!(unsafe { dovetail_memory_used(handle, &mut bytes) }, DOVETAIL_INTERNAL);
    assert_eq!(bytes, 7);
    assert_eq!(dovetail_cancel(handle), DOVETAIL_INTERNAL);
    assert_eq!(last_message(), "Dovetail panicked: fault in a call");
    assert_eq!(dovetail_free(handle), DOVETAIL_OK);
}

#[test]
fn a_panic_while_freeing_still_frees() {
    let handle = handles::insert(Faulty { panics_on_close: true });
    assert_eq!(dovetail_free(handle), DOVETAIL_INTERNAL);
    assert_eq!(dovetail_free(handle), DOVETAIL_INVALID_ARGUMENT);
}

#[test]
fn the_committed_header_is_up_to_date() {
    let built = include_str!(concat!(env!("OUT_DIR"), "/dovetail.h"));
    let committed = include_str!("../../../include/dovetail.h");
    assert!(built == committed, "include/dovetail.h has drifted: run `make header`");
}
