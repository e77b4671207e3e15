//! The one error type, whose kinds are named for what the caller does next.

use std::any::Any;
use std::fmt;

/// The result of a Dovetail call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. The numbers are fixed: C and Java use the same ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or setting is wrong. Correct the call.
    InvalidArgument = 1,
    /// The store refused the credentials, or the encryption key is wrong. Correct them.
    AccessDenied = 2,
    /// The store or the spill folder kept failing. No data is lost: retry the task.
    Unavailable = 3,
    /// A map's output is gone. Run that map again.
    OutputLost = 4,
    /// A map's output is cut or damaged. Run that map again.
    OutputCorrupt = 5,
    /// A stated limit was passed. The same input would fail again.
    LimitExceeded = 6,
    /// The call was cancelled, or its writer aborted.
    Cancelled = 7,
    /// A fault in Dovetail. The handle can only be dropped.
    Internal = 8,
}

/// One attempt of one map task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MapAttempt {
    /// The map's index in its shuffle.
    pub map: u32,
    /// The engine's number for the attempt.
    pub attempt: u64,
}

impl MapAttempt {
    /// How messages name it.
    pub(crate) fn in_shuffle(self, shuffle: u32) -> impl fmt::Display {
        let Self { map, attempt } = self;
        fmt::from_fn(move |out| write!(out, "map {map} (attempt {attempt}) of shuffle {shuffle}"))
    }
}

/// A failure, with a message that names its cause. Messages never hold a secret.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    /// With the id of its shuffle.
    output: Option<(u32, MapAttempt)>,
    message: String,
    subject: Option<Box<Subject>>,
}

/// What a higher layer needs to know of a failure, so that it never reads the message.
#[derive(Clone, Debug)]
enum Subject {
    /// The names of the settings at fault.
    Settings(Vec<String>),
    /// The store's own code for its refusal, such as `AccessDenied`.
    StoreCode(String),
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The map whose output the failure concerns, if any. The attempt is 0 for a map that has
    /// no registered output.
    pub fn output(&self) -> Option<MapAttempt> {
        self.output.map(|(_, output)| output)
    }

    /// The id of the shuffle that [`output`](Self::output) belongs to.
    pub fn shuffle(&self) -> Option<u32> {
        self.output.map(|(shuffle, _)| shuffle)
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, output: None, message: message.into(), subject: None }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    /// The settings of these names are wrong, alone or together.
    pub(crate) fn in_settings(names: &[&str], message: impl Into<String>) -> Self {
        let names = names.iter().map(|&name| name.to_owned()).collect();
        Self { subject: Some(Subject::Settings(names).into()), ..Self::invalid(message) }
    }

    pub(crate) fn settings_at_fault(&self) -> &[String] {
        match self.subject.as_deref() {
            Some(Subject::Settings(names)) => names,
            _ => &[],
        }
    }

    pub(crate) fn with_store_code(self, code: Option<String>) -> Self {
        Self { subject: code.map(|code| Subject::StoreCode(code).into()), ..self }
    }

    pub(crate) fn store_code(&self) -> Option<&str> {
        match self.subject.as_deref() {
            Some(Subject::StoreCode(code)) => Some(code),
            _ => None,
        }
    }

    pub(crate) fn denied(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::AccessDenied, message)
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn lost(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::OutputLost, message)
    }

    pub(crate) fn corrupt(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::OutputCorrupt, message)
    }

    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::LimitExceeded, message)
    }

    pub(crate) fn cancelled(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Cancelled, message)
    }

    pub(crate) fn internal(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    pub(crate) fn of_panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Self::internal(format!("Dovetail panicked: {text}"))
    }

    /// Puts what was being done in front of the message.
    pub(crate) fn context(mut self, doing: impl fmt::Display) -> Self {
        self.message = format!("{doing}: {}", self.message);
        self
    }

    /// Puts a remark behind the message.
    pub(crate) fn noting(mut self, remark: impl fmt::Display) -> Self {
        self.message = format!("{} ({remark})", self.message);
        self
    }

    /// Marks the map output that the failure concerns.
    pub(crate) fn with_output(mut self, shuffle: u32, output: MapAttempt) -> Self {
        self.output = Some((shuffle, output));
        self
    }

    /// Also names that output in front of the message.
    pub(crate) fn blaming(self, shuffle: u32, output: MapAttempt) -> Self {
        self.context(output.in_shuffle(shuffle)).with_output(shuffle, output)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        if error.is_cancelled() {
            Self::cancelled("the client was closed")
        } else {
            Self::internal(format!("a background task failed: {error}"))
        }
    }
}
