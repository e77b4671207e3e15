//! Tests through the public API, in one binary so that they link once.

mod support;
