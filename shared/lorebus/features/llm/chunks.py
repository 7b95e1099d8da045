"""Cut a transcript into the chunks that are sent to the language model.

A chunk holds no secrets, nothing that was injected, and little of tools' output. The cuts are the
same on every run, and a chunk's key stands for its own turns and for all before them. A chunk also
ends where a finished one did, so of a transcript that has grown, only the new turns are sent.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from lorebus.features.llm.answer_cache import digest
from lorebus.features.llm.transcript import Role, Transcript, Turn
from lorebus.language.secrets import mask_secrets

MAX_CHARS: dict[Role, int] = {"user": 24_000, "agent": 6_000, "tool call": 300, "tool output": 500}
# Masking is slow, so of a longer text only the two ends are masked and kept.
MAX_MASKED_CHARS = 2**19
MAX_OPEN_CALLS = 200
GAP = "\n[…]\n"

# What lorebus and the clients wrap around text that nobody in the conversation said.
_WRAPPERS = (
    r"lorebus-[a-z-]+|system[-_](?:reminder|notification)|hook_(?:context|prompt)|session_context"
    r"|environment_context|user_instructions|repository_memories|state_snapshot|task-notification"
    r"|local-command-[a-z]+|command-(?:name|message)|bash-std(?:out|err)|ide_[a-z_]+"
    r"|user-prompt-submit-hook|teammate-message|user_shell_command|turn_aborted"
)
# Gemini escapes the angle brackets of a hook's text.
_OPENING = re.compile(rf"(?:<|&lt;)({_WRAPPERS})(?: [^<>\n]{{0,300}}?)?(?:>|&gt;)")
# Claude Code's tags around a slash command's words, and colour codes, which would hide a secret.
_MARKUP = re.compile(r"</?command-args>|\x1b\[[0-9;?]*+[A-Za-z]")
# Copilot and Gemini record the end-of-turn reminder as the user's own message.
_REMINDER = "keep it with lorebus's store_memory"
_OWN_TOOL = re.compile(
    r"[^\n]{0,100}?(?:lorebus|recall_memories|(?:store|confirm|correct|forget)_memory|_task_state)"
)
_OWN_COMMAND = re.compile(
    r"^(?:(?:command|cmd): )?(?:[^\n]{0,300}?[;&|(] ?)?(?:(?:uvx?|pipx|poetry)(?: run)? )?"
    r"(?:[\w./~-]{1,200}/)?lorebus\s[a-z]",
    re.MULTILINE,
)

# With the instructions and an answer, about what a context of 4,096 tokens holds.
MAX_CHUNK_CHARS = 8_000
MAX_PIECE_CHARS = 3_000
TURN_OVERHEAD_CHARS = 30


class Chunk(NamedTuple):
    key: str
    turns: list[Turn]
    is_finished: bool = False


def chunks_of(transcript: Transcript, is_finished: Callable[[str], bool]) -> Iterator[Chunk]:
    turns: list[Turn] = []
    key, size = "", 0
    for turn in (piece for whole in cleaned(transcript.turns()) for piece in _pieces(whole)):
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


def cleaned(turns: Iterable[Turn]) -> Iterator[Turn]:
    """Yield what may be sent of each turn."""
    # Calls to lorebus go with their output, or what it served would be learnt again.
    own_calls: deque[str] = deque(maxlen=MAX_OPEN_CALLS)
    last = None
    for role, text, call_id in turns:
        if role == "tool call" and (_OWN_TOOL.match(text) or _runs_lorebus(text)):
            own_calls.append(call_id)
        elif not (role == "tool output" and call_id in own_calls) and _REMINDER not in text:
            text = _trimmed(text, MAX_MASKED_CHARS).encode(errors="replace").decode()
            text = _MARKUP.sub("", _unwrapped(text))
            # Masked before it is cut to size, since half of a secret is not recognised.
            text = mask_secrets(text).strip()
            turn = Turn(role, _trimmed(text, MAX_CHARS[role]))
            if text and turn != last:
                yield (last := turn)


def _runs_lorebus(call: str) -> bool:
    return "lorebus" in call and bool(_OWN_COMMAND.search(call))


def _unwrapped(text: str) -> str:
    kept, at, unclosed = [], 0, set[str]()
    for opening in _OPENING.finditer(text):
        if opening.start() < at:
            continue
        name = opening[1]
        ending = f"</{name}>" if opening[0].startswith("<") else f"&lt;/{name}&gt;"
        end = -1 if ending in unclosed else text.find(ending, opening.end())
        if end >= 0:
            kept.append(text[at : opening.start()])
            at = end + len(ending)
        elif text.startswith("\n", opening.end()):  # A client cut it short. In prose it is a word.
            return "".join(kept) + text[at : opening.start()]
        else:
            unclosed.add(ending)
    return "".join(kept) + text[at:]


def _trimmed(text: str, most_chars: int) -> str:
    """Keep both ends: an error's gist, and what a user asks about a paste, often come last."""
    half = most_chars // 2
    return text if len(text) <= most_chars else f"{text[:half]}{GAP}{text[-half:]}"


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
