"""Read a file that the operator names, however it was saved."""

import sys
from contextlib import nullcontext
from pathlib import Path

from lorebus.base.text import as_text
from lorebus.errors import Refused

MAX_FILE_BYTES = 32 * 2**20


def read_text(path: Path) -> str:
    """A dash stands for standard input."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.\nCheck its path.") from error
    if len(data) > MAX_FILE_BYTES:
        raise Refused(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MB.\nCheck its path.")
    return "\n".join(as_text(data).splitlines())
