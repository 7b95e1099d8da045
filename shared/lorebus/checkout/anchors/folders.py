"""Citations of a folder, which hold while any of its entries is left, and follow its renaming."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from msgspec.structs import replace

from lorebus.checkout.anchors.copies import MAX_TWIN_FILES
from lorebus.checkout.anchors.located import Located, changed, held, missing, out_of_sight
from lorebus.checkout.anchors.search import Extent, SearchPlan, search
from lorebus.checkout.anchors.syntax import stem_of
from lorebus.checkout.anchors.tokens import (
    short_hash,
)
from lorebus.checkout.anchors.tree import Tree
from lorebus.checkout.anchors.whole_files import RENAMED_SHARE, share_left, sketch_of
from lorebus.domain.anchor import ANCHOR_VERSION, Anchor, Twins
from lorebus.domain.citation import Citation, Place

MAX_NAMES = 48
SAMPLED_FILES = 6
HASHES_A_SAMPLE = 8
MAX_WALKED_ENTRIES = 100


def folder_anchor(tree: Tree, folder: str) -> Anchor:
    names = _name_hashes(tree.names_under(folder) & set(tree.entries(folder) or ()))
    samples = [path for path in _samples(tree, folder) if not tree.is_ignored(path)]
    sketch = [h for path in samples for h in sketch_of(tree, path)[:HASHES_A_SAMPLE]]
    # An empty name marks a folder in which git sees no file, such as an absent submodule.
    kept = tuple(sorted(names)[:MAX_NAMES]) or (0,)
    anchor = Anchor(version=ANCHOR_VERSION, names=kept, sketch=tuple(sketch))
    others = (other for other in _with_names(tree, anchor) if other != folder)
    twins = [short_hash(other) for other in islice(others, MAX_TWIN_FILES + 1)]
    crowded = len(twins) > MAX_TWIN_FILES
    return replace(anchor, twins=Twins(files=tuple(twins), crowded_elsewhere=crowded))


def locate_folder(tree: Tree, citation: Citation, anchor: Anchor, *, may_search: bool) -> Located:
    old, entries = Place(citation.path), tree.entries(citation.path)
    if entries is not None and (0 in anchor.names or _name_hashes(entries) & set(anchor.names)):
        return held(tree, old, old)
    if why := tree.out_of_sight(old.path):
        return out_of_sight(old, why)
    # Build output often keeps a deleted folder on the disk.
    if entries and any(tree.exists(path) for path in tree.under(old.path)):
        return changed(tree, old, "none of its files is left")
    result = missing(old, "folder is gone")
    if not may_search:
        return result

    def shortlist(paths: list[str] | None) -> Iterable[str]:
        return _with_names(tree, anchor) if paths is None else _folders_of(paths)

    def choose(folders: Iterable[str], extent: Extent) -> Located | None:
        return _renamed_folder(tree, old, anchor, folders)

    return search(tree, SearchPlan(citation, shortlist, choose), result)


def _name_hashes(names: Iterable[str]) -> set[int]:
    """Hash names without their endings, which a move to TypeScript would change."""
    return {short_hash(stem_of(name)) for name in names}


def _folders_of(paths: list[str]) -> list[str]:
    return sorted({path[:at] for path in paths for at, char in enumerate(path) if char == "/"})


def _with_names(tree: Tree, anchor: Anchor) -> list[str]:
    if not tree.folders_by_name:
        tree.folders_by_name = _index_folders(tree)
    counts = Counter(f for name in anchor.names for f in tree.folders_by_name.get(name, ()))
    return sorted(f for f, count in counts.items() if count >= RENAMED_SHARE * len(anchor.names))


def _index_folders(tree: Tree) -> dict[int, set[str]]:
    index: dict[int, set[str]] = {}
    for path in tree.paths:
        tree.budget.check()
        while "/" in path:
            folder = path.rpartition("/")[0]
            folders = index.setdefault(short_hash(stem_of(path)), set())
            path = "" if folder in folders else folder
            folders.add(folder)
    return index


def _samples(tree: Tree, folder: str) -> list[str]:
    """Return the first files in a folder, by a walk: listing a large tree takes too long."""
    found: list[str] = []
    pending = [folder]
    for _ in range(MAX_WALKED_ENTRIES):
        if not pending or len(found) == SAMPLED_FILES:
            break
        path = pending.pop()
        names = tree.entries(path)
        if names is None:
            found.append(path)
        visible = (name for name in names or () if not name.startswith((".", "__py", "node_mod")))
        pending += [f"{path}/{name}" for name in sorted(visible, reverse=True)]
    return found


def _renamed_folder(
    tree: Tree, old: Place, anchor: Anchor, folders: Iterable[str]
) -> Located | None:
    if anchor.twins.crowded_elsewhere:
        return None
    fitting = [
        folder
        for folder in folders
        if short_hash(folder) not in anchor.twins.files and _is_same_folder(tree, folder, anchor)
    ]
    if len(fitting) > 1:
        return missing(old, "folder is gone, and several look like it", sure=False)
    return held(tree, old, Place(fitting[0])) if fitting else None


def _is_same_folder(tree: Tree, folder: str, anchor: Anchor) -> bool:
    tree.budget.check()
    names = _name_hashes(tree.entries(folder) or ()).intersection(anchor.names)
    if len(names) < RENAMED_SHARE * len(anchor.names):
        return False
    shares = (share_left(tree, path, anchor) for path in _samples(tree, folder))
    return not anchor.sketch or sum(shares) >= RENAMED_SHARE / 2
