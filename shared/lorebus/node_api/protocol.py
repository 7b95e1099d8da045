"""How a process asks the node a question, and how the node replies.

A request is one line of JSON, which its tag names. The node replies with any number of progress
lines, which show that it is alive, and then one line with the answer or an error. The API is
private, but `GetNodeInfo` must work between any two versions: newer code replaces a node by it.
"""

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
    """Whoever answers questions: the node, or a client of it.

    An answer reflects all that the stream had acknowledged, unless a team's bus is away.
    """

    async def ask(self, question: Question[T]) -> T: ...


class Reply(msgspec.Struct, omit_defaults=True):
    answer: msgspec.Raw = msgspec.Raw()
    progress: tuple[str, int, int] | None = None
    error: str | None = None
    refused: bool = False
