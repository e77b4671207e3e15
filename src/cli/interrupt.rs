//! Ctrl-C and SIGTERM, for the commands that must remove what they wrote.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use tokio_util::sync::CancellationToken;

use super::Status;
use crate::client::Client;
use crate::error::{Error, Result};

/// The first signal fires the token, and a second ends the process.
pub(super) fn catch(client: &Client) -> Result<CancellationToken> {
    let (is_signalled, token) = (Arc::new(AtomicBool::new(false)), CancellationToken::new());
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, Status::Interrupted as _, is_signalled.clone())
            .and_then(|_| flag::register(signal, is_signalled.clone()))
            .map_err(|error| Error::internal(format!("cannot catch signals: {error}")))?;
    }
    let interrupt = token.clone();
    client.runtime().spawn(async move {
        while !is_signalled.load(Ordering::Relaxed) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        interrupt.cancel();
    });
    Ok(token)
}

pub(super) fn check(interrupt: &CancellationToken) -> Result<()> {
    if interrupt.is_cancelled() { Err(interrupted()) } else { Ok(()) }
}

/// Gives `work` up if the token fires first.
pub(super) async fn unless<T>(
    interrupt: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    interrupt.run_until_cancelled(work).await.ok_or_else(interrupted)?
}

fn interrupted() -> Error {
    Error::cancelled("interrupted")
}
