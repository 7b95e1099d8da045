"""Read the lines that were replaced out of git's patches."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lorebus.changes.learning.generated import PATHSPECS, has_generated_name
from lorebus.changes.learning.swaps import Swap, paired, renamed_in, swaps_in
from lorebus.errors import Unavailable
from lorebus.evidence.git import run_git

MAX_COMMITS = 1_500
LOG_TIMEOUT_SECONDS = 300.0
# More than this was rewritten, and not bumped.
MAX_HUNK_LINES = 60
# An anchor keeps no more of a line.
MAX_LINE_CHARS = 200

PATCH_OPTIONS = ("--unified=0", "--inter-hunk-context=0", "--diff-filter=MR")
LOG_COMMAND = (
    *("-c", "protocol.allow=never", "-c", "core.bigFileThreshold=1m", "log", "--patch"),
    *("--no-merges", "--full-history", "--sparse", f"--max-count={MAX_COMMITS}", "--format=%x00"),
    *("--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "--no-show-signature"),
    *("--find-renames", "--src-prefix=a/", "--dst-prefix=b/", *PATCH_OPTIONS),
    *("HEAD", "--", ".", *PATHSPECS),
)

_RENAME = re.compile(r"\nrename from (.*)\nrename to (.*)")
_ESCAPE = re.compile(rb'\\(?:[0-3][0-7]{2}|[abfnrtv"\\])')
_TARGET = re.compile(r"\n\+\+\+ (.*)")
_HUNK = re.compile(r"\n@@ -\d+(?:,[1-9]\d*)? \+(\d{1,10})(?:,[1-9]\d*)? @@.*((?:\n[-+\\].*)++)")


class Edit(NamedTuple):
    """One line that took the place of another. The texts are stripped."""

    path: str
    line: int
    old: str
    new: str
    swaps: frozenset[Swap]


def edits_in_history(root: Path) -> list[list[Edit]]:
    """Each commit's edits, newest first, under the names that the files have now."""
    done = run_git(root, *LOG_COMMAND, timeout_seconds=LOG_TIMEOUT_SECONDS)
    if done.returncode:
        raise Unavailable(
            "Git cannot read this clone's history. Nothing was learnt.\n"
            "Check that `git log -p` works here. A partial clone must fetch its files first."
        )
    names: dict[str, str] = {}
    return [edits_in(patch, names) for patch in done.stdout.split(b"\n\0\n")]


def edits_in(patch: bytes, names: dict[str, str]) -> list[Edit]:
    """`names` leads from the earlier names of files to their present ones, and is added to."""
    edits: list[Edit] = []
    renames = {}
    for part in f"\n{patch.decode(errors='replace')}".split("\ndiff --git ")[1:]:
        header = part.partition("\n@@")[0]
        if moved := _RENAME.search(header):
            old, new = map(_unquoted, moved.groups())
            renames[old] = names.get(new, new)
        if (target := _TARGET.search(header)) and (path := _unquoted(target[1])[2:]):
            edits += () if has_generated_name(path) else _edits(names.get(path, path), part)
    names |= renames
    return _without_renames(edits)


def _edits(path: str, part: str) -> Iterator[Edit]:
    for start, body in _HUNK.findall(part):
        if body.count("\n") > 2 * MAX_HUNK_LINES:
            continue
        lines = body[1:].split("\n")
        old = [line[1:].strip() for line in lines if line[0] == "-"]
        new = [line[1:].strip() for line in lines if line[0] == "+"]
        for before, after in paired(old, new):
            was, now = old[before], new[after]
            if was != now and max(len(was), len(now)) <= MAX_LINE_CHARS:
                yield Edit(path, int(start) + after, was, now, swaps_in(path, was, now))


def _without_renames(edits: list[Edit]) -> list[Edit]:
    """A string that changes along with a symbol of the same name is that symbol's name."""
    words = {swap.new for edit in edits for swap in edit.swaps if swap.new.isidentifier()}
    if not words:
        return edits
    others = (e for e in edits if not e.swaps and any(word in e.new for word in words))
    renamed = words & {name for edit in others for name in renamed_in(edit.old, edit.new)}
    return [edit for edit in edits if not any(swap.new in renamed for swap in edit.swaps)]


def _unquoted(path: str) -> str:
    path = path.removesuffix("\t")
    if not path.startswith('"'):
        return path
    return _ESCAPE.sub(_unescaped, path[1:-1].encode()).decode(errors="replace")


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return escape[0].decode("unicode_escape").encode("latin-1")
