"""How two versions of a file differ in what they do, and how to show that in a few lines."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

import msgspec

from lorebus.base.lru import Lru
from lorebus.checkout.anchors import Span, shown
from lorebus.checkout.anchors.source import Source
from lorebus.checkout.edits.code import Code, code_of
from lorebus.checkout.edits.tokenised import version_of

MAX_DIFF_LINES = 8
MAX_KEPT_BYTES = 2**18


class Hunk(NamedTuple):
    """Rows of the old version, and those of the new that stand in their place."""

    old: list[int]
    new: list[int]
    # The row of the old version that it follows, or -1.
    after: int


# As difflib gives it. It counts only the rows that have code.
_Opcode = tuple[str, int, int, int, int]
_Differences = tuple[Sequence[_Opcode], list[Hunk]]

# By the two versions, since each fact about a file compares the same ones.
_kept = Lru[bytes](MAX_KEPT_BYTES)
_decode = msgspec.msgpack.Decoder(_Differences).decode


class FileDiff:
    def __init__(self, old: Source, new: Source) -> None:
        self.old_source, self.new_source = old, new
        self.old, self.new = code_of(old), code_of(new)

    @property
    def hunks(self) -> list[Hunk]:
        """The differences, less those that only wrap the same tokens in another way."""
        return self._differences[1]

    @cached_property
    def _differences(self) -> _Differences:
        key = version_of(self.old_source), version_of(self.new_source)
        if kept := _kept.get(key):
            return _decode(kept)
        matcher = SequenceMatcher(None, [*self.old.lines.values()], [*self.new.lines.values()])
        opcodes = matcher.get_opcodes()
        found = opcodes, self._hunks(opcodes)
        _kept.keep(key, msgspec.msgpack.encode(found))
        return found

    def _runs(self, opcodes: Iterable[_Opcode]) -> Iterator[tuple[bool, Hunk]]:
        """Yield each run of rows in both versions, and whether its tokens are equal."""
        old_rows, new_rows = list(self.old.lines), list(self.new.lines)
        for tag, a, b, c, d in opcodes:
            yield tag == "equal", Hunk(old_rows[a:b], new_rows[c:d], old_rows[a - 1] if a else -1)

    def _hunks(self, opcodes: Iterable[_Opcode]) -> list[Hunk]:
        found, typed = [], {self.old.token_rows[at - 1] for at in self.old.annotations if at}
        for is_equal, run in self._runs(opcodes):
            if is_equal:
                pairs = (pair for pair in zip(run.old, run.new, strict=True) if pair[0] in typed)
                retyped = filter(self._is_retyped, pairs)
                found += [Hunk([was], [now], was - 1) for was, now in retyped]
            elif _tokens(self.old, run.old) != _tokens(self.new, run.new):
                found.append(run)
        return found

    def _is_retyped(self, rows: tuple[int, int]) -> bool:
        was, now = (Span(row, row) for row in rows)
        return self.old.is_retyped(self.old.positions(was), self.new, self.new.positions(now))

    @cached_property
    def added(self) -> set[int]:
        """The rows that are new, and did not just move."""
        moved = {self.old.lines[row] for hunk in self.hunks for row in hunk.old}
        return {row for hunk in self.hunks for row in hunk.new if self.new.lines[row] not in moved}

    @cached_property
    def removed(self) -> set[int]:
        moved = {self.new.lines[row] for hunk in self.hunks for row in hunk.new}
        return {row for hunk in self.hunks for row in hunk.old if self.old.lines[row] not in moved}

    def hunks_in(self, span: Span) -> list[Hunk]:
        """Return the differences within old rows. Of one that reaches beyond, all its new rows."""
        inside = span.rows
        return [
            hunk._replace(old=[row for row in hunk.old if row in inside])
            for hunk in self.hunks
            if any(row in inside for row in hunk.old)
            or (not hunk.old and span.first <= hunk.after < max(self.old.rows(span), default=0))
        ]

    def counterpart(self, span: Span) -> Span | None:
        """Return the new rows that stand for old ones."""
        rows: list[int] = []
        for is_equal, (old, new, _) in self._runs(self._differences[0]):
            if is_equal:
                rows += (now for row, now in zip(old, new, strict=True) if row in span.rows)
            elif any(row in span.rows for row in old):
                rows += new
        return Span(rows[0], rows[-1]) if rows else None

    def diff(self, old: Iterable[int], new: Iterable[int], weight: Callable[[str], int]) -> str:
        """Show some rows of each version under their place. If they are many, the weightiest."""
        sides = ("-", self.old_source, list(old)), ("+", self.new_source, list(new))
        lines = []
        for (sign, source, rows), (_, _, others) in zip(sides, reversed(sides), strict=True):
            room = MAX_DIFF_LINES - min(len(others), MAX_DIFF_LINES // 2)
            best = sorted(rows, key=lambda row: -weight(source.lines[row]))[:room]
            lines += [(sign, shown(source, Span(row, row)).rstrip()) for row in sorted(best)]
        if not lines:
            return ""
        texts = textwrap.dedent("\n".join(text for _, text in lines)).split("\n")
        _, source, rows = sides[1] if sides[1][2] else sides[0]
        left_out = len(sides[0][2]) + len(sides[1][2]) - len(lines)
        return "\n".join(
            [
                str(source.place(Span(min(rows), max(rows)))),
                *(f"{sign} {text}" for (sign, _), text in zip(lines, texts, strict=True)),
                *([f"  … and {left_out} more"] if left_out else []),
            ]
        )


def _tokens(code: Code, rows: Iterable[int]) -> list[str]:
    return [token for row in rows for token in code.lines[row]]
