"""Citations of a whole file, which follow its renaming.

A file outlasts edits but not a rewrite. It is known by its sketch, a sample of the hashes of its
short runs of words. A tiny file, such as `.nvmrc`, is so short that its content is the value, so
there each line counts.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import islice, pairwise

from msgspec.structs import asdict, replace

from lorebus.base.lru import Lru
from lorebus.checkout.anchors import hazards
from lorebus.checkout.anchors.context import masked
from lorebus.checkout.anchors.copies import MAX_TWIN_FILES
from lorebus.checkout.anchors.disk import NoData
from lorebus.checkout.anchors.located import EDITED, Located, changed, held, missing
from lorebus.checkout.anchors.privacy import has_short_secret, is_name, is_program, shown
from lorebus.checkout.anchors.search import Extent, SearchPlan, by_words, search
from lorebus.checkout.anchors.source import Layer, Source, Span
from lorebus.checkout.anchors.syntax import stem_of
from lorebus.checkout.anchors.tokens import (
    hash_pairs,
    hash_words,
    line_tokens,
    loose_tokens,
    short_hash,
    short_hashes,
)
from lorebus.checkout.anchors.tree import File, Tree
from lorebus.checkout.anchors.values import Cited, value_now, view_of
from lorebus.domain.anchor import ANCHOR_VERSION, NO_CHECKSUM, Anchor, Origin, Twins, Value
from lorebus.domain.citation import Citation, Place

# Comments aside. The limit on the whole text only spares larger files the lexer.
MAX_TINY_LINES = 3
MAX_TINY_WORDS = 16
MAX_TINY_CHARS = 2_000

MAX_KEPT_BYTES = 4 * 2**20
# A run is two names, or else so many masks.
RUN_MASKS = 4

_by_content = Lru[Sequence[int]](MAX_KEPT_BYTES)

SKETCH_SIZE = 48
ORIGIN_SKETCH_SIZE = 16
SEARCH_WORDS = 8
SEARCHED_MASKS = 120
MAX_TINY_BYTES = 8_000
MAX_GROWTH = 3
MAX_WORD_CHARS = 40
MAX_FILES_TRIED = 60
# Shares of the sketch: less is left only by a rewrite, and more is shared only by a copy.
SURVIVING_SHARE = 0.2
RENAMED_SHARE = 0.6


def file_anchor(tree: Tree, path: str, value: Value | None) -> Anchor:
    anchor, names = _fingerprint(tree, path, SKETCH_SIZE)
    if lines := tiny_lines(tree.source(Place(path))):
        anchor = _with_tiny_lines(anchor, *lines, value)
    return replace(anchor, twins=_twins(tree, path, anchor, names))


def locate_file(tree: Tree, citation: Citation, anchor: Anchor, *, may_search: bool) -> Located:
    old, file = Place(citation.path), tree.file(citation.path)
    if isinstance(file, File) or file is NoData.TOO_LARGE:
        result = _in_place(tree, old, old, anchor)
    else:
        result = missing(old, file.value)
    if result.status != "missing" or not may_search:
        return result

    def choose(paths: Iterable[str], extent: Extent) -> Located | None:
        return _renamed(tree, old, anchor, paths, extent)

    words = anchor.words.split()
    by_text = by_words(tree, old.path, words, spare=len(words) // 2)

    def shortlist(paths: list[str] | None) -> Iterable[str]:
        return (path for path in by_text(paths) if tree.has_half_of(path, anchor.word_hashes))

    return search(tree, SearchPlan(citation, shortlist, choose), result)


def origin_of(tree: Tree, path: str) -> Origin:
    if path not in tree.origins:
        whole, names = _fingerprint(tree, path, ORIGIN_SKETCH_SIZE)
        tree.origins[path] = Origin(
            word_hashes=whole.word_hashes,
            size=whole.size,
            checksum=whole.checksum,
            sketch=whole.sketch,
            twins=_twins(tree, path, whole, names) if whole.sketch else Twins(),
        )
    return tree.origins[path]


def is_origin(tree: Tree, path: str, anchor: Anchor) -> bool:
    """Whether a file is the one that was cited, as far as an anchor knows: its values aside."""
    file, source, kept = tree.file(path), tree.source(Place(path)), anchor.origin
    if type(file) is not File or source is None:
        return False
    if anchor.version == 1:
        return (len(file.data), file.checksum) == (anchor.size, anchor.checksum)
    cited = (kept.size, kept.checksum) if anchor.shape else (anchor.size, anchor.checksum)
    return _measures(source) == cited


def renamed_to(tree: Tree, path: str, lines: Anchor) -> str | None:
    """Return the new path of the file that had these lines, if it was plainly renamed."""
    origin = lines.origin
    if not origin.sketch or tree.file(path) is not NoData.ABSENT:
        return None
    whole = Anchor(version=lines.version, **asdict(origin))
    found = locate_file(tree, Citation(path, anchor=whole), whole, may_search=True)
    return found.place.path if found.holds else None


def tiny_lines(source: Source | None) -> Cited | None:
    """Return the lines that are a tiny file's value; None for an ordinary file."""
    if source is None or len(source.text) > MAX_TINY_CHARS:
        return None
    rows = source.code.filled
    is_short = len(rows) <= MAX_TINY_LINES and 0 < len(source.code.words) <= MAX_TINY_WORDS
    if is_short and all(_states_a_value(source, row) for row in rows):
        return source, Span(rows[0], rows[-1])
    return None


