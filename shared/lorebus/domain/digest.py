"""A fingerprint of the surviving state: no sequence numbers, counts or caches."""

import hashlib
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from lorebus.domain.state import Conflict, MemoryState


def digest(memories: Iterable[MemoryState], conflicts: Iterable[Conflict]) -> str:
    total = hashlib.sha256()
    for memory in sorted(memories, key=lambda each: each.id):
        revisions = tuple(replace(each, uses=0) for each in memory.revisions)
        total.update(msgspec.json.encode(replace(memory, revisions=revisions, ordinal=0)))
    for conflict in sorted(conflicts, key=lambda each: each.id):
        total.update(msgspec.json.encode(conflict))
    return total.hexdigest()
