//! Finds traces, sums them up, and runs their tasks again with no engine.

mod contents;
mod library;
mod reader;
mod run;
mod scratch;
mod writer;

pub use contents::Contents;
pub use library::{Library, Loaded, Wanted};
pub use run::{Changes, Options};
pub use scratch::Replayed;

pub use crate::settings::{Choice, Numbers, Patterns};
pub use crate::trace::outline::{Figures, Outcome, Role};
pub use crate::trace::stored::Trace;