def sketch_of(tree: Tree, path: str) -> tuple[int, ...]:
    return tuple(_runs(tree, path, is_masked=True)[:SKETCH_SIZE])


def share_left(tree: Tree, path: str, anchor: Anchor) -> float:
    if not anchor.sketch:
        return 0.0
    runs = _runs(tree, path, is_masked=anchor.is_masked)
    places = ((bisect_left(runs, run), run) for run in set(anchor.sketch))
    return sum(at < len(runs) and runs[at] == run for at, run in places) / len(anchor.sketch)


def _runs(tree: Tree, path: str, *, is_masked: bool) -> Sequence[int]:
    """Return the sorted hashes of a file's runs of words, but not numbers: a bump is no rewrite."""
    if (path, is_masked) not in tree.sketches:
        runs: Sequence[int] | None = None
        if source := tree.candidate(path):
            key = sha256(source.text.encode(errors="replace")).digest(), is_masked and source.syntax
            if (runs := _by_content.get(key)) is None:
                hashes = _masked_runs(source) if is_masked else hash_pairs(source.text)
                _by_content.keep(key, runs := array("I", sorted(set(hashes))))
        tree.sketches[path, is_masked] = runs or ()
    return tree.sketches[path, is_masked]


def _masked_runs(source: Source) -> Iterable[int]:
    masks = masked(source).sequence
    if is_program(source.syntax):  # Its masks are all names.
        return short_hashes(map(str.encode, map(" ".join, pairwise(masks))))
    named = list(map(is_name, masks))
    runs = ((at, at + (2 if all(pair) else RUN_MASKS)) for at, pair in enumerate(pairwise(named)))
    return [hash_words(masks[start:end]) for start, end in runs if end <= len(masks)]


def _fingerprint(tree: Tree, path: str, sketch_size: int) -> tuple[Anchor, list[str]]:
    """Return the anchor of a whole file without its twins, and the names that it hashes."""
    anchor = Anchor(version=ANCHOR_VERSION, checksum=NO_CHECKSUM)
    file, source = tree.file(path), tree.source(Place(path))
    if isinstance(file, NoData):
        return anchor, []  # Too large to read: it holds while it exists.
    if source is None:
        return replace(anchor, size=len(file.data), checksum=file.checksum), []
    if not source.text.strip():
        return anchor, []
    names = _search_names(source)
    size, checksum = _measures(source)
    anchor = replace(
        anchor,
        size=size,
        checksum=checksum,
        word_hashes=tuple(map(short_hash, names)),
        sketch=sketch_of(tree, path)[:sketch_size],
        in_conflict=bool(source.conflicts),
    )
    return anchor, names


def _measures(source: Source) -> tuple[int, int]:
    """Return the size and checksum of a text that is not blank. Size 0 means a blank one."""
    masks = masked(source).sequence
    return len(masks) + 1, hash_words(masks)


