//! What the Rust tests, the fuzz targets, the benchmarks and the test programs share.

pub mod arrays;
pub mod golden;
pub mod job;
pub mod s3;
pub mod wait;
