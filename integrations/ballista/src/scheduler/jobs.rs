//! The running jobs, each of which is one disposable application.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use ballista_core::JobId;
use datafusion::common::{Result, exec_datafusion_err};
use dovetail::{Client, Reaper};
use dovetail_datafusion::external;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::outputs::Outputs;
use super::reruns::Reruns;
use super::slots::Slots;

pub struct Jobs {
    reaper: Reaper,
    running: Mutex<HashMap<JobId, Arc<Job>>>,
}

pub struct Job {
    pub outputs: Mutex<Outputs>,
    pub reruns: Mutex<Reruns>,
    pub slots: Mutex<Slots>,
}

/// Deletes a job's objects when it is dropped.
pub struct Lifetime {
    jobs: Arc<Jobs>,
    id: JobId,
    runtime: Handle,
}

impl Jobs {
    pub fn new(client: &Client) -> dovetail::Result<Self> {
        Ok(Self { reaper: Reaper::new(client)?, running: Mutex::default() })
    }

    pub fn start(self: &Arc<Self>, id: &JobId) -> Result<(Arc<Job>, Lifetime)> {
        let tracker = self.reaper.tracker(&format!("ballista-{id}")).map_err(external)?;
        let job = Arc::new(Job {
            outputs: Outputs::new(tracker).into(),
            reruns: Mutex::default(),
            slots: Mutex::default(),
        });
        self.running.lock().insert(id.clone(), job.clone());
        Ok((job, Lifetime { jobs: self.clone(), id: id.clone(), runtime: Handle::current() }))
    }

    pub fn get(&self, id: &JobId) -> Result<Arc<Job>> {
        let job = self.running.lock().get(id).cloned();
        job.ok_or_else(|| exec_datafusion_err!("job {id} has ended"))
    }
}

impl fmt::Debug for Jobs {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.reaper.fmt(out)
    }
}

impl Drop for Lifetime {
    fn drop(&mut self) {
        let job = self.jobs.running.lock().remove(&self.id);
        if let Some(job) = job {
            self.runtime.spawn(job.outputs.lock().delete(&self.id));
        }
    }
}
