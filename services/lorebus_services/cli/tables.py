"""Rows, laid out for people."""

import shutil
import sys
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from click import style

from lorebus.features.sql.rows import as_text, is_number
from lorebus_services.cli.output import plain

GAP = "  "
MIN_COLUMN_CHARS = 12
# One long value does not make every line that long.
MAX_PADDED_CHARS = 100


def table(
    columns: Sequence[str],
    rows: Sequence[Mapping[str, object]],
    *,
    indent: str = "",
    may_cut: bool = True,
) -> Iterator[str]:
    """Lay out rows. On a terminal the widest columns are cut to fit; elsewhere nothing is."""
    lines = [list(map(_text, columns)), *([_text(row[c]) for c in columns] for row in rows)]
    widths = [max(_width(line[n]) for line in lines) for n in range(len(columns))]
    if may_cut and sys.stdout.isatty():
        widths = _fitted(widths, shutil.get_terminal_size().columns - len(indent))
        lines = [list(map(_cut, line, widths)) for line in lines]
    else:
        widths = [min(each, MAX_PADDED_CHARS) for each in widths]
    numeric = [any(is_number(row[column]) for row in rows) for column in columns]
    head, *body = (GAP.join(map(_padded, line, widths, numeric)).rstrip() for line in lines)
    yield indent + style(head, bold=True)
    yield indent + style(GAP.join("-" * each for each in widths), dim=True)
    yield from (indent + line for line in body)


def _text(value: object) -> str:
    text = "NULL" if value is None else as_text(value)
    return plain(text).replace("\n", "\\n").replace("\t", "\\t")


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    shown = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in shown)


def _fitted(widths: list[int], room: int) -> list[int]:
    room -= len(GAP) * (len(widths) - 1)
    caps = range(room, MIN_COLUMN_CHARS, -1)
    cap = next((c for c in caps if sum(min(w, c) for w in widths) <= room), MIN_COLUMN_CHARS)
    return [min(each, cap) for each in widths]


def _cut(text: str, width: int) -> str:
    if _width(text) <= width:
        return text
    text = text[:width]
    while _width(text) >= width:
        text = text[:-1]
    return f"{text}…"


def _padded(text: str, width: int, to_the_right: bool) -> str:
    blanks = " " * (width - _width(text))
    return blanks + text if to_the_right else text + blanks
