"""Find the lists that a change left behind when it added to, cut or renamed in their mirrors.

Which lists mirror each other is worked out from the base, so a gap that was there is no finding.
A learnt rule is only a guess, so it reports less than a rule that somebody stated.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, takewhile, zip_longest
from typing import Literal, NamedTuple

from lorebus.checkout.anchors import Located
from lorebus.checkout.lists import (
    Mirror,
    NameList,
    cited_lists,
    declared_mirrors,
    is_compound,
    key_of,
    keys_in,
    lists_in,
    mirrors_between,
    stretch_around,
)
from lorebus.checkout.verifier import Ruling
from lorebus.domain.citation import Citation, Place
from lorebus.features.review.change import Change, lines_of
from lorebus.features.review.learning.list_history import (
    MIN_LIKENESS,
    MIN_SHARED,
    has_maintained_lists,
    is_translation,
)
from lorebus.features.review.learning.list_rules import examples_in, may_have_lists
from lorebus.language.secrets import mask_secrets
from lorebus.results import Finding

# A list that keeps less of its names was rewritten or moved away.
MIN_SHARE_KEPT = 0.5
# By a learnt rule, a new name is expected in a mirror that has this share of its list's names, and
# one of its close neighbours. Or else all but one of its neighbours.
MIN_COVERAGE = 2 / 3
CLOSE_NEIGHBOURS, NEIGHBOURS = 4, 6
MAX_NAMED_ENTRIES = 10

_PLURAL = re.compile(r"(?:zero|one|two|few|many)$")


def list_findings(change: Change, memory_id: str, ruling: Ruling) -> list[Finding]:
    """List what one sync rule says of a change. The ruling is that of the change's base."""
    decisive, revision = ruling.decisive, ruling.revision
    if decisive is None or not may_have_lists(revision) or ruling.verdict == "suspect":
        return []
    if change.touched.isdisjoint(decisive.examination.paths):
        return []
    pairs = zip(decisive.evidence.citations, decisive.examination.located, strict=True)
    sides = [_Side(change, *pair) for pair in pairs if change.before.exists(pair[1].place.path)]
    rule = _Rule(change, [each for each in sides if each.path], examples_in(revision))
    findings = list(_worded(list(rule.omissions()), memory=memory_id, fact=revision.fact))
    if ruling.is_served:
        findings += _unlisted(rule, memory=memory_id, fact=revision.fact)
    return findings


class _Side:
    """One place of a rule, before and after a change."""

    def __init__(self, change: Change, citation: Citation, located: Located) -> None:
        self._change, self._citation, self.located = change, citation, located
        self.old_path = old = located.place.path
        self.is_changed = old in change.touched
        # None if the change deletes it.
        self.path = next((each.new for each in change.files if each.old == old), old)
        self.is_range = located.place.start is not None

    @cached_property
    def lists(self) -> list[NameList]:
        return cited_lists(self._change.before, self._citation, self.located)

    def after(self, old: NameList) -> NameList | None:
        """Return what has become of one of its lists."""
        if not self.is_changed:
            return old

        def kept(new: NameList) -> int:
            return len(old.entries.keys() & new.entries.keys())

        tree, path = self._change.after, str(self.path)
        new, least = self._slots_after.get(old.slot), MIN_SHARE_KEPT * len(old.entries)
        if new is None or kept(new) < least:  # A line around it was edited.
            heirs = (each for each in self._slots_after.values() if kept(each) >= least)
            new = max(heirs, key=lambda each: 2 * kept(each) - len(each.entries), default=None)
        return stretch_around(tree, path, new, old.entries) if new and self.is_range else new

    @cached_property
    def _slots_after(self) -> dict[Hashable, NameList]:
        return {each.slot: each for each in lists_in(self._change.after, str(self.path))}

    def may_have_changed(self, examples: set[str]) -> bool:
        """Whether a list with one of these names has. It spares reading the other files."""
        if not self.is_changed or self.texts[0] == self.texts[1]:
            return False
        endings = {key[at:] for key in examples for at in range(len(key))}
        for old in (each for each in self.lists if len(each.entries) >= MIN_SHARED):
            words = (key_of(old.word_of(key)) for key in old.entries)
            if not (endings.isdisjoint(old.entries) and examples.isdisjoint(words)):
                new = self.after(old)
                if new and new.entries.keys() != old.entries.keys():
                    return True
        return False

    @property
    def new_keys(self) -> frozenset[str]:
        """Of a translation, the keys that came or went."""
        old = max(self.lists, key=lambda each: len(each.entries), default=None)
        new = self.after(old) if old and is_translation(self.old_path) else None
        return frozenset(old.entries.keys() ^ new.entries.keys() if old and new else ())

    def mentions(self, word: str) -> tuple[int, int]:
        """How often the file has a name, before and after."""
        before, after = self._counts
        return before[key_of(word)], after[key_of(word)]

    def has_in_code(self, line: int, word: str) -> bool:
        """Whether a line of the new file, or the one above, has a name outside a comment."""
        source = self._change.after.source(Place(str(self.path)))
        lines = source.code.lines[max(0, line - 2) : line] if source else ()
        return key_of(word) in keys_in("\n".join(lines))

    @cached_property
    def texts(self) -> tuple[list[str], list[str]]:
        return lines_of(self._change.before, self.old_path), lines_of(self._change.after, self.path)

    @cached_property
    def _counts(self) -> tuple[Counter[str], Counter[str]]:
        before = keys_in("\n".join(self.texts[0]))
        return before, keys_in("\n".join(self.texts[1])) if self.is_changed else before

    @property
    def is_edited(self) -> bool:
        """Whether more than layout and comments changed in a whole file, or a range grew."""
        if self.is_range:
            grown = ((each, self.after(each)) for each in self.lists if self.is_changed)
            return any(new and new.entries.keys() > old.entries.keys() for old, new in grown)
        before = self._change.before.source(Place(self.old_path))
        after = self._change.after.source(Place(str(self.path))) if self.is_changed else before
        if before is None or after is None:
            return self.is_changed and self.path == self.old_path
        return "".join("".join(before.code.lines).split()) != "".join(
            "".join(after.code.lines).split()
        )


