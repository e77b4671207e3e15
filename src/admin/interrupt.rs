//! Ends work early once its caller fires a token.

use tokio_util::sync::CancellationToken;

use crate::base::error::{Error, Result};

pub fn check(interrupt: &CancellationToken) -> Result<()> {
    if interrupt.is_cancelled() { Err(interrupted()) } else { Ok(()) }
}

/// Gives `work` up if the token fires first.
pub(crate) async fn unless<T>(
    interrupt: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    interrupt.run_until_cancelled(work).await.ok_or_else(interrupted)?
}

fn interrupted() -> Error {
    Error::cancelled("interrupted")
}
