//! What travels between processes, and so pickles.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use crate::errors::OrRaise;

type Reduced<'py, A> = (Bound<'py, PyType>, A);

/// A class for one of the library's messages, which are the same bytes in every language.
macro_rules! message {
    ($(#[$doc:meta])* $name:ident { $($methods:tt)* }) => {
        $(#[$doc])*
        #[pyclass(frozen, from_py_object, module = "dovetail")]
        #[derive(Clone)]
        pub struct $name(pub dovetail::$name);

        #[pymethods]
        impl $name {
            #[new]
            fn new(data: &[u8]) -> PyResult<Self> {
                dovetail::$name::from_bytes(data).map(Self).or_raise()
            }

            fn __bytes__<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
                PyBytes::new(py, &self.0.to_bytes())
            }

            fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py, (Bound<'py, PyBytes>,)> {
                (py.get_type::<Self>(), (self.__bytes__(py),))
            }

            fn __eq__(&self, other: &Self) -> bool {
                self.0.to_bytes() == other.0.to_bytes()
            }

            fn __hash__(&self, py: Python) -> PyResult<isize> {
                self.__bytes__(py).hash()
            }

            $($methods)*
        }
    };
}

message! {
    /// What a map task needs to know of a shuffle.
    Shuffle {
        #[getter]
        fn id(&self) -> u32 {
            self.0.id()
        }

        #[getter]
        fn maps(&self) -> u32 {
            self.0.maps()
        }

        #[getter]
        fn partitions(&self) -> u32 {
            self.0.partitions()
        }

        fn __repr__(&self) -> String {
            format!("<Shuffle {} of {} maps and {} partitions>", self.id(), self.maps(), self.partitions())
        }
    }
}

message! {
    /// Where a map's output is. Send it to the tracker.
    Location {
        #[getter]
        fn shuffle(&self) -> u32 {
            self.0.shuffle()
        }

        #[getter]
        fn map(&self) -> u32 {
            self.0.map()
        }

        #[getter]
        fn attempt(&self) -> u64 {
            self.0.attempt()
        }

        fn __repr__(&self) -> String {
            format!("<Location of map {} of shuffle {}>", self.map(), self.shuffle())
        }
    }
}

message! {
    /// What a reduce task is to read.
    Plan {
        /// The bytes that it reads, or None if only the outputs' indexes say that.
        #[getter]
        fn stored_bytes(&self) -> Option<u64> {
            self.0.stored_bytes()
        }
    }
}

/// How much of one partition there is.
#[pyclass(frozen, eq, get_all, from_py_object, module = "dovetail")]
#[derive(Clone, Debug, PartialEq)]
pub struct PartitionSize {
    partition: u32,
    rows: u64,
    /// About what the rows take in memory.
    decoded_bytes: u64,
    stored_bytes: u64,
}

impl PartitionSize {
    pub fn list(sizes: Vec<dovetail::PartitionSize>) -> Vec<Self> {
        sizes
            .iter()
            .map(|it| Self::new(it.partition, it.rows, it.record_bytes, it.stored_bytes))
            .collect()
    }
}

#[pymethods]
impl PartitionSize {
    #[new]
    fn new(partition: u32, rows: u64, decoded_bytes: u64, stored_bytes: u64) -> Self {
        Self { partition, rows, decoded_bytes, stored_bytes }
    }

    fn __getnewargs__(&self) -> (u32, u64, u64, u64) {
        (self.partition, self.rows, self.decoded_bytes, self.stored_bytes)
    }

    fn __repr__(&self) -> String {
        format!("{self:?}")
    }
}

/// A map's output, which is durable.
#[pyclass(frozen, get_all, module = "dovetail")]
pub struct Commit {
    location: Location,
    /// The partitions that have rows, in order.
    sizes: Vec<PartitionSize>,
    /// If asked for: a hash of the rows and their partitions, whatever their order.
    content_hash: Option<u64>,
}

#[pymethods]
impl Commit {
    #[new]
    pub fn new(location: Location, sizes: Vec<PartitionSize>, content_hash: Option<u64>) -> Self {
        Self { location, sizes, content_hash }
    }

    fn __getnewargs__(&self) -> (Location, Vec<PartitionSize>, Option<u64>) {
        (self.location.clone(), self.sizes.clone(), self.content_hash)
    }
}
