"""Word the lists that mirror each other as sync rules, and set them against the known rules.

A rule cites its files whole, so that it stays valid as they grow. It names a few entries, which
tell a reader, and the review, which of the files' lists it is about. Nothing here publishes.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from lorebus.base.files import keep_for_this_build, kept_by_this_build
from lorebus.checkout.anchors import Tree, locate_all
from lorebus.checkout.anchors.tree import paths_in
from lorebus.checkout.git import OFFLINE, run_git
from lorebus.checkout.lists import is_compound, key_of
from lorebus.domain.citation import Place
from lorebus.domain.state import LEARNT, LIST, Entry, MemoryState, Revision
from lorebus.draft import Draft
from lorebus.features.review.learning.list_history import Pair, is_translation, pairs_among
from lorebus.features.review.learning.value_rules import LearntRule, files_named, joined
from lorebus.language.secrets import find_secret

MIN_EXAMPLES = 3
MAX_EXAMPLE_CHARS = 60
# Two pairs with a file in common are of one list if they share so much of the shorter.
MIN_SHARE_OF_ONE_LIST = 0.5

_EXAMPLE = re.compile(r"`([^`]+)`")


def list_rules(tree: Tree, commit: str, known: Sequence[Entry], cache: Path) -> list[LearntRule]:
    """Return the new and the corrected rules. Only what changed since the last call is read."""
    rules = [each.memory for each in known if _cites_files_in_sync(each.memory)]
    found = []
    for group in _groups(_pairs(tree, commit, cache)):
        about = [rule for rule in rules if _is_about(rule, group)]
        if any(each.is_dropped or not each.is_as_learnt for each in about):
            continue  # A person has stored, corrected or forgotten a rule about these files.
        rule = max(about, key=lambda each: len(_cited(each) & _paths(group)), default=None)
        rules = [each for each in rules if each is not rule]
        if not any(_is_current(tree, each, group) for each in about) and (draft := _draft(group)):
            places = [Place(path) for path in sorted(_paths(group))]
            found.append(LearntRule(draft, places, rule.id if rule else None))
    return found


def may_have_lists(revision: Revision) -> bool:
    """Whether it is a sync rule, and was not learnt for a value."""
    return revision.sync and (LEARNT not in revision.tags or LIST in revision.tags)


def examples_in(revision: Revision) -> set[str]:
    """Return the keys of the entries by which a learnt rule names its lists; none for another."""
    is_learnt = {LEARNT, LIST} <= set(revision.tags)
    return set(map(key_of, _EXAMPLE.findall(revision.fact))) if is_learnt else set()


def _pairs(tree: Tree, commit: str, cache: Path) -> list[Pair]:
    file = cache / "lists.json"
    since, known = kept_by_this_build(file, tuple[str, list[Pair]]) or ("", [])
    if since and (changed := _changed(tree.root, since, commit)) is not None:
        pairs = _brought_up_to_date(tree, commit, known, changed, cache)
    else:
        pairs = pairs_among(tree, commit, tree.paths, cache)
    keep_for_this_build(file, (commit, pairs))
    return pairs


def _changed(root: Path, since: str, commit: str) -> set[str] | None:
    asking = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--end-of-options")
    done = run_git(root, *OFFLINE, *asking, since, commit)
    return None if done.returncode else set(paths_in(done.stdout))


def _brought_up_to_date(
    tree: Tree, commit: str, pairs: list[Pair], changed: set[str], cache: Path
) -> list[Pair]:
    """Read the changed files, their partners, and the listing files that a new one may copy."""
    kinds = {_kind(path) for path in changed - _paths(pairs)}
    touched = (e for e in pairs if any(p in changed or _kind(p) in kinds for p in e.paths))
    paths = changed | _paths(touched)
    untouched = [each for each in pairs if changed.isdisjoint(each.paths)]
    return sorted([*untouched, *pairs_among(tree, commit, paths, cache, changed)])


def _kind(path: str) -> tuple[str, str]:
    """Return what `locales/de.json` and `locales/fr.json` share, or `de/app.json` and another."""
    pure = PurePosixPath(path)
    return (str(pure.parent.parent), pure.suffix) if is_translation(path) else (path, "")


def _paths(pairs: Iterable[Pair]) -> set[str]:
    return {path for each in pairs for path in each.paths}


def _groups(pairs: Sequence[Pair]) -> list[list[Pair]]:
    """Join the pairs of one list, and then the lists whose files another list has too."""
    lists: list[tuple[list[Pair], set[str], set[str]]] = []
    for pair in sorted(pairs, key=lambda each: (-len(each.keys), each)):
        for members, paths, keys in lists:
            is_alike = len(keys.intersection(pair.keys)) >= MIN_SHARE_OF_ONE_LIST * len(pair.keys)
            if is_alike and not paths.isdisjoint(pair.paths):
                members.append(pair)
                paths.update(pair.paths)
                break
        else:
            lists.append(([pair], set(pair.paths), set(pair.keys)))
    groups: list[tuple[list[Pair], set[str]]] = []
    for members, paths, _ in sorted(lists, key=lambda each: -len(each[1])):
        if wider := next((each for each, theirs in groups if paths <= theirs), None):
            wider += members
        else:
            groups.append((members, paths))
    return [members for members, _ in groups]


def _cites_files_in_sync(memory: MemoryState) -> bool:
    last = memory.revisions[-1]
    return may_have_lists(last) and bool(last.current_evidence) and not memory.merged_into


def _cited(memory: MemoryState) -> set[str]:
    return set(memory.revisions[-1].current_evidence[-1].paths)


def _is_about(memory: MemoryState, group: Sequence[Pair]) -> bool:
    if examples := examples_in(memory.revisions[0]) | examples_in(memory.revisions[-1]):
        longest = [each for each in group if 2 * len(each.keys) >= len(group[0].keys)]
        return any(
            _is_named(each, examples) and _cited(memory) & set(each.paths) for each in longest
        )
    citations = memory.revisions[-1].current_evidence[-1].citations
    has_a_value = any(each.anchor and each.anchor.value for each in citations)
    return not has_a_value and _paths(group) <= _cited(memory)


def _is_current(tree: Tree, memory: MemoryState, group: Sequence[Pair]) -> bool:
    last = memory.revisions[-1]
    if not (
        _paths(group) <= _cited(memory) and all(_is_named(p, examples_in(last)) for p in group)
    ):
        return False
    if not last.stale:  # Comparing whole files is slow, and a check has found nothing wrong.
        return all(map(tree.exists, _cited(memory)))
    located = locate_all(tree, last.current_evidence[-1].citations, search=False)
    return all(each.holds for each in located)


def _is_named(pair: Pair, examples: set[str]) -> bool:
    return any(key_of(name) in examples for name in _quotable(pair)) or not _quotable(pair)


def _quotable(pair: Pair) -> list[str]:
    return [name for name in pair.names if "`" not in name and len(name) <= MAX_EXAMPLE_CHARS]


def _examples(group: Sequence[Pair]) -> list[str]:
    """Choose names until each pair has one: compounds first, and those that the most pairs have."""
    chosen: dict[str, str] = {}
    left = [each for each in group if _quotable(each)]
    while left or len(chosen) < MIN_EXAMPLES:
        names = [name for each in left or group for name in _quotable(each)]
        counts = Counter(map(key_of, names))
        free = (name for name in names if key_of(name) not in chosen)
        if not (best := max(free, key=lambda n: (is_compound(n), counts[key_of(n)]), default="")):
            break
        chosen[key_of(best)] = best
        left = [each for each in left if not _is_named(each, set(chosen))]
    return list(chosen.values())


def _draft(group: Sequence[Pair]) -> Draft | None:
    examples, paths = _examples(group), sorted(_paths(group))
    fact = (
        f"{joined([*(f'`{name}`' for name in examples), 'the names listed with them'])} stand in "
        f"{files_named(paths)}. Add, remove or rename an entry in these files together."
    )
    if not examples or find_secret(fact):
        return None
    subject = f"Lists of names such as {examples[0]}"
    return Draft(fact, subject, paths, _reason(group), sync=True, tags=(LEARNT, LIST))


def _reason(group: Sequence[Pair]) -> str:
    best = max(group, key=lambda each: (len(each.keys), each.together))
    times = {0: "", 1: ", and one commit added to both"}.get(
        best.together, f", and {best.together} commits added to both"
    )
    return f"{joined(best.paths)} share {len(best.keys)} of these names{times}."