def _search_names(source: Source) -> list[str]:
    # The head of a file is mostly imports, which many files share.
    masks = masked(source).sequence
    middle = masks[max(0, (len(masks) - SEARCHED_MASKS) // 2) :][:SEARCHED_MASKS]
    names = {mask for mask in middle if is_name(mask) and len(mask) <= MAX_WORD_CHARS}
    return sorted(names, key=lambda name: (-len(name), name))[:SEARCH_WORDS]


def _twins(tree: Tree, path: str, anchor: Anchor, names: list[str]) -> Twins:
    candidates = tree.mentioning(names, path, spare=len(names) // 2)
    tried = islice(candidates, MAX_FILES_TRIED)
    alike = {other: _resemblance(tree, other, path, anchor) for other in tried}
    twins = sorted((p for p in alike if alike[p] >= RENAMED_SHARE), key=lambda p: -alike[p])
    return Twins(
        files=tuple(map(short_hash, twins[:MAX_TWIN_FILES])),
        crowded_elsewhere=len(twins) > MAX_TWIN_FILES or next(candidates, None) is not None,
        likeness_elsewhere=tuple(_percent(alike[twin]) for twin in twins[:1]),
    )


def _percent(share: float) -> int:
    return round(100 * share)


def _resemblance(tree: Tree, path: str, cited: str, anchor: Anchor) -> float:
    """Rate a file's likeness to the cited one from 0 to 1, or 2 if nothing tells them apart."""
    file = tree.file(path)
    if isinstance(file, NoData) or not file.data:
        return 0.0
    if (len(file.data), file.checksum) == (anchor.size, anchor.checksum):
        return 2.0
    if anchor.version == 1:
        return share_left(tree, path, anchor)
    if anchor.line_hashes:
        source = tree.candidate(path) if len(file.data) <= MAX_TINY_BYTES else None
        if source and _has_same_lines(source, anchor):
            return 2.0
    share = share_left(tree, path, anchor)
    # A file with too few names for a sketch has only its own name to be known by.
    is_namesake = stem_of(path) == stem_of(cited)
    may_be_same = share >= RENAMED_SHARE or (not anchor.sketch and is_namesake)
    if not may_be_same or (source := tree.candidate(path)) is None:
        return share
    size, checksum = _measures(source)
    if (size, checksum) == (anchor.size, anchor.checksum) and not anchor.line_hashes:
        return 2.0
    # Runs of short masks recur by chance, so a long text has those of any short one.
    return share if anchor.word_hashes or size <= MAX_GROWTH * anchor.size else 0.0


def _in_place(tree: Tree, old: Place, now: Place, anchor: Anchor) -> Located:
    source = tree.source(now)
    if source and source.conflicts and not anchor.in_conflict:
        return changed(tree, now, "merge conflict")
    if anchor.line_hashes:
        return _locate_tiny(tree, old, now, anchor)
    had_text = bool(anchor.words) if anchor.version == 1 else anchor.trimmed or anchor.size > 0
    was_emptied = bool(source and had_text and not source.text.strip())
    can_compare = bool(anchor.sketch) and tree.file(now.path) is not NoData.TOO_LARGE
    if was_emptied or (can_compare and share_left(tree, now.path, anchor) < SURVIVING_SHARE):
        return changed(tree, now, "file was rewritten")
    return held(tree, old, now)


def _renamed(
    tree: Tree, old: Place, anchor: Anchor, paths: Iterable[str], extent: Extent
) -> Located | None:
    twins = anchor.twins
    alike = {path: _percent(_resemblance(tree, path, old.path, anchor)) for path in paths}
    stayed = extent == "hint" or {short_hash(path) for path in alike}.issuperset(twins.files)
    bar = _percent(RENAMED_SHARE)
    if twins.crowded_elsewhere or not stayed:
        # It may be a twin, renamed or never recorded, unless it is closer than any of them was.
        bar = max((*twins.likeness_elsewhere, 100 if twins.crowded_elsewhere else 0)) + 1
    ranks = {
        path: (share, stem_of(path) == stem_of(old.path))
        for path, share in alike.items()
        if share >= bar and short_hash(path) not in twins.files
    }
    top = max(ranks.values(), default=None)
    best = [path for path, rank in ranks.items() if rank == top]
    if len(best) > 1:
        return missing(old, "file is gone, and several look like it", sure=False)
    return _in_place(tree, old, Place(best[0]), anchor) if best else None


def _with_tiny_lines(anchor: Anchor, source: Source, span: Span, value: Value | None) -> Anchor:
    anchor = replace(anchor, value=value, conceals=has_short_secret(source, span))
    code = view_of(source, anchor).code
    return replace(
        anchor,
        text=shown(source, span),
        line_hashes=tuple(_line_hash(code, row) for row in code.filled),
        token_hash=_token_hash(code),
    )


def _locate_tiny(tree: Tree, old: Place, now: Place, anchor: Anchor) -> Located:
    source = tree.source(now)
    span = _lines_left(view_of(source, anchor), anchor) if source else None
    if source is None or span is None:
        return changed(tree, now, EDITED)
    if why := hazards.hazard(source, span, anchor):
        return changed(tree, now, why)
    if anchor.value is None:
        return held(tree, old, now)
    value = value_now(source, span, anchor)
    if value is None or (value != anchor.value.text and tree.is_ignored(now.path)):
        return changed(tree, now, EDITED)
    return held(tree, old, now, value)


def _has_same_lines(source: Source, anchor: Anchor) -> bool:
    """Whether it is a tiny file with the cited lines and no others."""
    return (
        bool(tiny_lines(source)) and _token_hash(view_of(source, anchor).code) == anchor.token_hash
    )


def _states_a_value(source: Source, row: int) -> bool:
    """Whether a line is a setting. A short program or note is a file that has yet to grow."""
    if source.syntax.sort == "prose":
        words = source.code.line_words[row]
        return not source.lines[row].startswith("#") and (
            len(words) == 1 or any(char.isdigit() for word in words for char in word)
        )
    return source.syntax.family in ("data", "other") or bool(source.outline.assigned(row))


def _lines_left(source: Source, anchor: Anchor) -> Span | None:
    """Find a tiny file's cited lines, among added ones or laid out anew."""
    code = source.code
    rows = {_line_hash(code, row): row for row in reversed(code.filled)}
    if all(kept in rows for kept in anchor.line_hashes):
        found = [rows[kept] for kept in anchor.line_hashes]
        return Span(min(found), max(found))
    if code.filled and len(source.text) <= MAX_TINY_CHARS:
        is_same = _token_hash(code) == anchor.token_hash
        return Span(code.filled[0], code.filled[-1]) if is_same else None
    return None


def _line_hash(code: Layer, row: int) -> int:
    return hash_words(line_tokens(code.lines[row].rstrip().rstrip(",;"), code.syntax))


def _token_hash(code: Layer) -> int:
    return hash_words(token.text for token in loose_tokens(code.lines, code.filled, code.syntax))
