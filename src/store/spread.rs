//! Which of several roots an object goes to, and how it is found again.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

use super::{Root, Stores, Upload};
use crate::base::error::{Error, ErrorKind, Result};

/// How long a search waits for the likeliest root before it asks the others too.
const HEAD_START: Duration = Duration::from_secs(1);

impl Stores {
    /// A root that is neither draining nor, unless all are, down. While none is down, the same
    /// hint gives the same root.
    pub(crate) fn for_writing(&self, hint: u64) -> &Arc<Root> {
        let own = &self.roots[(hint % self.writable as u64) as usize];
        if self.writable == 1 || own.is_usable() {
            return own;
        }
        let usable: Vec<_> = self.writable().iter().filter(|root| root.is_usable()).collect();
        // The rest of the hint shares a dead root's load evenly.
        let place = (hint / self.writable as u64).checked_rem(usable.len() as u64);
        place.map_or(own, |place| usable[place as usize])
    }

    /// Prepares to write a new object, which goes to another root if the first proves to be down.
    pub(crate) fn upload(&self, hint: u64, key: &str, cancel: CancellationToken) -> Upload {
        let root = self.for_writing(hint);
        let spares = self.writable().iter().filter(|spare| spare.id() != root.id());
        Upload::new(root.clone(), spares.cloned().collect(), key, cancel)
    }

    /// Looks for an object that was written with this hint. A root that is down delays no other's
    /// answer, and the object is lost only if every root has said so.
    pub(crate) async fn find<'a, T, F>(
        &'a self,
        hint: u64,
        look_in: impl Fn(&'a Arc<Root>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let likeliest = self.for_writing(hint);
        let mut others = Some(self.roots.iter().filter(|root| root.id() != likeliest.id()));
        let mut looking = FuturesUnordered::from_iter([look_in(likeliest)]);
        let mut head_start = pin!(tokio::time::sleep(HEAD_START));
        let mut failure = None;
        loop {
            let outcome = tokio::select! {
                outcome = looking.next() => outcome,
                () = &mut head_start, if others.is_some() => None,
            };
            match outcome {
                Some(Ok(found)) => return Ok(found),
                Some(Err(error)) if error.kind() == ErrorKind::OutputLost => {
                    failure.get_or_insert(error);
                }
                // A root that cannot answer may have it whole, whatever another has.
                Some(Err(error)) if error.kind() == ErrorKind::OutputCorrupt => {
                    failure.take_if(|earlier| earlier.kind() == ErrorKind::OutputLost);
                    failure.get_or_insert(error);
                }
                Some(Err(error)) => failure = Some(error),
                None => {}
            }
            looking.extend(others.take().into_iter().flatten().map(&look_in));
            if let Some(error) = failure.take_if(|_| looking.is_empty()) {
                return Err(error);
            }
        }
    }

    /// Probes the writable roots. Some may be down, but none may be wrong.
    pub(crate) async fn check(&self) -> Result<()> {
        // Each check runs to its end, so that one bad root leaves no probe in another.
        let mut outcomes = join_all(self.writable().iter().map(|root| root.check())).await;
        if outcomes.iter().any(Result::is_ok) {
            let is_down = |error: &Error| error.kind() == ErrorKind::Unavailable;
            outcomes.retain(|outcome| !outcome.as_ref().is_err_and(is_down));
        }
        outcomes.into_iter().collect()
    }

    pub(crate) fn count_down(&self) -> usize {
        self.writable().iter().filter(|root| root.health.is_down()).count()
    }

    fn writable(&self) -> &[Arc<Root>] {
        &self.roots[..self.writable]
    }
}
