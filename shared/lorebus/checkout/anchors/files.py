"""Citations of a whole file, which outlast edits and renames but not a rewrite."""

from collections.abc import Iterable, Sequence
from itertools import islice

from msgspec.structs import asdict, replace

from lorebus.checkout.anchors.disk import Gap
from lorebus.checkout.anchors.hashing import hash_words, short_hash
from lorebus.checkout.anchors.located import Located, changed, held, missing
from lorebus.checkout.anchors.masking import is_name
from lorebus.checkout.anchors.pairs import count_among, pairs_of
from lorebus.checkout.anchors.reading import masked
from lorebus.checkout.anchors.search import Extent, Quest, by_words, search
from lorebus.checkout.anchors.source import Source
from lorebus.checkout.anchors.syntax import stem_of
from lorebus.checkout.anchors.tiny import has_same_lines, locate_tiny, tiny_lines, with_lines
from lorebus.checkout.anchors.tree import File, Tree
from lorebus.checkout.anchors.twins import MAX_TWIN_FILES
from lorebus.domain.anchor import ANCHOR_VERSION, NO_CHECKSUM, Anchor, Origin, Twins, Value
from lorebus.domain.citation import Citation, Place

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
        anchor = with_lines(anchor, *lines, value)
    return replace(anchor, twins=_twins(tree, path, anchor, names))


def locate_file(tree: Tree, citation: Citation, anchor: Anchor, *, may_search: bool) -> Located:
    old, file = Place(citation.path), tree.file(citation.path)
    if isinstance(file, File) or file is Gap.TOO_LARGE:
        verdict = _in_place(tree, old, old, anchor)
    else:
        verdict = missing(old, file.value)
    if verdict.status != "missing" or not may_search:
        return verdict

    def judge(paths: Iterable[str], extent: Extent) -> Located | None:
        return _renamed(tree, old, anchor, paths, extent)

    words = anchor.words.split()
    sift = by_words(tree, old.path, words, spare=len(words) // 2)

    def sift_by_hashes(paths: list[str] | None) -> Iterable[str]:
        return (path for path in sift(paths) if tree.has_half_of(path, anchor.word_hashes))

    return search(tree, Quest(citation, sift_by_hashes, judge), verdict)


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


def renamed_to(tree: Tree, path: str, lines: Anchor) -> str | None:
    """The new path of the file that had these lines, if it is gone and that is plain to see."""
    origin = lines.origin
    if not origin.sketch or tree.file(path) is not Gap.ABSENT:
        return None
    whole = Anchor(version=lines.version, **asdict(origin))
    found = locate_file(tree, Citation(path, anchor=whole), whole, may_search=True)
    return found.place.path if found.holds else None


def sketch_of(tree: Tree, path: str) -> tuple[int, ...]:
    return tuple(_runs(tree, path, is_masked=True)[:SKETCH_SIZE])


def share_left(tree: Tree, path: str, anchor: Anchor) -> float:
    if not anchor.sketch:
        return 0.0
    runs = _runs(tree, path, is_masked=anchor.is_masked)
    return count_among(runs, anchor.sketch) / len(anchor.sketch)


def _runs(tree: Tree, path: str, *, is_masked: bool) -> Sequence[int]:
    if (path, is_masked) not in tree.sketches:
        source = tree.candidate(path)
        tree.sketches[path, is_masked] = pairs_of(source, is_masked=is_masked) if source else ()
    return tree.sketches[path, is_masked]


def _fingerprint(tree: Tree, path: str, sketch_size: int) -> tuple[Anchor, list[str]]:
    """Also the names whose hashes it has."""
    anchor = Anchor(version=ANCHOR_VERSION, checksum=NO_CHECKSUM)
    file, source = tree.file(path), tree.source(Place(path))
    if isinstance(file, Gap):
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
    """The size and the checksum of a text that is not blank. Only a blank one has a size of 0."""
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
    """From 0 to 1, and 2 if nothing tells it from the cited file."""
    file = tree.file(path)
    if isinstance(file, Gap) or not file.data:
        return 0.0
    if (len(file.data), file.checksum) == (anchor.size, anchor.checksum):
        return 2.0
    if anchor.version == 1:
        return share_left(tree, path, anchor)
    if anchor.line_hashes:
        source = tree.candidate(path) if len(file.data) <= MAX_TINY_BYTES else None
        if source and has_same_lines(source, anchor):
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
        return locate_tiny(tree, old, now, anchor)
    had_text = bool(anchor.words) if anchor.version == 1 else anchor.trimmed or anchor.size > 0
    was_emptied = bool(source and had_text and not source.text.strip())
    can_compare = bool(anchor.sketch) and tree.file(now.path) is not Gap.TOO_LARGE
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
