"""Set groups of lines against the rules that are known: what is new, and what needs correcting.

Rules are told apart by their lines, never by their words, which change with their files.
"""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from lorebus.checkout.anchors import Located, Tree, locate_all
from lorebus.checkout.anchors.values import NUMBERS, shared_values
from lorebus.domain.citation import Citation, Place
from lorebus.domain.expiry import live_revisions
from lorebus.domain.state import Entry, MemoryState
from lorebus.draft import Draft
from lorebus.features.review.change import lines_of
from lorebus.features.review.learning.groups import Group
from lorebus.features.review.learning.swaps import frame_of, is_version
from lorebus.features.review.learning.trails import Trail
from lorebus.language.secrets import find_secret
from lorebus.language.support import CitedCode, doubt
from lorebus.limits import MAX_CITATIONS

MAX_NAMED_FILES = 4
MAX_NAME_CHARS = 50

# An npm package's scope begins with an @.
_SCOPE = r"@\w[\w.-]*/"
_NAME = re.compile(rf"(?:{_SCOPE}|[^\W\d])[\w/@.-]*\w")
_SCOPE_OR_NUMBER = re.compile(rf"({_SCOPE})|{NUMBERS.pattern}")
# These stand before many a value, and do not say whose it is.
_FILLER = frozenset(("rev", "tag", "ref", "value", "default", "is", "to", "of", "the"))

TAG = "learnt"
AGENT = "review"


# Say a rule in words that outlast its value, and that its own lines bear out.


def worded(
    tree: Tree, places: Sequence[Place], value: str, taken: Container[str]
) -> tuple[str, str] | None:
    """A subject, and a fact that is not among those taken."""
    exhibits = [CitedCode(p.path, lines_of(tree, p.path), p.start, p.end) for p in places]
    name = _name([e.lines[(e.start or 1) - 1] for e in exhibits], value)
    for subject, fact in _wordings(name, value, places):
        names_value = re.search(rf"(?<![\w.])v?{re.escape(value.lstrip('v'))}(?!\w)", fact)
        is_fit = not (fact in taken or names_value or find_secret(fact))
        if is_fit and not doubt(subject, fact, exhibits, lambda *_: None):
            return subject, fact
    return None


def _wordings(name: str, value: str, places: Sequence[Place]) -> Iterator[tuple[str, str]]:
    """The best first. The last name nothing that a line could seem to contradict."""
    noun = "version" if is_version(value) or "version" in name.lower() else "value"
    named = [] if name.lower() in ("", noun) else [f"`{name}` {_noun_after(name, noun)}"]
    paths = list(dict.fromkeys(place.path for place in places))
    short = list(dict.fromkeys(path.rpartition("/")[2] for path in paths))
    first = f" The first is on line {places[0].start}."
    for files in (_listed(paths), _listed(short), "the cited files"):
        for thing in (*named, noun):
            fact = f"The {thing} must match in {files}: change these lines together."
            yield from ((thing.replace("`", ""), fact + hint) for hint in ("", first))


def _noun_after(name: str, noun: str) -> str:
    return "value" if noun in name.lower() else noun


def _listed(paths: list[str]) -> str:
    if len(paths) > MAX_NAMED_FILES:
        paths = [*paths[: MAX_NAMED_FILES - 1], "the other cited files"]
    return " and ".join(filter(None, (", ".join(paths[:-1]), paths[-1])))


def _name(lines: list[str], value: str) -> str:
    """Of the names that stand just before the value, the one that most of the lines have."""
    names = [name for line in lines for name in _names_before(line, value)]
    counts = {name: sum(name in line for line in lines) for name in names}
    return max(counts, key=counts.__getitem__, default="")


def _names_before(line: str, value: str) -> list[str]:
    numbers = (found.start() for found in NUMBERS.finditer(line) if found[0] == value)
    lead = line[: next(numbers, line.rfind(value))].removesuffix("v")
    names = _NAME.findall(_SCOPE_OR_NUMBER.sub(lambda found: found[1] or " ", lead))[-1:]
    ends = ["/".join(name.strip("_").split("/")[-2:]) for name in names]
    return [name for name in ends if len(name) <= MAX_NAME_CHARS and name.lower() not in _FILLER]


class Lesson(NamedTuple):
    draft: Draft
    places: list[Place]
    # The learnt memory that this brings up to date.
    corrects: str | None


