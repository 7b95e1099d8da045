"""A token kept in a file, for a console whose output goes to a log."""

import os
import secrets
from pathlib import Path

from lorebus.decoding import as_text
from lorebus.errors import Refused
from lorebus.saving import write_private
from lorebus_services.console.gate import TOKEN_BYTES

MAX_TOKEN_FILE_BYTES = 4_096


def token_in(path: Path) -> str:
    """The file is made if it is missing."""
    if not os.path.lexists(path):
        write_private(path, f"{secrets.token_urlsafe(TOKEN_BYTES)}\n".encode())
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TOKEN_FILE_BYTES + 1)
    except OSError as error:
        raise Refused(f"Cannot read a token from {path}: {error}.\nName a text file.") from error
    text = as_text(data).strip()
    if (
        len(data) > MAX_TOKEN_FILE_BYTES
        or not text.isprintable()
        or "\N{REPLACEMENT CHARACTER}" in text
    ):
        raise Refused(f"{path} is not one short line of text.\nPut only the token there.")
    return text
