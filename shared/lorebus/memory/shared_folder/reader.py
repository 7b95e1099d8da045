"""Read the shared folder, from the disk or from a commit. A bad file hides no other."""

import os
import stat
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from lorebus.base.text import as_text
from lorebus.checkout.anchors import CommitTree
from lorebus.checkout.anchors.disk import Disk, NoData, version_of
from lorebus.domain.overlay import Mistake, Overlay
from lorebus.domain.state import SHARED_FOLDER, MemoryState
from lorebus.language.secrets import find_secret, mask_secrets
from lorebus.memory.shared_folder.memory_file import MAX_FILE_BYTES, BadFile, read_file

MAX_FILES = 20_000

_UNREAD = {
    NoData.TOO_LARGE: f"It is over {MAX_FILE_BYTES // 2**20} MB. Shorten it.",
    NoData.UNREADABLE: "It cannot be read. Check its permissions.",
}
_NO_FILE = f"It is not a regular file. Put each memory itself directly in {SHARED_FOLDER}."


def has_folder(root: Path) -> bool:
    """Whether a checkout has the folder. A link may lead anywhere, so it is none."""
    try:
        folder = root / SHARED_FOLDER
        return all(stat.S_ISDIR(each.lstat().st_mode) for each in (folder.parent, folder))
    except OSError:
        return False


def paths_on_disk(root: Path) -> list[str]:
    try:
        names = os.listdir(root / SHARED_FOLDER) if has_folder(root) else ()  # noqa: PTH208
        return _memory_paths(names, lambda path: (root / path).is_dir())
    except OSError:
        return []


def paths_in_commit(tree: CommitTree) -> list[str]:
    names = tree.entries(SHARED_FOLDER) or ()
    return _memory_paths(names, lambda path: tree.entries(path) is not None)


def _memory_paths(names: Iterable[str], is_folder: Callable[[str], bool]) -> list[str]:
    """Return the files to read, and any subfolder, so that what it hides is reported."""
    shown = (n for n in names if n[0] != "." and n.lower() != "readme.md" and n.isprintable())
    paths = (f"{SHARED_FOLDER}/{name}" for name in shown)
    return sorted(path for path in paths if path.endswith(".md") or is_folder(path))


def text_on_disk(root: Path, path: str) -> str:
    """Read one file. Raises `BadFile`."""
    is_link = (root / path).is_symlink()
    return text_in(NoData.SPECIAL if is_link else Disk(str(root)).read(path, MAX_FILE_BYTES))


def on_disk(
    root: Path, known: Mapping[str, MemoryState], only: Iterable[str] | None = None
) -> Overlay:
    """Read a checkout's folder, or only some paths. `known` is what they gave before, by path."""

    def memory(path: str) -> MemoryState | Mistake:
        version, old = str(version_of(f"{root}/{path}")), known.get(path)
        if old and (filed := old.revisions[0].filed) and filed.version == version:
            return old
        try:
            return _memory(path, text_on_disk(root, path), version=version)
        except BadFile as bad:
            return Mistake(mask_secrets(path), bad.line, str(bad))

    paths = _among(paths_on_disk(root), only)
    return _overlay(map(memory, paths[:MAX_FILES]), paths[MAX_FILES:])


def in_commit(tree: CommitTree, only: Iterable[str] | None = None) -> Overlay:
    """Read the folder of a commit or of one of git's trees: all of it, or these paths."""
    if not tree.exists(SHARED_FOLDER):  # That spares listing the whole commit.
        return Overlay()
    paths = _among(paths_in_commit(tree), only)

    def memory(path: str, data: bytes | NoData) -> MemoryState | Mistake:
        try:
            return _memory(path, text_in(data), at=tree.commit)
        except BadFile as bad:
            return Mistake(mask_secrets(path), bad.line, str(bad))

    read = paths[:MAX_FILES]
    return _overlay(map(memory, read, tree.read_regular(read)), paths[MAX_FILES:])


def _among(paths: list[str], only: Iterable[str] | None) -> list[str]:
    if only is None:
        return paths
    depth = SHARED_FOLDER.count("/") + 2
    return sorted(set(paths).intersection("/".join(each.split("/")[:depth]) for each in only))


def text_in(data: bytes | NoData) -> str:
    """Decode a file, however an editor saved it. Raises `BadFile`."""
    if isinstance(data, NoData) or len(data) > MAX_FILE_BYTES:
        why = data if isinstance(data, NoData) else NoData.TOO_LARGE
        raise BadFile(1, _UNREAD.get(why, _NO_FILE))
    text = as_text(data).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise BadFile(
            text.count("\n", 0, text.index("\0")) + 1, "It is not text. Save it as UTF-8."
        )
    return text


def _memory(path: str, text: str, *, version: str = "", at: str = "") -> MemoryState:
    if kind := find_secret(path.rpartition("-")[0] or path):
        raise BadFile(1, f"Its name holds what looks like {kind}. Rename it.")
    return read_file(text).memory(path, text, version=version, at=at)


def _overlay(read: Iterable[MemoryState | Mistake], surplus: list[str]) -> Overlay:
    files, mistakes = dict[str, MemoryState](), []
    for each in read:
        if isinstance(each, Mistake):
            mistakes.append(each)
        elif (first := files.setdefault(each.id, each)) is not each:
            mistakes.append(Mistake(each.file, 1, f"{first.file} has its id too. Keep one."))
    too_many = f"This and {len(surplus) - 1:,} more are over the limit of {MAX_FILES:,} files."
    mistakes += [Mistake(path, 1, f"{too_many} Delete some.") for path in surplus[:1]]
    return Overlay(files=tuple(files.values()), mistakes=tuple(mistakes))
