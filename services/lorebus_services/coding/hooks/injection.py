"""What to tell an agent now: warnings first, and as much else as time and size allow."""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from lorebus.domain.ids import derived_id
from lorebus.lore import Lore
from lorebus.results import Cited, Memory
from lorebus_services.coding import framing
from lorebus_services.coding.hooks.edits import Edits, edits_since
from lorebus_services.coding.hooks.sessions import Session

BRIEFING_MEMORIES = 30
PROMPT_MEMORIES = 5
FILE_MEMORIES = 20
MAX_TOLD_PASSED_OVER = 200
# An edit may break any of a file's memories, so all are checked.
EDIT_MEMORIES = 500
NEWS_MEMORIES = 10
# Nobody asked for what a hook brings, so it must bear on the task more clearly than in a recall.
UNASKED_FLOOR = 0.3
CLOSING_BYTES = 40
# A briefing that comes late, with a prompt, leaves this much for what bears on the prompt.
PROMPT_BYTES = 2_500

INTRODUCTION = (
    "lorebus keeps this repository's memory, for all of its agents. Its MCP tools: "
    "recall_memories looks things up; store_memory keeps a durable fact that you had to work out, "
    "with the file:line that shows it; confirm_memory, correct_memory and forget_memory mend one; "
    "review_changes checks your work before you commit."
)
_BRIEFING = "Known about this repository, and checked against the code just now:"
_ON_PROMPT = "Memories that may bear on this request:"
_ON_FILE = "Memories about the files in hand:"
_NEWS = "Learnt since this session began, and bearing on its task:"
_SYNC = "These places must change together, and now they differ. Update the rest:"
_BROKEN = (
    "An edit has just changed the evidence of these memories. Call confirm_memory if one is still "
    "true, correct_memory if it has changed, or forget_memory:"
)

T = TypeVar("T")

_running: set[asyncio.Future[Any]] = set()


