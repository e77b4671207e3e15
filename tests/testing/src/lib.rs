//! What the Rust tests, the fuzz targets, the benchmarks and the test programs share.

pub mod arrays;
pub mod golden;
pub mod job;

pub use dovetail_s3_server::{self as s3, wait};
