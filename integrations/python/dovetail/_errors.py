"""The errors, which are named for what the caller does next. They all pickle."""

from __future__ import annotations


class Error(Exception):
    """Any failure. If it concerns a map's output, `shuffle`, `map` and `attempt` say which."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.shuffle: int | None = None
        self.map: int | None = None
        self.attempt: int | None = None


class InvalidArgumentError(Error, ValueError):
    """An argument or a setting is wrong. Correct the call."""


class AccessDeniedError(Error):
    """The store refused the credentials, or the encryption key is wrong."""


class UnavailableError(Error):
    """The store or the spill folder kept failing. No data is lost, so retry the task."""


class OutputError(Error):
    """A map's output cannot be read. Unregister its attempt, and run that map again."""

    shuffle: int
    map: int
    attempt: int


class OutputLostError(OutputError):
    """The output is gone."""


class OutputCorruptError(OutputError):
    """The output is cut or damaged."""


class LimitExceededError(Error):
    """A stated limit was passed. The same input would fail again."""


class CancelledError(Error):
    """The writer was aborted."""
