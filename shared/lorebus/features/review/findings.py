"""The findings that one memory gives for one change."""

import glob
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal

from msgspec.structs import replace

from lorebus.checkout.anchors import COMMENT_EDITED, Located, Tree, capture, locate_all
from lorebus.checkout.anchors.located import EDITED
from lorebus.checkout.anchors.values import NUMBERS
from lorebus.checkout.examination import Examination, names_value, value_pattern
from lorebus.checkout.git import run_git
from lorebus.checkout.verifier import Examined, Ruling
from lorebus.domain.citation import Citation, Place
from lorebus.domain.state import Revision
from lorebus.errors import Refused
from lorebus.features.review.change import Change, lines_of
from lorebus.features.review.line_history import handwritten, has_generated_name, holds, template_of
from lorebus.features.review.sync_rules import TAG
from lorebus.language.globs import covers
from lorebus.language.secrets import MASK, find_secret
from lorebus.language.words import stems
from lorebus.limits import MAX_CITATIONS
from lorebus.results import Finding

_VALUE = re.compile(r"\w[\w.+-]{0,99}")

FindingRule = Literal["sync-omission", "memory-outdated", "memory-applies"]
Level = Literal["error", "warning", "note"]

MAX_ASKED_FILES = 20
MAX_ASKED_CHARS = 2_000
# A word or two, such as `import os`, matches every memory that has them.
MIN_ASKED_WORDS = 3

# `version = "1.2.0"` may be anyone's. `uses: actions/checkout@v4` says whose value it has.
MIN_WORDS_OF_A_COPY = 3

_FOUND = re.compile(r"[0-9a-f]+:([^\0]+)\0(\d+)\0(.*)")


# One cited place, before and after a change.


class PlaceChange:
    def __init__(self, change: Change, before: Located, after: Located) -> None:
        self.before, self.after, self._change = before, after, change

    @property
    def is_edited(self) -> bool:
        """A move, a new layout and a comment are no edits."""
        return not self.after.holds and self.after.why != COMMENT_EDITED

    @cached_property
    def value(self) -> str | None:
        """What stands in the shared value's place now, also where more than that was edited."""
        old = self.before.value
        if old is None or self.after.value is not None or self.after.status == "missing":
            return self.after.value
        if not self.after.sure or self.after.why != EDITED:
            return None
        return old if self.line_with(old) else self._put_in_place_of(old)

    def line_with(self, value: str) -> tuple[int, str] | None:
        pattern = value_pattern(value)
        lines = _numbered(self._change.after, self.after.place)
        return next((each for each in lines if pattern.search(each[1])), None)

    @property
    def where(self) -> tuple[str, int]:
        """A place that is gone is shown where it was."""
        found = self.line_with(self.value) if self.value else None
        return self.after.place.path, found[0] if found else self.after.place.start or 1

    def _put_in_place_of(self, old: str) -> str | None:
        """A value of a form that the anchor did not foresee, on a line that is else the same."""
        news = [line.strip() for _, line in _numbered(self._change.after, self.after.place)]
        for _, line in _numbered(self._change.before, self.before.place):
            if match := value_pattern(old).search(line := line.strip()):
                lead, trail = line[: match.start()], line[match.end() :]
                for new in (n for n in news if n.startswith(lead) and n.endswith(trail)):
                    middle = new[len(lead) : len(new) - len(trail)]
                    if _VALUE.fullmatch(middle) and middle[0].isdigit() == old[0].isdigit():
                        return None if find_secret(new) else middle
        return None


def place_changes(
    change: Change, citations: Sequence[Citation], before: Sequence[Located]
) -> list[PlaceChange]:
    """Only for the places that held at the base."""
    held = [(citation, b) for citation, b in zip(citations, before, strict=True) if b.holds]
    if change.touched.isdisjoint(located.place.path for _, located in held):
        return [PlaceChange(change, located, located) for _, located in held]
    after = locate_all(change.after, [citation for citation, _ in held])
    return [
        PlaceChange(change, b, _placed(a, b) if b.place.path in change.touched else b)
        for (_, b), a in zip(held, after, strict=True)
    ]


def _placed(after: Located, before: Located) -> Located:
    return replace(after, place=before.place) if after.status == "missing" else after


