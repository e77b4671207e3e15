//! Ballista's scheduler and executor, with their shuffles in Dovetail.
//!
//! A program of your own passes its Ballista configuration through [`scheduler::configure`] or
//! [`executor::configure`], as the two ready programs do.
//!
//! The scheduler keeps each job's [`dovetail::Tracker`]. When it sends a task, it puts the maps to
//! write and the plans to read in place of Ballista's shuffle nodes. The task's status brings the
//! locations back. A job's last stage writes to its executor's disk, where clients fetch it.

mod codec;
pub mod executor;
mod forward;
#[doc(hidden)]
pub mod program;
pub mod scheduler;
mod wire;
