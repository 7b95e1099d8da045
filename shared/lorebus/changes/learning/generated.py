"""Files that a tool writes. Nobody keeps those in step by hand, so no rule should cite them."""

import re
from collections.abc import Collection
from pathlib import Path

from lorebus.changes.change import lines_of
from lorebus.evidence.anchoring import Tree
from lorebus.evidence.git import run_git

HEADER_LINES = 8
MAX_HEADER_LINE_CHARS = 300

_FOLDERS = ("dist", "vendor", "node_modules", "third_party", "generated", "__snapshots__")
_ENDINGS = (
    *(".lock", ".lockb", ".lockfile", "-lock.json", ".lock.json", "-lock.yaml", ".lock.hcl"),
    *("shrinkwrap.json", "go.sum", "go.work.sum", "Package.resolved"),
    *(".min.js", ".min.css", ".map", ".snap", ".stderr", ".golden", ".svg", ".po", ".pot"),
    *(".ipynb", ".pb.go", "_pb2.py", ".g.dart"),
)
_MARK = re.compile(
    r"@generated|do not (?:edit|modify)|\bauto-?generated|automatically generated"
    r"|^\W*(?:(?:this )?(?:file|code) (?:is |was |has been )?)?generated (?:by|from|with|file)\b",
    re.IGNORECASE,
)

# Git then spends no time on them, and they are most of the bytes of many a history.
PATHSPECS = (
    *(f":(exclude)*{ending}" for ending in _ENDINGS),
    *(f":(exclude){above}{folder}/*" for folder in _FOLDERS for above in ("", "*/")),
)


def has_generated_name(path: str) -> bool:
    return path.endswith(_ENDINGS) or any(part in _FOLDERS for part in path.split("/")[:-1])


def handwritten(root: Path, tree: Tree, paths: Collection[str]) -> list[str]:
    """Those that exist, and that neither their name, their header nor .gitattributes gives away."""
    marked = _marked(root, paths) if paths else set()
    plain = (path for path in paths if path not in marked and not has_generated_name(path))
    return [path for path in plain if _has_plain_header(tree, path) and not tree.is_ignored(path)]


def _has_plain_header(tree: Tree, path: str) -> bool:
    header = lines_of(tree, path)[:HEADER_LINES]
    return bool(header) and not any(_MARK.search(line[:MAX_HEADER_LINE_CHARS]) for line in header)


def _marked(root: Path, paths: Collection[str]) -> set[str]:
    asking = ("check-attr", "-z", "--stdin", "linguist-generated", "linguist-vendored")
    answer = run_git(root, *asking, stdin="\0".join(paths).encode()).stdout
    words = answer.decode(errors="replace").split("\0")
    rows = zip(words[::3], words[2::3], strict=False)
    return {path for path, state in rows if state in ("set", "true")}
