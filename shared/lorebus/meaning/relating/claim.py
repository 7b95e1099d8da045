"""What is compared, and what comes of it."""

from typing import Literal, NamedTuple

from lorebus.domain.citation import Place


class Claim(NamedTuple):
    """A fact, the places that it cites, and the globs of the files that it applies to."""

    fact: str
    places: tuple[Place, ...] = ()
    paths: tuple[str, ...] = ()


class Opinion(NamedTuple):
    """The judge's probabilities: first from the stored fact to the new one, then back."""

    entails: float
    entails_back: float
    contradictions: tuple[float, float]


class Relation(NamedTuple):
    """`why` quotes neither fact: it goes into an event that may hold no memory's text."""

    kind: Literal["duplicate", "conflict", "similar", "distinct"]
    why: str = ""
