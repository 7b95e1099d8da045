"""Read the bytes of a file as editors and shells save it."""

import codecs
import re
from typing import cast

# Which of the first four bytes are zero, in UTF-16 that has no byte order mark.
_UNMARKED: dict[tuple[bool, ...], str] = {
    (False, True, False, True): "utf-16-le",
    (True, False, True, False): "utf-16-be",
}


def encoding_of(start: bytes) -> str:
    """By a file's first bytes. The codec that it names drops a byte order mark."""
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return _UNMARKED.get(tuple(byte == 0 for byte in start[:4]), "utf-8-sig")


def as_text(data: bytes) -> str:
    """What does not decode is replaced."""
    return data.decode(encoding_of(data), errors="replace")


# Numbers with their nouns.


def count(number: int, one: str) -> str:
    many = one.removesuffix("y") + "ies" if one.endswith("ry") else one + "s"
    return f"{number:,} {one if number == 1 else many}"


# Patterns that are compiled on first use.
#
# Compiling them all would take a quarter of a command's time, and it needs only a few.


class _Deferred:
    def __init__(self, source: str, flags: int) -> None:
        self.pattern = source
        self._flags = flags

    def __getattr__(self, name: str) -> object:
        found = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, found)
        return found


def pattern(source: str, flags: int = re.NOFLAG) -> re.Pattern[str]:
    return cast(re.Pattern[str], _Deferred(source, flags))
