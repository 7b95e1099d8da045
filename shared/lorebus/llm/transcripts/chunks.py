"""Cut a transcript into chunks, the same way on every run.

A chunk's key stands for its own turns and for all before them. A chunk also ends where a finished
one did, so of a transcript that has grown since, only the new turns are sent.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from lorebus.errors import Refused
from lorebus.llm.journal import digest
from lorebus.llm.transcripts.cleaning import cleaned
from lorebus.llm.transcripts.clients import Conversation, Turn
from lorebus.llm.transcripts.rows import Rows

# With the instructions and an answer, about what a context of 4,096 tokens holds.
MAX_CHUNK_CHARS = 8_000
MAX_PIECE_CHARS = 3_000
TURN_OVERHEAD_CHARS = 30
# A file with no row of a known client among so many is not read to its end.
MAX_STRANGE_ROWS = 1_000


class Chunk(NamedTuple):
    key: str
    turns: list[Turn]
    is_finished: bool = False


def chunks_of(rows: Rows, is_finished: Callable[[str], bool]) -> Iterator[Chunk]:
    turns: list[Turn] = []
    key, size = "", 0
    for turn in (piece for whole in turns_of(rows) for piece in _pieces(whole)):
        cost = len(turn.text) + TURN_OVERHEAD_CHARS
        if size + cost > MAX_CHUNK_CHARS:
            yield Chunk(key, turns)
            turns, size = [], 0
        key, size = digest(key, not turns, turn.role, turn.text), size + cost
        turns.append(turn)
        if is_finished(key):
            yield Chunk(key, turns, is_finished=True)
            turns, size = [], 0
    if turns:
        yield Chunk(key, turns)


def turns_of(rows: Rows) -> Iterator[Turn]:
    return cleaned(_said_in(rows))


def _said_in(rows: Rows) -> Iterator[Turn]:
    conversation = Conversation()
    for number, row in enumerate(rows):
        yield from conversation.turns(row)
        if number > MAX_STRANGE_ROWS and not conversation.is_recognised:
            break
    if not conversation.is_recognised:
        raise Refused(
            f"{rows.path} is not a transcript of Claude Code, Codex, Copilot CLI or Gemini CLI.\n"
            "`lorebus learn --help` says where they keep theirs."
        )


def _pieces(turn: Turn) -> Iterator[Turn]:
    """Cut at the end of a paragraph, a line or a sentence, where there is one."""
    text = turn.text
    while len(text) > MAX_PIECE_CHARS:
        ends = (
            text.rfind(end, MAX_PIECE_CHARS // 2, MAX_PIECE_CHARS) for end in ("\n\n", "\n", ". ")
        )
        cut = next((end + 1 for end in ends if end > 0), MAX_PIECE_CHARS)
        # Each piece must show by itself which of its lines were pasted.
        fence = "```\n" if text.count("```", 0, cut) % 2 else ""
        yield Turn(turn.role, text[:cut])
        text = fence + text[cut:]
    yield Turn(turn.role, text)
