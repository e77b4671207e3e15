//! An upload that goes on after its writer's commit.

use std::fmt;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio_util::sync::CancellationToken;

use super::destination::Destination;
use crate::base::error::Result;
use crate::base::runtime::Runtime;
use crate::format::object::ObjectId;

/// The upload of an output that was written with
/// [`upload_behind`](crate::WriterOptions::upload_behind). Clones are the same upload, and dropping
/// them does not stop it.
#[derive(Clone)]
pub struct PendingUpload {
    outcome: Shared<BoxFuture<'static, Result<()>>>,
    cancel: CancellationToken,
    keeps_copy: bool,
}

impl PendingUpload {
    pub(super) fn start(
        runtime: &Runtime,
        destination: Destination,
        id: ObjectId,
        cancel: CancellationToken,
    ) -> Self {
        let keeps_copy = destination.will_keep_copy();
        let job = runtime.spawn_to_completion(move || {
            destination.catch_up(&id).map_err(|error| error.context(format_args!("uploading {id}")))
        });
        Self { outcome: async { job.await? }.boxed().shared(), cancel, keeps_copy }
    }

    /// Succeeds once the output is durable. After an error it is lost, and its map must run again.
    pub fn wait(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        self.outcome.clone()
    }

    /// Stops the upload and removes what it stored, unless it has ended.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// Whether this client will have a copy once the upload has succeeded.
    pub fn keeps_copy(&self) -> bool {
        self.keeps_copy
    }
}

impl fmt::Debug for PendingUpload {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("PendingUpload").finish_non_exhaustive()
    }
}
