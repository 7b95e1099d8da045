"""Say what became of a citation, or that no label would be beyond dispute."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.drift.cases import Place
from benchmarks.drift.diffs import Diff
from benchmarks.drift.sources import STRING, Release, Source, defined, substantive


class Ambiguous(Exception):
    """The case has no label that everyone would accept; the argument says why."""


class Label(NamedTuple):
    truth: str
    now: Place | None = None
    stratum: str = ""  # if other than the truth


class Judge:
    """Labels one citation by one diff."""

    def __init__(self, diff: Diff, cite: Place) -> None:
        self.diff, self.cite, self.file = diff, cite, diff.old.files[cite.path]
        self.numbers = self.file.numbers(cite.start, cite.end)
        keys = [self.file.keys[n] for n in self.numbers]
        self.kept = diff.lines[cite.path]
        self.copies = diff.new.copies(keys)
        self.unique = len(self.copies) == 1 and len(diff.old.copies(keys)) == 1
        self.region = diff.region(cite)

    def label(self) -> Label:
        return self.survived() or self.relocated() or self.reformatted() or self.stale()

    def same_code(self, now: Place, relocated: bool) -> Label:
        def strings(file: Source, place: Place) -> list[str]:
            return STRING.findall("\n".join(file.lines[place.start : place.end + 1]))

        if strings(self.file, self.cite) != strings(self.diff.new.files[now.path], now):
            raise Ambiguous("whitespace changed inside a string")
        twin = sum(copy.path == now.path for copy in self.copies) > 1
        stratum = "repeated" if twin else "relocated" if relocated else ""
        return Label("intact" if now == self.cite else "moved", now, stratum)

    def same_scope(self, place: Place) -> bool:
        return self.file.scope(self.cite.start) == self.diff.new.files[place.path].scope(
            place.start
        )

    def neighbours_follow(self, now: Place) -> bool:
        """Whether the substantive line before or after the code is the same in both places."""

        def around(file: Source, place: Place) -> list[str | None]:
            sides = range(place.start - 1, 0, -1), range(place.end + 1, len(file.lines))
            return [
                next((file.keys[n] for n in s if substantive(file.lines[n])), None) for s in sides
            ]

        pairs = zip(
            around(self.file, self.cite), around(self.diff.new.files[now.path], now), strict=True
        )
        return any(a == b for a, b in pairs)

    def survived(self) -> Label | None:
        """The diff keeps every line, with nothing new between them."""
        if not all(n in self.kept for n in self.numbers):
            return None
        now = Place(
            self.diff.target[self.cite.path], self.kept[self.cite.start], self.kept[self.cite.end]
        )
        if len(self.diff.sources(now)) != len(self.numbers):
            return None
        if now not in self.copies:
            raise Ambiguous("whitespace changed inside a word")
        if not self.unique and not (self.same_scope(now) and self.neighbours_follow(now)):
            raise Ambiguous("repeated text that the diff may have paired by chance")
        return self.same_code(now, relocated=now.path != self.cite.path)

    def relocated(self) -> Label | None:
        """The diff lost the code, but its text is among the added lines."""
        inherited = []
        for copy in self.copies:
            sources = self.diff.sources(copy)
            ours = any(s and s[0] == self.cite.path and s[1] in self.numbers for s in sources)
            inherited.append(all(sources) and not ours)
        if all(inherited):
            return None
        if not self.unique:
            raise Ambiguous("repeated text with a new copy: moved or not")
        weight = sum(substantive(self.file.lines[n]) for n in self.numbers)
        if weight < 3 and not self.neighbours_follow(self.copies[0]):
            raise Ambiguous("short text found in new surroundings")
        now = self.copies[0]
        slid = self.region is not None and self.region.overlaps(now)
        return self.same_code(now, relocated=now.path != self.cite.path or not slid)

    def reformatted(self) -> Label | None:
        if not self.region:
            return None
        target = self.diff.new.files[self.region.path]
        python = self.file.module and target.module
        places = (
            self.same_statements(target, self.region)
            if python
            else self.same_tokens(target, self.region)
        )
        if len(places) > 1:
            raise Ambiguous("reformatted, but which copy")
        if places and not self.same_scope(places[0]) and len(self.lookalikes(self.diff.old)) > 1:
            raise Ambiguous("reformatted, or other code that looks alike")
        return Label("reformatted", places[0]) if places else None

    def same_statements(self, target: Source, region: Place) -> list[Place]:
        """Python: the statements that the citation touches have equal ASTs and comments."""
        ours = [
            s for s in self.file.statements if s.start <= self.cite.end and self.cite.start <= s.end
        ]
        found = []
        for i in range(len(target.statements)) if ours else ():
            theirs = target.statements[i : i + len(ours)]
            if [s.dump for s in theirs] != [s.dump for s in ours]:
                continue
            before, after = (
                max(0, ours[0].start - self.cite.start),
                max(0, self.cite.end - ours[-1].end),
            )
            place = Place(target.path, max(1, theirs[0].start - before), theirs[-1].end + after)
            if place.overlaps(region):
                remarks = self.file.remarks(ours[0].start - before, ours[-1].end + after)
                if remarks == target.remarks(place.start, place.end):
                    found.append(place)
        if found:
            words = self.file.words(self.cite.start, self.cite.end)
            if words not in target.words(found[0].start - 1, found[0].end + 1):
                raise Ambiguous("same AST, but more than layout changed")
        return found

    def same_tokens(self, target: Source, region: Place, loose: bool = False) -> list[Place]:
        """The same tokens in the region, and on to the ends of the new lines (loose: one more)."""
        ours, theirs = (file.loose if loose else file.strict for file in (self.file, target))
        a, b = ours.span(self.cite.start, self.cite.end)
        first, last = theirs.span(region.start, region.end)
        found = []
        for i in range(first, last - (b - a) + 1) if a < b else ():
            if (
                theirs.tokens[i] == ours.tokens[a]
                and theirs.tokens[i : i + b - a] == ours.tokens[a:b]
            ):
                place = Place(target.path, theirs.lines[i], theirs.lines[i + b - a - 1])
                x, y = theirs.span(place.start, place.end)
                if loose:
                    x, y = max(x, i - 1), min(y, i + b - a + 1)
                if theirs.tokens[x:y] == ours.tokens[max(0, a - (i - x)) : a + (y - i)]:
                    found.append(place)
        return found

    def stale(self) -> Label:
        self.rule_out_layout()
        if any(self.same_scope(copy) and self.neighbours_follow(copy) for copy in self.copies):
            raise Ambiguous("an old copy in the same scope and surroundings could be the cited one")
        if any(self.same_scope(copy) and self.was_adjacent(copy) for copy in self.copies):
            raise Ambiguous("adjacent twins (overloads, say) were merged: either could be the one")
        if self.copies:
            return Label("hard-negative")
        if not (fate := self.fate()):
            raise Ambiguous("between changed and missing")
        return fate

    def was_adjacent(self, copy: Place) -> bool:
        around = Place(self.cite.path, self.cite.start - 12, self.cite.end + 12)
        sources = filter(None, self.diff.sources(copy))
        return any(around.overlaps(Place(path, n, n)) for path, n in sources)

    def rule_out_layout(self) -> None:
        region = self.region
        if region and self.same_tokens(self.diff.new.files[region.path], region, loose=True):
            raise Ambiguous("only punctuation or wrapping changed, not provably by a formatter")
        if not all(all(self.diff.sources(place)) for place in self.lookalikes(self.diff.new)):
            raise Ambiguous("perhaps moved and reformatted at once")

    def lookalikes(self, release: Release) -> list[Place]:
        i, j = self.file.loose.span(self.cite.start, self.cite.end)
        return list(release.lookalikes(self.file.loose.tokens[i:j])) if i < j else []

    def fate(self) -> Label | None:
        """Changed if a recognisable part lives on, missing if nothing like it does."""
        lines = [n for n in self.numbers if substantive(self.file.lines[n])]
        if alive := [self.kept[n] for n in lines if n in self.kept]:
            return Label("changed", Place(self.diff.target[self.cite.path], alive[0], alive[-1]))
        likeness, names = 0.0, {defined(self.file.lines[n]) for n in lines} - {""}
        if self.region:
            target = self.diff.new.files[self.region.path]
            numbers = target.numbers(self.region.start, self.region.end)
            if any(defined(target.lines[n]) in names for n in numbers):
                return Label("changed", self.region)
            theirs = [target.keys[n] for n in numbers]
            for n in lines:
                for match in difflib.get_close_matches(self.file.keys[n], theirs, 1, 0.6):
                    ratio = difflib.SequenceMatcher(None, match, self.file.keys[n]).ratio()
                    likeness = max(likeness, ratio)
        if likeness >= 0.8:
            return Label("changed", self.region)
        for key in (self.file.keys[n] for n in lines):
            if len(self.diff.old.by_key[key]) == 1 == len(self.diff.new.by_key.get(key, ())):
                return Label("changed") if len(key) >= 30 else None  # edited and moved away
        telling = (self.file.keys[n] for n in lines if len(self.file.keys[n]) >= 25)
        names.update(self.file.scope(self.cite.start)[:1])
        if likeness or not self.diff.added.isdisjoint([*telling, *names]):
            return None  # a line of it, or the definition around it, turns up elsewhere
        return Label("missing")


def judge(diffs: Sequence[Diff], cite: Place) -> Label:
    first, *others = (Judge(diff, cite).label() for diff in diffs)
    if all(label[:2] == first[:2] for label in others):
        return first
    if all(label.truth == "changed" for label in (first, *others)):
        return Label("changed")  # they differ only on where
    raise Ambiguous("the diff algorithms disagree")
