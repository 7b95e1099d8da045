"""Every memory that a log has ever held, so that an import repeats and undoes nothing."""

from datetime import datetime
from functools import cached_property

from lorebus.domain.expiry import is_live
from lorebus.domain.ids import original_id
from lorebus.domain.state import MemoryState
from lorebus.memory.workspace import Workspace
from lorebus.node_api.questions.lookup import ListMemories


class KnownMemories:
    def __init__(self, memories: list[MemoryState], now: datetime) -> None:
        self.memories, self._now = memories, now
        self._by_id = {id: each for each in memories for id in (original_id(each.id), each.id)}

    @classmethod
    async def of(cls, workspace: Workspace) -> "KnownMemories":
        now = workspace.now()
        entries = await workspace.view.ask(ListMemories(workspace.repo, now, live_only=False))
        return cls([each.memory for each in entries], now)

    def memory(self, memory_id: str) -> MemoryState | None:
        return self._by_id.get(memory_id)

    def has_id(self, given: str) -> bool:
        """Return whether any event has this id. The log would drop a new memory that took it."""
        return given in self._ids

    def saying(self, key: str) -> MemoryState | None:
        return self._live.get(key)

    def turned_down(self, key: str) -> MemoryState | None:
        """Return the memory that said this, and was forgotten or corrected."""
        return None if key in self._live else self._dropped.get(key)

    @cached_property
    def _ids(self) -> set[str]:
        revisions = (revision for memory in self.memories for revision in memory.revisions)
        named = (id for r in revisions for id in (r.id, *r.aliases, *(e.id for e in r.evidence)))
        return {*self._by_id, *(id for each in named for id in (each, original_id(each)))}

    @cached_property
    def _live(self) -> dict[str, MemoryState]:
        pairs = ((memory, revision) for memory in self.memories for revision in memory.revisions)
        return {r.text_key: m for m, r in pairs if is_live(m, r, self._now)}

    @cached_property
    def _dropped(self) -> dict[str, MemoryState]:
        pairs = ((memory, revision) for memory in self.memories for revision in memory.revisions)
        return {r.text_key: m for m, r in pairs if m.forgotten or r.retired}
