"""The named scope that cited code lives in. The same line says something else in another one."""

from lorebus.base.text import pattern
from lorebus.checkout.anchors.context import LONG_RUNS
from lorebus.checkout.anchors.copies import Copy
from lorebus.checkout.anchors.hashing import words_of
from lorebus.checkout.anchors.reading import Reading, reading_of
from lorebus.checkout.anchors.source import Source, Span
from lorebus.checkout.anchors.twins import DISTINCTIVE_WORDS
from lorebus.domain.anchor import Anchor, Home, Shape

BLOCK_ROWS = 3

DEFINITION = pattern(
    r"\s*+(?:[\w()]++\s++){0,4}?(?:def|class|function|fn|func|fun|struct|enum|interface|trait)\s"
    r"|\s*+(?!(?:if|else|for|foreach|while|switch|catch|return|match|try|using)\b)"
    r"[\w\s<>\[\]:*&]++\([^()]*+\)[^(){};=]*+\{\s*$"
)


def home_of(reading: Reading, code: Span) -> Home:
    names = _names_around(reading, code)
    return Home(names=names, namesakes=len(_scopes_named(reading, names)))


def has_left(anchor: Anchor, old_file: Source | None, copy: Copy, shape: Shape) -> bool:
    """Whether the copy stands in another scope, although its own is still in the cited file."""
    home = anchor.home
    if not home.names or old_file is None or copy.likeness & LONG_RUNS == LONG_RUNS:
        return False
    if _is_same_place(home.names, _names_around(reading_of(copy.source, anchor), copy.code), copy):
        return False
    # With one fewer of that name, its own scope may just have been renamed.
    scopes = _scopes_named(reading_of(old_file, anchor), home.names)
    return len(scopes) >= max(home.namesakes, 1) and not _travels(copy, shape, old_file, scopes)


def _is_same_place(old: tuple[int, ...], now: tuple[int, ...], copy: Copy) -> bool:
    """Wrapping and joining code add and drop inner scopes; the path of a key is its meaning."""
    if copy.source.syntax.sort == "data" and copy.exact:
        return old == now
    return old[: len(now)] == now[: len(old)]


def _travels(copy: Copy, shape: Shape, old_file: Source, scopes: list[int]) -> bool:
    """Whether it means the same anywhere: a definition, or what was extracted into a helper."""
    source, outline = copy.source, copy.source.outline
    first = outline.decorated(copy.code.first)
    if source.syntax.sort != "code" or first > copy.code.last:
        return False
    if DEFINITION.match(source.code.lines[first]):
        return True
    is_long = shape.word_count >= DISTINCTIVE_WORDS
    return is_long and (shape.rows >= BLOCK_ROWS or _is_called(copy, old_file, scopes))


def _is_called(copy: Copy, old_file: Source, scopes: list[int]) -> bool:
    """Whether the old scope now mentions one that the copy stands in."""
    outline = copy.source.outline
    names = (words_of(outline.name(row)) for row in outline.scopes(copy.code.first))
    layer, wanted = old_file.code, {name[-1] for name in names if name}
    rows = (layer.row_of(at) for word in wanted for at in layer.positions.get(word, ()))
    return any(not set(scopes).isdisjoint(old_file.outline.ancestors(row)) for row in rows)


def _names_around(reading: Reading, code: Span) -> tuple[int, ...]:
    """A decorator belongs to what it decorates. Prose means the same under another heading."""
    source = reading.source
    if source.syntax.sort == "prose":
        return ()
    owner = source.outline.decorated(code.first)
    return _path(reading, owner) if owner > code.last else _above(reading, code.first)


def _above(reading: Reading, row: int) -> tuple[int, ...]:
    """The outline hangs a closer or a lone string on the line before it, which is no scope."""
    source = reading.source
    rows = list(source.outline.scopes(row))
    if source.syntax.sort == "code":
        rows = [above for above in rows if _may_enclose(source, above, row)]
    return tuple(reading.name_hash(above) for above in reversed(rows) if reading.name(above))


def _may_enclose(source: Source, above: int, row: int) -> bool:
    line = source.code.lines[above].rstrip()
    is_item = line.endswith((",", ";")) and line.count("(") <= line.count(")")
    return not is_item and _indent(source, above) < _indent(source, row)


def _indent(source: Source, row: int) -> int:
    return len(source.lines[row]) - len(source.lines[row].lstrip())


def _path(reading: Reading, row: int) -> tuple[int, ...]:
    return (*_above(reading, row), reading.name_hash(row))


def _scopes_named(reading: Reading, names: tuple[int, ...]) -> list[int]:
    rows = reading.rows_named(names[-1]) if names else []
    return [row for row in rows if _path(reading, row) == names]
