"""A fingerprint of the surviving state: no sequence numbers, counts or caches."""

import hashlib
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from lorebus.domain.state import Conflict, MemoryState


def digest(memories: Iterable[MemoryState], conflicts: Iterable[Conflict]) -> str:
    parts = [*map(_without_counts, memories), *map(_hashed, conflicts)]
    return hashlib.sha256(b"".join(sorted(parts))).hexdigest()


def _without_counts(memory: MemoryState) -> bytes:
    revisions = tuple(replace(each, uses=0) for each in memory.revisions)
    return _hashed(replace(memory, revisions=revisions, ordinal=0))


def _hashed(state: MemoryState | Conflict) -> bytes:
    return hashlib.sha256(msgspec.json.encode(state)).digest()
