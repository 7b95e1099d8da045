"""What to tell an agent now: warnings first, and as much else as time and size allow.

These are a hook's steps. `message.py` holds the text, `briefing.py` chooses a session's first
memories, and `review_queue.py` those that need a look.
"""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from lorebus.base.settings import Settings
from lorebus.checkout.edit_watch import CLOCK_TICK_NS
from lorebus.domain.state import INSTRUCTION
from lorebus.errors import LorebusError
from lorebus.hook_lore import HookLore
from lorebus.node_api.questions.search import ONLY_ENGLISH
from lorebus.results import Forgotten, Memory, Recalled
from lorebus_services.agents import framing, working_context
from lorebus_services.agents.hooks.briefing import (
    BRIEFING_MEMORIES,
    BYTES_PER_TOKEN,
    INTRODUCTION,
    Briefing,
)
from lorebus_services.agents.hooks.edits import edits_since, finding_alerts
from lorebus_services.agents.hooks.message import HookMessage
from lorebus_services.agents.hooks.review_queue import Choice, ReviewQueue
from lorebus_services.agents.reviews import AT_A_TIME
from lorebus_services.agents.sessions import MAX_PATHS, EditScan, Session

PROMPT_MEMORIES = 4
FILE_MEMORIES = 20
# Fewer than a recall checks, so that one is left over from each file that has more.
FILE_RULES = 5
MAX_TOLD_PASSED_OVER = 200
# The rules of an open instruction file may come before all its other memories.
MAX_FILE_MEMORIES = 500
NEWS_MEMORIES = 10
RESTORED_BYTES = 4_200
NAMED_TASKS = 5
OUTDATED_LINES = 5
INSTRUCTIONS_SHARE_OF_TIME = 0.4
EDITS_SHARE_OF_TIME = 0.7

_AWAY = " You work in {root}: give that as their `worktree`."
_ON_PROMPT = "Memories that may bear on this request:"
_ON_FILE = "Memories about the files in hand:"
_NEWS = "Learnt since this session began, and bearing on its task:"
_OUTDATED = "Do not rely on these lines of your instructions:"
_HOW_TO_GET_MORE = "To get them, call recall_memories with a query or paths."
_DEFAULT_SETTINGS = Settings()

T = TypeVar("T")

_running: set[asyncio.Future[Any]] = set()


