//! What the tests share.

pub mod azure;
pub mod forge;
pub mod gcs;
pub mod java_server;
pub mod job;
pub mod oauth;
pub mod plugged;
pub mod process;
pub mod s3;
pub mod tokens;
pub mod web;
