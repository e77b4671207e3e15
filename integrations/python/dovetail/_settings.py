"""Turns Python's values into the text that settings are."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Union

from dovetail._errors import InvalidArgumentError

Place = Union[str, "os.PathLike[str]"]
Setting = Union[Place, bool, int, float, Sequence[Place]]


def as_text(settings: Mapping[str, Setting]) -> dict[str, str]:
    return {name: _text(name, value) for name, value in settings.items()}


def _text(name: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, (str, int, float)):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.path.abspath(os.fsdecode(value))
    if isinstance(value, (list, tuple)):
        return ",".join(_text(name, item) for item in value)
    # The value is not shown, since it may be a secret.
    raise InvalidArgumentError(f"the setting `{name}` cannot be of type {type(value).__name__}")
