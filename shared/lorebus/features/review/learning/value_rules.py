"""Group the lines that are given their values together, and make each group a sync rule.

Each group is set against the known rules, to tell what is new and what needs correcting. Rules are
told apart by their lines, never by their words, which change with their files. Nothing here
publishes.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from lorebus.checkout.anchors import Located, Tree, locate_all
from lorebus.checkout.anchors.values import NUMBERS, shared_values
from lorebus.domain.citation import Citation, Place
from lorebus.domain.expiry import live_revisions
from lorebus.domain.state import LEARNT, LIST, Entry, MemoryState
from lorebus.draft import Draft
from lorebus.features.review.change import lines_of
from lorebus.features.review.learning.line_history import LineHistory, is_version
from lorebus.features.review.learning.patches import template_of
from lorebus.language.secrets import find_secret
from lorebus.language.support import CitedCode, doubt
from lorebus.limits import MAX_LEARNT_PLACES

MIN_COMMITS = 2
# Short of this, the lines must never have changed apart, and their value must be a version.
CONVINCING_COMMITS = 3
# Habits change, so only the latest commits that touched either of two lines speak against them.
RECENT_COMMITS = 10
MIN_SHARE_TOGETHER = 0.6
MAX_LEADERS_A_VALUE = 100

MAX_NAMED_FILES = 4
MAX_NAME_CHARS = 50
MAX_NAMED_OWNERS = 2
# How far above a bare `version` its owner's name is looked for.
OWNER_LINES = 12

# An npm package's scope begins with an @.
_SCOPE = r"@\w[\w.-]*/"
_NAME = re.compile(rf"(?:{_SCOPE}|[^\W\d])[\w/@.-]*\w")
_SCOPE_OR_NUMBER = re.compile(rf"({_SCOPE})|{NUMBERS.pattern}")
# These stand before many a value, and do not say whose it is.
_FILLER = frozenset(("rev", "tag", "ref", "value", "default", "is", "to", "of", "the"))
_BARE = ("", "version")
_OWNER_ON_LINE = re.compile(rf"\W*?({_NAME.pattern})\W*?[=:]\s*\{{")
_OWNERS_ABOVE = (
    re.compile(r"[-\s]*uses:\s*([\w./-]+)"),
    re.compile(rf"[-\s\"']*name[\"']?\s*[=:]\s*[\"']?({_NAME.pattern})[\"',]*$"),
    re.compile(rf"\[+({_NAME.pattern})\]"),
)


class Group(NamedTuple):
    """Lines that hold one value and got it together. The first has changed most often."""

    value: str
    histories: list[LineHistory]

    @property
    def tally(self) -> tuple[int, int]:
        """In how many commits all that had a history changed alike, and in how many any changed."""
        leader, *others = self.histories
        start = max(commit for other in others for commit in _together(leader, other))
        touched = {commit for each in self.histories for commit in each.swaps if commit <= start}
        return sum(map(self._is_unanimous, touched)), len(touched)

    def _is_unanimous(self, commit: int) -> bool:
        leader, *others = self.histories
        joined = [each for each in others if commit <= max(_together(leader, each))]
        made = leader.swaps.get(commit, frozenset())
        return all(made & each.swaps.get(commit, frozenset()) for each in joined)


class LearntRule(NamedTuple):
    draft: Draft
    places: list[Place]
    # The learnt memory that this brings up to date.
    corrects: str | None


def value_rules(
    tree: Tree,
    groups: Sequence[Group],
    known: Sequence[Entry],
    reason_for: Callable[[Group], str],
    now: datetime | None = None,
) -> list[LearntRule]:
    """Return the new and the corrected rules. With `now`, an expired learnt rule comes back."""
    rules = [_KnownRule(tree, e.memory) for e in known if _is_sync_rule(e.memory)] if groups else []
    facts = {each.memory.revisions[-1].fact: each.memory.id for each in known}
    found: list[LearntRule] = []
    groups, rules = _without_unchanged(groups, rules, now)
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
        if _share_a_value(tree, places) and (words := _worded(tree, places, group.value, taken)):
            cited, reason = [str(place) for place in places], reason_for(group)
            if len(group.histories) > len(places):
                reason += f" Of their {len(group.histories):,}, only {len(places)} are watched."
            draft = Draft(words[1], words[0], cited, reason, sync=True, tags=(LEARNT,))
            found.append(LearntRule(draft, places, corrects))
            facts[draft.fact] = ""
            rules = [each for each in rules if each is not rule]
    return found


def _without_unchanged(
    groups: Sequence[Group], rules: Sequence["_KnownRule"], now: datetime | None
) -> tuple[list[Group], list["_KnownRule"]]:
    """Leave out each rule that cites just the lines of one group, and that group.

    That is so for most, and their text shows it. Finding a rule's lines takes far longer.
    """
    forms = [sorted((h.path, template_of(h.text)) for h in each.histories) for each in groups]
    same = [r for r in rules if forms.count(r.form) == 1 and not r.needs_renewing(now)]
    known = [each.form for each in same]
    new = [group for group, form in zip(groups, forms, strict=True) if form not in known]
    return new, [each for each in rules if each not in same]


def _is_sync_rule(memory: MemoryState) -> bool:
    is_sync = any(each.sync and LIST not in each.tags for each in memory.revisions)
    return is_sync and not memory.merged_into and bool(memory.revisions[-1].current_evidence)


def _places(group: Group, rule: "_KnownRule | None") -> list[Place]:
    """List a group's places, and those of the old rule that agree but have no history to show."""
    kept = [each.place for each in rule.located if each.value == group.value] if rule else []
    own = [Place(history.path, history.line, history.line) for history in group.histories]
    # If there are too many, one of each file comes first.
    firsts = {place.path: place for place in reversed(own)}
    places = list(dict.fromkeys([*firsts.values(), *own, *kept]))[:MAX_LEARNT_PLACES]
    return sorted(places, key=lambda place: (place.path, place.start))


