//! The safe layer under both skins: objects behind numbers, and waits with timeouts.

mod arrow;
mod client;
mod copies;
mod log_queue;
mod monitor;
mod operation;
mod reader;
mod reaper;
mod reply;
mod signal;
mod staging;
mod table;
mod tracker;
mod unfinished;
mod writer;

pub(super) use arrow::ArrowReaderHandle;
pub(super) use client::ClientHandle;
pub(super) use copies::CopiesHandle;
pub(super) use log_queue::next_log_line;
pub(super) use operation::Operation;
pub(super) use reader::{Amount, Found, ReaderHandle};
pub(super) use reaper::ReaperHandle;
pub(super) use reply::Reply;
pub(super) use signal::Deadline;
pub(super) use staging::total_length;
pub(super) use table::{
    Handle, Object, cancel, free, insert, is_open, memory_used, watch, with, with_any,
};
pub(super) use tracker::TrackerHandle;
pub(super) use writer::WriterHandle;
