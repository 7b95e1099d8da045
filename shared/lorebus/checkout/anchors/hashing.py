"""The hashes that anchors keep. They are stored, so none may change within an anchor version."""

from collections.abc import Iterable
from hashlib import blake2b
from itertools import pairwise
from zlib import crc32

_WORD_BYTES = b"abcdefghijklmnopqrstuvwxyz0123456789_\n" + bytes(range(128, 256))
_SHORT_BITS = 0xFFFFFF
# Digits sort before all other bytes of a word.
_LAST_DIGIT = ord("9")
_ONLY_WORDS = bytes(b if b in _WORD_BYTES else 32 for b in bytes(range(256)).lower())


def only_word_bytes(data: bytes) -> bytes:
    """Fold ASCII case and turn punctuation into spaces; lines stay as they are."""
    return data.translate(_ONLY_WORDS)


def only_words(text: str) -> str:
    return only_word_bytes(text.encode(errors="replace")).decode()


def words_of(text: str) -> list[str]:
    return only_words(text).split()


def short_hash(text: str) -> int:
    """For evidence that is weighed, where a rare collision costs little."""
    return crc32(text.encode(errors="replace")) & _SHORT_BITS


def short_hashes(words: Iterable[bytes]) -> set[int]:
    return {code & _SHORT_BITS for code in map(crc32, words)}


def hash_words(words: Iterable[str]) -> int:
    return short_hash(" ".join(words))


def hash_pairs(text: str) -> list[int]:
    """`hash_words` of each two words in a row, without the numbers. A file has thousands."""
    if text.isascii():
        words = [word for word in only_word_bytes(text.encode()).split() if word[0] > _LAST_DIGIT]
    else:
        words = [word.encode() for word in words_of(text) if not word[0].isdigit()]
    return [pair & _SHORT_BITS for pair in map(crc32, map(b" ".join, pairwise(words)))]


def digest(tokens: Iterable[str]) -> str:
    """For evidence that decides."""
    return blake2b("\n".join(tokens).encode(errors="replace"), digest_size=6).hexdigest()
