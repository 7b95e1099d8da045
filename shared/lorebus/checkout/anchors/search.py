"""Search the whole tree: likeliest files first, within the budget, and remember the result."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

import msgspec

from lorebus.checkout.anchors.located import Located, missing
from lorebus.checkout.anchors.memo import Note
from lorebus.checkout.anchors.syntax import stem_of, syntax_of
from lorebus.checkout.anchors.tokens import digest
from lorebus.checkout.anchors.tree import OutOfTime, Tree
from lorebus.domain.citation import Citation, Place

MAX_BATCH_FILES = 1_000
OUT_OF_TIME = "search ran out of time"

# What a judge is shown: some paths, all that have the words, or the one that it chose before.
Extent = Literal["some", "all", "hint"]


class SearchPlan(NamedTuple):
    citation: Citation
    # The paths worth a look among these; given None, among all.
    sift: Callable[[list[str] | None], Iterable[str]]
    # The verdict if it is at one of these paths.
    judge: Callable[[Iterable[str], Extent], Located | None]


def by_words(
    tree: Tree, like: str, words: list[str], spare: int = 0
) -> Callable[[list[str] | None], Iterable[str]]:
    family, stem = syntax_of(like).family, stem_of(like)
    wanted = [word.encode() for word in words]

    def sift(paths: list[str] | None) -> Iterator[str]:
        if paths is None:
            return tree.mentioning(words, like, spare=spare)
        akin = (p for p in paths if syntax_of(p).family == family or stem_of(p) == stem)
        return (path for path in akin if path != like and tree.has_words(path, wanted, spare))

    return sift


def search(tree: Tree, quest: SearchPlan, otherwise: Located) -> Located:
    """`otherwise` is the verdict if the code is nowhere else."""
    key = "search-" + digest([msgspec.json.encode(quest.citation).decode()])
    if tree.budget.seconds is not None:
        remembered = _remembered(tree, quest, tree.memo.recall(key), otherwise)
        if remembered:
            return remembered
    stamp = tree.stamp(quest.citation.path)
    had_its_turn = 2 * (tree.budget.seconds_left or 0) >= (tree.budget.seconds or 0)
    found = _search(tree, quest) or _nowhere(tree, otherwise)
    if found.sure and found.place.path != quest.citation.path:
        tree.memo.keep(key, Note(found_at=found.place.path))
    elif tree.budget.seconds and tree.is_large() and (had_its_turn or found.why != OUT_OF_TIME):
        tree.memo.keep(key, Note(why=found.why, sure=found.sure, stamp=stamp))
    return found if found.why != OUT_OF_TIME else _doubted(otherwise, OUT_OF_TIME)


def _remembered(tree: Tree, quest: SearchPlan, note: Note, otherwise: Located) -> Located | None:
    if note.found_at:
        found = quest.judge([note.found_at], "hint")
        return found if found and not tree.is_ignored(note.found_at) else None
    if note.stamp and note.is_fresh(tree.stamp(quest.citation.path)):
        return otherwise if note.sure else _doubted(otherwise, note.why)
    return None


def _search(tree: Tree, quest: SearchPlan) -> Located | None:
    try:
        with tree.budget.spending():
            return _in_likely_homes(tree, quest) or quest.judge(quest.sift(None), "all")
    except OutOfTime:
        return missing(Place(quest.citation.path), OUT_OF_TIME, sure=False)


def _in_likely_homes(tree: Tree, quest: SearchPlan) -> Located | None:
    if tree.budget.seconds is None or not tree.is_large():
        return None
    stem = stem_of(quest.citation.path)
    for paths in tree.likely_homes(quest.citation.path):
        # One sweeping commit must not use up the time that later batches need.
        likeliest = sorted(paths, key=lambda path: stem_of(path) != stem)[:MAX_BATCH_FILES]
        found = quest.judge(quest.sift(likeliest), "some")
        if found and found.sure and not tree.is_ignored(found.place.path):
            return found
    return None


def _nowhere(tree: Tree, otherwise: Located) -> Located:
    if otherwise.status == "missing" and tree.listing_failed:
        return _doubted(otherwise, "git could not list the files")
    if otherwise.status == "missing" and tree.is_partial():
        return _doubted(otherwise, "not in this sparse checkout")
    return otherwise


def _doubted(located: Located, why: str) -> Located:
    return msgspec.structs.replace(located, sure=False, why=why)
