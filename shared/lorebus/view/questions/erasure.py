"""Questions about what is to be erased, and what was."""

import msgspec

from lorebus.domain.retractions import Retractions
from lorebus.domain.state import MemoryState
from lorebus.view.questions.asking import Question


class Doomed(Question[list[MemoryState]], frozen=True, tag="doomed"):
    """What must go with a memory: those merged with it, and all others that say the same."""

    repo: str
    memory_id: str


class Tombstones(Question[Retractions], frozen=True, tag="tombstones"):
    repo: str


class Erasures(msgspec.Struct, frozen=True):
    memory_ids: list[str]
    # Messages of theirs that the stream may still hold.
    pending: int


class Sweep(Question[Erasures], frozen=True, tag="sweep"):
    """Remove now, and not within seconds, all that this machine can of what was erased."""

    repo: str
