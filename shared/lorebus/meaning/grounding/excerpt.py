"""Choose the few cited lines that are served with a fact."""

from lorebus.meaning.grounding.exhibit import Exhibit, cited


def telling_lines(fact: str, exhibit: Exhibit, most: int = 3) -> tuple[int, int] | None:
    span = cited(exhibit)[:most]
    return (span[0] + 1, span[-1] + 1) if span else None
