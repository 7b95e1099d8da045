"""Turn places into citations: refuse what cannot be cited, and record the rest."""

from collections.abc import Sequence

from msgspec.structs import replace

from lorebus.checkout.anchors import hazards
from lorebus.checkout.anchors.context import context_of, masked
from lorebus.checkout.anchors.copies import remarks_of, twins_of, with_remarks
from lorebus.checkout.anchors.disk import NoData
from lorebus.checkout.anchors.folders import folder_anchor
from lorebus.checkout.anchors.hazards import home_of
from lorebus.checkout.anchors.privacy import has_short_secret, is_name, open_lines, shown
from lorebus.checkout.anchors.shapes import shape_of
from lorebus.checkout.anchors.source import Layer, Source, Span
from lorebus.checkout.anchors.tokens import words_of
from lorebus.checkout.anchors.tree import Tree
from lorebus.checkout.anchors.values import Cited, shared_values, view_of
from lorebus.checkout.anchors.whole_files import (
    MAX_WORD_CHARS,
    file_anchor,
    origin_of,
    tiny_lines,
)
from lorebus.domain.anchor import ANCHOR_VERSION, NO_CHECKSUM, Anchor, Home, Origin, Remarks, Value
from lorebus.domain.citation import Citation, Place
from lorebus.errors import Refused
from lorebus.language.secrets import mask_secrets
from lorebus.limits import MAX_CITED_LINES

# Agents count a last newline as a line. Much further out, they were looking at another file.
END_SLACK_LINES = 2
SEARCH_WORDS = 12
MAX_LINE_HASHES = 32

_CITE_A_FILE = "Cite a file of this repository, by its path from the root."
_REFUSALS = {
    NoData.ABSENT: ("does not exist", _CITE_A_FILE),
    NoData.FORBIDDEN: ("leads outside the repository, or into .git", _CITE_A_FILE),
    NoData.SPECIAL: ("is not a regular file", _CITE_A_FILE),
    NoData.UNREADABLE: ("cannot be read", "Check its permissions, then try again."),
}


def capture(tree: Tree, places: Sequence[Place], *, sync: bool = False) -> tuple[Citation, ...]:
    """Give each place its anchor. With `sync`, a value that they all share may be bumped."""
    if places:
        # Twins need the list of files anyway, and with it no file needs a check of its own.
        _ = tree.paths
    cited = [_cited(tree, place) for place in places]
    with_tiny = [lines or _tiny(tree, place) for place, lines in zip(places, cited, strict=True)]
    known = [lines for lines in with_tiny if lines]
    shared = shared_values(known) if sync and len(known) == len(places) > 1 else None
    values: Sequence[Value | None] = shared or [None] * len(places)
    return tuple(
        _lines(tree, *lines, value) if lines else _whole(tree, place.path, value)
        for place, lines, value in zip(places, cited, values, strict=True)
    )


def _refusal(place: Place, cause: str, next_step: str) -> Refused:
    return Refused(f"{mask_secrets(str(place))} {cause}.\n{next_step}")


def _cited(tree: Tree, place: Place) -> Cited | None:
    """Check a place, and return its lines; None for a whole file or folder."""
    file = NoData.FOLDER if place.path == "." else tree.file(place.path)
    if file is NoData.ABSENT and (why := tree.out_of_sight(place.path)):
        raise _refusal(place, f"is not here: {why}", "Check it out, or cite another file.")
    if isinstance(file, NoData) and file in _REFUSALS:
        raise _refusal(place, *_REFUSALS[file])
    if tree.is_ignored(place.path):
        raise _refusal(place, "is ignored by git", "Cite a file that the whole team has.")
    if place.start is None:
        return None
    source = tree.source(place)
    if source is None:
        what = "a folder" if file is NoData.FOLDER else "a binary or huge file"
        raise _refusal(place, f"gives lines of {what}", "Cite it without line numbers.")
    return source, _span(source, place, place.start, place.end or place.start)