def _share_a_value(tree: Tree, places: Sequence[Place]) -> bool:
    """Whether the value can be masked. If not, as with a secret, a bump would make it stale."""
    sources = [(tree.source(place), place) for place in places]
    cited = [(source, source.span(place)) for source, place in sources if source]
    return len(cited) == len(places) and shared_values(cited) is not None


class _KnownRule:
    def __init__(self, tree: Tree, memory: MemoryState) -> None:
        self.memory, self._tree = memory, tree
        first, last = memory.revisions[0], memory.revisions[-1]
        self._citations = last.current_evidence[-1].citations
        self.is_ours = memory.is_as_learnt and not memory.is_dropped
        self._was_learnt = LEARNT in first.tags

    @cached_property
    def form(self) -> list[tuple[str, str]]:
        return sorted((c.path, template_of(c.anchor.text)) for c in self._citations if c.anchor)

    def needs_renewing(self, now: datetime | None) -> bool:
        has_expired = now is not None and not live_revisions(self.memory, now)
        return self.is_ours and (has_expired or self.memory.revisions[-1].stale)

    @cached_property
    def located(self) -> list[Located]:
        has_lost_a_file = not all(self._tree.exists(each.path) for each in self._citations)
        return locate_all(self._tree, self._citations, search=has_lost_a_file)

    def count(self, group: Group) -> int:
        """Return how many of the group's lines it cites."""
        paths = {history.path for history in group.histories}
        if all(c.path not in paths and self._tree.exists(c.path) for c in self._citations):
            return 0
        pairs = list(zip(self._citations, self.located, strict=True))
        return sum(any(_cites(*pair, history) for pair in pairs) for history in group.histories)

    def settles(self, group: Group) -> bool:
        """Whether a person has stored, corrected or forgotten a rule about these lines."""
        if self.is_ours:
            return False
        was_turned_down_or_corrected = self.memory.is_dropped or self._was_learnt
        return self.count(group) >= (2 if was_turned_down_or_corrected else len(group.histories))

    def is_current(self, group: Group, now: datetime | None) -> bool:
        """Whether to leave it. One that is being broken is for the review to report."""
        if len({each.value for each in self.located} - {None}) > 1:
            return True
        is_live = now is None or bool(live_revisions(self.memory, now))
        is_whole = all(each.holds for each in self.located)
        is_full = (
            self.count(group) == len(group.histories) or len(self.located) == MAX_LEARNT_PLACES
        )
        return is_live and is_whole and is_full


def _cites(citation: Citation, located: Located, history: LineHistory) -> bool:
    place = located.place
    if place.path != history.path:
        return False
    if located.status == "missing":
        return bool(
            citation.anchor and template_of(citation.anchor.text) == template_of(history.text)
        )
    return place.start is None or place.start <= history.line <= (place.end or place.start)


def groups_of(histories: Sequence[LineHistory], *, least: int) -> list[Group]:
    """Group lines so that two files of each changed alike `least` times. No line is in two."""
    by_value = defaultdict(list)
    for history in sorted(histories, key=lambda each: (-len(each.swaps), each.path, each.line)):
        for value in history.values:
            by_value[value].append(history)
    groups: list[Group] = []
    taken: set[LineHistory] = set()
    for value in sorted(by_value, key=lambda v: (-len(by_value[v]), -len(v), v)):
        free = [each for each in by_value[value] if each not in taken]
        for members in _clusters(free, value, least):
            groups.append(Group(value, members))
            taken.update(members)
    return groups


def _clusters(histories: list[LineHistory], value: str, least: int) -> Iterator[list[LineHistory]]:
    left = dict.fromkeys(histories)
    for leader in histories[:MAX_LEADERS_A_VALUE]:
        if leader not in left or len(leader.swaps) < least:
            continue
        # A newcomer needs no long record of its own to join a group that has one.
        members = [each for each in left if each is not leader and _keep_step(leader, each)]
        if any(_are_enough_for_a_rule(leader, each, value, least) for each in members):
            yield [leader, *members]
            left = {each: None for each in left if each is not leader and each not in members}


