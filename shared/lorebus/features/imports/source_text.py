"""Read the text of a file that is imported, however an editor or a shell saved it."""

import os
from pathlib import Path

from lorebus.base.text import as_text, with_line_feeds
from lorebus.errors import Refused
from lorebus.log.backup_file import is_backup

MAX_FILE_BYTES = 256 * 2**20
MAX_MARKDOWN_CHARS = 2**20
MAX_MARKDOWN_LINES = 20_000
BINARY_PROBE_CHARS = 4_096


class Piped(os.PathLike[str]):
    """What was read already from a pipe, under the name that it was given by."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name, self.data = name, data

    def __fspath__(self) -> str:
        return self.name


def bytes_of(path: os.PathLike[str]) -> bytes:
    if isinstance(path, Piped):
        data = path.data
    else:
        try:
            with Path(path).open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise Refused(f"Cannot read it: {error.strerror}. Check the path.") from error
    if is_backup(data):
        raise Refused("It is a backup of the log. Read it with `lorebus restore`.")
    if len(data) > MAX_FILE_BYTES:
        raise Refused(f"It is over {MAX_FILE_BYTES // 2**20} MB. Split it.")
    return data


def text_of(data: bytes) -> str:
    text = as_text(data)
    if "\0" in text[:BINARY_PROBE_CHARS]:
        raise Refused("It is not text. Save it as Markdown, or as JSON Lines.")
    return with_line_feeds(text).lstrip("\ufeff")


def refuse_long_markdown(text: str) -> None:
    if len(text) > MAX_MARKDOWN_CHARS or text.count("\n") > MAX_MARKDOWN_LINES:
        most = f"{MAX_MARKDOWN_CHARS // 2**20} MB or {MAX_MARKDOWN_LINES:,} lines"
        raise Refused(f"It is over {most} of Markdown. Split it.")
