//! Finds traces, sums them up, and runs their tasks again with no engine.

mod contents;
mod library;
mod reader;
mod run;
mod scratch;
mod writer;

pub(crate) use contents::Contents;
pub(crate) use library::{Library, Loaded, Wanted};
pub(crate) use run::{Changes, Options};
pub(crate) use scratch::Replayed;

pub(crate) use crate::settings::{Choice, Numbers, Patterns};
pub(crate) use crate::trace::outline::{Figures, Outcome, Role};
pub(crate) use crate::trace::stored::Trace;