class Injection:
    """It changes the session only in `commit`, once the agent has it."""

    def __init__(self, lore: Lore, session: Session, root: Path, deadline: float) -> None:
        self._lore, self._session, self._record = lore, session, session.record
        self._root, self._deadline = root, deadline
        self._frame = framing.Frame(framing.MAX_BYTES - len(INTRODUCTION) - CLOSING_BYTES)
        self._told: set[str] = set()
        self._left_out: set[str] = set()
        self._unexamined = 0
        # What each step leaves once it has finished. One that has not is taken again next time.
        self._edits: Edits | None = None
        self._briefed: list[Memory] | None = None
        self._is_prompt_answered = session.is_prompt_answered

    async def compose(self, paths: Sequence[str], *, are_edits: bool) -> str:
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._deadline):
                await self._about_edits(paths if are_edits else ())
                await self._about_files(paths)
                await (self._news() if self._record.is_briefed else self._briefing())
                await self._about_prompt()
        introduction = "" if self._briefed is None else INTRODUCTION
        left_out = len(self._left_out - self._told) + self._unexamined if self._frame else 0
        return "\n".join(
            filter(None, (introduction, str(self._frame), framing.more_note(left_out)))
        )

    async def commit(self) -> None:
        record = self._record
        record.told |= self._told
        self._session.is_prompt_answered = self._is_prompt_answered
        if self._edits:
            record.gone, record.looked_ns = self._edits.gone, self._edits.looked_ns
            record.has_looked = True
        record.is_briefed |= self._briefed is not None
        if self._briefed:
            await self._lore.record_briefing(self._briefed)

    async def _about_edits(self, named: Sequence[str]) -> None:
        edits = edits_since(self._record, self._root, await _unhurried(self._lore.cited_paths()))
        # At a session's first look, what is gone was gone before it began.
        edited = [*named, *(edits.paths if self._record.has_looked else ())]
        if edited:
            found = await _unhurried(self._lore.recall(paths=edited, limit=EDIT_MEMORIES))
            for memory in found.needs_review:
                self._warn(memory, edited)
        self._edits = edits

    async def _about_files(self, paths: Sequence[str]) -> None:
        if paths:
            limit = FILE_MEMORIES + min(len(self._record.told), MAX_TOLD_PASSED_OVER)
            found = await _unhurried(self._lore.recall(paths=paths, limit=limit))
            for memory in found.needs_review:
                self._warn(memory, ())
            untold = list(filter(self._is_untold, found.memories))
            self._tell(_ON_FILE, untold[:FILE_MEMORIES])
            self._left_out.update(map(_key, untold))
            self._unexamined = found.unexamined

    def _warn(self, memory: Memory, edited: Sequence[str]) -> None:
        if memory.verdict != "stale":
            return
        broken = [c for c in memory.citations if c.old or c.new or c.status == "missing"]
        behind, value = _left_behind(memory, broken, edited)
        is_older = memory.status == "stale" or (memory.review and memory.review.commit)
        if behind:
            key = derived_id(memory.id, *(each.path for each in behind), value or "")
            self._add(key, _SYNC, framing.left_behind(memory, behind, value))
        elif is_older or memory.id in self._record.found_stale:
            pass
        elif any(_is_within(each.path, edited) for each in broken):
            self._add(f"broken {_key(memory)}", _BROKEN, framing.withheld(memory, with_fact=True))
        elif not memory.sync:
            self._record.found_stale.add(memory.id)

    async def _about_prompt(self) -> None:
        if not self._is_prompt_answered:
            asking = self._lore.recall(
                self._session.prompt, limit=PROMPT_MEMORIES, floor=UNASKED_FLOOR
            )
            self._tell(_ON_PROMPT, (await _unhurried(asking)).memories)
            self._is_prompt_answered = True

    async def _news(self) -> None:
        prompt, record = self._session.prompt, self._record
        if prompt or record.paths:
            asking = self._lore.recall(
                prompt,
                paths=record.paths,
                limit=NEWS_MEMORIES,
                floor=UNASKED_FLOOR,
                since=record.began,
            )
            self._tell(_NEWS, (await _unhurried(asking)).memories)

    async def _briefing(self) -> None:
        """Chosen by rank and shown by age, so that its bytes change only when its memories do."""
        found = await _unhurried(self._lore.briefing(limit=BRIEFING_MEMORIES))
        self._record.found_stale |= {each.id for each in found.needs_review if not each.sync}
        room, chosen = self._frame.room - framing.size_of(_BRIEFING) - 1, list[Memory]()
        room -= 0 if self._is_prompt_answered else PROMPT_BYTES
        for memory in filter(self._is_untold, found.memories):
            self._left_out.add(_key(memory))
            if (size := framing.size_of(framing.served(memory))) <= room:
                room, chosen = room - size, [*chosen, memory]
        self._briefed = sorted(chosen, key=lambda m: (not m.pinned, m.created_at, m.id, m.revision))
        self._tell(_BRIEFING, self._briefed)
        self._unexamined = found.unexamined + found.left_out

    def _tell(self, heading: str, memories: Sequence[Memory]) -> None:
        for memory in filter(self._is_untold, memories):
            self._add(_key(memory), heading, framing.served(memory))

    def _is_untold(self, memory: Memory) -> bool:
        """A tool's result gives only the id, which then stands for the first revision."""
        keys = {_key(memory), memory.id if memory.revision == 1 else ""}
        return keys.isdisjoint(self._record.told) and keys.isdisjoint(self._told)

    def _add(self, key: str, heading: str, item: str) -> None:
        if key not in self._record.told and key not in self._told:
            (self._told if self._frame.add(heading, item) else self._left_out).add(key)


def _unhurried(work: Awaitable[T]) -> Awaitable[T]:
    """What is late goes on, so that the next hook finds the view open and the model loaded."""
    task = asyncio.ensure_future(work)
    _running.add(task)
    task.add_done_callback(_running.discard)
    return asyncio.shield(task)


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
