"""Work out every change before any is made, so that the user can see them all and decline."""

import difflib
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from lorebus.base.home import Home
from lorebus.checkout.git import ask_git
from lorebus.checkout.worktrees import Checkout
from lorebus_services.agents.setup import settings_files
from lorebus_services.agents.setup.clients import CLIENTS, Client
from lorebus_services.agents.setup.launcher import LAUNCHER, is_unsafe, launcher_script
from lorebus_services.agents.setup.parts import NoReminder, Part, WholeFile
from lorebus_services.agents.setup.settings_files import LeftAlone


class PlannedChange(msgspec.Struct, frozen=True):
    path: str
    action: Literal["create", "update", "delete"]
    what: str


class Skipped(msgspec.Struct, frozen=True):
    path: str
    reason: str


@dataclass
class _Edit:
    path: str
    base: Path
    before: bytes | None
    after: bytes | None
    what: list[str] = field(default_factory=list)


class Plan:
    def __init__(self, checkout: Checkout, home: Home) -> None:
        self._checkout, self._home = checkout, home
        self._edits: dict[Path, _Edit] = {}
        self._skipped: dict[str, str] = {}

    @property
    def changes(self) -> list[PlannedChange]:
        return [_change_of(edit) for edit in self._edits.values() if edit.after != edit.before]

    @property
    def skipped(self) -> list[Skipped]:
        return [Skipped(path, reason) for path, reason in self._skipped.items()]

    def wire(self, clients: Sequence[Client]) -> None:
        """Plan to set up these clients, without the local settings that a commit would take."""
        exposed = exposed_parts(self._checkout, clients)
        unwanted = {part for c in clients if exposed & set(c.extras) for part in c.extras}
        self.add([*(part for part in _parts_of(clients) if part not in unwanted), self._launcher()])
        self._remove(exposed)
        if not self._skipped:
            self._remove(part for client in _with_twins(clients) for part in client.former)

    def add(self, parts: Iterable[Part]) -> None:
        for part in parts:
            self._edit(_base_of(self._checkout, part), part, part.add)

    def unwire(self, clients: Sequence[Client]) -> None:
        """Plan to remove these clients. A shared file stays while another client uses it."""
        leaving = _with_twins(clients)
        staying = _parts_of(c for c in wired_clients(self._checkout) if c not in leaving)
        self._remove(part for part in _parts_of(leaving) if part not in staying)
        self._remove(part for client in leaving for part in client.former)

    def _remove(self, parts: Iterable[Part]) -> None:
        for part in parts:
            if part.is_in(text_of(self._checkout, part)):
                self._edit(_base_of(self._checkout, part), part, part.remove)

    def drop_launcher(self) -> None:
        launcher = self._launcher()
        self._edit(self._checkout.common_dir, launcher, launcher.remove)

    def silence_reminder(self) -> None:
        config = self._home.config.resolve()  # The user's own link, as to a folder of dotfiles.
        part = NoReminder(config.name, what="no reminder at the end of a turn")
        self._edit(config.parent, part, part.add)

    def diff(self) -> list[str]:
        lines: list[str] = []
        for edit in self._edits.values():
            old, new = (
                settings_files.decode(data).splitlines() for data in (edit.before, edit.after)
            )
            # Without context, since the lines around ours may hold another server's token.
            lines += difflib.unified_diff(old, new, edit.path, edit.path, n=0, lineterm="")
        return lines

    def apply(self) -> None:
        for target, edit in list(self._edits.items()):
            try:
                _carry_out(target, edit)
            except LeftAlone as error:
                self._skipped[edit.path] = str(error)
                del self._edits[target]

    def _launcher(self) -> Part:
        what = "where your lorebus is; never committed"
        return WholeFile(LAUNCHER, launcher_script(self._home), what=what, in_git_dir=True)

    def _edit(self, base: Path, part: Part, change: Callable[[str], str]) -> None:
        path = str(base / part.path).removeprefix(f"{self._checkout.root}/")
        try:
            target = settings_files.target_of(base, part.path)
            data = settings_files.read(target)
            edit = self._edits.get(target) or _Edit(path, base, data, data)
            old = settings_files.decode(edit.after)
            if (new := change(old)) == old:
                return
            if data is not None and not os.access(target, os.W_OK):
                raise LeftAlone("it is read-only")
        except LeftAlone as error:
            self._skipped[path] = str(error)
            return
        # Deleting the file behind a link would leave the link dangling.
        is_link = (base / part.path).is_symlink()
        new = new or ("{}\n" if is_link and path.endswith(".json") else "")
        edit.after = settings_files.encode(new, like=data) if new or is_link else None
        edit.what.append(part.what)
        self._edits[target] = edit


