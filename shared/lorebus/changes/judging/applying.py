"""Which of a change's files a memory bears on, and what to ask for the ones that none cites."""

from collections.abc import Collection, Iterator, Sequence

from lorebus.changes.change import Change
from lorebus.changes.judging.shifts import Shift
from lorebus.changes.learning.generated import has_generated_name
from lorebus.domain.state import Revision
from lorebus.meaning.globs import covers
from lorebus.meaning.words import stems

MAX_ASKED_FILES = 20
MAX_ASKED_CHARS = 2_000
# A word or two, such as `import os`, matches every memory that has them.
MIN_ASKED_WORDS = 3


def may_bear_on(revision: Revision, change: Change) -> bool:
    """Without verifying it. A file that the base lacks may have moved to one that changed."""
    cited = {path for each in revision.evidence for path in each.paths}
    is_covered = _covered(change, cited, revision.paths) is not None
    return is_covered or not all(map(change.before.exists, cited))


def where_it_applies(
    revision: Revision, shifts: Sequence[Shift], change: Change
) -> tuple[str, int] | None:
    for shift in shifts:
        if shift.after.place.path in change.paths:
            return shift.where
    path = _covered(change, [each.after.place.path for each in shifts], revision.paths)
    return (path, 1) if path else None


def questions(change: Change) -> Iterator[tuple[str, int, str]]:
    """For each file that someone added lines to: its path, the first of them, and their text."""
    files = (each for each in change.files if each.new not in change.ours)
    for file in [e for e in files if e.new and not has_generated_name(e.new)][:MAX_ASKED_FILES]:
        if added := change.added_lines(file):
            words = (word for _, line in added[:MAX_ASKED_CHARS] for word in line.split())
            text = " ".join(words)[:MAX_ASKED_CHARS]
            if len(stems(text)) >= MIN_ASKED_WORDS:
                yield str(file.new), added[0][0], text


def _covered(change: Change, cited: Collection[str], globs: Sequence[str]) -> str | None:
    """The first changed file that is cited, lies in a cited folder, or matches a glob."""
    for path in change.paths if globs or not change.touched.isdisjoint(cited) else ():
        is_cited = any(f"{path}/".startswith(f"{each}/") for each in cited)
        if is_cited or (any(covers(glob, path) for glob in globs) and path not in change.ours):
            return path
    return None
