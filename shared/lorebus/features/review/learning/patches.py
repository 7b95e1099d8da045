"""Read what patches did to lines, and which values they swapped. Each commit is read only once.

A swap is one value that an edit put in the place of another. Only values count, never names.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lorebus.base.files import keep_for_this_build, kept_by_this_build
from lorebus.checkout.anchors.syntax import syntax_of
from lorebus.checkout.anchors.values import MONTH, NUMBERS
from lorebus.checkout.generated import PATHSPECS, has_generated_name
from lorebus.checkout.git import OFFLINE, run_git
from lorebus.features.review.change import unreadable

# Only those count that edit or rename a file which people write.
MAX_COMMITS = 1_500
MAX_LISTED_COMMITS = 10_000
COMMITS_A_BATCH = 250
LOG_TIMEOUT_SECONDS = 300.0
# More than this was rewritten, and not bumped.
MAX_HUNK_LINES = 60
# An anchor keeps no more of a line.
MAX_LINE_CHARS = 200
MAX_VALUE_CHARS = 100

PATCH_OPTIONS = ("--unified=0", "--inter-hunk-context=0", "--diff-filter=MR")

_RENAME = re.compile(r"\nrename from (.*)\nrename to (.*)")
_ESCAPE = re.compile(rb'\\(?:[0-3][0-7]{2}|[abfnrtv"\\])')
_TARGET = re.compile(r"\n\+\+\+ (.*)")
_HUNK = re.compile(r"\n@@ -\d+(?:,[1-9]\d*)? \+(\d{1,10})(?:,[1-9]\d*)? @@.*((?:\n[-+\\].*)++)")
_MASKED = re.compile(rf"(?:\bv(?=\d))?{NUMBERS.pattern}|{MONTH}(?= \d)")
_LAYOUT = str.maketrans("", "", " \t\r\"'`,;")
_DIGIT = re.compile(r"\d")
_QUOTE = re.compile("[\"'`]")
_WORD = re.compile(r"\w+")
_LITERAL = re.compile(r"(?<![\w\]])([\"'`])([^\"'`]*+)\1")
_SETTING = re.compile(r"[-\s]*+(?:export |ARG |ENV )?[\w.-]++\s*+[:?]?[:=]\s*+(\w[\w+/@:.-]*+)")
_SWITCHES = ("true", "false", "yes", "no", "on", "off", "null")
_IMPORT = re.compile(r"(?:import|from|use|#include|require)\b|.*(?:\bfrom [\"']|\brequire\()")
_LOG = (
    *("-c", "core.bigFileThreshold=1m", "log", "--patch", "--format=%x00%H"),
    *("--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "--no-show-signature"),
    *("--find-renames", "--src-prefix=a/", "--dst-prefix=b/", *PATCH_OPTIONS),
    *("--no-walk=unsorted", "--stdin", "--", ".", *PATHSPECS),
)
_HEADER = re.compile(rb"\n\0([0-9a-f]{40,64})(?=\n)")


class Swap(NamedTuple):
    old: str
    new: str


class LineEdit(NamedTuple):
    """One line that took the place of another. The texts are stripped."""

    path: str
    line: int
    old: str
    new: str
    swaps: frozenset[Swap]


class Patch(NamedTuple):
    """What one commit or change did to lines, under the names that it left the files with."""

    edits: list[LineEdit]
    # New names, by the old ones.
    renames: dict[str, str]


# By commit. None for one that does not count.
_Patches = dict[str, Patch | None]


def edits_up_to(root: Path, commit: str, cache: Path) -> list[list[LineEdit]]:
    """List each commit's edits, newest first, under the names that the files have now."""
    names: dict[str, str] = {}
    edits = []
    for patch in _latest_patches(root, commit, cache):
        edits.append(
            [e._replace(path=names[e.path]) if e.path in names else e for e in patch.edits]
        )
        names |= {old: names.get(new, new) for old, new in patch.renames.items()}
    return edits


def _latest_patches(root: Path, commit: str, cache: Path) -> list[Patch]:
    commits = commits_up_to(root, commit, MAX_LISTED_COMMITS)
    known = kept_by_this_build(cache, _Patches) or {}
    patches, shown = _Patches(), list[Patch]()
    for first in range(0, len(commits), COMMITS_A_BATCH):
        if len(shown) >= MAX_COMMITS:
            break
        batch = commits[first : first + COMMITS_A_BATCH]
        if new := [each for each in batch if each not in known]:
            patches |= _read(root, new)
        patches |= {each: known[each] for each in batch if each in known}
        shown += (patch for each in batch if (patch := patches[each]) is not None)
    if not patches.keys() <= known.keys():
        keep_for_this_build(cache, patches)
    return shown[:MAX_COMMITS]


def _read(root: Path, commits: Sequence[str]) -> _Patches:
    _, *parts = _HEADER.split(b"\n" + read_history(root, *_LOG, commits=commits))
    shown = {c.decode(): patch for c, patch in zip(parts[::2], parts[1::2], strict=True)}
    return {c: read_patch(shown[c]) if shown.get(c, b"").strip() else None for c in commits}


def read_history(root: Path, *args: str, commits: Sequence[str] = ()) -> bytes:
    """Run a git command that may take long, with these commits as its input."""
    given = "".join(f"{each}\n" for each in commits).encode()
    done = run_git(root, *OFFLINE, *args, stdin=given, timeout_seconds=LOG_TIMEOUT_SECONDS)
    if done.returncode:
        raise unreadable(root, "read this clone's history", done.stderr)
    return done.stdout


