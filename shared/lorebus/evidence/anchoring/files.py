"""Citations of a whole file, which outlast edits and renames but not a rewrite."""

from collections.abc import Iterable, Sequence
from itertools import islice

from msgspec.structs import replace

from lorebus.domain.anchor import Anchor, Origin, Twins
from lorebus.domain.citation import Citation, Place
from lorebus.evidence.anchoring.disk import Gap
from lorebus.evidence.anchoring.display import open_lines
from lorebus.evidence.anchoring.hashing import short_hash, words_of
from lorebus.evidence.anchoring.located import Located, changed, held, missing
from lorebus.evidence.anchoring.pairs import count_among, pairs_of
from lorebus.evidence.anchoring.search import Extent, Quest, by_words, search
from lorebus.evidence.anchoring.syntax import stem_of
from lorebus.evidence.anchoring.tiny import locate_tiny
from lorebus.evidence.anchoring.tree import File, Tree
from lorebus.evidence.anchoring.twins import MAX_TWIN_FILES

SKETCH_SIZE = 48
ORIGIN_SKETCH_SIZE = 16
SEARCH_WORDS = 8
MAX_WORD_CHARS = 40
MAX_FILES_TRIED = 60
# Shares of the sketch: less is left only by a rewrite, and more is shared only by a copy.
SURVIVING_SHARE = 0.2
RENAMED_SHARE = 0.6


def file_anchor(tree: Tree, path: str, sketch_size: int = SKETCH_SIZE) -> Anchor:
    file = tree.file(path)
    if isinstance(file, Gap):
        return Anchor()  # Too large to read: it holds while it exists.
    source = tree.source(Place(path))
    anchor = Anchor(
        size=len(file.data),
        checksum=file.checksum,
        words=" ".join(_search_words(tree, path)),
        sketch=sketch_of(tree, path)[:sketch_size],
        in_conflict=bool(source and source.conflicts),
    )
    return replace(anchor, twins=_twins(tree, path, anchor))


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
    return search(tree, Quest(citation, sift, judge), verdict)


def origin_of(tree: Tree, path: str) -> Origin:
    if path not in tree.origins:
        whole = file_anchor(tree, path, ORIGIN_SKETCH_SIZE)
        tree.origins[path] = Origin(words=whole.words, sketch=whole.sketch, twins=whole.twins)
    return tree.origins[path]


def renamed_to(tree: Tree, path: str, origin: Origin) -> str | None:
    """The new path of a file that is gone, if that is plain to see."""
    if not origin.sketch or tree.file(path) is not Gap.ABSENT:
        return None
    whole = Anchor(words=origin.words, sketch=origin.sketch, twins=origin.twins)
    found = locate_file(tree, Citation(path, anchor=whole), whole, may_search=True)
    return found.place.path if found.holds else None


def sketch_of(tree: Tree, path: str) -> tuple[int, ...]:
    return tuple(_word_pairs(tree, path)[:SKETCH_SIZE])


def share_left(tree: Tree, path: str, sketch: tuple[int, ...]) -> float:
    return count_among(_word_pairs(tree, path), sketch) / len(sketch) if sketch else 0.0


def _word_pairs(tree: Tree, path: str) -> Sequence[int]:
    if path not in tree.sketches:
        source = tree.candidate(path)
        tree.sketches[path] = pairs_of(source.text if source else "")
    return tree.sketches[path]


def _search_words(tree: Tree, path: str) -> list[str]:
    source = tree.source(Place(path))
    if source is None:
        return []
    # The head of a file is mostly a licence and imports, which many files share.
    middle = open_lines(source, source.clamp(len(source.lines) // 2 - 20, len(source.lines)))
    words = {word for word in words_of("\n".join(middle.values())) if len(word) <= MAX_WORD_CHARS}
    return sorted(words, key=lambda word: (-len(word), word))[:SEARCH_WORDS]


def _twins(tree: Tree, path: str, anchor: Anchor) -> Twins:
    words = anchor.words.split()
    candidates = tree.mentioning(words, path, spare=len(words) // 2)
    tried = islice(candidates, MAX_FILES_TRIED)
    alike = {other: _resemblance(tree, other, anchor) for other in tried}
    twins = sorted((p for p in alike if alike[p] >= RENAMED_SHARE), key=lambda p: -alike[p])
    return Twins(
        files=tuple(map(short_hash, twins[:MAX_TWIN_FILES])),
        crowded_elsewhere=len(twins) > MAX_TWIN_FILES or next(candidates, None) is not None,
        likeness_elsewhere=tuple(_percent(alike[twin]) for twin in twins[:1]),
    )


def _percent(share: float) -> int:
    return round(100 * share)


def _resemblance(tree: Tree, path: str, anchor: Anchor) -> float:
    """From 0 to 1, and 2 for the very same bytes."""
    file = tree.file(path)
    if isinstance(file, Gap) or not file.data:
        return 0.0
    if (len(file.data), file.checksum) == (anchor.size, anchor.checksum):
        return 2.0
    return share_left(tree, path, anchor.sketch)


def _in_place(tree: Tree, old: Place, now: Place, anchor: Anchor) -> Located:
    source = tree.source(now)
    if source and source.conflicts and not anchor.in_conflict:
        return changed(tree, now, "merge conflict")
    if anchor.line_hashes:
        return locate_tiny(tree, old, now, anchor)
    was_emptied = bool(source and anchor.words and not source.text.strip())
    can_compare = bool(anchor.sketch) and tree.file(now.path) is not Gap.TOO_LARGE
    if was_emptied or (can_compare and share_left(tree, now.path, anchor.sketch) < SURVIVING_SHARE):
        return changed(tree, now, "file was rewritten")
    return held(tree, old, now)


def _renamed(
    tree: Tree, old: Place, anchor: Anchor, paths: Iterable[str], extent: Extent
) -> Located | None:
    twins = anchor.twins
    alike = {path: _percent(_resemblance(tree, path, anchor)) for path in paths}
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
