"""What an operator can set of the node. It is read once, when the node starts."""

import os
from contextlib import suppress

import msgspec

from lorebus.errors import Unavailable
from lorebus.home import Home
from lorebus.settings import _configured


class NodeSettings(msgspec.Struct, frozen=True):
    # Where to serve health and metrics: a port on loopback, or HOST:PORT.
    http: str | int = ""
    # The node ends after this long without a question. With 0 it never does.
    idle_seconds: float = 0


def read_node_settings(home: Home) -> NodeSettings:
    """A broken file must not take memory away. Recall and `doctor` say what is wrong with it."""
    saved = NodeSettings()
    with suppress(Unavailable):
        saved = _configured(home, NodeSettings)
    try:
        idle_seconds = float(os.environ.get("LOREBUS_IDLE_SECONDS") or saved.idle_seconds)
    except ValueError as error:
        raise Unavailable("LOREBUS_IDLE_SECONDS is no number.\nMend or unset it.") from error
    return NodeSettings(os.environ.get("LOREBUS_HTTP") or saved.http, idle_seconds)