def text_of(checkout: Checkout, part: Part) -> str:
    """Read the file that a part goes into. One that cannot be read is empty."""
    try:
        return settings_files.decode(
            settings_files.read(settings_files.target_of(_base_of(checkout, part), part.path))
        )
    except LeftAlone:
        return ""


def wired_clients(checkout: Checkout) -> list[Client]:
    """List the clients whose files have our entries, which a teammate may have committed."""
    main_parts = {client.name: set(client.committed) for client in CLIENTS.values()}
    found = {p for parts in main_parts.values() for p in parts if p.is_in(text_of(checkout, p))}
    # A shared file that one client accounts for says nothing about the other.
    loose = found.difference(*(parts for parts in main_parts.values() if parts <= found))
    wired = {name for name, parts in main_parts.items() if parts <= found or parts & loose}
    # Personal hooks stay when the committed ones go, as on another branch.
    unsafe = set(unsafe_parts(checkout))
    return [each for each in CLIENTS.values() if each.name in wired or unsafe & set(each.extras)]


def unsafe_parts(checkout: Checkout) -> list[Part]:
    parts = (*_parts_of(CLIENTS.values()), *(p for each in CLIENTS.values() for p in each.former))
    return [part for part in parts if is_unsafe(text_of(checkout, part))]


def ignored_files(checkout: Checkout, clients: Sequence[Client]) -> list[str]:
    """List the files that are meant to be committed, and that git ignores."""
    paths = dict.fromkeys(part.path for client in clients for part in client.committed)
    # One at a time: git gives up on all of them at a path that lies behind a link.
    return [path for path in paths if ask_git(checkout.root, "check-ignore", "--", path)]


def exposed_parts(checkout: Checkout, clients: Sequence[Client]) -> set[Part]:
    """Return the parts that are meant to stay local, and whose file a commit would take."""
    local = (part for client in clients for part in client.extras if not part.in_git_dir)
    return {part for part in local if not _can_be_excluded(checkout.root.resolve(), part.path)}


def _can_be_excluded(root: Path, path: str) -> bool:
    """Whether git ignores a file, or will once `info/exclude` names it."""
    target = os.path.realpath(root / path)
    if not Path(target).is_relative_to(root) or ask_git(root, "check-ignore", "--", target):
        return True
    is_linked, is_tracked = Path(target) != root / path, ask_git(root, "ls-files", "--", path)
    # A rule that matches a file and does not ignore it begins with `!`, and outranks ours.
    return not (is_linked or is_tracked or ask_git(root, "check-ignore", "--verbose", "--", path))


def _with_twins(clients: Sequence[Client]) -> list[Client]:
    """Add the clients that use the very same files, as Copilot CLI and VS Code do."""
    return [each for each in CLIENTS.values() if any(each.parts == c.parts for c in clients)]


def _parts_of(clients: Iterable[Client]) -> list[Part]:
    return list(dict.fromkeys(part for client in clients for part in client.parts))


def _base_of(checkout: Checkout, part: Part) -> Path:
    return checkout.common_dir if part.in_git_dir else checkout.root


def _change_of(edit: _Edit) -> PlannedChange:
    what = " and ".join(edit.what)
    if edit.before is None:
        return PlannedChange(edit.path, "create", what)
    return PlannedChange(edit.path, "delete" if edit.after is None else "update", what)


def _carry_out(target: Path, edit: _Edit) -> None:
    if settings_files.read(target) not in (edit.before, edit.after):
        raise LeftAlone("it changed while `lorebus init` was running")
    try:
        if edit.after is None:
            settings_files.delete(target, base=edit.base)
        else:
            settings_files.write(target, edit.after)
    except OSError as error:
        raise LeftAlone(f"it cannot be written ({error.strerror})") from error
