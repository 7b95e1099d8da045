"""Decide whether to doubt a fact."""

from collections.abc import Sequence

from lorebus.meaning.grounding.exhibit import Cosines, Exhibit


def doubt(subject: str, fact: str, exhibits: Sequence[Exhibit], cosines: Cosines) -> str | None:
    return None
