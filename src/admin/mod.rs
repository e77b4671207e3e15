//! Looks after whole roots: what they hold, whose it is, and what may go. It returns values and
//! prints nothing.

pub(crate) mod filter;
pub(crate) mod key;
pub(crate) mod life;
pub(crate) mod listing;
pub(crate) mod progress;
pub(crate) mod removal;
pub(crate) mod survey;
pub(crate) mod sweep;
