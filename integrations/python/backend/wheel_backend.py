"""Builds the wheel for pip: the Spark jar and the command first, and then maturin's part."""

from __future__ import annotations

import subprocess
from typing import Any

import maturin


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    subprocess.run(["make", "wheel-data"], check=True)
    name: str = maturin.build_wheel(wheel_directory, config_settings, metadata_directory)
    return name
