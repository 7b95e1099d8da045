"""The instruction files that each client loads by itself.

Where that is in doubt the file is left out: a rule told twice does less harm than one never told.
"""

import re
from typing import NamedTuple

from lorebus.sources.instructions import governed_folder
from lorebus.sources.shelf import Reached, Shelf


class _Habits(NamedTuple):
    # Files that it loads from the folders between the root and where it was started.
    names: tuple[str, ...]
    # Loaded only where none of those is there.
    fallback: str = ""
    # Files that it loads once it works on what they are about.
    on_demand: str = ""
    follows_imports: bool = False


_COPILOT = (".github/copilot-instructions.md", "AGENTS.md")
_COPILOT_SCOPED = r"\.github/instructions/.+\.instructions\.md"

# By the start of the name that it gives over MCP, or goes by in a hook.
_HABITS = {
    "claude": _Habits(
        ("CLAUDE.md", ".claude/CLAUDE.md"), "AGENTS.md", r".+/CLAUDE\.md|\.claude/rules/.+", True
    ),
    "codex": _Habits(("AGENTS.md",)),
    "copilot": _Habits((*_COPILOT, "CLAUDE.md", "GEMINI.md"), on_demand=_COPILOT_SCOPED),
    "gemini": _Habits(("GEMINI.md",), on_demand=r".+/GEMINI\.md", follows_imports=True),
    "cursor": _Habits(("AGENTS.md", ".cursorrules"), on_demand=r"(.+/)?\.cursor/rules/.+\.mdc"),
    "vscode": _Habits(_COPILOT, on_demand=_COPILOT_SCOPED),
    "visual studio code": _Habits(_COPILOT, on_demand=_COPILOT_SCOPED),
    "opencode": _Habits(("AGENTS.md",), "CLAUDE.md"),
}


def loaded_by(agent: str, shelf: Shelf, known: list[str], subfolder: str) -> list[str]:
    """`known` holds the files that rules were taken from."""
    habits = next((h for name, h in _HABITS.items() if agent.lower().startswith(name)), None)
    if habits is None:
        return []
    parts = subfolder.split("/") if subfolder else []
    folders = ["".join(f"{part}/" for part in parts[:depth]) for depth in range(len(parts) + 1)]
    starts = _there(shelf, folders, habits.names)
    starts = starts or _there(shelf, folders, (habits.fallback,) if habits.fallback else ())
    beside = _there(shelf, sorted(set(map(governed_folder, known))), habits.names)
    starts += [p for p in (*known, *beside) if re.fullmatch(habits.on_demand, p)]
    reached = shelf.reach(starts, imports=habits.follows_imports)
    return [each.path for each in reached if isinstance(each, Reached)]


def _there(shelf: Shelf, folders: list[str], names: tuple[str, ...]) -> list[str]:
    return [f + name for f in folders for name in names if shelf.tree.exists(f + name)]
