//! What the tests share.

pub mod forge;
pub mod job;
pub mod process;
pub mod s3;
pub mod tokens;
