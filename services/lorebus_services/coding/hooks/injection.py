"""What to tell an agent now: warnings first, then what bears on its task, then a briefing."""

from collections.abc import Sequence

from lorebus.domain.ids import derived_id
from lorebus.lore import Lore
from lorebus.results import Cited, Memory
from lorebus_services.coding import framing
from lorebus_services.coding.hooks.sessions import Session

BRIEFING_MEMORIES = 30
PROMPT_MEMORIES = 5
READ_MEMORIES = 20
# An edit may break any of a file's memories, so all are checked.
EDIT_MEMORIES = 500
NEWS_MEMORIES = 10
# Nobody asked for what a hook brings, so it must bear on the task more clearly than in a recall.
UNASKED_FLOOR = 0.3
CLOSING_BYTES = 40

INTRODUCTION = (
    "lorebus keeps this repository's memory, for all of its agents. Its MCP tools: "
    "recall_memories looks things up; store_memory keeps a durable fact that you had to work out, "
    "with the file:line that shows it; confirm_memory, correct_memory and forget_memory mend one; "
    "review_changes checks your work before you commit."
)
_BRIEFING = "Known about this repository, and checked against the code just now:"
_ON_PROMPT = "Memories that may bear on this request:"
_ON_FILE = "Memories about the files in hand:"
_NEWS = "What other agents have learnt since this session began:"
_SYNC = "These places must change together, and now they differ. Update the rest:"
_BROKEN = (
    "Your edit changed the evidence of these memories. Call confirm_memory if one is still true, "
    "correct_memory if it has changed, or forget_memory:"
)


class Injection:
    """It changes the session only in `commit`, once the agent has it."""

    def __init__(self, lore: Lore, session: Session) -> None:
        self._lore, self._session, self._record = lore, session, session.record
        self._introduction = "" if self._record.is_briefed else INTRODUCTION
        self._frame = framing.Frame(framing.MAX_BYTES - len(self._introduction) - CLOSING_BYTES)
        self._told: set[str] = set()
        self._briefed: list[Memory] = []
        self._left_out = 0

    async def compose(self, paths: Sequence[str], *, are_edits: bool) -> str:
        if paths:
            await self._about_files(paths, are_edits=are_edits)
        if not self._session.is_prompt_answered:
            await self._about_prompt()
        if self._record.is_briefed:
            await self._news()
        else:
            await self._briefing()
        parts = (self._introduction, str(self._frame), framing.more_note(self._left_out))
        return "\n".join(filter(None, parts))

    async def commit(self) -> None:
        self._record.told |= self._told
        self._record.is_briefed = self._session.is_prompt_answered = True
        if self._briefed:
            await self._lore.record_briefing(self._briefed)

    async def _about_files(self, paths: Sequence[str], *, are_edits: bool) -> None:
        found = await self._lore.recall(
            paths=paths, limit=EDIT_MEMORIES if are_edits else READ_MEMORIES
        )
        for memory in found.needs_review:
            self._warn(memory, paths if are_edits else ())
        self._tell(_ON_FILE, found.memories[:READ_MEMORIES])

    def _warn(self, memory: Memory, edited: Sequence[str]) -> None:
        broken = [
            each for each in memory.citations if each.old or each.new or each.status == "missing"
        ]
        if memory.verdict != "stale":
            return
        behind, value = _left_behind(memory, broken, edited)
        is_older = memory.status == "stale" or (memory.review and memory.review.commit)
        is_new = not (is_older or memory.id in self._record.found_stale)
        if behind:
            key = derived_id(memory.id, *(each.path for each in behind), value or "")
            self._add(key, _SYNC, framing.left_behind(memory, behind, value))
        elif is_new and any(_is_within(each.path, edited) for each in broken):
            key = f"broken {memory.id} {memory.revision}"
            self._add(key, _BROKEN, framing.withheld(memory, with_fact=True))
        elif not (edited or memory.sync):
            self._record.found_stale.add(memory.id)

    async def _about_prompt(self) -> None:
        found = await self._lore.recall(
            self._session.prompt, limit=PROMPT_MEMORIES, floor=UNASKED_FLOOR
        )
        self._tell(_ON_PROMPT, found.memories)

    async def _news(self) -> None:
        if self._session.prompt or self._record.paths:
            found = await self._lore.recall(
                self._session.prompt,
                paths=self._record.paths,
                limit=NEWS_MEMORIES,
                floor=UNASKED_FLOOR,
                since=self._record.began,
            )
            self._tell(_NEWS, found.memories)

    async def _briefing(self) -> None:
        """Chosen by rank and shown by age, so that its bytes change only when its memories do."""
        found = await self._lore.recall(limit=BRIEFING_MEMORIES)
        self._record.found_stale |= {each.id for each in found.needs_review if not each.sync}
        room, chosen = self._frame.room - framing.size_of(_BRIEFING) - 1, list[Memory]()
        for memory in (each for each in found.memories if self._is_untold(each)):
            if (size := framing.size_of(framing.served(memory))) <= room:
                room, chosen = room - size, [*chosen, memory]
        self._briefed = sorted(chosen, key=lambda m: (not m.pinned, m.created_at, m.id, m.revision))
        self._tell(_BRIEFING, self._briefed)
        self._left_out = (
            found.unexamined + found.left_out + sum(map(self._is_untold, found.memories))
        )

    def _tell(self, heading: str, memories: Sequence[Memory]) -> None:
        for memory in filter(self._is_untold, memories):
            self._add(_key(memory), heading, framing.served(memory))

    def _is_untold(self, memory: Memory) -> bool:
        """A tool's result gives only the id, which then stands for the first revision."""
        keys = {_key(memory), memory.id if memory.revision == 1 else ""}
        return keys.isdisjoint(self._record.told) and keys.isdisjoint(self._told)

    def _add(self, key: str, heading: str, item: str) -> None:
        if key not in self._record.told and self._frame.add(heading, item):
            self._told.add(key)


def _key(memory: Memory) -> str:
    return f"{memory.id} {memory.revision}"


def _is_within(cited: str, paths: Sequence[str]) -> bool:
    return any(f"{path}/".startswith(f"{cited}/") for path in paths)


def _left_behind(
    memory: Memory, broken: list[Cited], edited: Sequence[str]
) -> tuple[list[Cited], str | None]:
    """The places of a sync rule that have not followed, and the value that they should have."""
    if not memory.sync:
        return [], None
    changed = [each for each in broken if each.old != each.new]
    if len({each.value for each in memory.citations} - {None}) > 1:
        lead = min(changed or broken, key=lambda each: each.path not in edited)
        return [each for each in memory.citations if each.value != lead.value], lead.value
    if any(each.value for each in memory.citations) or not any(c.path in edited for c in changed):
        return [], None
    return [each for each in memory.citations if each not in changed], None
