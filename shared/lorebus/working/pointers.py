"""What a pointer leads to. Whoever has one may read it, so that it can be handed to another."""

from collections.abc import Callable, Iterator
from pathlib import Path

from lorebus.errors import Refused
from lorebus.working.excerpts import Text
from lorebus.working.masking import cleaned
from lorebus.working.notes import Note
from lorebus.working.outputs import lines_of
from lorebus.working.shelf import (
    ANYONE,
    NAMED_SAVE,
    NOTE,
    OUTPUT,
    OWN_SAVE,
    TRANSCRIPT,
    Shelf,
    decoded,
)
from lorebus.working.tasks import Save, TaskState, as_text, folded
from lorebus.working.transcripts import Kept, rows_of


class UnknownPointer(Refused):
    def __init__(self) -> None:
        super().__init__(
            "Nothing in this repository has that pointer. It may have expired, or made room.\n"
            "`lorebus offload --list` shows what is kept."
        )


def text_at(shelf: Shelf, pointer: str) -> Text:
    def found(*kinds: str) -> list[Path]:
        return list(filter(None, (shelf.find(ANYONE, kind, pointer) for kind in kinds)))

    for path in found(OUTPUT):
        return Text(_reading(lines_of, path))
    for kept in decoded(found(TRANSCRIPT), Kept):
        return Text(_reading(rows_of, Path(kept.path)), cleaned)
    for note in decoded(found(NOTE), Note):
        return _fixed(list(filter(None, (note.memory.fact, note.memory.reason))))
    if state := folded(decoded(found(OWN_SAVE, NAMED_SAVE), Save)):
        return text_of_task(state)
    raise UnknownPointer


def text_of_task(state: TaskState) -> Text:
    return _fixed(list(as_text(state)))


def _fixed(rows: list[str]) -> Text:
    return Text(lambda: rows)


def _reading(read: Callable[[Path], Iterator[str]], path: Path) -> Callable[[], Iterator[str]]:
    def rows() -> Iterator[str]:
        try:
            yield from read(path)
        except (OSError, ValueError) as error:
            raise Refused(
                "The file behind that pointer is gone, or cannot be read.\n"
                "Clients delete old transcripts. `lorebus offload --list` shows what is kept."
            ) from error

    return rows
