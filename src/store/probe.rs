//! The name under which a root is tried out. `dovetail sweep` knows leftovers by it.

pub(crate) const START: &str = "probe-";

pub(crate) fn new_name() -> String {
    format!("{START}{:016x}", fastrand::u64(..))
}
