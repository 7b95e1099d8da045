"""Large outputs, put away behind a pointer. A file is one line of JSON, then the cleaned text."""

import codecs
import io
import re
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
from lorebus.language.secrets import mask_secrets
from lorebus.working.storage import LIFETIMES, OUTPUT, WorkingFiles, delete, sweep

# More than the longest secret, which is a private key.
REACH_CHARS = 8_192
PIECE_CHARS = 2**18

_TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\a\x1b\n]{0,2000}(?:\a|\x1b\\)|\([0B])"
)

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


# Text as working memory keeps it: no secrets, and no terminal codes that could hide one.


def cleaned(text: str) -> str:
    """Every line stays where it was."""
    return mask_secrets(_without_codes(text))


def checked(field: str, text: str, most_chars: int) -> str:
    if len(text) > most_chars:
        raise Refused(
            f"The {field} has {len(text):,} characters; the limit is {most_chars:,}.\n"
            "Shorten it, or offload it and keep the pointer."
        )
    return cleaned(text.replace("\r\n", "\n")).strip()


def cleaned_pieces(blocks: Iterable[str]) -> Iterator[str]:
    """Clean a stream of any length, in memory that does not grow with it."""
    waiting = ""
    for block in blocks:
        waiting = _without_codes(waiting + block)
        if len(waiting) >= PIECE_CHARS:
            cut = _safe_cut(waiting)
            yield mask_secrets(waiting[:cut])
            waiting = waiting[cut:]
    yield mask_secrets(waiting)


def _safe_cut(text: str) -> int:
    """A place near the end that splits no secret, and parts none from its name."""
    for near in range(len(text) - REACH_CHARS, 2 * REACH_CHARS, -REACH_CHARS // 4):
        breaks = (text.rfind(sign, near - REACH_CHARS // 4, near) + 1 for sign in "\n ,")
        cut = next(filter(None, breaks), near)
        before, after = text[cut - REACH_CHARS : cut], text[cut : cut + REACH_CHARS]
        if mask_secrets(before) + mask_secrets(after) == mask_secrets(before + after):
            return cut
    return len(text) - REACH_CHARS


def _without_codes(text: str) -> str:
    text = text.replace("\0", "").encode(errors="replace").decode()
    return _TERMINAL_CODE.sub("", text) if "\x1b" in text else text


class Offloaded(msgspec.Struct, frozen=True, kw_only=True):
    pointer: str
    label: str
    lines: int
    bytes: int
    agent: str
    created_at: datetime
    expires_at: datetime


class TooLarge(Refused):
    def __init__(self) -> None:
        super().__init__(
            f"The output is larger than {MAX_OUTPUT_BYTES // 10**6} MB, so none of it was kept.\n"
            "Offload a part of it, such as its end with `tail`."
        )


def write_output(
    shelf: WorkingFiles, owner: str, agent: str, source: Source, label: str
) -> Offloaded:
    label = " ".join(checked("label", label, MAX_LABEL_CHARS).split())
    pointer = f"out-{secrets.token_hex(POINTER_BYTES)}"
    with shelf.writing(owner, OUTPUT, pointer) as file:
        file.seek(HEADER_BYTES)
        lines = _copy(cleaned_pieces(_decoded(_blocks(source))), file)
        kept = Offloaded(
            pointer=pointer,
            label=label,
            lines=lines,
            bytes=file.tell() - HEADER_BYTES,
            agent=agent[: MAX_LABEL_CHARS // 2],
            created_at=shelf.now(),
            expires_at=shelf.now() + LIFETIMES[OUTPUT],
        )
        file.seek(0)
        file.write(msgspec.json.encode(kept).ljust(HEADER_BYTES - 1) + b"\n")
    sweep(shelf.home, shelf.now())
    _make_room(shelf.home, sparing=pointer)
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
    """Return the number of lines."""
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
            raise TooLarge
        while block := file.read(BLOCK_BYTES):
            if (size := size + len(block)) > MAX_OUTPUT_BYTES:
                raise TooLarge
            yield block
    except OSError as error:
        raise Refused(f"The output cannot be read: {error}.\nNone of it was kept.") from error


def _remaining_bytes(file: IO[bytes]) -> int:
    """Zero where only reading can tell."""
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
    """The oldest go first, whichever repository they are of."""
    outputs = []
    for path in home.working.glob(f"*/*/*.{OUTPUT}"):
        with suppress(OSError):
            found = path.stat()
            outputs.append((path.stem == sparing, found.st_mtime, found.st_size, path))
    total = 0
    for _, _, size, path in sorted(outputs, reverse=True):
        if (total := total + size) > MAX_TOTAL_BYTES:
            delete([path])
