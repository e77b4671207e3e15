//! The client. `dovetail/_client.py` adds its keywords.

use std::collections::BTreeMap;

use dovetail::WriterOptions;
use pyo3::prelude::*;

use crate::capsules::schema_of;
use crate::errors::OrRaise;
use crate::reader::Reader;
use crate::values::{Plan, Shuffle};
use crate::waiting::wait;
use crate::writer::{Output, Writer};

#[pyclass(frozen, subclass, module = "dovetail._native")]
pub struct Client(pub dovetail::Client);

#[derive(FromPyObject)]
enum Plans {
    #[pyo3(annotation = "Plan")]
    One(Plan),
    #[pyo3(annotation = "list[Plan]")]
    Several(Vec<Plan>),
}

#[pymethods]
impl Client {
    #[new]
    fn new(py: Python, settings: Vec<(String, String)>) -> PyResult<Self> {
        py.detach(|| dovetail::Client::new(settings)).map(Self).or_raise()
    }

    /// Writes, reads and deletes in each root, so that a bad one is found before any task runs.
    fn check(&self, py: Python) -> PyResult<()> {
        wait(py, self.0.check())
    }

    /// The client's figures by name.
    fn counters(&self) -> BTreeMap<&'static str, u64> {
        self.0.counters()
    }

    /// Starts the output of one attempt of one map. Without `schema`, that of the first write is
    /// used. All maps of a shuffle must have the same schema.
    #[pyo3(signature = (shuffle, map, attempt = 0, *, schema = None, content_hash = false))]
    fn writer(
        &self,
        shuffle: Shuffle,
        map: u32,
        attempt: u64,
        schema: Option<&Bound<PyAny>>,
        content_hash: bool,
    ) -> PyResult<Writer> {
        let options = WriterOptions::default().content_hash(content_hash);
        let output = Output { client: self.0.clone(), shuffle: shuffle.0, map, attempt, options };
        Writer::new(output, schema.map(schema_of).transpose()?)
    }

    /// Starts to read one plan, or a list of them.
    fn reader(&self, py: Python, plans: Plans) -> PyResult<Reader> {
        let plans = match plans {
            Plans::One(plan) => vec![plan.0],
            Plans::Several(plans) => plans.into_iter().map(|plan| plan.0).collect(),
        };
        py.detach(|| Reader::new(self.0.clone(), plans)).or_raise()
    }

    /// Cuts a plan into pieces of about `max_bytes` of stored data, which read the same rows.
    fn split(&self, py: Python, plan: Plan, max_bytes: u64) -> PyResult<Vec<Plan>> {
        Ok(wait(py, self.0.split(&plan.0, max_bytes))?.into_iter().map(Plan).collect())
    }
}
