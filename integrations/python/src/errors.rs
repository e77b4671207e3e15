//! Turns the library's errors into the exceptions of `dovetail/_errors.py`.

use dovetail::{Error, ErrorKind};
use pyo3::prelude::*;

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T, Error> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| exception(&error))
    }
}

pub fn exception(error: &Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::InvalidArgument => "InvalidArgumentError",
        ErrorKind::AccessDenied => "AccessDeniedError",
        ErrorKind::Unavailable => "UnavailableError",
        ErrorKind::OutputLost => "OutputLostError",
        ErrorKind::OutputCorrupt => "OutputCorruptError",
        ErrorKind::LimitExceeded => "LimitExceededError",
        ErrorKind::Cancelled => "CancelledError",
        _ => "Error",
    };
    raise(class, &error.to_string(), |exception| {
        let Some(output) = error.output() else { return Ok(()) };
        exception.setattr("shuffle", error.shuffle())?;
        exception.setattr("map", output.map)?;
        exception.setattr("attempt", output.attempt)
    })
}

pub fn invalid(message: impl AsRef<str>) -> PyErr {
    raise("InvalidArgumentError", message.as_ref(), |_| Ok(()))
}

pub fn cancelled(message: &str) -> PyErr {
    raise("CancelledError", message, |_| Ok(()))
}

fn raise(class: &str, message: &str, fill: impl FnOnce(&Bound<PyAny>) -> PyResult<()>) -> PyErr {
    let made = Python::attach(|py| {
        let exception = py.import("dovetail._errors")?.getattr(class)?.call1((message,))?;
        fill(&exception)?;
        Ok(PyErr::from_value(exception))
    });
    made.unwrap_or_else(|failure| failure)
}
