"""Large outputs, put away behind a pointer. A file is one line of JSON, then the cleaned text."""

import codecs
import io
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO

import msgspec

from lorebus.base.home import Home
from lorebus.base.text import encoding_of
from lorebus.errors import Refused
from lorebus.working.clean_text import checked, cleaned_pieces
from lorebus.working.storage import LIFETIMES, OUTPUT, WorkingFiles, delete, sweep

MAX_OUTPUT_BYTES = 50 * 10**6
MAX_TOTAL_BYTES = 500 * 10**6
MAX_LABEL_CHARS = 200
POINTER_BYTES = 6
BLOCK_BYTES = 2**16
# The header is written last, into room that was left for it.
HEADER_BYTES = 2_048
# A text in a legacy Western encoding has far fewer undecodable bytes than this.
MAX_UNDECODABLE_SHARE = 0.25
# The share is of at least so many, so that a few accented words pass.
MIN_SAMPLE_CHARS = 200

Source = str | bytes | IO[bytes]


class Offloaded(msgspec.Struct, frozen=True, kw_only=True):
    pointer: str
    label: str
    lines: int
    bytes: int
    agent: str
    created_at: datetime
    expires_at: datetime


class OutputTooLarge(Refused):
    def __init__(self) -> None:
        super().__init__(
            f"The output is larger than {MAX_OUTPUT_BYTES // 10**6} MB, so none of it was kept.\n"
            "Offload a part of it, such as its end with `tail`."
        )


def write_output(
    files: WorkingFiles, owner: str, agent: str, source: Source, label: str
) -> Offloaded:
    label = " ".join(checked("label", label, MAX_LABEL_CHARS).split())
    pointer = f"out-{secrets.token_hex(POINTER_BYTES)}"
    with files.writing(owner, OUTPUT, pointer) as file:
        file.seek(HEADER_BYTES)
        lines = _copy(cleaned_pieces(_decoded(_blocks(source))), file)
        kept = Offloaded(
            pointer=pointer,
            label=label,
            lines=lines,
            bytes=file.tell() - HEADER_BYTES,
            agent=agent[: MAX_LABEL_CHARS // 2],
            created_at=files.now(),
            expires_at=files.now() + LIFETIMES[OUTPUT],
        )
        file.seek(0)
        file.write(msgspec.json.encode(kept).ljust(HEADER_BYTES - 1) + b"\n")
    sweep(files.home, files.now())
    _make_room(files.home, sparing=pointer)
    return kept


def headers_of(paths: Iterable[Path]) -> Iterator[Offloaded]:
    for path in paths:
        with suppress(OSError, ValueError, msgspec.DecodeError), path.open("rb") as file:
            yield msgspec.json.decode(file.read(HEADER_BYTES), type=Offloaded)


def lines_of(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        file.seek(HEADER_BYTES)
        yield from (line.decode(errors="replace").removesuffix("\n") for line in file)


def _copy(pieces: Iterable[str], file: IO[bytes]) -> int:
    """Write the pieces, and return the number of lines."""
    breaks, last = 0, ""
    for piece in filter(None, pieces):
        file.write(piece.encode())
        breaks, last = breaks + piece.count("\n"), piece[-1]
    if not last:
        raise Refused("There is no output to keep.\nTo catch a command's errors too, add 2>&1.")
    return breaks + (last != "\n")


def _blocks(source: Source) -> Iterator[bytes]:
    source = source.encode(errors="replace") if isinstance(source, str) else source
    file, size = io.BytesIO(source) if isinstance(source, bytes) else source, 0
    try:
        if _remaining_bytes(file) > MAX_OUTPUT_BYTES:
            raise OutputTooLarge
        while block := file.read(BLOCK_BYTES):
            if (size := size + len(block)) > MAX_OUTPUT_BYTES:
                raise OutputTooLarge
            yield block
    except OSError as error:
        raise Refused(f"The output cannot be read: {error}.\nNone of it was kept.") from error


def _remaining_bytes(file: IO[bytes]) -> int:
    """Return how much is left to read, or zero where only reading can tell."""
    with suppress(OSError):
        here, end = file.tell(), file.seek(0, io.SEEK_END)
        file.seek(here)
        return end - here
    return 0


def _decoded(blocks: Iterator[bytes]) -> Iterator[str]:
    first = next(blocks, b"")
    plain = codecs.getincrementaldecoder(encoding_of(first))("replace")
    decoder = io.IncrementalNewlineDecoder(plain, translate=True)
    text = decoder.decode(first)
    if text.count("\ufffd") > MAX_UNDECODABLE_SHARE * max(len(text), MIN_SAMPLE_CHARS):
        raise Refused("That is no text in UTF-8 or UTF-16.\nUnpack or convert it first.")
    yield text
    yield from map(decoder.decode, blocks)
    yield decoder.decode(b"", final=True)


def _make_room(home: Home, *, sparing: str) -> None:
    """Delete the oldest outputs that exceed the total, whichever repository they are of."""
    outputs = []
    for path in home.working.glob(f"*/*/*.{OUTPUT}"):
        with suppress(OSError):
            found = path.stat()
            outputs.append((path.stem == sparing, found.st_mtime, found.st_size, path))
    total = 0
    for _, _, size, path in sorted(outputs, reverse=True):
        if (total := total + size) > MAX_TOTAL_BYTES:
            delete([path])
