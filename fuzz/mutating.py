"""Make inputs from a target's samples. The same seed gives the same inputs."""

import json
from collections.abc import Iterator
from random import Random
from typing import Any, NamedTuple

from fuzz.target import Target

MAX_EDITS = 4
MAX_SPAN_CHARS = 12

_ANYWHERE = (
    *(" ", "\t", "\n", "\r", "\r\n", "\0", "\x1b", "\x85", "\xa0", "\u2028", "\ufeff", "\udcff"),
    *("a", "A", "0", "1", "-", ".", "/", "\\", '"', "é", "İ", "ß", "²", "٣", "語", "😀"),
)
_ODD_VALUES = (
    *(None, True, 0, -1, 2**31, 2**63, 10**30, 1.5, float("inf"), float("nan")),
    *("", " ", "\0", "\ud800", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"),
    *([], [None], [[]], [""], [{}], ["\ud800"], {}, {"": None}, {"\ud800": 1}),
)


class Stretch(NamedTuple):
    """An input in pieces, of which every second one can be repeated to any length."""

    pieces: tuple[str, ...]

    def to(self, chars: int) -> str:
        return "".join(piece * times for piece, times in self._counted(chars))

    def source(self, chars: int) -> str:
        counted = self._counted(chars)
        return " + ".join(f"{piece!a} * {n}" if n > 1 else ascii(piece) for piece, n in counted)

    def _counted(self, chars: int) -> Iterator[tuple[str, int]]:
        share = chars // (len(self.pieces) // 2)
        for at, piece in enumerate(self.pieces):
            if piece:
                yield piece, max(share // len(piece), 1) if at % 2 else 1


class Mutator:
    def __init__(self, target: Target, seed: int) -> None:
        self._target, self._random = target, Random(seed)

    def mutant(self) -> str:
        text = self._random.choice(self._target.samples)
        edit = self._random.choice((self._edit_text, self._edit_json))
        for _ in range(self._random.randint(1, MAX_EDITS)):
            text = edit(text)
        return text

    def stretch(self) -> Stretch:
        pick = self._random.choice
        text = pick((pick(self._target.samples), self.mutant()))
        return pick((self._run, self._run, self._run, self._long_and_many))(text)

    def _run(self, text: str) -> Stretch:
        """Patterns run away where a match nearly succeeds, so the end is often cut or spoilt."""
        pick, token = self._random.choice, self._token
        start, end = self._span(text)
        unit = pick((text[start:end], token(), token(), token() + token(), text + token()))
        before = pick((text[:start], text[:start], text[:start] + token(), token()))
        return Stretch((before, unit, pick((text[start:], text[start:], token()))))

    def _long_and_many(self, text: str) -> Stretch:
        """One long part and many lines, each of which may read or copy it again."""
        lines = text.splitlines(keepends=True) or [""]
        at = self._random.randrange(len(lines))
        head = "".join(lines[:at])
        cut = self._span(head)[0]
        return Stretch((head[:cut], self._token(), head[cut:], lines[at], "".join(lines[at:])))

    def _token(self) -> str:
        return self._random.choice(self._random.choice((self._target.tokens, _ANYWHERE)))

    def _span(self, text: str) -> tuple[int, int]:
        start = self._random.randint(0, len(text))
        return start, start + self._random.randint(1, MAX_SPAN_CHARS)

    def _edit_text(self, text: str) -> str:
        start, end = self._span(text)
        other = self._random.choice(self._target.samples)
        middle = self._random.choice(
            (
                "",
                self._token(),
                self._token() + text[start:end],
                text[start:end] * 2,
                other[self._span(other)[0] :],
            )
        )
        return text[:start] + middle + text[end:]

    def _edit_json(self, text: str) -> str:
        """Edits to its text seldom leave JSON valid, and so reach little beyond the decoder."""
        lines = text.split("\n")
        at = self._random.randrange(len(lines))
        try:
            value = json.loads(lines[at])
            holder, key = self._random.choice(list(_slots(value)))
        except (ValueError, IndexError, RecursionError):
            return self._edit_text(text)
        other, other_key = self._random.choice(list(_slots(value)))
        old, odd = holder[key], self._random.choice(_ODD_VALUES)
        edited = self._edit_text(old) if isinstance(old, str) else odd
        copied = json.loads(json.dumps(other[other_key]))
        holder[key] = self._random.choice((odd, odd, edited, edited, [old], copied))
        return "\n".join([*lines[:at], json.dumps(value), *lines[at + 1 :]])


def _slots(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each member at any depth, as its holder and its key."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])
