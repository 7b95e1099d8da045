"""The withheld memories that a hook meets: warn of some, show a few for a look, and queue the rest.

Only `commit` changes the session's record.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from lorebus.errors import Refused
from lorebus.results import Memory
from lorebus_services.agents.hooks.edits import sync_alert
from lorebus_services.agents.hooks.message import HookMessage
from lorebus_services.agents.reviews import Reviews, is_uncommitted_break, most_relevant_first
from lorebus_services.agents.sessions import Session

MAX_WAITING = 500

# Picks those to show among new memories that need a look, most relevant first.
Choice = Callable[[list[Memory]], list[Memory]]


class ReviewQueue:
    def __init__(self, session: Session, root: Path, message: HookMessage) -> None:
        self._session, self._root, self._message = session, root, message
        self._is_away = session.record.is_away(root)
        self.reviews = Reviews(session.record, root, names_root=self._is_away)
        self.may_show = True
        # Those that this hook found and has not shown, and those that earlier ones left.
        self._waiting: list[str] = []
        self._waited = list(session.record.waiting.get(str(root), ()))

    @property
    def waiting(self) -> list[str]:
        return [*self._waiting, *self._waited]

    def in_order(self, memories: list[Memory], paths: Sequence[str] = ()) -> list[Memory]:
        return most_relevant_first(memories, paths, self._session.prompt, self._message.believed())

    def concerning(self, memories: list[Memory]) -> list[Memory]:
        """Choose among those of files that no tool call named. A pull may break many others."""
        believed, opened = self._message.believed(), self._session.record.paths
        return [
            each
            for each in self.in_order(memories)
            if each.id in believed
            or is_uncommitted_break(each)
            or any(cited.path in opened for cited in each.citations)
        ]

    def take(self, withheld: Sequence[Memory], choose: Choice, edited: Sequence[str]) -> None:
        """Warn of the rules that the edits break, and offer some of the others for a look."""
        self._offer(choose(self._new(m for m in withheld if not self._warns(m, edited))))

    def take_late(self, withheld: Sequence[Memory], choose: Choice, edited: Sequence[str]) -> None:
        """Keep what was found after this hook gave up, so that the next need not find it again."""
        rules = [each for each in withheld if sync_alert(each, edited, None)]
        late = self._session.late.setdefault(self._root, [])
        late += [each.id for each in (*rules, *choose(self._new(withheld)))]

    async def fill_slots(self, get: Callable[[str], Awaitable[Memory]]) -> None:
        """Show those that have waited. Each is checked anew, since it may have been settled."""
        late = (m for m in self._session.late.pop(self._root, ()) if m not in self._waiting)
        self._waited = list(dict.fromkeys([*late, *self._waited]))
        while self._waited and self._has_a_slot and not self._waiting:
            memory = None
            with suppress(Refused):  # It was forgotten.
                memory = await get(self._waited[0])
            del self._waited[0]
            if memory and memory.review and not (memory.unapproved or self._warns(memory, ())):
                self._offer([memory])

    def commit(self) -> None:
        self.reviews.commit()
        self._session.record.waiting[str(self._root)] = self.waiting[:MAX_WAITING]

    @property
    def _has_a_slot(self) -> bool:
        return self.may_show and self.reviews.slots > 0

    def _new(self, memories: Iterable[Memory]) -> list[Memory]:
        return list(filter(self.reviews.is_new, memories))

    def _warns(self, memory: Memory, edited: Sequence[str]) -> bool:
        """Warn if it is a sync rule that is being broken, and return whether it is."""
        if alert := sync_alert(memory, edited, self._root if self._is_away else None):
            self._message.warn(alert)
            self._message.tally.note_omissions(memory.id, alert.left_behind)
        return alert is not None

    def _offer(self, memories: Sequence[Memory]) -> None:
        """Show the new ones for a look, as far as there is room. The others wait.

        One that the agent believes or has just broken is a warning, which no budget holds back.
        """
        message = self._message
        for memory in filter(self.reviews.is_new, memories):
            self._waiting = [each for each in self._waiting if each != memory.id]
            self._waited = [each for each in self._waited if each != memory.id]
            is_warning = memory.id in message.believed() or is_uncommitted_break(memory)
            leaving = 0 if is_warning else message.budget.leaving
            if not self._has_a_slot:
                self._waiting.append(memory.id)
            elif not self.reviews.show(message.frame, memory, leaving=leaving):
                may_wait = is_warning or not message.budget.note_left_out()
                self._waiting += [memory.id] if may_wait else []