def commits_up_to(root: Path, commit: str, most: int) -> list[str]:
    listing = ("rev-list", "--no-merges", f"--max-count={most}", commit, "--")
    return read_history(root, *listing).decode().split()


def read_patch(patch: bytes) -> Patch:
    edits: list[LineEdit] = []
    renames = {}
    for part in f"\n{patch.decode(errors='replace')}".split("\ndiff --git ")[1:]:
        header = part.partition("\n@@")[0]
        if moved := _RENAME.search(header):
            old, new = map(_unquoted, moved.groups())
            renames[old] = new
        if (target := _TARGET.search(header)) and (path := _unquoted(target[1])[2:]):
            edits += () if has_generated_name(path) else _edits(path, part)
    return Patch(_without_renamed_symbols(edits), renames)


def _edits(path: str, part: str) -> Iterator[LineEdit]:
    for start, body in _HUNK.findall(part):
        if body.count("\n") > 2 * MAX_HUNK_LINES:
            continue
        lines = body[1:].split("\n")
        old = [line[1:].strip() for line in lines if line[0] == "-"]
        new = [line[1:].strip() for line in lines if line[0] == "+"]
        for before, after in _paired(old, new):
            was, now = old[before], new[after]
            if was != now and max(len(was), len(now)) <= MAX_LINE_CHARS:
                yield LineEdit(path, int(start) + after, was, now, _swaps_in(path, was, now))


def _without_renamed_symbols(edits: list[LineEdit]) -> list[LineEdit]:
    """Leave out each string that changed along with a symbol of the same name."""
    words = {swap.new for edit in edits for swap in edit.swaps if swap.new.isidentifier()}
    if not words:
        return edits
    others = (e for e in edits if not e.swaps and any(word in e.new for word in words))
    renamed = words & {name for edit in others for name in _renamed_in(edit.old, edit.new)}
    return [edit for edit in edits if not any(swap.new in renamed for swap in edit.swaps)]


def _unquoted(path: str) -> str:
    path = path.removesuffix("\t")
    if not path.startswith('"'):
        return path
    return _ESCAPE.sub(_unescaped, path[1:-1].encode()).decode(errors="replace")


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return escape[0].decode("unicode_escape").encode("latin-1")


def template_of(line: str) -> str:
    """Return what stays of a line from one bump to the next, whatever a formatter does."""
    return _MASKED.sub("\0", line).translate(_LAYOUT)


def _paired(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Pair each new line with the old one that it replaced. An added entry has none."""
    if len(old) == len(new) == 1:
        yield 0, 0
        return
    waiting: dict[str, list[int]] = {}
    for at, line in enumerate(old):
        if _DIGIT.search(line) and line not in new:
            waiting.setdefault(template_of(line), []).append(at)
    found = {}
    for at, line in enumerate(new if waiting else ()):
        if _DIGIT.search(line) and line not in old and (alike := waiting.get(template_of(line))):
            found[at] = alike.pop(0)
    if len(old) == len(new):
        found |= {at: at for at in range(len(new)) if at not in found and at not in found.values()}
    yield from ((before, after) for after, before in found.items())


def _swaps_in(path: str, old: str, new: str) -> frozenset[Swap]:
    if _DIGIT.search(old) and (swaps := _numbers(old, new)):
        return swaps
    swap = _literal(old, new) or _setting(path, old, new)
    return frozenset([swap] if swap and not _IMPORT.match(new) else [])


def _renamed_in(old: str, new: str) -> set[str]:
    """Return the names that an edit brought into the code itself, and not into its strings."""
    before, after = (set(_WORD.findall(_LITERAL.sub("", line))) for line in (old, new))
    return after - before


def _numbers(old: str, new: str) -> frozenset[Swap]:
    before, after = NUMBERS.findall(old), NUMBERS.findall(new)
    if before == after or not before or not after:
        return frozenset()
    if _words(old) != _words(new):
        return frozenset()
    if len(before) == len(after):
        return frozenset(
            Swap(*pair) for pair in zip(before, after, strict=True) if pair[0] != pair[1]
        )
    # A list, such as of supported versions, grew or shrank.
    gone, come = [n for n in before if n not in after], [n for n in after if n not in before]
    return frozenset([Swap(" ".join(gone), (come or after)[0])] if gone or come else [])


def _words(line: str) -> set[str]:
    return set(_WORD.findall(_MASKED.sub(" ", line)))


def _literal(old: str, new: str) -> Swap | None:
    if not _QUOTE.search(new):
        return None
    at = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), 0)
    around = (found for found in _LITERAL.finditer(new) if found.start() < at < found.end())
    if (found := next(around, None)) is None:
        return None
    rest = new[found.end(2) :]
    is_key = rest[1:].lstrip().startswith(":")
    return None if is_key else _between(old, found[2], found.start(2), rest)


def _setting(path: str, old: str, new: str) -> Swap | None:
    """Find the swap in a setting outside code, where a value needs no quotes."""
    found = _SETTING.fullmatch(new)
    if found is None or not old.startswith(new[: found.start(1)]):
        return None
    syntax = syntax_of(path)
    if (syntax.sort == "code" and syntax.family != "other") or found[1].lower() in _SWITCHES:
        return None
    return _between(old, found[1], found.start(1), "")


def _between(old: str, value: str, start: int, rest: str) -> Swap | None:
    """Return the swap, unless a phrase was reworded or the line changed elsewhere too."""
    was = old[start : len(old) - len(rest)]
    is_value = all(_WORD.search(v) and " " not in v for v in (was, value))
    fits = old.endswith(rest) and was != value and len(value) <= MAX_VALUE_CHARS
    return Swap(was, value) if is_value and fits else None
