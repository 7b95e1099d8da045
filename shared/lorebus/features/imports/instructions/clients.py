"""Which instruction files each client loads by itself, so that it is not told their rules twice."""

import re
from typing import NamedTuple

from lorebus.checkout.anchors import File
from lorebus.features.imports.instructions.documents import Documents, ScopedFile, governed_folder
from lorebus.features.imports.source_text import MAX_MARKDOWN_LINES, text_of


class _Loading(NamedTuple):
    # Files that it loads from the folders between the root and where it was started.
    names: tuple[str, ...]
    # Loaded only where none of those is there.
    fallback: str = ""
    # Files that it loads once it works on what they are about.
    on_demand: str = ""
    follows_imports: bool = False
    # It reads no more than this of all its files together.
    most_bytes: int | None = None


_COPILOT = (".github/copilot-instructions.md", "AGENTS.md")
_COPILOT_SCOPED = r"\.github/instructions/.+\.instructions\.md"

# By the start of the name that it gives over MCP, or goes by in a hook.
_LOADING = {
    "claude": _Loading(
        ("CLAUDE.md", ".claude/CLAUDE.md"), "AGENTS.md", r".+/CLAUDE\.md|\.claude/rules/.+", True
    ),
    "codex": _Loading(("AGENTS.md",), most_bytes=32 * 2**10),
    "copilot": _Loading((*_COPILOT, "CLAUDE.md", "GEMINI.md"), on_demand=_COPILOT_SCOPED),
    "gemini": _Loading(("GEMINI.md",), on_demand=r".+/GEMINI\.md", follows_imports=True),
    "cursor": _Loading(("AGENTS.md", ".cursorrules"), on_demand=r"(.+/)?\.cursor/rules/.+\.mdc"),
    "vscode": _Loading(_COPILOT, on_demand=_COPILOT_SCOPED),
    "visual studio code": _Loading(_COPILOT, on_demand=_COPILOT_SCOPED),
    "opencode": _Loading(("AGENTS.md",), "CLAUDE.md"),
}


def loaded_by(agent: str, documents: Documents, known: list[str], subfolder: str) -> dict[str, int]:
    """Return the files that a client loads by itself, each with the last line that it gets.

    `known` are the files that rules came from.
    """
    # A doubtful file is left out: a rule told twice does less harm than one never told.
    loading = next((h for name, h in _LOADING.items() if agent.lower().startswith(name)), None)
    if loading is None:
        return {}
    parts = subfolder.split("/") if subfolder else []
    folders = ["".join(f"{part}/" for part in parts[:depth]) for depth in range(len(parts) + 1)]
    starts = _there(documents, folders, loading.names)
    starts = starts or _there(documents, folders, (loading.fallback,) if loading.fallback else ())
    beside = _there(documents, sorted(set(map(governed_folder, known))), loading.names)
    starts += [p for p in (*known, *beside) if re.fullmatch(loading.on_demand, p)]
    found = documents.with_imports(starts, imports=loading.follows_imports)
    loaded = {each.path: MAX_MARKDOWN_LINES + 1 for each in found if isinstance(each, ScopedFile)}
    if (left := loading.most_bytes) is not None:
        for path in loaded:
            data = file.data if isinstance(file := documents.tree.file(path), File) else b""
            if len(data) > left:
                loaded[path] = text_of(data[:left]).count("\n")
            left = max(left - len(data), 0)
    return loaded


def _there(documents: Documents, folders: list[str], names: tuple[str, ...]) -> list[str]:
    return [f + name for f in folders for name in names if documents.tree.exists(f + name)]
