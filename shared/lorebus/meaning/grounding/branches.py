"""Read the `if` and `except` blocks of a few lines, by indentation, in any language."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorebus.meaning.grounding.exhibit import indent
from lorebus.patterns import pattern

_HEAD = pattern(r"[\s}]*(if|except|catch|rescue)\b(.*)")
_ONE_LINER = pattern(r"\s*\((.*?)\) (\w.*)")
_ALTERNATIVE = pattern(r"[\s}]*(?:else|elif|elsif)\b")


class Branch(NamedTuple):
    is_handler: bool
    condition: str  # For a handler, what it catches.
    body: str
    outside: str  # The other lines.
    has_alternative: bool


def branches(lines: Sequence[str]) -> Iterator[Branch]:
    for index, line in enumerate(lines):
        if head := _HEAD.match(line):
            after = range(index + 1, len(lines))
            end = next((i for i in after if indent(lines[i]) <= indent(line)), len(lines))
            condition, body = head[2], "\n".join(lines[index + 1 : end])
            if not body and (one_liner := _ONE_LINER.match(condition)):
                condition, body = one_liner.groups()
            outside = "\n".join([*lines[:index], *lines[end:]])
            has_alternative = any(map(_ALTERNATIVE.match, lines[end : end + 2]))
            is_handler = head[1] != "if"
            yield Branch(is_handler, condition.strip(" :{"), body.strip(), outside, has_alternative)
