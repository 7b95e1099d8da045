"""What is compared, and what comes of it."""

from typing import Literal, NamedTuple

from lorebus.domain.citation import Place


class Claim(NamedTuple):
    """A fact, the places that it cites, and the globs of the files that it applies to."""

    fact: str
    subject: str = ""
    places: tuple[Place, ...] = ()
    paths: tuple[str, ...] = ()


class Relation(NamedTuple):
    """`why` quotes neither fact: it goes into an event that may hold no memory's text."""

    kind: Literal["duplicate", "conflict", "similar", "distinct"]
    why: str = ""