class Injection:
    """Composes one hook's text. Only `commit` changes the session, once the agent has that."""

    def __init__(
        self,
        lore: HookLore,
        session: Session,
        root: Path,
        deadline: float,
        *,
        speaks_to_user: bool = False,
        introduction: str = INTRODUCTION,
        how_to_get_more: str = _HOW_TO_GET_MORE,
        settings: Settings = _DEFAULT_SETTINGS,
    ) -> None:
        self._speaks_to_user = speaks_to_user
        self._lore, self._session, self._record = lore, session, session.record
        self._root, self._deadline = root, deadline
        self._is_away = session.record.is_away(root)
        away = _AWAY.format(root=framing.inert(str(root))) if self._is_away else ""
        self._briefing, self._how_to_get_more = Briefing(introduction + away), how_to_get_more
        introduction_bytes = len(self._briefing.longest_introduction.encode())
        self._message = HookMessage(session.record, settings, introduction_bytes)
        self._queue, self._text = ReviewQueue(session, root, self._message), ""
        # What each step leaves once it has finished. One that has not is taken again next time.
        self._scan: EditScan | None = None
        self._reviewed_at: datetime | None = None
        self._unanswered: list[str] = []
        self._forgotten: list[Forgotten] = []
        self._is_prompt_answered = session.is_prompt_answered
        self._is_restored = session.record.is_restored

    async def compose(
        self,
        paths: Sequence[str],
        *,
        are_edits: bool,
        restores: bool,
        is_start: bool = False,
        ran_command: bool = False,
    ) -> str:
        self._queue.may_show = not is_start
        self._unanswered = list(dict.fromkeys([*paths, *self._record.unanswered]))[:MAX_PATHS]
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._deadline):
                if restores and not self._is_restored:
                    await self._restore()
                if are_edits or ran_command:
                    await self._about_edits(paths if are_edits else ())
                await self._about_files(paths, paths if are_edits else ())
                room = self._message.frame.room
                await self._about_forgotten()
                await self._about_instructions()
                used = room - self._message.frame.room
                if self._record.is_briefed and self._session.late.get(self._root):
                    await self._about_waiting()  # Before the step that was slow is tried again.
                await (self._news() if self._record.is_briefed else self._brief(used))
                await self._about_prompt()
                await self._about_waiting()
                await self._about_the_rest(paths)
        self._text = self._message.finish(
            self._briefing.introduction,
            waiting=0 if is_start else len(self._queue.waiting),
            how_to_get_more=self._how_to_get_more,
        )
        return self._text

    async def commit(self) -> None:
        record, message = self._record, self._message
        message.commit(self._text)
        self._queue.commit()
        record.unanswered = self._unanswered
        record.is_restored = self._is_restored
        self._session.is_prompt_answered = self._is_prompt_answered
        if self._scan:
            record.looks[str(self._root)] = self._scan
        if self._reviewed_at:
            record.reviewed_at[str(self._root)] = self._reviewed_at
        record.is_briefed |= self._briefing.is_given
        if self._forgotten:
            await self._lore.note_told(self._forgotten)
        await message.tally.record(
            self._lore, self._text, self._briefing.memories, has=lambda m: not message.is_untold(m)
        )

    async def _restore(self) -> None:
        """Add working memory. It comes first: it needs no view, and nothing can replace it."""
        working = self._lore.working
        context, names = await asyncio.to_thread(lambda: (working.context(), working.task_names()))
        room = self._message.frame.room
        working_context.restore(self._message.frame, context, RESTORED_BYTES)
        if not context.tasks:
            working_context.add_names(self._message.frame, sorted(names[:NAMED_TASKS]))
        self._message.budget.note_working_memory(room - self._message.frame.room)
        self._is_restored = True

    async def _recall(
        self, query: str = "", *, paths: Sequence[str] = (), limit: int, **bounds: Any
    ) -> Recalled:
        """Recall without the session's notes, which the agent has seen and which would lead."""
        limit += min(len(self._lore.working.matching(query, paths)), limit)
        bounds |= {"unasked": True, "told": self._message.known(), "record": False}
        found = await _shielded(self._lore.recall(query, paths=paths, limit=limit, **bounds))
        self._message.note_offline(found)
        self._message.tally.note_recall(found)
        self._queue.reviews.note_settled(each.id for each in found.memories)
        return replace(found, memories=[m for m in found.memories if m.scope != "session"])

    async def _about_edits(self, paths: Sequence[str]) -> None:
        """Point at each forbidden line and forgotten list, once. If late, after the next edit."""
        began = datetime.now(UTC) - timedelta(microseconds=CLOCK_TICK_NS / 1_000)
        since = self._record.reviewed_at.get(str(self._root), self._record.began)
        seconds = (self._deadline - asyncio.get_running_loop().time()) * EDITS_SHARE_OF_TIME
        # A review says why it cannot run, as in a shallow clone.
        with suppress(TimeoutError, LorebusError):
            asking = _shielded(self._lore.review_edits(paths, since=since))
            away = self._root if self._is_away else None
            findings = await asyncio.wait_for(asking, seconds)
            for alert in finding_alerts(findings, self._record.told, away):
                self._message.warn(alert)
            for each in findings:
                self._message.tally.note_omissions(each.memory, [each.path] * each.is_omission)
            self._reviewed_at = began

    async def _about_files(self, paths: Sequence[str], named_edits: Sequence[str]) -> None:
        """Add what the files in hand and the changed ones call for: warnings, then the rest."""
        cited = await _shielded(self._lore.cited_paths())
        changed, scan = edits_since(self._record, self._root, cited)
        edited = [*named_edits, *changed]
        found = await self._check_files(paths, edited, follow_moves=False)
        try:
            self._scan = scan
            if others := [each for each in changed if each not in paths]:
                asking = self._recall(paths=others, limit=1, thorough=True, follow_moves=False)
                await self._check(asking, self._queue.concerning, edited)
            self._message.tally.checked = edited if self._reviewed_at else ()
        finally:
            self._serve(found, paths)

    async def _about_the_rest(self, paths: Sequence[str]) -> None:
        """Add the memories of code that moved into the files, and what earlier hooks missed.

        It comes last, since finding where code went can take seconds after a large pull.
        """
        if in_hand := self._unanswered:
            has_moves = await _shielded(self._lore.has_moved_code(in_hand))
            self._unanswered = []
            if again := in_hand if has_moves else [each for each in in_hand if each not in paths]:
                self._serve(await self._check_files(again, (), follow_moves=True), again)

    async def _check_files(
        self, paths: Sequence[str], edited: Sequence[str], *, follow_moves: bool
    ) -> Recalled:
        async def recall() -> Recalled:
            ask = partial(self._recall, paths=paths, thorough=True, follow_moves=follow_moves)
            ask = partial(ask, task=self._session.prompt)
            found = await ask(
                limit=FILE_MEMORIES + min(len(self._record.told), MAX_TOLD_PASSED_OVER)
            )
            is_cut = found.unexamined + found.left_out
            is_crowded = is_cut and any(_echoes(each, paths) for each in found.memories)
            return await ask(limit=MAX_FILE_MEMORIES) if is_crowded else found

        if not paths:
            return Recalled(memories=[], needs_review=[])
        return await self._check(recall(), partial(self._queue.in_order, paths=paths), edited)

    async def _check(
        self, asking: Awaitable[Recalled], choose: Choice, edited: Sequence[str] = ()
    ) -> Recalled:
        """Warn of what a recall withholds, and offer some of that for a look.

        If the hook gives up first, those wait for the next, which need not find them again.
        """

        def keep(task: asyncio.Future[Recalled]) -> None:
            if not (task.cancelled() or task.exception()):
                self._queue.take_late(task.result().needs_review, choose, edited)

        task = asyncio.ensure_future(asking)
        try:
            found = await _shielded(task)
        except asyncio.CancelledError:
            task.add_done_callback(keep)
            raise
        self._queue.take(found.needs_review, choose, edited)
        return found

    def _serve(self, found: Recalled, paths: Sequence[str]) -> None:
        message = self._message
        untold = [m for m in found.memories if message.is_untold(m) and not _echoes(m, paths)]
        facts = [each for each in untold if each.origin != INSTRUCTION]
        rules = [each for each in untold if each.origin == INSTRUCTION]
        message.tell(_ON_FILE, facts[:FILE_MEMORIES])
        message.note_wanted(facts)
        message.tell_rules(_ON_FILE, rules[:FILE_RULES], rules)
        message.unexamined = found.unexamined or message.unexamined

    async def _about_waiting(self) -> None:
        await self._queue.fill_slots(lambda memory_id: _shielded(self._lore.get(memory_id)))

    async def _about_forgotten(self) -> None:
        if self._speaks_to_user:
            untold = await _shielded(self._lore.forgotten_by_others())
            self._forgotten = framing.add_forgotten(self._message.frame, untold)

    async def _about_prompt(self) -> None:
        """Add what bears on the prompt. Only then look further, which must not hold that up."""
        if self._is_prompt_answered:
            return
        ask = partial(self._recall, self._session.prompt, limit=PROMPT_MEMORIES)
        found = await self._check(ask(), lambda best_first: best_first[:AT_A_TIME])
        rules = [each for each in found.memories if each.origin == INSTRUCTION and each.paths]
        self._message.tell(_ON_PROMPT, [each for each in found.memories if each not in rules])
        self._message.tell_rules(_ON_PROMPT, rules)
        self._message.tally.for_task.update(each.id for each in found.memories)
        self._is_prompt_answered = True
        self._message.is_prompt_unread = ONLY_ENGLISH in (found.notice or "")
        if found.unexamined and (slots := self._queue.reviews.slots):
            await self._check(ask(thorough=True), lambda best_first: best_first[:slots])

    async def _about_instructions(self) -> None:
        """Warn of dead lines in the files that the agent loads itself. If late, next time."""
        if _OUTDATED in self._record.told:
            return
        left = self._deadline - asyncio.get_running_loop().time()
        with suppress(TimeoutError):
            asking = _shielded(self._lore.outdated_instructions())
            found = await asyncio.wait_for(asking, left * INSTRUCTIONS_SHARE_OF_TIME)
            self._message.told.add(_OUTDATED)
            for each in found[:OUTDATED_LINES]:
                self._message.frame.add(_OUTDATED, framing.outdated(each))
            if more := len(found[OUTDATED_LINES:]):
                self._message.frame.add(_OUTDATED, f"- {more} more: `lorebus lint` lists them.")

    async def _news(self) -> None:
        prompt, record = self._session.prompt, self._record
        if (prompt or record.paths) and not self._message.is_spent:
            found = await self._recall(
                prompt,
                paths=record.paths,
                limit=NEWS_MEMORIES,
                since=record.began,
                follow_moves=False,
            )
            self._message.tell(_NEWS, found.memories)

    async def _brief(self, used: int) -> None:
        """Add the briefing, of which warnings have `used` some bytes."""
        if not (room := self._briefing.room(self._message, used)):
            self._briefing.is_given = True
            return
        asking = self._lore.briefing(limit=BRIEFING_MEMORIES, budget=room // BYTES_PER_TOKEN)
        self._message.note_offline(found := await _shielded(asking))
        self._briefing.give(self._message, found, room, has_prompt=not self._is_prompt_answered)


def _shielded(work: Awaitable[T]) -> Awaitable[T]:
    """Let work outlive the deadline, so the next hook finds the view open and the model loaded."""
    task = asyncio.ensure_future(work)
    _running.add(task)
    task.add_done_callback(_running.discard)
    return asyncio.shield(task)


def _echoes(memory: Memory, paths: Sequence[str]) -> bool:
    """Whether it is a rule that was taken from one of these files, which the agent has open."""
    return memory.origin == INSTRUCTION and any(c.path in paths for c in memory.citations[:1])
