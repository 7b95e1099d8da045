"""A parser under test, and what its inputs are made of."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

_TESTS = Path(__file__).parents[1] / "tests"


class Target(NamedTuple):
    # Parses one input, and asserts what must hold of the result. It may raise a `LorebusError`.
    check: Callable[[str], object]
    samples: Sequence[str]
    # What means something in the format.
    tokens: Sequence[str]


def as_bytes(text: str) -> bytes:
    """Inputs are text, in which a byte that is no UTF-8 stands as it does in a file's name."""
    return text.encode(errors="surrogateescape")


def fixture(path: str) -> str:
    return (_TESTS / path).read_text("utf-8")


def fixture_rows(path: str) -> list[Any]:
    return [json.loads(line) for line in fixture(path).splitlines()]


def tokens(spaced: str, *more: str) -> list[str]:
    return [*spaced.split(), *more]
