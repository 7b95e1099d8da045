"""What a checkout remembers of its checks, so that the same bytes are examined only once.

A note is a small file in the tree's `memo` folder. It is only ever a shortcut: what cannot be read
or written counts as not remembered. A file's stamp would give away short secrets, so notes stay on
this machine.
"""

import time
from collections.abc import Hashable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from zlib import crc32

import msgspec

from lorebus.base.files import keep, kept
from lorebus.base.lru import Lru
from lorebus.checkout.anchors.tree import File, Tree

MISS_LAPSES_SECONDS = 30.0
MAX_SEARCH_NOTES = 2_000
MAX_INTACT_NOTES = 10_000
# On average. Listing the folder takes longer than the rest of a recall.
NOTES_BETWEEN_PRUNINGS = 256
MAX_KEPT_BYTES = 8 * 2**20

_intact = Lru[bool](MAX_KEPT_BYTES)


class CheckNote(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where the code was found, or why it was not, or the stamp of a file that has it intact."""

    found_at: str = ""
    why: str = ""
    sure: bool = True
    stamp: str = ""
    at: float = 0.0
    # The git object that has the file with that stamp, if no commit does.
    blob: str = ""

    def is_fresh(self, stamp: str) -> bool:
        return self.stamp == stamp and 0 <= time.time() - self.at < MISS_LAPSES_SECONDS


def was_intact(tree: Tree, subject: object, file: File) -> bool:
    """Whether a check of the subject, such as a citation, has passed on these very bytes."""
    key = _key(tree, subject, file)
    if is_noted := _intact.get(key) or read_note(tree, _name(subject)).stamp == file.stamp:
        _intact.keep(key, True)
    return is_noted


def note_intact(tree: Tree, subject: object, file: File, *, blob: str = "") -> None:
    keep_intact(tree, subject, file)
    write_note(tree, _name(subject), CheckNote(stamp=file.stamp, blob=blob))


def keep_intact(tree: Tree, subject: object, file: File) -> None:
    """Remember it in this process alone, for a check that is quicker than writing a note."""
    _intact.keep(_key(tree, subject, file), True)


def noted_blob(tree: Tree, subject: object) -> str:
    return read_note(tree, _name(subject)).blob


def read_note(tree: Tree, name: str) -> CheckNote:
    return (kept(tree.memo / name, CheckNote) if tree.memo else None) or CheckNote()


def write_note(tree: Tree, name: str, note: CheckNote) -> None:
    if tree.memo is None:
        return
    if crc32(name.encode()) % NOTES_BETWEEN_PRUNINGS == 0:
        with suppress(OSError):
            _prune(tree.memo)
    keep(tree.memo / name, msgspec.structs.replace(note, at=time.time()))


def _key(tree: Tree, subject: object, file: File) -> Hashable:
    return tree.memo, hash(msgspec.msgpack.encode(subject)), file.checksum, len(file.data)


def _name(subject: object) -> str:
    return f"intact-{sha256(msgspec.msgpack.encode(subject)).hexdigest()[:32]}"


def _prune(folder: Path) -> None:
    for kind, most in (("search-*", MAX_SEARCH_NOTES), ("intact-*", MAX_INTACT_NOTES)):
        notes = list(folder.glob(kind))
        if len(notes) > most:
            for note in sorted(notes, key=lambda note: note.stat().st_mtime)[: -most // 2]:
                note.unlink(missing_ok=True)
