//! The exit codes. Scripts depend on the numbers.

use dovetail::Error;
use dovetail::ErrorKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Fine = 0,
    /// The command ran, and found or left something wrong.
    Wrong = 1,
    Usage = 2,
    Denied = 3,
    Unavailable = 4,
    NotFound = 5,
    /// Nothing was found wrong, but not all of the data was there to be checked.
    Incomplete = 6,
    Fault = 70,
    Interrupted = 130,
}

/// Why a command stopped.
pub(super) struct Failure {
    pub status: Status,
    pub message: String,
}

pub(super) type Result<T, E = Failure> = std::result::Result<T, E>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Status::of(&error).because(error.to_string())
    }
}

impl Status {
    pub(super) fn because(self, message: impl Into<String>) -> Failure {
        Failure { status: self, message: message.into() }
    }

    pub(super) fn of(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidArgument | ErrorKind::LimitExceeded => Self::Usage,
            ErrorKind::AccessDenied => Self::Denied,
            ErrorKind::Unavailable => Self::Unavailable,
            ErrorKind::OutputLost => Self::NotFound,
            ErrorKind::OutputCorrupt => Self::Wrong,
            ErrorKind::Cancelled => Self::Interrupted,
            _ => Self::Fault,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dovetail::admin::panics::catching_panics;

    #[test]
    fn a_panic_is_a_fault_that_keeps_its_message() {
        let error = catching_panics::<()>(|| panic!("row {}", 7)).unwrap_err();
        assert_eq!(Status::of(&error), Status::Fault);
        assert!(error.to_string().contains("panicked: row 7"), "{error}");
    }
}
