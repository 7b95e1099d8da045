"""Tell that a tool writes a file, and no person: by its name, its header or git's attributes."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from lorebus.checkout.git import run_git
from lorebus.domain.citation import Place

if TYPE_CHECKING:
    from lorebus.checkout.anchors import Tree

HEADER_LINES = 8
MAX_HEADER_LINE_CHARS = 300

_MARK = re.compile(
    r"@generated|do not (?:edit|modify)|\bauto-?generated|automatically generated"
    r"|^\W*(?:(?:this )?(?:file|code) (?:is |was |has been )?)?generated (?:by|from|with|file)\b",
    re.IGNORECASE,
)

# Where `lorebus init` wires the agents, and where a repository keeps an export or suggests a bus.
OUR_FILES = re.compile(
    r"\.(claude|gemini)/settings(\.local)?\.json|\.(codex|cursor)/hooks\.json|\.codex/config\.toml"
    r"|\.((cursor|vscode)/)?mcp\.json|opencode\.jsonc?|\.agents/mcp_config\.json"
    r"|(\.github/hooks/|\.opencode/plugins/|\.)lorebus[./].+"
)

_FOLDERS = (
    "dist",
    "vendor",
    "node_modules",
    "third_party",
    "generated",
    "__snapshots__",
    ".lorebus",
)
_ENDINGS = (
    *(".lock", ".lockb", ".lockfile", "-lock.json", ".lock.json", "-lock.yaml", ".lock.hcl"),
    *("shrinkwrap.json", "go.sum", "go.work.sum", "Package.resolved"),
    *(".min.js", ".min.css", ".map", ".snap", ".stderr", ".golden", ".svg", ".po", ".pot"),
    *(".ipynb", ".pb.go", "_pb2.py", ".g.dart"),
)

# Git then spends no time on them, and they are most of the bytes of many a history.
PATHSPECS = (
    *(f":(exclude)*{ending}" for ending in _ENDINGS),
    *(f":(exclude){above}{folder}/*" for folder in _FOLDERS for above in ("", "*/")),
)


def has_generated_name(path: str) -> bool:
    return path.endswith(_ENDINGS) or any(part in _FOLDERS for part in path.split("/")[:-1])


def handwritten(tree: "Tree", paths: Collection[str]) -> list[str]:
    """List the files that exist, and that no name, header or git attribute marks as generated."""
    marked = _marked(tree.root, paths) if paths else set()
    plain = (path for path in paths if path not in marked and not has_generated_name(path))
    return [path for path in plain if _has_plain_header(tree, path) and not tree.is_ignored(path)]


def _has_plain_header(tree: "Tree", path: str) -> bool:
    source = tree.source(Place(path))
    header = source.lines[:HEADER_LINES] if source else []
    return bool(header) and not any(_MARK.search(line[:MAX_HEADER_LINE_CHARS]) for line in header)


def _marked(root: Path, paths: Collection[str]) -> set[str]:
    asking = ("check-attr", "-z", "--stdin", "linguist-generated", "linguist-vendored")
    answer = run_git(root, *asking, stdin="\0".join(paths).encode()).stdout
    words = answer.decode(errors="replace").split("\0")
    rows = zip(words[::3], words[2::3], strict=False)
    return {path for path, state in rows if state in ("set", "true")}
