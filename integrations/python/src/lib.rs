//! The extension module of the Python package, on the public Rust API alone. Doc comments on its
//! classes become docstrings, and `dovetail/_native.pyi` has their types.

mod capsules;
mod client;
mod errors;
mod logging;
mod partitions;
mod reader;
mod tracker;
mod values;
mod waiting;
mod writer;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::client::Client;
    #[pymodule_export]
    use crate::partitions::{ByHash, by_hash};
    #[pymodule_export]
    use crate::reader::{Batch, Reader};
    #[pymodule_export]
    use crate::tracker::Tracker;
    #[pymodule_export]
    use crate::values::{Commit, Location, PartitionSize, Plan, Shuffle};
    #[pymodule_export]
    use crate::writer::Writer;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::logging::install();
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
