"""Search the whole tree: likeliest files first, within the budget, and note the result."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

import msgspec

from lorebus.checkout.anchors.located import Located, missing
from lorebus.checkout.anchors.notes import CheckNote, read_note, write_note
from lorebus.checkout.anchors.syntax import stem_of, syntax_of
from lorebus.checkout.anchors.tokens import digest
from lorebus.checkout.anchors.tree import OutOfTime, Tree
from lorebus.domain.citation import Citation, Place

MAX_BATCH_FILES = 1_000
OUT_OF_TIME = "search ran out of time"

# What `choose` is given: some paths, all that have the words, or the one that it chose before.
Extent = Literal["some", "all", "hint"]


class SearchPlan(NamedTuple):
    citation: Citation
    # The paths worth a look among these; given None, among all.
    shortlist: Callable[[list[str] | None], Iterable[str]]
    # The result if it is at one of these paths.
    choose: Callable[[Iterable[str], Extent], Located | None]


def search(tree: Tree, plan: SearchPlan, otherwise: Located) -> Located:
    """Find the cited code in another file, or return `otherwise` if it is nowhere."""
    key = "search-" + digest([msgspec.json.encode(plan.citation).decode()])
    if tree.budget.seconds is not None:
        remembered = _remembered(tree, plan, read_note(tree, key), otherwise)
        if remembered:
            return remembered
    stamp = tree.stamp(plan.citation.path)
    had_enough_time = 2 * (tree.budget.seconds_left or 0) >= (tree.budget.seconds or 0)
    found = _search(tree, plan) or _nowhere(tree, otherwise)
    if found.sure and found.place.path != plan.citation.path:
        write_note(tree, key, CheckNote(found_at=found.place.path))
    elif tree.budget.seconds and tree.is_large() and (had_enough_time or found.why != OUT_OF_TIME):
        write_note(tree, key, CheckNote(why=found.why, sure=found.sure, stamp=stamp))
    return found if found.why != OUT_OF_TIME else _unsure(otherwise, OUT_OF_TIME)


def by_words(
    tree: Tree, like: str, words: list[str], spare: int = 0
) -> Callable[[list[str] | None], Iterable[str]]:
    family, stem = syntax_of(like).family, stem_of(like)
    wanted = [word.encode() for word in words]

    def shortlist(paths: list[str] | None) -> Iterator[str]:
        if paths is None:
            return tree.mentioning(words, like, spare=spare)
        akin = (p for p in paths if syntax_of(p).family == family or stem_of(p) == stem)
        return (path for path in akin if path != like and tree.has_words(path, wanted, spare))

    return shortlist


def _remembered(
    tree: Tree, plan: SearchPlan, note: CheckNote, otherwise: Located
) -> Located | None:
    if note.found_at:
        found = plan.choose([note.found_at], "hint")
        return found if found and not tree.is_ignored(note.found_at) else None
    if note.stamp and note.is_fresh(tree.stamp(plan.citation.path)):
        return otherwise if note.sure else _unsure(otherwise, note.why)
    return None


def _search(tree: Tree, plan: SearchPlan) -> Located | None:
    try:
        with tree.budget.spending():
            return _in_likely_destinations(tree, plan) or plan.choose(plan.shortlist(None), "all")
    except OutOfTime:
        return missing(Place(plan.citation.path), OUT_OF_TIME, sure=False)


def _in_likely_destinations(tree: Tree, plan: SearchPlan) -> Located | None:
    if tree.budget.seconds is None or not tree.is_large():
        return None
    stem = stem_of(plan.citation.path)
    for paths in tree.likely_destinations(plan.citation.path):
        # One sweeping commit must not use up the time that later batches need.
        likeliest = sorted(paths, key=lambda path: stem_of(path) != stem)[:MAX_BATCH_FILES]
        found = plan.choose(plan.shortlist(likeliest), "some")
        if found and found.sure and not tree.is_ignored(found.place.path):
            return found
    return None


def _nowhere(tree: Tree, otherwise: Located) -> Located:
    if otherwise.status == "missing" and tree.listing_failed:
        return _unsure(otherwise, "git could not list the files")
    if otherwise.status == "missing" and tree.is_partial():
        return _unsure(otherwise, "not in this sparse checkout")
    return otherwise


def _unsure(located: Located, why: str) -> Located:
    return msgspec.structs.replace(located, sure=False, why=why)
