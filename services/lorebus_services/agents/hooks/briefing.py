"""What an agent is told at its start: an introduction, and the best memories that fit the budget.

They are chosen by rank and shown by age, so that the bytes seldom change and the model's prompt
cache keeps working. `search/ranking.py` gives the ranks.
"""

from datetime import datetime

from lorebus.domain.state import INSTRUCTION
from lorebus.node_api.questions.search import KEYWORD_ONLY
from lorebus.results import Memory, Recalled
from lorebus_services.agents import framing
from lorebus_services.agents.hooks.message import HookMessage, rule_files

BRIEFING_MEMORIES = 30
# Few, so that a recall's budget leaves out only what cannot fit.
BYTES_PER_TOKEN = 3
# A briefing that comes late, with a prompt, leaves this much for what bears on the prompt.
PROMPT_BYTES = 2_500

INTRODUCTION = (
    "lorebus keeps this repository's memory. Its MCP tools: recall_memories; store_memory, for a "
    "durable fact that you had to work out, with the file:line that shows it; confirm_memory, "
    "correct_memory, forget_memory; review_changes, before you commit; save_task_state and "
    "load_task_state, in a long task."
)
_BY_KEYWORD = f" {KEYWORD_ONLY} here, so ask in the words of the code."
_PREFERENCES = "This user's own preferences, for every repository:"
_CHECKED = "Known about this repository, and checked against the code just now:"
_ALL_RULES = "Read all of this repository's instructions in:"


class Briefing:
    def __init__(self, introduction: str) -> None:
        self._opening = introduction
        self.longest_introduction = introduction + _BY_KEYWORD
        # What was given, once it has been. The memories are the repository's.
        self.is_given, self.introduction, self.memories = False, "", list[Memory]()

    def room(self, message: HookMessage, used: int) -> int:
        """Return the bytes that are left after warnings have `used` some, or 0 if too few."""
        room = min(message.budget.for_briefing(used), message.budget.left)
        return room if framing.size_of(self.longest_introduction) <= room else 0

    def give(self, message: HookMessage, found: Recalled, room: int, *, has_prompt: bool) -> None:
        is_by_keyword = KEYWORD_ONLY in (found.notice or "")
        self.introduction = self.longest_introduction if is_by_keyword else self._opening
        message.budget.note_outside_the_frame(size := framing.size_of(self.introduction))
        room = min(room - size, message.frame.room - PROMPT_BYTES * has_prompt)
        untold, beyond = (
            list(filter(message.is_untold, found.memories)),
            found.unexamined + found.left_out,
        )
        chosen, files = _choose(untold, room, is_cut=beyond > 0)
        for memory in sorted(chosen, key=_shown_order):
            message.tell(_heading(memory), [memory])
        for each in files:
            message.frame.add(_ALL_RULES, each)
        message.frame.lead_with(_PREFERENCES)
        message.note_wanted(untold)
        message.unexamined = beyond
        message.tally.withheld += found.needs_review
        self.is_given, self.memories = True, [each for each in chosen if each.scope == "repo"]


def _choose(ranked: list[Memory], room: int, *, is_cut: bool) -> tuple[list[Memory], list[str]]:
    """Return those that fit and, if not all do, the items that name the rules' files."""
    trial = framing.Frame()
    trial.room = room
    is_cut |= sum(framing.size_of(framing.served(each)) for each in ranked) > room
    files = [each for each in rule_files(ranked) if is_cut and trial.add(_ALL_RULES, each)]
    # Preferences come first, but may not take all the room from the repository's.
    half = trial.room // 2
    turns = [(m, half if m.scope == "user" else 0) for m in ranked] + [(m, 0) for m in ranked]
    chosen: dict[str, Memory] = {}
    for memory, leaving in turns:
        item = _heading(memory), framing.served(memory)
        if memory.id not in chosen and trial.add(*item, leaving=leaving):
            chosen[memory.id] = memory
    return list(chosen.values()), files


def _heading(memory: Memory) -> str:
    return _PREFERENCES if memory.scope == "user" else framing.heading_of(memory, _CHECKED)


def _shown_order(m: Memory) -> tuple[bool, bool, bool, datetime, str]:
    return m.verdict != "valid", m.origin == INSTRUCTION, not m.pinned, m.created_at, m.id
