//! Asks other clients for their copies. The host carries each request and its reply.

use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::Lead;
use crate::base::counters::Counters;
use crate::format::peer;

/// A host should give up on a silent peer sooner. This is for a host that does not.
const LONGEST_WAIT: Duration = Duration::from_secs(15);

/// Ranges that a reader wants from one peer. Dropping it sends the reader to the store.
#[derive(Debug)]
pub struct PeerRequest {
    peer: u32,
    message: Vec<u8>,
    longest_reply: usize,
    reply: oneshot::Sender<Vec<u8>>,
}

impl PeerRequest {
    /// The host's number for the peer.
    pub fn peer(&self) -> u32 {
        self.peer
    }

    /// What the peer must give to [`Client::serve_peer`](crate::Client::serve_peer).
    pub fn message(&self) -> &[u8] {
        &self.message
    }

    /// How long the reply is if the peer has all the ranges.
    pub fn longest_reply(&self) -> usize {
        self.longest_reply
    }

    /// Hands the reader what that call returned. The reader verifies it.
    pub fn answer(self, reply: Vec<u8>) {
        // The reader may have gone.
        let _ = self.reply.send(reply);
    }
}

/// One range that is wanted from a peer.
pub(in crate::store) struct Want<'a> {
    pub lead: &'a Lead,
    pub key: &'a str,
    pub offset: u64,
    pub target: &'a mut [u8],
    pub is_filled: &'a mut bool,
}

pub(crate) struct Peers {
    requests: mpsc::UnboundedSender<PeerRequest>,
    for_host: Mutex<mpsc::UnboundedReceiver<PeerRequest>>,
}

impl Peers {
    pub(crate) fn new() -> Self {
        let (requests, for_host) = mpsc::unbounded_channel();
        Self { requests, for_host: for_host.into() }
    }

    /// Only the latest caller is woken.
    pub(crate) fn poll_request(&self, cx: &mut Context<'_>) -> Poll<PeerRequest> {
        self.for_host.lock().poll_recv(cx).map(|request| request.expect("it holds a sender"))
    }

    /// Fills what the peer has, with one request.
    pub(in crate::store) async fn ask(&self, peer: u32, wants: Vec<Want<'_>>, counters: &Counters) {
        let ranges = wants.iter().map(|want| (want.key, want.offset, want.target.len()));
        let longest_reply = ranges.clone().map(|(_, _, length)| length + 1).sum();
        let (message, (reply, replied)) = (peer::write_request(ranges), oneshot::channel());
        let _ = self.requests.send(PeerRequest { peer, message, longest_reply, reply });
        counters.peer_requests.add(1);

        let reply = tokio::time::timeout(LONGEST_WAIT, replied).await.ok().and_then(Result::ok);
        let Some((mut bytes, found)) = reply.as_deref().and_then(|it| split(it, &wants)) else {
            return wants.iter().for_each(|want| want.lead.give_up());
        };
        counters.bytes_from_peers.add(bytes.len() as u64);
        for (want, &found) in wants.into_iter().zip(found) {
            if found == 1 {
                let piece;
                (piece, bytes) = bytes.split_at(want.target.len());
                want.target.copy_from_slice(piece);
                *want.is_filled = true;
            } else {
                want.lead.note_gone();
            }
        }
    }
}

/// A reply's bytes and its flags, if they agree.
fn split<'a>(reply: &'a [u8], wants: &[Want<'_>]) -> Option<(&'a [u8], &'a [u8])> {
    let (bytes, found) = reply.split_at(reply.len().checked_sub(wants.len())?);
    let lengths = wants.iter().zip(found).filter(|(_, found)| **found == 1);
    (lengths.map(|(want, _)| want.target.len()).sum::<usize>() == bytes.len())
        .then_some((bytes, found))
}
