//! The C API. Doc comments here become `include/dovetail.h`, so they are written for C callers.
//!
//! Every export has the same contract, stated once in `preamble.h`: each pointer is null, or valid
//! for its stated length until the call returns.
#![allow(non_camel_case_types)]

// The header follows this order. The blank lines keep rustfmt from sorting it.
mod status;

mod handle;

mod result;

mod client;

mod log;

mod writer;

mod reader;

mod describe;

mod tracker;

mod reaper;

mod merge;

mod arrow;

mod arrow_stream;

mod pointers;

#[cfg(test)]
mod tests;