def lessons(
    tree: Tree,
    groups: Sequence[Group],
    known: Sequence[Entry],
    reason_for: Callable[[Group], str],
    now: datetime | None = None,
) -> list[Lesson]:
    """With `now`, a learnt rule that has expired is brought back."""
    rules = [_Rule(tree, e.memory) for e in known if _is_sync_rule(e.memory)] if groups else []
    facts = {each.memory.revisions[-1].fact: each.memory.id for each in known}
    found: list[Lesson] = []
    for group in groups:
        overlapping = [rule for rule in rules if rule.count(group)]
        if any(rule.settles(group) for rule in overlapping):
            continue
        ours = [rule for rule in overlapping if rule.is_ours]
        rule = max(ours, key=lambda each: each.count(group), default=None)
        if any(each.is_current(group, now) for each in ours):
            continue
        corrects = rule.memory.id if rule else None
        places = _places(group, rule)
        taken = {fact for fact, owner in facts.items() if owner != corrects}
        if _share_a_value(tree, places) and (words := worded(tree, places, group.value, taken)):
            cited = [str(place) for place in places]
            draft = Draft(words[1], words[0], cited, reason_for(group), sync=True, tags=(TAG,))
            found.append(Lesson(draft, places, corrects))
            facts[draft.fact] = ""
            rules = [each for each in rules if each is not rule]
    return found


def _is_sync_rule(memory: MemoryState) -> bool:
    is_sync = any(revision.sync for revision in memory.revisions)
    return is_sync and not memory.merged_into and bool(memory.revisions[-1].current_evidence)


def _places(group: Group, rule: "_Rule | None") -> list[Place]:
    """A place of the old rule stays while it agrees, even if it has no history to show."""
    kept = [each.place for each in rule.located if each.value == group.value] if rule else []
    own = [Place(trail.path, trail.line, trail.line) for trail in group.trails]
    return sorted(list(dict.fromkeys(own + kept))[:MAX_CITATIONS], key=lambda p: (p.path, p.start))


def _share_a_value(tree: Tree, places: Sequence[Place]) -> bool:
    """A rule whose value cannot be masked, such as a secret, would go stale at the first bump."""
    sources = [(tree.source(place), place) for place in places]
    cited = [(source, source.span(place)) for source, place in sources if source]
    return len(cited) == len(places) and shared_values(cited) is not None


class _Rule:
    def __init__(self, tree: Tree, memory: MemoryState) -> None:
        self.memory, self._tree = memory, tree
        first, last = memory.revisions[0], memory.revisions[-1]
        self._citations = last.current_evidence[-1].citations
        self._is_dropped = memory.forgotten or all(each.retired for each in memory.revisions)
        # Once someone else has corrected it, it says what they want it to say.
        is_learnt = TAG in last.tags and last.agent in (first.agent, AGENT)
        self.is_ours = is_learnt and not self._is_dropped
        self._was_learnt = TAG in first.tags

    @cached_property
    def located(self) -> list[Located]:
        has_lost_a_file = not all(self._tree.exists(each.path) for each in self._citations)
        return locate_all(self._tree, self._citations, search=has_lost_a_file)

    def count(self, group: Group) -> int:
        """How many of the group's lines it cites."""
        paths = {trail.path for trail in group.trails}
        if all(c.path not in paths and self._tree.exists(c.path) for c in self._citations):
            return 0
        pairs = list(zip(self._citations, self.located, strict=True))
        return sum(any(_cites(*pair, trail) for pair in pairs) for trail in group.trails)

    def settles(self, group: Group) -> bool:
        """Whether people have had their say on these lines."""
        if self.is_ours:
            return False
        is_a_verdict = self._is_dropped or self._was_learnt
        return self.count(group) >= (2 if is_a_verdict else len(group.trails))

    def is_current(self, group: Group, now: datetime | None) -> bool:
        """One that is being broken is left for the review to report, and not made to fit."""
        if len({each.value for each in self.located} - {None}) > 1:
            return True
        is_live = now is None or bool(live_revisions(self.memory, now))
        is_whole = all(each.holds for each in self.located)
        is_full = self.count(group) == len(group.trails) or len(self.located) == MAX_CITATIONS
        return is_live and is_whole and is_full


def _cites(citation: Citation, located: Located, trail: Trail) -> bool:
    place = located.place
    if place.path != trail.path:
        return False
    if located.status == "missing":
        return bool(citation.anchor and frame_of(citation.anchor.text) == frame_of(trail.text))
    return place.start is None or place.start <= trail.line <= (place.end or place.start)