def _are_enough_for_a_rule(one: LineHistory, other: LineHistory, value: str, least: int) -> bool:
    times = len(_together(one, other))
    if one.path == other.path or times < least:
        return False
    never_apart = times == min(len(one.swaps), len(other.swaps)) and is_version(value)
    return least == 1 or times >= CONVINCING_COMMITS or never_apart


def _together(one: LineHistory, other: LineHistory) -> list[int]:
    return [commit for commit, made in one.swaps.items() if made & other.swaps.get(commit, set())]


def _keep_step(one: LineHistory, other: LineHistory) -> bool:
    together = _together(one, other)
    return bool(together) and (_mostly(one, other, together) or _lately(one, other, together))


def _lately(one: LineHistory, other: LineHistory, together: list[int]) -> bool:
    """Whether they are two copies of one line whose last changes were the same."""
    latest = sorted({*one.swaps, *other.swaps})[:MIN_COMMITS]
    return set(latest) <= set(together) and template_of(one.text) == template_of(other.text)


def _mostly(one: LineHistory, other: LineHistory, together: list[int]) -> bool:
    # Before its first change, the younger line may not have existed.
    start = min(max(one.swaps), max(other.swaps))
    recent = sorted(commit for commit in {*one.swaps, *other.swaps} if commit <= start)
    recent = recent[:RECENT_COMMITS]
    return len(set(together).intersection(recent)) >= MIN_SHARE_TOGETHER * len(recent)


def _worded(
    tree: Tree, places: Sequence[Place], value: str, taken: Container[str]
) -> tuple[str, str] | None:
    """Return a subject and a new fact. They say whose value it is, and outlast the value."""
    code = [CitedCode(p.path, lines_of(tree, p.path), p.start, p.end) for p in places]
    for subject, fact in _wordings(list(_things(code, value)), places):
        names_value = re.search(rf"(?<![\w.])v?{re.escape(value.lstrip('v'))}(?!\w)", fact)
        is_fit = not (fact in taken or names_value or find_secret(fact))
        if is_fit and not doubt(subject, fact, code, lambda *_: None):
            return subject, fact
    return None


def _wordings(things: Sequence[str], places: Sequence[Place]) -> Iterator[tuple[str, str]]:
    """Yield wordings, the best first. The last name nothing that a line could contradict."""
    paths = list(dict.fromkeys(place.path for place in places))
    short = list(dict.fromkeys(path.rpartition("/")[2] for path in paths))
    first = f" The first is on line {places[0].start}."
    for thing in things:
        for files in (files_named(paths), files_named(short), "the cited files"):
            fact = f"The {thing} must match in {files}: change these lines together."
            yield from ((thing.replace("`", ""), fact + hint) for hint in ("", first))


def _things(code: Sequence[CitedCode], value: str) -> Iterator[str]:
    """Yield what to call the value, the most telling first."""
    name = _name([each.lines[(each.start or 1) - 1] for each in code], value)
    noun = "version" if is_version(value) or "version" in name.lower() else "value"
    if name.lower() not in _BARE:
        yield f"`{name}` {'value' if noun in name.lower() else noun}"
    elif owners := Counter(filter(None, (_owner(each, value) for each in code))):
        named = [f"`{each}`" for each, _ in owners.most_common(MAX_NAMED_OWNERS)]
        yield f"{noun} for {joined(named + ['others'] * (len(owners) > len(named)))}"
    yield noun


def _owner(code: CitedCode, value: str) -> str:
    """Name the package, action or section that a line's value belongs to."""
    row = (code.start or 1) - 1
    if (own := _name([code.lines[row]], value)).lower() not in _BARE:
        return own
    above = [line[: 4 * MAX_NAME_CHARS] for line in code.lines[max(row - OWNER_LINES, 0) : row]]
    found = (form.match(line) for line in reversed(above) for form in _OWNERS_ABOVE)
    owner = _OWNER_ON_LINE.match(code.lines[row]) or next(filter(None, found), None)
    return owner[1] if owner and len(owner[1]) <= MAX_NAME_CHARS else ""


def files_named(paths: list[str]) -> str:
    if len(paths) > MAX_NAMED_FILES:
        paths = [*paths[: MAX_NAMED_FILES - 1], "the other cited files"]
    return joined(paths)


def joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def _name(lines: list[str], value: str) -> str:
    """Return the name before the value that most of the lines have."""
    names = [name for line in lines for name in _names_before(line, value)]
    counts = {name: sum(name in line for line in lines) for name in names}
    return max(counts, key=counts.__getitem__, default="")


def _names_before(line: str, value: str) -> list[str]:
    numbers = (found.start() for found in NUMBERS.finditer(line) if found[0] == value)
    lead = line[: next(numbers, line.rfind(value))].removesuffix("v")
    names = _NAME.findall(_SCOPE_OR_NUMBER.sub(lambda found: found[1] or " ", lead))[-1:]
    ends = ["/".join(name.strip("_").split("/")[-2:]) for name in names]
    return [name for name in ends if len(name) <= MAX_NAME_CHARS and name.lower() not in _FILLER]
