"""Keep the cited lines of an untracked file in their checkout, until the file is committed.

The team's event names the place and has no anchor. The anchors wait in the git directory, under the
id of their set of evidence, so that this checkout can verify the memory meanwhile.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lorebus.base.files import write_private
from lorebus.checkout.anchors import is_plain_path
from lorebus.checkout.git import ask_git
from lorebus.checkout.history import History
from lorebus.checkout.worktrees import Checkout
from lorebus.domain.citation import Citation
from lorebus.domain.events import Citing, Event, memory_id_of
from lorebus.domain.ids import derived_id
from lorebus.errors import DiskTrouble


class WithheldSet(msgspec.Struct, frozen=True):
    memory_id: str
    evidence_id: str
    citations: tuple[Citation, ...]


class WithheldLines:
    """The sets of evidence that wait in one clone. Its methods read and write files."""

    def __init__(self, checkout: Checkout) -> None:
        self._folder = checkout.common_dir / "lorebus-withheld"
        self._last_try = self._folder / f"tried-{checkout.id}"

    def add(self, withheld: WithheldSet) -> None:
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self._last_try.unlink(missing_ok=True)
        except OSError as error:
            raise DiskTrouble(self._folder, error) from error
        write_private(self._path(withheld.evidence_id), msgspec.json.encode(withheld))

    def get(self, evidence_id: str) -> WithheldSet | None:
        return _read(self._path(evidence_id))

    def __iter__(self) -> Iterator[WithheldSet]:
        return filter(None, map(_read, sorted(self._folder.glob("*.json"))))

    def remove(self, withheld: WithheldSet) -> None:
        self._path(withheld.evidence_id).unlink(missing_ok=True)

    def erase(self, memory_ids: Collection[str]) -> None:
        for withheld in self:
            if withheld.memory_id in memory_ids:
                self.remove(withheld)

    def is_due(self, history: History) -> bool:
        """Whether anything waits, and HEAD has moved since `note_tried`."""
        with suppress(OSError):
            return self._last_try.read_text(encoding="ascii") != str(history.head)
        return self._folder.exists()

    def note_tried(self, history: History) -> None:
        write_private(self._last_try, str(history.head).encode())

    def _path(self, evidence_id: str) -> Path:
        return self._folder / f"{derived_id(evidence_id)}.json"


def _read(path: Path) -> WithheldSet | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=WithheldSet)
    return None


def without_untracked(event: Event, history: History) -> Event:
    """Return the event as a team may have it. The anchors that it loses wait in the checkout."""
    if not (isinstance(event, Citing) and event.uncommitted):
        return event
    citations = tuple(each for each in event.citations if isinstance(each, Citation))
    shown = tuple(
        each if was_tracked(history, event.commit, each.path) else replace(each, anchor=None)
        for each in citations
    )
    if shown == citations:
        return event
    WithheldLines(history.checkout).add(WithheldSet(str(memory_id_of(event)), event.id, citations))
    return replace(event, citations=shown)


def was_tracked(history: History, commit: str | None, path: str) -> bool:
    """Whether a commit has this file, or for a link its target. A submodule is asked itself."""
    root = history.checkout.root.resolve()
    if commit is None or not (is_plain_path(path) or path == "."):
        return False
    file = (root / path).resolve()
    if not file.is_relative_to(root):
        return False
    tree, real = history.tree(commit), file.relative_to(root).as_posix()
    if real == "." or tree.exists(real):
        return True
    is_in_submodule = history.knows(commit) and bool(tree.out_of_sight(real))
    return is_in_submodule and ask_git(file.parent, "cat-file", "-e", f"HEAD:./{file.name}") == ""