class _Omission(NamedTuple):
    kind: Literal["added", "removed", "renamed"]
    # The entry, as the message names it.
    entry: str
    cause: Place
    path: str
    line: int
    is_certain: bool
    suggestion: str | None = None


class _Rule:
    def __init__(self, change: Change, sides: list[_Side], examples: set[str]) -> None:
        self._change, self.sides, self._examples = change, sides, examples
        self.is_learnt = bool(examples)
        # The changed places that have a mirror.
        self.mirrored: set[_Side] = set()

    def omissions(self) -> Iterator[_Omission]:
        changed = [each for each in self.sides if each.is_changed]
        if self.is_learnt:
            changed = [each for each in changed if each.may_have_changed(self._examples)]
        # Of fifty translations that got the same keys, one speaks for all.
        changed = list({each.new_keys or each: each for each in reversed(changed)}.values())[::-1]
        for other in self.sides:
            named: set[str] = set()
            for side in (each for each in changed if each is not other):
                for mirror in self._mirrors(side, other):
                    self.mirrored.add(side)
                    for key, omission in _Comparison(self, side, other, mirror).omissions():
                        yield from () if key in named else [omission]
                        named.add(key)

    def _mirrors(self, side: _Side, other: _Side) -> list[Mirror]:
        if not self.is_learnt:
            return declared_mirrors(side.lists, other.lists)
        found = mirrors_between(side.lists, other.lists, least=MIN_SHARED, likeness=MIN_LIKENESS)
        return [each for each in found if self._is_named(each)]

    def _is_named(self, mirror: Mirror) -> bool:
        words = (each.word_of(key) for each in (mirror.one, mirror.other) for key in mirror.shared)
        return not self._examples.isdisjoint(map(key_of, words))

    @cached_property
    def moved(self) -> set[str]:
        """The names that the change brings to files outside the rule."""
        own = {each.path for each in self.sides}
        files = (each for each in self._change.files if each.new and each.new not in own)
        added = (
            line
            for each in files
            if has_maintained_lists(str(each.new))
            for _, line in self._change.added_lines(each)
        )
        return set(keys_in("\n".join(added)))


