"""Say what became of citations. An anchor may come from anyone, and is trusted with nothing."""

from collections.abc import Sequence

from lorebus.checkout.anchors.disk import NoData
from lorebus.checkout.anchors.folders import locate_folder
from lorebus.checkout.anchors.lines import LineLocator
from lorebus.checkout.anchors.located import Located, missing, out_of_sight
from lorebus.checkout.anchors.notes import note_intact, was_intact
from lorebus.checkout.anchors.tree import File, Tree
from lorebus.checkout.anchors.whole_files import locate_file
from lorebus.domain.anchor import ANCHOR_VERSION, Anchor
from lorebus.domain.citation import Citation, Place


def locate(tree: Tree, citation: Citation, *, search: bool = True) -> Located:
    """Locate one citation. Without `search`, only the cited file is read."""
    return _locate(tree, citation, search, ())


def locate_all(tree: Tree, citations: Sequence[Citation], *, search: bool = True) -> list[Located]:
    """Locate one memory's citations. Two twins never end up on the same line."""
    found = [_locate(tree, citation, search, ()) for citation in citations]
    if len(found) > 1 and any(located.status != "intact" for located in found):
        # One that has not moved has the better claim.
        order = sorted(range(len(found)), key=lambda at: found[at].status != "intact")
        for rank, at in enumerate(order):
            rivals = (o for o in order[:rank] if _compete(citations[o], citations[at]))
            taken = [found[other].place for other in rivals if found[other].holds]
            if found[at].holds and any(map(found[at].place.overlaps, taken)):
                found[at] = _locate(tree, citations[at], search, taken)
    return found


def as_captured(tree: Tree, citation: Citation) -> Located:
    """Return the result for a citation whose file is known not to have changed."""
    value = citation.anchor.value if citation.anchor else None
    return Located(
        place=Place(citation.path, citation.start, citation.end),
        status="intact",
        holds=True,
        value=value.text if value else None,
        as_captured=True,
        tree=tree,
    )


def _is_same_file(file: File, anchor: Anchor) -> bool:
    """Whether the file has the bytes that it had at capture, which only version 1 knows."""
    return anchor.version == 1 and (file.checksum, len(file.data)) == (anchor.checksum, anchor.size)


def _compete(one: Citation, other: Citation) -> bool:
    """Whether two citations are twins, which cannot share a line as joined lines can."""
    first, second = (c.anchor.shape if c.anchor else None for c in (one, other))
    if first is None or second is None or one.overlaps(other):
        return False
    return first.word_hash == second.word_hash


def _locate(tree: Tree, citation: Citation, search: bool, taken: Sequence[Place]) -> Located:
    old, anchor = Place(citation.path, citation.start, citation.end), citation.anchor
    if anchor is None:
        return missing(old, "not anchored yet", sure=False)
    if anchor.names:
        return locate_folder(tree, citation, anchor, may_search=search)
    file = tree.file(old.path)
    value = anchor.value.text if anchor.value else None
    if type(file) is File and _is_same_file(file, anchor):
        return as_captured(tree, citation)
    if type(file) is File and not taken and was_intact(tree, citation, file):
        return Located(place=old, status="intact", holds=True, value=value, tree=tree)
    found = _examine(tree, citation, anchor, search, taken)
    if type(file) is File and not taken and (found.status, found.value) == ("intact", value):
        note_intact(tree, citation, file)
    return found


def _examine(
    tree: Tree, citation: Citation, anchor: Anchor, search: bool, taken: Sequence[Place]
) -> Located:
    old, file = Place(citation.path, citation.start, citation.end), tree.file(citation.path)
    if doubt := _doubt(old, anchor, file):
        return missing(old, doubt, sure=False)
    if file is NoData.ABSENT and (why := tree.out_of_sight(old.path)):
        return out_of_sight(old, why)
    if file is NoData.FORBIDDEN:
        return missing(old, file.value)
    if old.start is None:
        return locate_file(tree, citation, anchor, may_search=search)
    if anchor.shape is None:
        return missing(old, "its anchor describes no lines", sure=False)
    gone = file.value if isinstance(file, NoData) else "is a binary file now"
    return LineLocator(tree, citation, anchor, anchor.shape, taken).run(gone, may_search=search)


def _doubt(old: Place, anchor: Anchor, file: File | NoData) -> str:
    """Say why this checkout cannot check the citation; empty if it can."""
    if not 1 <= anchor.version <= ANCHOR_VERSION:
        return "anchored by a newer lorebus"
    if anchor.trimmed and anchor.conceals:
        return "its hashes were left out, since a cited line holds a secret"
    if file is NoData.UNREADABLE or (file is NoData.TOO_LARGE and old.start is not None):
        return f"file {file.value}"
    return ""
