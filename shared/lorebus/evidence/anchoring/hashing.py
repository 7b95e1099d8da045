"""The hashes that anchors keep. They are stored, so none may change within an anchor version."""

from collections.abc import Iterable
from hashlib import blake2b
from zlib import crc32

_WORD_BYTES = b"abcdefghijklmnopqrstuvwxyz0123456789_\n" + bytes(range(128, 256))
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
    return crc32(text.encode(errors="replace")) & 0xFFFFFF


def hash_words(words: Iterable[str]) -> int:
    return short_hash(" ".join(words))


def digest(tokens: Iterable[str]) -> str:
    """For evidence that decides."""
    return blake2b("\n".join(tokens).encode(errors="replace"), digest_size=6).hexdigest()
