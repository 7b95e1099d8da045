"""Where two claims apply, and whether they point at the same code."""

from lorebus.meaning.globs import covers
from lorebus.meaning.relating.claim import Claim
from lorebus.patterns import pattern

_WILDCARD = pattern(r"[*?{\[]")
_EXTENSION = pattern(r"\*(\.\w+)$")


def cite_same_lines(one: Claim, other: Claim) -> bool:
    """A whole file holds too many things to show that two facts are about the same one."""
    return any(a.overlaps(b) for a in one.places for b in other.places)


def applies_within(new: Claim, stored: Claim) -> bool:
    """A merge keeps the stored globs, so they must lose none of the new fact's files."""
    if not (new.paths and stored.paths):
        return new.paths == stored.paths
    return all(
        glob in stored.paths or ("*" not in glob and any(covers(g, glob) for g in stored.paths))
        for glob in new.paths
    )


def apply_apart(one: Claim, other: Claim) -> bool:
    if not (one.paths and other.paths):
        return False
    return all(_disjoint(a, b) for a in one.paths for b in other.paths)


def _disjoint(one: str, other: str) -> bool:
    if one == other or covers(one, other) or covers(other, one):
        return False
    endings = _EXTENSION.search(one), _EXTENSION.search(other)
    if endings[0] and endings[1] and endings[0][1] != endings[1][1]:
        return True
    heads = [_WILDCARD.split(glob.removeprefix("./"))[0] for glob in (one, other)]
    if heads == [one, other]:
        return True
    return not (heads[0].startswith(heads[1]) or heads[1].startswith(heads[0]))
