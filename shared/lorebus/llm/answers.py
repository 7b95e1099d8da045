"""Find the JSON that was asked for in what a model really says."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, TypeVar

import msgspec

MAX_CANDIDATES = 50
MAX_COMPLAINT_CHARS = 200

# Any object, or a list with which the answer or its first fence begins.
_START = re.compile(r"\{|\A(?:[^`\[{]*+```\w*+)?\s*+\[")

T = TypeVar("T")


class BadAnswer(Exception):
    """This question got no usable answer. The next one may."""


class TooLong(BadAnswer):
    """The question or its answer did not fit. A part of it may."""


class _Message(msgspec.Struct):
    content: str | list[dict[str, Any]] | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


def text_of(body: bytes) -> str:
    try:
        choice = msgspec.json.decode(body, type=_Completion).choices[0]
    except (msgspec.DecodeError, IndexError, UnicodeError, RecursionError):
        raise BadAnswer("the server's reply is not a chat completion") from None
    if choice.finish_reason == "length":
        raise TooLong("the answer was cut off")
    content = choice.message.content or ""
    if isinstance(content, str):
        return content
    return "".join(str(part.get("text", "")) for part in content if part.get("type") == "text")


def read_answer(text: str, kind: type[T]) -> T:
    """Models put it in fences, in prose, or after their reasoning."""
    if not text.lstrip().startswith(("{", "[")):
        text = text.partition("</think>")[2] or text
    answers: list[T] = []
    complaints = []
    for found in _values_in(text):
        try:
            answers.append(msgspec.convert(_named(found, kind), kind))
        except msgspec.ValidationError as error:
            complaints.append(f"the answer has the wrong shape: {str(error)[:MAX_COMPLAINT_CHARS]}")
    if not answers:
        raise BadAnswer(complaints[0] if complaints else "the answer is not JSON")
    if any(each != answers[0] for each in answers):
        raise BadAnswer("there are several answers that differ")
    return answers[0]


def _named(found: object, kind: type[Any]) -> object:
    """Asked for an object that holds one list, models often give the list alone."""
    return {kind.__struct_fields__[0]: found} if isinstance(found, list) else found


def object_schema(**properties: object) -> dict[str, object]:
    """In the form that strict structured output takes: all required, and no others."""
    required = list(properties)
    closed = {"required": required, "additionalProperties": False}
    return {"type": "object", "properties": properties} | closed


def _values_in(text: str) -> Iterator[object]:
    decoder = json.JSONDecoder(strict=False, object_hook=_without_nulls)
    for start in islice(_START.finditer(text), MAX_CANDIDATES):
        try:
            value = decoder.raw_decode(text, start.end() - 1)[0]
            # Half of a surrogate pair could be neither stored nor printed.
            yield json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError):
            continue


def _without_nulls(members: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value is not None}
