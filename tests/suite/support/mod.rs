//! What the tests share.

pub mod azure;
pub mod disks;
pub mod express;
pub mod forge;
pub mod gcs;
pub mod java_server;
pub mod oauth;
pub mod plugged;
pub mod process;
pub mod relay;
pub mod tokens;
pub mod web;

pub use dovetail_testing::{job, s3};