def _span(source: Source, place: Place, start: int, end: int) -> Span:
    step = "Cite the lines that show the fact."
    last_line = source.place(source.clamp(len(source.lines), 0)).start or 0
    if not 1 <= start <= end:
        raise _refusal(
            place, "is no range of lines", "Count from 1, and give the first line first."
        )
    if end - start >= MAX_CITED_LINES:
        step = "Cite the lines that show the fact, or the file without line numbers."
        raise _refusal(place, f"has more than {MAX_CITED_LINES:,} lines", step)
    if start > last_line or end > last_line + END_SLACK_LINES:
        raise _refusal(place, f"goes past the end of the file, at line {last_line}", step)
    span = source.span(place)
    if not source.whole.filled_in(span):
        raise _refusal(place, "has only blank lines", step)
    if not source.code.filled_in(span) and not source.comments.filled_in(span):
        raise _refusal(place, "has only quotes or comment markers", step)
    return span


def _tiny(tree: Tree, place: Place) -> Cited | None:
    return None if place.path == "." else tiny_lines(tree.source(place))


def _whole(tree: Tree, path: str, value: Value | None) -> Citation:
    if path == "." or tree.file(path) is NoData.FOLDER:
        return Citation(path, anchor=folder_anchor(tree, path))
    return Citation(path, anchor=file_anchor(tree, path, value))


def _lines(tree: Tree, source: Source, span: Span, value: Value | None) -> Citation:
    anchor = Anchor(version=ANCHOR_VERSION, value=value, conceals=has_short_secret(source, span))
    view, readable = view_of(source, anchor), open_lines(source, span)
    of_comments = not view.code.filled_in(span)
    layer = view.comments if of_comments else view.code
    rows = layer.filled_in(span)
    code = Span(rows[0], rows[-1])
    words = _search_words(view, layer, span, readable, value)
    shape = shape_of(view, span, words[0] if words else None, of_comments=of_comments)
    shape = replace(shape, nesting=hazards.nesting(source, code))
    remarks = Remarks() if of_comments else remarks_of(view, span, code)
    core = code if of_comments else with_remarks(view, code, remarks)[0]
    anchor = replace(
        anchor,
        checksum=NO_CHECKSUM,
        text=shown(source, span),
        words=" ".join(words),
        shape=shape,
        remarks=remarks,
        context=context_of(masked(view, with_comments=of_comments), core),
        home=Home() if of_comments else home_of(masked(source), code),
        origin=Origin() if source.is_excerpt else origin_of(tree, source.path),
        line_hashes=tuple(map(layer.hash_of, rows[:MAX_LINE_HASHES])),
        blank_above=core.first - span.first,
        blank_below=span.last - core.last,
        later_assignments=len(hazards.later_assignments(source, code)),
        disabled=hazards.is_disabled(source, code),
        in_conflict=hazards.in_conflict(source, code),
        continued=hazards.is_continued(source, code),
    )
    anchor = replace(anchor, twins=twins_of(tree, source, span, anchor, shape))
    if anchor.twins.here or anchor.twins.crowded_here:
        anchor = replace(anchor, size=len(view.lines), checksum=masked(view).checksum)
    place = source.place(span)
    return Citation(place.path, place.start, place.end, anchor)


def _search_words(
    source: Source, layer: Layer, span: Span, readable: dict[int, str], value: Value | None
) -> list[str]:
    """Pick the words that are rarest among the file's names, from lines that may be shown."""
    allowed = set(words_of("\n".join(readable.values()))) - set(
        words_of(value.text if value else "")
    )
    words = allowed.intersection(layer.words_in(span))
    short = [word for word in words if len(word) <= MAX_WORD_CHARS]
    # Counting all words would tell whether a value on another line is one of these.
    counts = masked(source).counts
    return sorted(short, key=lambda w: (not is_name(w), counts[w], -len(w), w))[:SEARCH_WORDS]
