//! Tests through the public API, in one binary so that they link once.

mod abandoned;
mod arrow;
mod cli;
mod crowding;
mod damage;
mod encryption;
mod fork;
mod golden;
mod limits;
mod manual;
mod memory;
mod merge;
mod monitoring;
mod reaping;
mod recovery;
mod round_trip;
mod several_roots;
mod snapshots;
mod spill_dirs;
mod stores;
mod support;
mod tampering;
mod tracing;
mod tracker;
mod writer;
