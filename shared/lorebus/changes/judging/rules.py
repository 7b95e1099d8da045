"""The findings that one memory gives for one change."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from lorebus.changes.judging.shifts import Shift
from lorebus.domain.state import Revision
from lorebus.evidence.findings import names_value, value_pattern
from lorebus.evidence.secrets import MASK, find_secret
from lorebus.results import Finding

Rule = Literal["sync-omission", "memory-outdated", "memory-applies"]
Level = Literal["error", "warning", "note"]


class Judge:
    def __init__(self, memory_id: str, revision: Revision) -> None:
        self._id, self._revision = memory_id, revision

    def findings(self, shifts: Sequence[Shift], *, held: bool) -> list[Finding]:
        """`held` is false for a sync rule that was broken at the base already."""
        valued = [each for each in shifts if each.before.value is not None]
        if valued:
            unread = [each for each in valued if each.value is None]
            return [*self._by_value(valued), *self._outdated(unread), *self._named(valued, held)]
        edited = [each for each in shifts if each.is_edited]
        if self._revision.sync and edited and len(edited) < len(shifts):
            return list(self._without_a_value(shifts, edited))
        return list(self._outdated(edited))

    def applies(self, path: str, line: int) -> Finding:
        return self._finding("memory-applies", "note", (path, line), "")

    def _by_value(self, shifts: Sequence[Shift]) -> Iterator[Finding]:
        read = [each for each in shifts if each.value is not None]
        if len({each.value for each in read}) < 2:
            return
        bumped = [each for each in read if each.value != each.before.value]
        lead = _commonest(bumped or read)
        source = lead.after.place.path
        is_plain = len({each.value for each in bumped}) == 1
        for shift in (each for each in read if not _follows(each, lead)):
            said = f"{source} has {lead.value}, and this place {shift.value}."
            if not bumped:
                said = f"These places differed before this change: {said}"
            elif shift not in bumped:
                said = f"{source} changed to {lead.value}, but this place still has {shift.value}."
            suggestion = _suggestion(shift, lead) if is_plain else None
            yield self._finding(
                "sync-omission", "error" if bumped else "warning", shift.where, said, suggestion
            )

    def _named(self, shifts: Sequence[Shift], held: bool) -> Iterator[Finding]:
        """All places were bumped, and the fact itself names the value that they had."""
        old, values = shifts[0].before.value, {each.value for each in shifts}
        is_bumped = held and old and len(values) == 1 and values.isdisjoint({old, None})
        if is_bumped and names_value(self._revision.fact, str(old)):
            said = f"The memory names {old}, and its places now say {values.pop()}."
            yield self._finding("memory-outdated", "warning", shifts[0].where, said)

    def _without_a_value(self, shifts: Sequence[Shift], edited: list[Shift]) -> Iterator[Finding]:
        said = f"{edited[0].before.place} changed, and this place did not."
        for shift in (each for each in shifts if each not in edited):
            yield self._finding("sync-omission", "warning", shift.where, said)
        yield from self._outdated(edited[:1])

    def _outdated(self, shifts: Sequence[Shift]) -> Iterator[Finding]:
        for shift in (each for each in shifts if each.is_edited):
            what = "removes" if shift.after.status == "missing" else "edits"
            said = f"This {what} the evidence of a memory. Confirm, correct or forget {self._id}."
            yield self._finding("memory-outdated", "warning", shift.where, said)

    def _finding(
        self,
        rule: Rule,
        level: Level,
        where: tuple[str, int],
        said: str,
        suggestion: str | None = None,
    ) -> Finding:
        fact = self._revision.fact
        return Finding(
            rule=rule,
            level=level,
            memory=self._id,
            path=where[0],
            line=where[1],
            message=said or fact,
            fact=fact,
            suggestion=suggestion,
        )


def _commonest(shifts: Sequence[Shift]) -> Shift:
    value = Counter(each.value for each in shifts).most_common(1)[0][0]
    return next(each for each in shifts if each.value == value)


def _follows(shift: Shift, lead: Shift) -> bool:
    """A line that was rewritten may hold the new value beside the old."""
    rewritten = shift.is_edited and shift.line_with(str(lead.value))
    return shift.value == lead.value or bool(rewritten)


def _suggestion(shift: Shift, lead: Shift) -> str | None:
    found = shift.line_with(str(shift.value))
    if found is None or shift.is_edited or find_secret(found[1]) or MASK in str(lead.value):
        return None
    line, times = value_pattern(str(shift.value)).subn(lambda _: str(lead.value), found[1])
    return line if times == 1 else None
