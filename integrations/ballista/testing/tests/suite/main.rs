//! One program, since each links all of DataFusion.

mod answers;
mod clean_up;
mod faults;
mod gated;
mod plans;
mod programs;

const ADAPTIVE: &str = "ballista.planner.adaptive.enabled";
