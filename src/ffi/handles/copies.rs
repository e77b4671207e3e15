//! The requests for peers that a host has taken, and not yet answered.

use std::collections::HashMap;
use std::task::ready;

use parking_lot::Mutex;

use super::signal::Signal;
use super::table::{self, Object};
use super::{ClientHandle, Deadline, Handle, Reply};
use crate::{Client, Error, PeerRequest, Result};

pub(crate) struct CopiesHandle {
    pub client: Client,
    /// `None` once cancelled.
    taken: Mutex<Option<Taken>>,
    signal: Signal,
}

#[derive(Default)]
struct Taken {
    requests: HashMap<u64, PeerRequest>,
    count: u64,
}

impl CopiesHandle {
    pub(crate) fn open(client: &ClientHandle) -> Handle {
        let (taken, signal) = (Mutex::new(Some(Taken::default())), client.new_signal());
        table::insert(Self { client: client.client.clone(), taken, signal })
    }

    /// The message, with the request's number, its peer and its longest reply.
    pub(crate) fn next_request(&self, deadline: Deadline) -> Result<Option<Reply>> {
        self.signal.wait(&self.taken, deadline, |taken, cx| {
            let taken = taken.as_mut().ok_or_else(|| Error::cancelled("the copies were closed"))?;
            let request = ready!(self.client.resources.stores.peers.poll_request(cx));
            taken.count += 1;
            let numbers = vec![taken.count, request.peer().into(), request.longest_reply() as u64];
            let reply = Reply { numbers, ..Reply::item(request.message()) };
            taken.requests.insert(taken.count, request);
            Ok(reply).into()
        })
    }

    pub(crate) fn take(&self, number: u64) -> Option<PeerRequest> {
        self.taken.lock().as_mut()?.requests.remove(&number)
    }
}

impl Object for CopiesHandle {
    fn name() -> &'static str {
        "a client's copies"
    }

    fn cancel(&self) {
        let mut taken = self.taken.lock();
        *taken = None;
        self.signal.wake();
    }
}
