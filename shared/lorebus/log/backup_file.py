"""A backup: JSON Lines that any version of the server can be filled from, and any program can read.

The first line names the format and the repository. Each further one is an event, with its author
and its time. The last has their number, and the SHA-256 of all lines before it, each ended by LF.
"""

import codecs
import gzip
import hashlib
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Annotated, TypeVar, cast

import msgspec

from lorebus.base.files import replacing
from lorebus.errors import Refused, Unavailable

FORMAT = "lorebus-backup"
VERSION = 1
MAX_LINE_BYTES = 16 * 2**20
GZIP_LEVEL = 3
PROBE_BYTES = 4_096

T = TypeVar("T")


class Header(msgspec.Struct, frozen=True):
    format: str
    version: int
    repo: str


class Row(msgspec.Struct, frozen=True):
    author: Annotated[str, msgspec.Meta(pattern=r"^[^\s.]{1,256}$(?!\n)")]
    recorded_ns: Annotated[int, msgspec.Meta(gt=0, le=2**63 - 1)]
    event: msgspec.Raw


class Trailer(msgspec.Struct, frozen=True):
    events: int
    sha256: str


class Damaged(Refused):
    def __init__(self, path: Path, what: str) -> None:
        super().__init__(f"{path} {what}. Nothing was restored.\nUse another copy of the backup.")


class Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self.events = 0
        self._file, self._sum = file, hashlib.sha256()

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self.write(row)
            self.events += 1

    def write(self, line: Header | Row | Trailer) -> None:
        # In valid JSON, a line break is only ever space between two tokens.
        data = msgspec.json.encode(line).replace(b"\n", b" ").replace(b"\r", b" ") + b"\n"
        self._sum.update(data)
        self._file.write(data)

    def end(self) -> None:
        self.write(Trailer(self.events, self._sum.hexdigest()))


@contextmanager
def writing(path: Path, repo: str) -> Iterator[Writer]:
    """Open a backup to write.

    An older file of that name stays until the new one is whole. `.gz` compresses.
    """
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113
        raise Refused(f"{path} is no plain file.\nName a file to write.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file, _packing(file, path) as packed:
            writer = Writer(cast(IO[bytes], packed))
            writer.write(Header(FORMAT, VERSION, repo))
            yield writer
            writer.end()
    except OSError as error:
        raise Unavailable(
            f"Cannot write {path}: {error.strerror}.\nChoose another place."
        ) from error


def _packing(file: IO[bytes], path: Path) -> AbstractContextManager[object]:
    return gzip.GzipFile("", "wb", GZIP_LEVEL, file) if path.suffix == ".gz" else nullcontext(file)


def is_backup(data: bytes) -> bool:
    """Tell a backup by its first bytes, packed or not, so that its size does not matter."""
    start = data[:PROBE_BYTES]
    with suppress(zlib.error):
        start = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(start, PROBE_BYTES)  # As gzip.
    return start.removeprefix(codecs.BOM_UTF8).startswith(f'{{"format":"{FORMAT}"'.encode())


def header_of(path: Path) -> Header:
    try:
        header = msgspec.json.decode(next(_lines(path), b""), type=Header)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        header = None
    if header is None or header.format != FORMAT:
        raise Refused(f"{path} is no lorebus backup.\nAn export is read by `lorebus import`.")
    if header.version > VERSION:
        raise Refused(f"{path} was written by a later lorebus.\nUpgrade, then restore it.")
    return header


def rows_of(path: Path) -> Iterator[Row]:
    """Yield a backup's rows. The checksum comes last, so read them all once before any use."""
    total, count, lines = hashlib.sha256(), 0, _lines(path)
    total.update(next(lines, b"") + b"\n")
    line = next(lines, b"")
    for following in lines:
        total.update(line + b"\n")
        count += 1
        yield _decoded(line, Row, Damaged(path, f"is damaged at its event {count:,}"))
        line = following
    trailer = _decoded(line, Trailer, Damaged(path, "is cut short"))
    if trailer != Trailer(count, total.hexdigest()):
        raise Damaged(path, "does not match its checksum")


def _decoded(line: bytes, kind: type[T], otherwise: Damaged) -> T:
    try:
        return msgspec.json.decode(line, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise otherwise from None


def _lines(path: Path) -> Iterator[bytes]:
    """Yield its lines, whatever git or an editor did to their endings."""
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            while line := file.readline(MAX_LINE_BYTES):
                if len(line) == MAX_LINE_BYTES:
                    raise Damaged(path, "has a line that no event could fill")
                if line := line.removeprefix(codecs.BOM_UTF8).strip():
                    yield line
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise Damaged(path, "cannot be unpacked") from None
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.\nCheck its path.") from error
