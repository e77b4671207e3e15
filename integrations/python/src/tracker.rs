//! The driver's table of map outputs.

use pyo3::prelude::*;
use pyo3::types::{PyRange, PyRangeMethods};

use crate::client::Client;
use crate::errors::{OrRaise, invalid};
use crate::values::{Location, PartitionSize, Plan, Shuffle};
use crate::waiting::wait;

/// The driver's table of shuffles and their maps' outputs. Dropping it deletes nothing.
///
/// `application` is any text that helps people to find its data.
#[pyclass(frozen, module = "dovetail")]
pub struct Tracker(dovetail::Tracker);

fn id_of(shuffle: &Bound<PyAny>) -> PyResult<u32> {
    shuffle.cast::<Shuffle>().map_or_else(|_| shuffle.extract(), |it| Ok(it.get().0.id()))
}

#[pymethods]
impl Tracker {
    #[new]
    #[pyo3(signature = (client, application = ""))]
    fn new(client: &Client, application: &str) -> PyResult<Self> {
        dovetail::Tracker::new(&client.0, application).map(Self).or_raise()
    }

    /// Carries on from the snapshot that this application saved under `name`, if there is one.
    #[staticmethod]
    fn load(py: Python, client: &Client, name: &str, application: &str) -> PyResult<Option<Self>> {
        Ok(wait(py, dovetail::Tracker::load_for(&client.0, name, application))?.map(Self))
    }

    /// Adds a shuffle. Send the result to its map tasks.
    fn register_shuffle(&self, id: u32, maps: u32, partitions: u32) -> PyResult<Shuffle> {
        self.0.register_shuffle(id, maps, partitions).map(Shuffle).or_raise()
    }

    /// A shuffle that is registered.
    fn shuffle(&self, id: u32) -> PyResult<Shuffle> {
        self.0.shuffle(id).map(Shuffle).or_raise()
    }

    /// Records a map's output. Returns False, and changes nothing, if the map has another.
    fn register(&self, location: &Location) -> PyResult<bool> {
        self.0.register(&location.0, b"").or_raise()
    }

    /// Forgets a map's output, and says so, if this attempt is the registered one.
    fn unregister(
        &self,
        #[pyo3(from_py_with = id_of)] shuffle: u32,
        map: u32,
        attempt: u64,
    ) -> PyResult<bool> {
        self.0.unregister(shuffle, map, attempt).or_raise()
    }

    /// The maps that have no registered output.
    fn missing(&self, #[pyo3(from_py_with = id_of)] shuffle: u32) -> PyResult<Vec<u32>> {
        self.0.missing(shuffle).or_raise()
    }

    /// Plans the reading of a partition, or a range of them, from all maps or from `maps`.
    #[pyo3(signature = (shuffle, partitions, maps = None))]
    fn plan(
        &self,
        py: Python,
        #[pyo3(from_py_with = id_of)] shuffle: u32,
        partitions: &Bound<PyAny>,
        maps: Option<&Bound<PyAny>>,
    ) -> PyResult<Plan> {
        let partitions = match partitions.cast::<PyRange>() {
            Ok(range) if range.step()? != 1 => return Err(invalid("the range has a step")),
            Ok(range) => range.getattr("start")?.extract()?..range.getattr("stop")?.extract()?,
            Err(_) => partitions.extract().map(|one: u32| one..one.saturating_add(1))?,
        };
        let all = 0..self.0.shuffle(shuffle).or_raise()?.maps();
        let maps: Vec<u32> = match maps {
            // One more than there are is enough for the refusal.
            Some(maps) => maps
                .try_iter()?
                .take(all.len() + 1)
                .map(|it| it?.extract())
                .collect::<PyResult<_>>()?,
            None => all.collect(),
        };
        py.detach(|| self.0.plan(shuffle, maps, partitions)).map(Plan).or_raise()
    }

    /// The size of each partition that has rows, over the outputs registered so far.
    fn sizes(
        &self,
        py: Python,
        #[pyo3(from_py_with = id_of)] shuffle: u32,
    ) -> PyResult<Vec<PartitionSize>> {
        wait(py, self.0.sizes(shuffle)).map(PartitionSize::list)
    }

    /// Stores a snapshot of the table, from which a new driver can `load`.
    fn save(&self, py: Python, name: &str) -> PyResult<()> {
        wait(py, self.0.save(name))
    }

    /// Unregisters the outputs that are gone or cut, and returns their maps.
    fn verify(&self, py: Python, #[pyo3(from_py_with = id_of)] shuffle: u32) -> PyResult<Vec<u32>> {
        wait(py, self.0.verify(shuffle))
    }

    /// Forgets a shuffle and deletes its objects, those of losing attempts too.
    fn delete_shuffle(
        &self,
        py: Python,
        #[pyo3(from_py_with = id_of)] shuffle: u32,
    ) -> PyResult<()> {
        wait(py, self.0.delete_shuffle(shuffle))
    }

    /// Deletes all the application's objects and snapshots.
    fn delete_all(&self, py: Python) -> PyResult<()> {
        wait(py, self.0.delete_all())
    }
}
