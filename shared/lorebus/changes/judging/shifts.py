"""One cited place, before and after a change."""

import re
from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from lorebus.changes.change import Change, lines_of
from lorebus.domain.citation import Citation, Place
from lorebus.evidence.anchoring import COMMENT_EDITED, Located, Tree, locate_all
from lorebus.evidence.anchoring.located import EDITED
from lorebus.evidence.findings import value_pattern
from lorebus.evidence.secrets import find_secret

_VALUE = re.compile(r"\w[\w.+-]{0,99}")


class Shift:
    def __init__(self, change: Change, before: Located, after: Located) -> None:
        self.before, self.after, self._change = before, after, change

    @property
    def is_edited(self) -> bool:
        """A move, a new layout and a comment are no edits."""
        return not self.after.holds and self.after.why != COMMENT_EDITED

    @cached_property
    def value(self) -> str | None:
        """What stands in the shared value's place now, also where more than that was edited."""
        old = self.before.value
        if old is None or self.after.value is not None or self.after.status == "missing":
            return self.after.value
        if not self.after.sure or self.after.why != EDITED:
            return None
        return old if self.line_with(old) else self._put_in_place_of(old)

    def line_with(self, value: str) -> tuple[int, str] | None:
        pattern = value_pattern(value)
        lines = _numbered(self._change.after, self.after.place)
        return next((each for each in lines if pattern.search(each[1])), None)

    @property
    def where(self) -> tuple[str, int]:
        """A place that is gone is shown where it was."""
        found = self.line_with(self.value) if self.value else None
        return self.after.place.path, found[0] if found else self.after.place.start or 1

    def _put_in_place_of(self, old: str) -> str | None:
        """A value of a form that the anchor did not foresee, on a line that is else the same."""
        news = [line.strip() for _, line in _numbered(self._change.after, self.after.place)]
        for _, line in _numbered(self._change.before, self.before.place):
            if match := value_pattern(old).search(line := line.strip()):
                lead, trail = line[: match.start()], line[match.end() :]
                for new in (n for n in news if n.startswith(lead) and n.endswith(trail)):
                    middle = new[len(lead) : len(new) - len(trail)]
                    if _VALUE.fullmatch(middle) and middle[0].isdigit() == old[0].isdigit():
                        return None if find_secret(new) else middle
        return None


def shifts_of(
    change: Change, citations: Sequence[Citation], before: Sequence[Located]
) -> list[Shift]:
    """Only for the places that held at the base."""
    held = [(citation, b) for citation, b in zip(citations, before, strict=True) if b.holds]
    if change.touched.isdisjoint(located.place.path for _, located in held):
        return [Shift(change, located, located) for _, located in held]
    after = locate_all(change.after, [citation for citation, _ in held])
    return [
        Shift(change, b, _placed(a, b) if b.place.path in change.touched else b)
        for (_, b), a in zip(held, after, strict=True)
    ]


def _placed(after: Located, before: Located) -> Located:
    return replace(after, place=before.place) if after.status == "missing" else after


def _numbered(tree: Tree, place: Place) -> list[tuple[int, str]]:
    start = place.start or 1
    return list(enumerate(lines_of(tree, place.path)[start - 1 : place.end], start))
