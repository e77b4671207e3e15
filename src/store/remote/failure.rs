//! Why one attempt at a request failed, and what to do about it.

use std::fmt;

use object_store::client::{HttpError, HttpErrorKind};

use crate::base::error::{Error, ErrorKind};
use crate::store::errors;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::store) enum Cause {
    /// The store asked for fewer requests.
    Throttled,
    /// The request never reached the store.
    Unreachable,
    /// A reset, a silence, a cut body or a server error. The store may have acted on the request.
    Broken,
    /// The store itself says that the object does not exist.
    NoObject,
    /// The range starts past the end of the object.
    NoRange,
    /// The multipart upload was completed or aborted.
    NoUpload,
    /// The credentials have run out. Whoever can renew them makes this `Broken`.
    Expired,
    /// Trying again would not help.
    Final(ErrorKind),
}

/// It passes through `object_store` as the source of an error, since that crate reports
/// statuses only as text, and with whatever secrets the reply held.
#[derive(Clone, Debug)]
pub(in crate::store) struct Failure {
    pub cause: Cause,
    pub message: String,
    /// Where the store says that the bucket is, if the request went elsewhere.
    pub region: Option<String>,
    /// The store's own name for its refusal.
    pub code: Option<String>,
}

impl Failure {
    pub(super) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), region: None, code: None }
    }

    pub(super) fn is_passing(&self) -> bool {
        matches!(self.cause, Cause::Throttled | Cause::Unreachable | Cause::Broken)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// An error and its sources, outermost first.
pub(super) fn chain<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}

pub(super) fn carried_by(error: &(dyn std::error::Error + 'static)) -> Option<Failure> {
    chain(error).find_map(|error| error.downcast_ref::<Failure>()).cloned()
}

impl From<object_store::Error> for Failure {
    fn from(error: object_store::Error) -> Self {
        use object_store::Error as Kind;
        // Only a store that Dovetail does not speak to itself reports these kinds.
        let cause = match error {
            Kind::NotFound { .. } => Cause::NoObject,
            Kind::PermissionDenied { .. } | Kind::Unauthenticated { .. } => {
                Cause::Final(ErrorKind::AccessDenied)
            }
            Kind::NotSupported { .. } | Kind::NotImplemented { .. } => {
                Cause::Final(ErrorKind::InvalidArgument)
            }
            // Anything else may be a reply that `object_store` could not make sense of.
            _ => Cause::Broken,
        };
        carried_by(&error).unwrap_or_else(|| Self::new(cause, error.to_string()))
    }
}

impl From<HttpError> for Failure {
    fn from(error: HttpError) -> Self {
        carried_by(&error).unwrap_or_else(|| Self::new(Cause::Broken, error.to_string()))
    }
}

impl From<Failure> for HttpError {
    fn from(failure: Failure) -> Self {
        Self::new(HttpErrorKind::Unknown, failure)
    }
}

impl From<Failure> for object_store::Error {
    fn from(failure: Failure) -> Self {
        Self::Generic { store: "Dovetail", source: Box::new(failure) }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(Cause::Final(error.kind()), error.to_string())
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure.cause {
            Cause::NoObject => errors::missing(),
            Cause::NoRange => errors::cut_short(None),
            Cause::Expired => Self::denied(failure.message),
            Cause::Final(kind) => Self::new(kind, failure.message).with_store_code(failure.code),
            _ => Self::unavailable(failure.message),
        }
    }
}