def _numbered(tree: Tree, place: Place) -> list[tuple[int, str]]:
    start = place.start or 1
    return list(enumerate(lines_of(tree, place.path)[start - 1 : place.end], start))


class MemoryReviewer:
    def __init__(self, memory_id: str, revision: Revision) -> None:
        self._id, self._revision = memory_id, revision

    def findings(self, shifts: Sequence[PlaceChange], *, held: bool) -> list[Finding]:
        """`held` is false for a sync rule that was broken at the base already."""
        valued = [each for each in shifts if each.before.value is not None]
        if valued:
            unread = [each for each in valued if each.value is None]
            return [*self._by_value(valued), *self._outdated(unread), *self._named(valued, held)]
        edited = [each for each in shifts if each.is_edited]
        if self._revision.sync and edited and len(edited) < len(shifts):
            return list(self._without_a_value(shifts, edited))
        return list(self._outdated(edited))

    def applies(self, path: str, line: int) -> Finding:
        return self._finding("memory-applies", "note", (path, line), "")

    def _by_value(self, shifts: Sequence[PlaceChange]) -> Iterator[Finding]:
        read = [each for each in shifts if each.value is not None]
        if len({each.value for each in read}) < 2:
            return
        bumped = [each for each in read if each.value != each.before.value]
        lead = _commonest(bumped or read)
        source = lead.after.place.path
        is_plain = len({each.value for each in bumped}) == 1
        for shift in (each for each in read if not _follows(each, lead)):
            said = f"{source} has {lead.value}, and this place {shift.value}."
            if not bumped:
                said = f"These places differed before this change: {said}"
            elif shift not in bumped:
                said = f"{source} changed to {lead.value}, but this place still has {shift.value}."
            suggestion = _suggestion(shift, lead) if is_plain else None
            yield self._finding(
                "sync-omission", "error" if bumped else "warning", shift.where, said, suggestion
            )

    def _named(self, shifts: Sequence[PlaceChange], held: bool) -> Iterator[Finding]:
        """All places were bumped, and the fact itself names the value that they had."""
        old, values = shifts[0].before.value, {each.value for each in shifts}
        is_bumped = held and old and len(values) == 1 and values.isdisjoint({old, None})
        if is_bumped and names_value(self._revision.fact, str(old)):
            said = f"The memory names {old}, and its places now say {values.pop()}."
            yield self._finding("memory-outdated", "warning", shifts[0].where, said)

    def _without_a_value(
        self, shifts: Sequence[PlaceChange], edited: list[PlaceChange]
    ) -> Iterator[Finding]:
        said = f"{edited[0].before.place} changed, and this place did not."
        for shift in (each for each in shifts if each not in edited):
            yield self._finding("sync-omission", "warning", shift.where, said)
        yield from self._outdated(edited[:1])

    def _outdated(self, shifts: Sequence[PlaceChange]) -> Iterator[Finding]:
        for shift in (each for each in shifts if each.is_edited):
            what = "removes" if shift.after.status == "missing" else "edits"
            said = f"This {what} the evidence of a memory. Confirm, correct or forget {self._id}."
            yield self._finding("memory-outdated", "warning", shift.where, said)

    def _finding(
        self,
        rule: FindingRule,
        level: Level,
        where: tuple[str, int],
        said: str,
        suggestion: str | None = None,
    ) -> Finding:
        fact = self._revision.fact
        return Finding(
            rule=rule,
            level=level,
            memory=self._id,
            path=where[0],
            line=where[1],
            message=said or fact,
            fact=fact,
            suggestion=suggestion,
        )


def _commonest(shifts: Sequence[PlaceChange]) -> PlaceChange:
    value = Counter(each.value for each in shifts).most_common(1)[0][0]
    return next(each for each in shifts if each.value == value)


def _follows(shift: PlaceChange, lead: PlaceChange) -> bool:
    """A line that was rewritten may hold the new value beside the old."""
    rewritten = shift.is_edited and shift.line_with(str(lead.value))
    return shift.value == lead.value or bool(rewritten)


def _suggestion(shift: PlaceChange, lead: PlaceChange) -> str | None:
    found = shift.line_with(str(shift.value))
    if found is None or shift.is_edited or find_secret(found[1]) or MASK in str(lead.value):
        return None
    line, times = value_pattern(str(shift.value)).subn(lambda _: str(lead.value), found[1])
    return line if times == 1 else None


