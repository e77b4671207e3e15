"""The client, with settings as keywords."""

from __future__ import annotations

from dovetail import _native
from dovetail._settings import Setting, as_text


class Client(_native.Client):
    """Where writers, readers and trackers come from. Make one for each process.

    In a setting's name an underscore stands for a dot or a dash, as in `s3_access_key`.
    """

    def __new__(cls, root: Setting | None = None, **settings: Setting) -> Client:  # noqa: PYI034
        if root is not None:
            settings["root"] = root
        return super().__new__(cls, list(as_text(settings).items()))
