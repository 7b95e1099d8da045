"""Ids that derive from what they name, so that two writers arrive at the same one."""

import hashlib
import unicodedata
from collections.abc import Iterable

ID_CHARS = 20


def derived_id(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:ID_CHARS]


def conflict_id(one_revision_id: str, other_revision_id: str) -> str:
    return derived_id("conflict", *sorted((one_revision_id, other_revision_id)))


def text_key(fact: str, paths: Iterable[str]) -> str:
    """Equal for identical text about the same files. Case and signs count; spacing does not."""
    return derived_id(" ".join(unicodedata.normalize("NFC", fact).split()), *sorted(set(paths)))
