"""Gather the lines that hold one value now, and that were given their values together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorebus.features.review.learning.swaps import frame_of, is_version
from lorebus.features.review.learning.trails import Trail
from lorebus.limits import MAX_CITATIONS

MIN_COMMITS = 2
# Short of this, the lines must never have changed apart, and their value must be a version.
TELLING_COMMITS = 3
# Habits change, so only the latest commits that touched either of two lines speak against them.
RECENT_COMMITS = 10
MIN_SHARE_TOGETHER = 0.6
MAX_LEADERS_A_VALUE = 100


class Group(NamedTuple):
    """The first line has changed most often."""

    value: str
    trails: list[Trail]

    @property
    def tally(self) -> tuple[int, int]:
        """In how many commits all that had a history changed alike, and in how many any changed."""
        leader, *others = self.trails
        start = max(commit for other in others for commit in _together(leader, other))
        touched = {commit for each in self.trails for commit in each.swaps if commit <= start}
        return sum(map(self._is_unanimous, touched)), len(touched)

    def _is_unanimous(self, commit: int) -> bool:
        leader, *others = self.trails
        joined = [each for each in others if commit <= max(_together(leader, each))]
        made = leader.swaps.get(commit, frozenset())
        return all(made & each.swaps.get(commit, frozenset()) for each in joined)


def groups_of(trails: Sequence[Trail], *, least: int) -> list[Group]:
    """No line is in two groups. Two of a group's files changed alike at least `least` times."""
    by_value = defaultdict(list)
    for trail in sorted(trails, key=lambda each: (-len(each.swaps), each.path, each.line)):
        for value in trail.values:
            by_value[value].append(trail)
    groups: list[Group] = []
    taken: set[Trail] = set()
    for value in sorted(by_value, key=lambda v: (-len(by_value[v]), -len(v), v)):
        free = [each for each in by_value[value] if each not in taken]
        for members in _clusters(free, value, least):
            groups.append(Group(value, _citable(members)))
            taken.update(members)
    return groups


def _clusters(trails: list[Trail], value: str, least: int) -> Iterator[list[Trail]]:
    left = dict.fromkeys(trails)
    for leader in trails[:MAX_LEADERS_A_VALUE]:
        if leader not in left or len(leader.swaps) < least:
            continue
        # A newcomer needs no long record of its own to join a group that has one.
        members = [each for each in left if each is not leader and _keep_step(leader, each)]
        if any(_found_a_rule(leader, each, value, least) for each in members):
            yield [leader, *members]
            left = {each: None for each in left if each is not leader and each not in members}


def _found_a_rule(one: Trail, other: Trail, value: str, least: int) -> bool:
    times = len(_together(one, other))
    if one.path == other.path or times < least:
        return False
    is_spotless = times == min(len(one.swaps), len(other.swaps)) and is_version(value)
    return least == 1 or times >= TELLING_COMMITS or is_spotless


def _together(one: Trail, other: Trail) -> list[int]:
    return [commit for commit, made in one.swaps.items() if made & other.swaps.get(commit, set())]


def _keep_step(one: Trail, other: Trail) -> bool:
    together = _together(one, other)
    return bool(together) and (_mostly(one, other, together) or _lately(one, other, together))


def _lately(one: Trail, other: Trail, together: list[int]) -> bool:
    """Two copies of one line, whose last changes were the same whatever came before."""
    latest = sorted({*one.swaps, *other.swaps})[:MIN_COMMITS]
    return set(latest) <= set(together) and frame_of(one.text) == frame_of(other.text)


def _mostly(one: Trail, other: Trail, together: list[int]) -> bool:
    # Before its first change, the younger line may not have existed.
    start = min(max(one.swaps), max(other.swaps))
    recent = sorted(commit for commit in {*one.swaps, *other.swaps} if commit <= start)
    recent = recent[:RECENT_COMMITS]
    return len(set(together).intersection(recent)) >= MIN_SHARE_TOGETHER * len(recent)


def _citable(members: list[Trail]) -> list[Trail]:
    """Of too many, one line of each file comes first."""
    firsts = {each.path: each for each in reversed(members)}
    return sorted(members, key=lambda each: firsts[each.path] is not each)[:MAX_CITATIONS]
