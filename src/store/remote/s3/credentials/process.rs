//! A profile's `credential_process`: a program that prints credentials.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::fs::OFlags;

use super::{Fetched, issued_as_json};
use crate::store::remote::attempt::denied;
use crate::store::remote::failure::{Cause, Failure};

const LONGEST_RUN: Duration = Duration::from_secs(60);
const LONGEST_OUTPUT: u64 = 1 << 20;
const POLL_PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub(in crate::store::remote::s3) struct Process {
    pub program: String,
    /// These may hold secrets.
    pub arguments: Vec<String>,
}

/// Ends the program if it is still running.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(super) async fn run(process: &Process) -> Fetched {
    let mut command = Command::new(&process.program);
    // What it says of a failure could hold a secret, so only its status is reported.
    command.args(&process.arguments).stdin(Stdio::null()).stderr(Stdio::null());
    let child = command.stdout(Stdio::piped()).spawn();
    let running = Running(child.map_err(|error| denied(format!("it cannot be run: {error}")))?);
    // It may have met a throttled service of its own, so its failures are retried.
    let output = output_of(running).await;
    let output = output.map_err(|error| Failure::new(Cause::Broken, error.to_string()))?;
    issued_as_json(&String::from_utf8_lossy(&output)).map_err(|failure| denied(failure.message))
}

/// Never waits for the pipe to close, since a helper that the program leaves running holds it open.
async fn output_of(mut running: Running) -> io::Result<Vec<u8>> {
    let pipe = running.0.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    rustix::fs::fcntl_setfl(&pipe, OFlags::NONBLOCK)?;
    let (mut pipe, mut output, start) = (pipe.take(LONGEST_OUTPUT), Vec::new(), Instant::now());
    while start.elapsed() < LONGEST_RUN {
        let status = running.0.try_wait()?;
        match pipe.read_to_end(&mut output) {
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
        match status {
            _ if pipe.limit() == 0 => return Err(io::Error::other("it printed over 1 MiB")),
            Some(status) if status.success() => return Ok(output),
            Some(status) => {
                return Err(io::Error::other(format!("it failed ({status}); run it to see why")));
            }
            None => tokio::time::sleep(POLL_PAUSE).await,
        }
    }
    Err(io::Error::other(format!("it did not end in {LONGEST_RUN:?}")))
}