class _Comparison:
    """What a change did to one list, set against what it did to a mirror of that list."""

    def __init__(self, rule: _Rule, side: _Side, other: _Side, mirror: Mirror) -> None:
        self._rule, self._side, self._other, self._mirror = rule, side, other, mirror
        self._old, self._theirs_before = mirror.one, mirror.other

    def omissions(self) -> Iterator[tuple[str, _Omission]]:
        new = self._side.after(self._old)
        if new is None or new.entries.keys() == self._old.entries.keys():
            return
        if (theirs := self._other.after(self._theirs_before)) is None:
            return
        added = [key for key in _in_order(new) if key not in self._old.entries]
        removed = [e for e in _in_order(self._old) if e not in new.entries]
        if is_translation(self._side.old_path):
            added, removed = (_without_plurals(each, new, theirs) for each in (added, removed))
        removed = [each for each in removed if self._is_gone(each, new)]
        pairs = _renames(self._old, new, removed, added).items()
        renamed = {was: now for was, now in pairs if self._is_renamed(was, now, new)}
        for key in _innermost(removed):
            if key in theirs.entries and self._must_go(key, is_renamed=key in renamed):
                yield (
                    key_of(self._old.entries[key].name),
                    self._left_in(key, renamed.get(key), new, theirs),
                )
        for key in _innermost([each for each in added if each not in renamed.values()]):
            is_missing = key not in theirs.entries and self._must_come(new, key)
            near = (each for each in _nearest(key, new, self._old) if each in theirs.entries)
            if is_missing and (beside := next(near, None)):
                entry, line = new.entries[key], theirs.entries[beside].line
                cause = Place(str(self._side.path), entry.line, entry.line)
                yield key_of(entry.name), self._omission("added", f"`{entry.name}`", cause, line)

    def _must_come(self, new: NameList, key: str) -> bool:
        word, learnt = new.word_of(key), self._rule.is_learnt
        if learnt and not _is_mirrored_around(key, new, self._old, self._mirror.shared):
            return False
        if (new.is_nested and self._theirs_before.is_nested) or self._other.is_range:
            return True
        # It may have come in a form that is not read as an entry, or have only moved here.
        there = [self._other.mentions(each) for each in (word, key)]
        if any(after > before for before, after in there):
            return False
        before, after = self._side.mentions(word)
        return not learnt or (after > before and not (is_compound(word) and any(there[0])))

    def _is_gone(self, key: str, new: NameList) -> bool:
        """Whether a name that left the list was not just moved, or written in another form."""
        if self._old.is_nested:
            return True
        before, after = self._side.mentions(word := self._old.word_of(key))
        if self._rule.is_learnt:
            return after == 0 if is_compound(word) else after < before
        return after < before or not self._side.has_in_code(self._gap_of(key, new), word)

    def _is_renamed(self, key: str, heir: str, new: NameList) -> bool:
        """Whether the line is otherwise the same. If not, one entry has taken another's place."""
        lines = zip(self._side.texts, (self._old, new), (key, heir), strict=True)
        was, now = (
            keys_in(text[found.entries[each].line - 1]).keys() - {key_of(found.word_of(each))}
            for text, found, each in lines
        )
        return was == now

    def _gap_of(self, key: str, new: NameList) -> int:
        """Return the line that now stands where an entry stood."""
        earlier = takewhile(key.__ne__, _in_order(self._old))
        at = max(
            (new.entries[each].line + 1 for each in earlier if each in new.entries),
            default=min(each.line for each in new.entries.values()),
        )
        return min(at, len(self._side.texts[1]))

    def _must_go(self, key: str, *, is_renamed: bool) -> bool:
        if not self._rule.is_learnt:
            return True
        theirs = self._theirs_before
        if not (is_renamed or _is_mirrored_around(key, theirs, theirs, self._mirror.shared)):
            return False
        return self._old.is_nested or key_of(self._old.word_of(key)) not in self._rule.moved

    def _left_in(self, key: str, heir: str | None, new: NameList, theirs: NameList) -> _Omission:
        name, line, path = self._old.entries[key].name, theirs.entries[key].line, self._side.path
        if heir is None:
            at = self._gap_of(key, new)
            return self._omission("removed", f"`{name}`", Place(str(path), at, at), line)
        entry = new.entries[heir]
        cause = Place(str(path), entry.line, entry.line)
        omission = self._omission("renamed", f"`{name}` to `{entry.name}`", cause, line)
        word = self._old.word_of(key)
        if (
            heir in theirs.entries
            or word != theirs.word_of(key)
            or self._other.mentions(word)[1] != 1
        ):
            return omission
        text = self._other.texts[1][line - 1]
        mended, times = re.subn(
            rf"(?<![\w-]){re.escape(word)}(?![\w-])", lambda _: new.word_of(heir), text
        )
        return omission._replace(
            suggestion=mended if times == 1 and mask_secrets(mended) == mended else None
        )

    def _omission(
        self, kind: Literal["added", "removed", "renamed"], entry: str, cause: Place, line: int
    ) -> _Omission:
        is_certain = not self._rule.is_learnt or self._mirror.likeness == 1
        return _Omission(kind, entry, cause, str(self._other.path), line, is_certain)


