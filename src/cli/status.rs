//! The exit codes. Scripts depend on the numbers.

use crate::error::{Error, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Fine = 0,
    /// The command ran, and found or left something wrong.
    Wrong = 1,
    Usage = 2,
    Denied = 3,
    Unavailable = 4,
    NotFound = 5,
    Fault = 70,
    Interrupted = 130,
}

impl Status {
    pub(super) fn of(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidArgument | ErrorKind::LimitExceeded => Self::Usage,
            ErrorKind::AccessDenied => Self::Denied,
            ErrorKind::Unavailable => Self::Unavailable,
            ErrorKind::OutputLost => Self::NotFound,
            ErrorKind::OutputCorrupt => Self::Wrong,
            ErrorKind::Cancelled => Self::Interrupted,
            ErrorKind::Internal => Self::Fault,
        }
    }
}
