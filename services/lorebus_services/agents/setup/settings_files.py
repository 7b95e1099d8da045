"""Read and replace a settings file, keeping its encoding, its mode and any link to it."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from lorebus.base.files import rewrite
from lorebus.base.text import exact_encoding
from lorebus.errors import Refused

MAX_FILE_BYTES = 4 * 2**20

_MARK = "\N{BYTE ORDER MARK}"


class LeftAlone(Refused):
    """A file cannot be edited safely. The message says why, without naming the file."""


def target_of(base: Path, path: str) -> Path:
    """Resolve where a write would land. A cloned repository can hold links to anywhere."""
    target = Path(os.path.realpath(base / path))  # Unlike resolve(), it survives a loop.
    base = base.resolve()
    if not target.is_relative_to(base) or ".git" in target.relative_to(base).parts:
        raise LeftAlone(f"a link leads away from the repository's files, to {target}")
    return target


def read(target: Path) -> bytes | None:
    try:
        status = target.stat()
        if not stat.S_ISREG(status.st_mode):
            raise LeftAlone("it is not a file")
        if status.st_size > MAX_FILE_BYTES:
            raise LeftAlone(f"it is larger than {MAX_FILE_BYTES // 2**20} MB")
        return target.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise LeftAlone(f"it cannot be read ({error.strerror})") from error


def decode(data: bytes | None) -> str:
    """Decode a file. Bytes that are not UTF-8, as in an old editor's comment, pass through."""
    encoding = exact_encoding(data or b"")
    try:
        return (data or b"").decode(encoding, "surrogateescape").removeprefix(_MARK)
    except UnicodeDecodeError as error:
        raise LeftAlone(f"it is not valid {encoding}") from error


def encode(text: str, *, like: bytes | None) -> bytes:
    """Encode as another file is, with its byte order mark if it has one."""
    encoding = exact_encoding(like or b"")
    mark = _MARK if (like or b"").startswith(_MARK.encode(encoding)) else ""
    return (mark + text).encode(encoding, "surrogateescape")


def newline_of(text: str) -> str:
    return next((ending for ending in ("\r\n", "\n", "\r") if ending in text), "\n")


def write(target: Path, data: bytes) -> None:
    """Replace the file in one step, since a running client may read it at any moment."""
    target.parent.mkdir(parents=True, exist_ok=True)
    rewrite(target, data)


def delete(target: Path, *, base: Path) -> None:
    """Delete the file, and the folders that this leaves empty."""
    target.unlink(missing_ok=True)
    with suppress(OSError):
        for folder in target.relative_to(base.resolve()).parents[:-1]:
            (base / folder).rmdir()
