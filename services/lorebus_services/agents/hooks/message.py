"""The text that one hook is composing: what it tells, what it leaves out, and its notices.

Nothing is said twice in a session. Only `commit` changes the session's record.
"""

from collections.abc import Iterable, Sequence

from lorebus.base.settings import Settings
from lorebus.domain.ids import derived_id
from lorebus.domain.state import INSTRUCTION
from lorebus.node_api.questions.search import KEYWORD_ONLY, ONLY_ENGLISH
from lorebus.results import Memory, Recalled
from lorebus_services.agents import framing
from lorebus_services.agents.hooks.budget import CLOSING_BYTES, Budget
from lorebus_services.agents.hooks.edits import Alert
from lorebus_services.agents.hooks.tally import Tally
from lorebus_services.agents.sessions import SessionRecord

MAX_TOLD_FILES = 200
NOTICE_BYTES = 250

_MORE_RULES = "Before you change these files, read their other rules in:"
_OFFLINE = "Offline"
_SPENT_KEY = "Spent"
_SPENT = (
    "lorebus has used this session's budget, and will now only warn. "
    "Call recall_memories for what it knows."
)
_UNREAD_KEY = "Unread"
_UNREAD = f"lorebus could not search for this request, but recall_memories can. {ONLY_ENGLISH}"


class HookMessage:
    def __init__(self, record: SessionRecord, settings: Settings, introduction_bytes: int) -> None:
        self._record = record
        outside_bytes = introduction_bytes + NOTICE_BYTES + CLOSING_BYTES
        self.frame = framing.Frame(framing.MAX_BYTES - outside_bytes)
        self.budget, self.tally = Budget(settings, record, self.frame), Tally()
        # The keys of what this hook says, and of what it has no room for.
        self.told: set[str] = set()
        self._left_out: set[str] = set()
        # How many more matches the last recall had, and did not check.
        self.unexamined = 0
        self.is_prompt_unread = False
        self._told_of: list[str] = []
        self._offline = ""

    @property
    def is_spent(self) -> bool:
        """Whether an earlier hook has said that the session's budget is used up."""
        return _SPENT_KEY in self._record.told

    def believed(self) -> set[str]:
        """Return the ids of what earlier hooks told the agent as true."""
        return {key.partition(" ")[0] for key in self._record.told}

    def known(self) -> list[str]:
        """List the ids of what the agent was told as true, in this hook or an earlier one."""
        return sorted(self.believed() | {key.partition(" ")[0] for key in self.told})

    def is_untold(self, memory: Memory) -> bool:
        """Whether it is new to the agent. A bare id, as tools give, stands for revision 1."""
        return self._is_new(_key(memory)) and (memory.revision != 1 or self._is_new(memory.id))

    def tell(self, heading: str, memories: Sequence[Memory], room: int = framing.MAX_BYTES) -> None:
        """Add those that fit in so many bytes, and in the session's budget."""
        leaving = max(self.budget.leaving, self.frame.room - room)
        for memory in filter(self.is_untold, memories):
            if self.frame.add(heading, framing.served(memory), leaving=leaving):
                self.told.add(_key(memory))
                self._told_of += [each.path for each in memory.citations]
            else:
                self._left_out.add(_key(memory))
                self.budget.note_left_out()

    def tell_rules(
        self, heading: str, best: Sequence[Memory], every: Sequence[Memory] = ()
    ) -> None:
        """Add the best rules within their share. Name once each file that has others of `every`."""
        room = self.frame.room
        self.tell(heading, best, self.budget.for_rules())
        for item in rule_files(filter(self.is_untold, every)):
            is_new = self._is_new(key := derived_id(_MORE_RULES, item))
            if is_new and self.frame.add(_MORE_RULES, item, leaving=self.budget.leaving):
                self.told.add(key)
        self._left_out.difference_update(map(_key, every))
        self.budget.note_rules(room - self.frame.room)

    def warn(self, alert: Alert) -> None:
        """Add a warning, once, whatever is left of the budget."""
        if self._is_new(alert.key):
            fits = self.frame.add(alert.heading, alert.text)
            (self.told if fits else self._left_out).add(alert.key)
            self.tally.warned += [alert.rule] * fits

    def note_wanted(self, memories: Iterable[Memory]) -> None:
        """Count these as not shown, unless this hook tells them."""
        self._left_out.update(map(_key, memories))

    def note_offline(self, found: Recalled) -> None:
        if found.notice and found.notice.startswith(_OFFLINE):
            self._offline = found.notice.removesuffix(f" {KEYWORD_ONLY}.")

    def finish(self, introduction: str, *, waiting: int, how_to_get_more: str) -> str:
        """Return the whole text. So many memories are `waiting` to be shown for a look."""
        left_out = len(self._left_out - self.told) + self.unexamined if self.frame else 0
        turns = f"{waiting} more to check will follow." if waiting and self.frame else ""
        more = self._spent_notice() or framing.more_note(left_out, how_to_get_more)
        notice = self._offline_notice() or self._language_notice()
        return framing.joined(introduction, notice, self.frame, turns, more)

    def commit(self, text: str) -> None:
        record = self._record
        record.told |= self.told
        record.told_of = list(dict.fromkeys([*self._told_of, *record.told_of]))[:MAX_TOLD_FILES]
        self.budget.commit(text)

    def _is_new(self, key: str) -> bool:
        return key not in self._record.told and key not in self.told

    def _spent_notice(self) -> str:
        """Say once that the budget is spent. Whoever has set it to nothing knows that."""
        if not self.budget.has_run_out or self.is_spent:
            return ""
        self.told.add(_SPENT_KEY)
        return _SPENT if self._record.spent_bytes or self.frame else ""

    def _offline_notice(self) -> str:
        """Say that the bus is away: with any memories, which may be behind, and else once."""
        if not self._offline or (_OFFLINE in self._record.told and not self.frame):
            return ""
        self.told.add(_OFFLINE)
        return framing.inert(self._offline).encode()[:NOTICE_BYTES].decode(errors="ignore")

    def _language_notice(self) -> str:
        """Say once that prompts in this language bring nothing."""
        is_new = self.is_prompt_unread and self._is_new(_UNREAD_KEY)
        if not is_new or self.budget.left < NOTICE_BYTES:
            return ""
        self.told.add(_UNREAD_KEY)
        return _UNREAD


def rule_files(memories: Iterable[Memory]) -> list[str]:
    """List, as items of a frame, the instruction files that any rules among these come from."""
    cited = (each for m in memories if m.origin == INSTRUCTION for each in m.citations[:1])
    return list(dict.fromkeys(f"- {framing.inert(each.path)}" for each in cited))


def _key(memory: Memory) -> str:
    return f"{memory.id} {memory.revision}"