# Which of a change's files a memory bears on, and what to ask for the ones that none cites.


def may_bear_on(revision: Revision, change: Change) -> bool:
    """Without verifying it. A file that the base lacks may have moved to one that changed."""
    cited = {path for each in revision.evidence for path in each.paths}
    is_covered = _covered(change, cited, revision.paths) is not None
    return is_covered or not all(map(change.before.exists, cited))


def where_it_applies(
    revision: Revision, shifts: Sequence[PlaceChange], change: Change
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


# A learnt rule's places as they stand at the base, however long ago it was learnt.
#
# Since then a line may have been edited around its value, or copied into a new job or page. Nobody
# wrote the rule, so nobody would mend it. Its lines are captured afresh for this review alone.


def refreshed_evidence(change: Change, ruling: Ruling) -> list[Examined]:
    """Nothing if the rule is up to date, or the change is not about it."""
    old = ruling.decisive
    is_learnt = TAG in ruling.revision.tags and ruling.verdict in ("valid", "stale")
    if not (old and is_learnt) or change.touched.isdisjoint(old.finding.paths):
        return []
    lines = _lines(change, old.finding.located)
    value = _value(old.finding.located, lines)
    sharing = {place: line for place, line in lines.items() if value and holds(line, value)}
    if value is None or len(sharing) < 2:
        return []
    places = list(dict.fromkeys([*sharing, *_copies(change, sharing, value)]))[:MAX_CITATIONS]
    held = {each.place for each in old.finding.located if each.holds}
    return [] if held.issuperset(places) else _captured(change, old, places)


def _lines(change: Change, located: Sequence[Located]) -> dict[Place, str]:
    found = (e.place for e in located if e.holds or e.why in (EDITED, COMMENT_EDITED))
    single = (place for place in found if place.start and place.start == place.end)
    return {p: "".join(lines_of(change.before, p.path)[(p.end or 1) - 1 : p.end]) for p in single}


def _value(located: Sequence[Located], lines: dict[Place, str]) -> str | None:
    """If every line was edited, as when tags give way to digests, the number that most have."""
    values = Counter(each.value for each in located if each.holds and each.value)
    if not values:
        numbers = (n for line in lines.values() for n in dict.fromkeys(NUMBERS.findall(line)))
        values = Counter(number for number in numbers if not number.isdecimal())
    return max(values, key=lambda value: (values[value], len(value)), default=None)


def _copies(change: Change, sharing: dict[Place, str], value: str) -> list[Place]:
    """Lines like the cited ones, in their files and in those of the same kind beside them."""
    frames = {_frame(line) for line in sharing.values() if _is_telling(line)}
    if not frames:
        return []
    paths = (PurePosixPath(glob.escape(place.path)) for place in sharing)
    beside = {f":(glob){path.with_stem('*') if path.suffix else path}" for path in paths}
    asking = ("grep", "-znIF", "--no-color", "--no-column", "-e", value, change.base, "--", *beside)
    rows = _FOUND.findall(run_git(change.root, *asking).stdout.decode(errors="replace"))
    alike = [(p, int(n)) for p, n, line in rows if _frame(line) in frames and holds(line, value)]
    new = [Place(path, n, n) for path, n in alike if Place(path, n, n) not in sharing]
    kept = handwritten(change.root, change.before, {place.path for place in new})
    return [place for place in new if place.path in kept]


def _frame(line: str) -> str:
    return template_of(line).lstrip("-")


def _is_telling(line: str) -> bool:
    return len(re.findall(r"[^\W\d]+", NUMBERS.sub(" ", line))) >= MIN_WORDS_OF_A_COPY


def _captured(change: Change, old: Examined, places: list[Place]) -> list[Examined]:
    """The places that had fallen behind already stay in the rule, with their old anchors."""
    try:
        fresh = capture(change.before, places, sync=True)
    except Refused:
        return []
    located = locate_all(change.before, fresh)
    if located[0].value is None:
        return []
    pairs = zip(old.evidence.citations, old.finding.located, strict=True)
    behind = [(citation, at) for citation, at in pairs if at.holds and at.place not in places]
    evidence = replace(old.evidence, citations=(*fresh, *(citation for citation, _ in behind)))
    return [Examined(evidence, Examination([*located, *(at for _, at in behind)]))]
