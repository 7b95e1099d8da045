"""What the scripted model can do with one request."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class _Step:
    # Claiming a nearly full context makes a client compact it.
    prompt_tokens: int = 10
    think_seconds: float = 0


@dataclass(frozen=True)
class Say(_Step):
    text: str


@dataclass(frozen=True)
class Call(_Step):
    tool: str
    # Codex has tools that take free text, and keeps a server's tools in a namespace.
    arguments: Json | str
    namespace: str | None = None


Step = Say | Call

DONE = Say("Done.")
