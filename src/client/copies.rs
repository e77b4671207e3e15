//! The calls by which a host lets its processes read each other's copies.
//!
//! A writer with [`upload_behind`](crate::WriterOptions::upload_behind) leaves a copy with its
//! client, whose own readers use it unasked. The library opens no port, so for other readers the
//! host says who has which copy, and carries the requests.

use std::future::poll_fn;

use super::Client;
use crate::base::error::Result;
use crate::format::plan::Plan;
use crate::format::shuffle::Shuffle;
use crate::reader::Reader;
use crate::store::PeerRequest;

impl Client {
    /// Like [`reader`](Self::reader), for one plan. Each of `holders` is a map and the host's
    /// number for the peer that has its copy. Whatever a peer does not deliver, or delivers
    /// damaged, is read from the store.
    pub fn reader_with_peers(
        &self,
        plan: &Plan,
        holders: impl IntoIterator<Item = (u32, u32)>,
    ) -> Result<Reader> {
        self.open_reader(std::slice::from_ref(plan), &holders.into_iter().collect())
    }

    /// The next request that the host should carry to a peer. One task at a time may wait for it.
    pub async fn next_peer_request(&self) -> PeerRequest {
        poll_fn(|cx| self.resources.stores.peers.poll_request(cx)).await
    }

    /// The reply to another client's [request](PeerRequest::message), of at most 4 MiB of blocks.
    /// It blocks while it reads the local disk.
    pub fn serve_peer(&self, message: &[u8]) -> Result<Vec<u8>> {
        self.resources.check_process()?;
        self.resources.stores.cache.serve(message)
    }

    /// Frees the disk that this client's copies of a shuffle take.
    pub fn drop_copies(&self, shuffle: &Shuffle) -> Result<()> {
        self.resources.check_process()?;
        self.resources.stores.cache.discard_shuffle(&shuffle.key);
        Ok(())
    }
}
