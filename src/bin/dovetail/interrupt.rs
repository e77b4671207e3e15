//! Ctrl-C and SIGTERM, for the commands that must remove what they wrote.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use tokio_util::sync::CancellationToken;

use super::Status;
use crate::status::Result;

/// The first signal fires the token, and a second ends the process.
pub(super) fn catch() -> Result<CancellationToken> {
    let (is_signalled, token) = (Arc::new(AtomicBool::new(false)), CancellationToken::new());
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, Status::Interrupted as _, is_signalled.clone())
            .and_then(|_| flag::register(signal, is_signalled.clone()))
            .map_err(|error| Status::Fault.because(format!("cannot catch signals: {error}")))?;
    }
    let interrupt = token.clone();
    thread::spawn(move || {
        while !is_signalled.load(Ordering::Relaxed) {
            thread::sleep(Duration::from_millis(20));
        }
        interrupt.cancel();
    });
    Ok(token)
}
