"""What a question is, who answers one, and the lines of a reply."""

from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar, get_args

import msgspec

T = TypeVar("T")

# What is being done, how much of it is done, and of how much.
Progress = Callable[[str, int, int], None]


class Question(msgspec.Struct, Generic[T], frozen=True, tag_field="op"):
    """A request whose answer is a `T`."""

    @classmethod
    def answer_type(cls) -> Any:
        return get_args(cls.__dict__["__orig_bases__"][0])[0]


class View(Protocol):
    """An answer reflects all that the stream had acknowledged, unless a team's bus is away."""

    async def ask(self, question: Question[T]) -> T: ...


class Reply(msgspec.Struct, omit_defaults=True):
    answer: msgspec.Raw = msgspec.Raw()
    progress: tuple[str, int, int] | None = None
    error: str | None = None
    refused: bool = False
