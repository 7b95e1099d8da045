"""Decide between duplicate, conflict, similar and distinct."""

from lorebus.meaning.relating.claim import Claim, Relation

SIMILAR_COSINE = 0.7


def relate(stored: Claim, new: Claim, cosine: float | None) -> Relation:
    if stored.fact.split() == new.fact.split() and stored.paths == new.paths:
        return Relation("duplicate")
    return Relation("similar" if (cosine or 0) >= SIMILAR_COSINE else "distinct")
