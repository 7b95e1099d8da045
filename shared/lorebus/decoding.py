"""Read the bytes of a file as editors and shells save it."""

import codecs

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
