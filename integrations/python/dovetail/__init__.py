"""Shuffle on object storage, with no shuffle servers.

For PySpark, see `spark_conf`. To shuffle Arrow data yourself, start with `Client` and `Tracker`.
"""

from dovetail._client import Client
from dovetail._errors import (
    AccessDeniedError,
    CancelledError,
    Error,
    InvalidArgumentError,
    LimitExceededError,
    OutputCorruptError,
    OutputError,
    OutputLostError,
    UnavailableError,
)
from dovetail._native import (
    Batch,
    ByHash,
    Commit,
    Location,
    PartitionSize,
    Plan,
    Reader,
    Shuffle,
    Tracker,
    Writer,
    __version__,
    by_hash,
)
from dovetail._spark import spark_conf, spark_jar

__all__ = [
    "AccessDeniedError",
    "Batch",
    "ByHash",
    "CancelledError",
    "Client",
    "Commit",
    "Error",
    "InvalidArgumentError",
    "LimitExceededError",
    "Location",
    "OutputCorruptError",
    "OutputError",
    "OutputLostError",
    "PartitionSize",
    "Plan",
    "Reader",
    "Shuffle",
    "Tracker",
    "UnavailableError",
    "Writer",
    "__version__",
    "by_hash",
    "spark_conf",
    "spark_jar",
]
