"""A committed file may say where a team's bus is. It is only ever shown, and joins nothing."""

import re
from contextlib import suppress
from pathlib import Path

from lorebus.decoding import as_text
from lorebus.patterns import pattern

SUGGESTION_FILE = ".lorebus/team"
MAX_READ_BYTES = 1_024

_ADDRESS = pattern(
    r"^\s*((?:nats|tls)://[a-z0-9][a-z0-9.-]{0,252}(?::[0-9]{1,5})?)/?\s*$", re.I | re.M
)


def suggested_bus(root: Path) -> str | None:
    path = root / SUGGESTION_FILE
    with suppress(OSError):
        if path.is_file() and path.resolve().is_relative_to(root.resolve()):
            with path.open("rb") as file:
                text = as_text(file.read(MAX_READ_BYTES))
            return found[1] if (found := _ADDRESS.search(text)) and found[1].isascii() else None
    return None
