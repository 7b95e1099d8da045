"""Set groups of lines against the rules that are known: what is new, and what needs correcting.

Rules are told apart by their lines, never by their words, which change with their files.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from lorebus.changes.learning.groups import Group
from lorebus.changes.learning.swaps import frame_of
from lorebus.changes.learning.trails import Trail
from lorebus.changes.learning.wording import worded
from lorebus.domain.citation import Citation, Place
from lorebus.domain.expiry import live_revisions
from lorebus.domain.state import Entry, MemoryState
from lorebus.draft import Draft
from lorebus.evidence.anchoring import Located, Tree, locate_all
from lorebus.evidence.anchoring.values import shared_values
from lorebus.limits import MAX_CITATIONS

TAG = "learnt"
AGENT = "review"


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