def _nearest(key: str, among: NameList, old: NameList) -> Iterator[str]:
    """Yield the old entries by their distance from one, and of two the one above first."""
    keys = [each for each in _in_order(among) if each == key or each in old.entries]
    at = keys.index(key)
    yield from filter(None, chain(*zip_longest(reversed(keys[:at]), keys[at + 1 :])))


def _is_mirrored_around(key: str, among: NameList, old: NameList, shared: Sequence[str]) -> bool:
    """Whether a mirror has the names around an entry. It may follow only a stretch of a list."""
    near = [each in shared for each in islice(_nearest(key, among, old), NEIGHBOURS)]
    if len(shared) >= MIN_COVERAGE * len(old.entries):
        return any(near[:CLOSE_NEIGHBOURS])
    return sum(near) >= NEIGHBOURS - 1


def _in_order(found: NameList) -> list[str]:
    return sorted(found.entries, key=lambda key: found.entries[key].line)


def _without_plurals(keys: Sequence[str], own: NameList, theirs: NameList) -> list[str]:
    """Leave out the plural forms of a key that both files have. Each language has its own."""
    common = own.entries.keys() & theirs.entries.keys()
    return [key for key in keys if _PLURAL.sub("other", key) not in common - {key}]


def _innermost(keys: Sequence[str]) -> list[str]:
    """Leave out a nested key that only holds others of these."""
    holders = {key.rpartition(".")[0] for key in keys}
    return [key for key in keys if key not in holders]


def _renames(
    old: NameList, new: NameList, removed: Sequence[str], added: Sequence[str]
) -> dict[str, str]:
    """Pair the names that went and came between the same two others, as many as there were."""
    gaps: dict[str | None, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for at, (each, changed) in enumerate(((old, set(removed)), (new, set(added)))):
        above = None
        for key in _in_order(each):
            if key in changed:
                gaps[above][at].append(key)
            else:
                above = key
    even = (gap for gap in gaps.values() if len(gap[0]) == len(gap[1]))
    return {was: now for gone, come in even for was, now in zip(gone, come, strict=True)}


_ENDINGS = {
    "added": "and this list lacks {}",
    "removed": "and this list still has {}",
    "renamed": "and this list did not follow",
}


def _worded(omissions: Sequence[_Omission], *, memory: str, fact: str) -> Iterator[Finding]:
    by_line = defaultdict(list)
    for each in omissions:
        by_line[each.path, each.line].append(each)
    for (path, line), own in by_line.items():
        yield Finding(
            rule="list-omission",
            level="error" if any(each.is_certain for each in own) else "warning",
            memory=memory,
            path=path,
            line=line,
            message=mask_secrets(" ".join(_sentences(own))),
            fact=fact,
            suggestion=own[0].suggestion if len(own) == 1 else None,
            cause=own[0].cause,
        )


def _sentences(omissions: Sequence[_Omission]) -> Iterator[str]:
    entries = defaultdict(list)
    for each in omissions:
        entries[each.cause.path, each.kind].append(each.entry)
    for (source, kind), own in entries.items():
        more = f" and {len(own) - MAX_NAMED_ENTRIES} more" if len(own) > MAX_NAMED_ENTRIES else ""
        ending = _ENDINGS[kind].format("it" if len(own) == 1 else "them")
        yield f"{source} {kind} {', '.join(own[:MAX_NAMED_ENTRIES])}{more}, {ending}."


def _unlisted(rule: _Rule, *, memory: str, fact: str) -> Iterator[Finding]:
    """Warn where places that share no list and no value were to change together, and one did."""
    if rule.is_learnt or rule.mirrored or any(each.located.value for each in rule.sides):
        return
    edited = [each for each in rule.sides if each.is_edited]
    untouched = (each for each in rule.sides if each not in edited and not each.is_changed)
    for side in untouched if edited else ():
        yield Finding(
            rule="sync-omission",
            level="warning",
            memory=memory,
            path=str(side.path),
            line=side.located.place.start or 1,
            message=f"{edited[0].located.place} changed, and this place did not.",
            fact=fact,
            cause=edited[0].located.place,
        )
