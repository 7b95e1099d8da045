"""The repository that a caller works in: its checkout, and the name of its log.

The name is `git config lorebus.repo`, else that of its remote, else an id of its own. Once it has
memories under a remote's name it keeps that name, whatever becomes of its remotes. Nothing that is
committed has a say, so a hostile repository cannot take another's name.
"""

import fcntl
import os
import secrets
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lorebus.base.files import write_private
from lorebus.base.home import Home
from lorebus.base.invocation import apply_umask
from lorebus.base.text import pattern
from lorebus.checkout.git import ask_git
from lorebus.checkout.git_dir import KEPT_NAME
from lorebus.checkout.history import History
from lorebus.checkout.remotes import normalise_remote
from lorebus.checkout.worktrees import Checkout, NotARepository
from lorebus.domain.ids import USER_LOG
from lorebus.errors import DiskTrouble, Refused, Unavailable
from lorebus.language.refusals import refuse_secret
from lorebus.limits import MAX_PATH_CHARS
from lorebus.log.membership import MemberFolder
from lorebus.log.subjects import principal_for, stream_name

_ADDRESS = pattern(r"://|^[^/\s]+@[^/\s]+:")
_HAS_HOST = pattern(r"://|^[^/]*\.[^/]*:|^/")


class Identity(msgspec.Struct, frozen=True):
    name: str
    remote: str | None
    # The id under which it kept memories before it had a remote, if the remote now names it.
    outgrown: str | None = None
    # The name that a fresh clone would have, if this one has kept another.
    offered: str | None = None
    # Git's `user.name`, if it was read along with the rest.
    user_name: str | None = None


class Repository:
    """A caller's repository.

    Git is asked on first use, and with a name given, what needs only the log needs no checkout.
    """

    def __init__(
        self, home: Home, folder: Path, given_name: str | None, identity: Identity | None = None
    ) -> None:
        self.given_name = None if given_name is None else checked_name(given_name)
        self._home, self._folder, self._identity = home, folder, identity

    @property
    def is_personal(self) -> bool:
        """Whether it stands for the user's own memories."""
        return self.given_name == USER_LOG

    @cached_property
    def checkout(self) -> Checkout:
        if self.is_personal:  # These cite nothing, so nothing is ever read there.
            nowhere = self._home.run
            return Checkout(root=nowhere, subfolder="", git_dir=nowhere, common_dir=nowhere)
        return Checkout.around(self._folder)

    @property
    def identity(self) -> Identity:
        self._identity = self._identity or self._identify()
        return self._identity

    @cached_property
    def author(self) -> str:
        """The name to write under where there is no team's login. Empty if git has none."""
        name = self.identity.user_name
        if name is None:
            with suppress(Unavailable):  # What needs no checkout needs no git.
                name = ask_git(self._folder, "config", "user.name")
        return principal_for(name or "")

    def history(self) -> History | None:
        """Return where the checkout stands in git's history now, if there is one."""
        try:
            return None if self.is_personal else History(self.checkout, self.identity.remote)
        except NotARepository:
            return None

    def personal(self) -> "Repository":
        return Repository(self._home, self._folder, USER_LOG)

    def in_worktree(self, root: Path) -> "Repository":
        return Repository(self._home, root, self.given_name, self.identity)

    def named(self, name: str) -> "Repository":
        identity = replace(self.identity, name=name, offered=None)
        return Repository(self._home, self._folder, self.given_name, identity)

    def reopened(self) -> "Repository":
        """Return it with nothing cached, for when its name may have changed."""
        return Repository(self._home, self._folder, self.given_name)

    def _identify(self) -> Identity:
        if self.is_personal:
            return Identity(USER_LOG, None)
        try:
            return identify(self.checkout, self.given_name, self._home)
        except NotARepository:
            if self.given_name is None:
                raise
            return Identity(self.given_name, None)


def identify(checkout: Checkout, given: str | None = None, home: Home | None = None) -> Identity:
    configured, urls, user_name = _read_config(checkout)
    remote = next((each for each in ("origin", "upstream", *urls) if each in urls), None)
    if configured == USER_LOG and not given:
        raise Refused(f"{USER_LOG} names your own memories.\nSet `lorebus.repo` to another name.")
    if name := given or configured:
        return Identity(checked_name(name), remote, user_name=user_name)
    names = {each: _remote_name(checkout, each, url) for each, url in urls.items()}
    offered = checked_name(names[remote]) if remote else None
    own_id = _read(_note(checkout, "id"))
    kept = _read(checkout.common_dir / KEPT_NAME)
    if name := kept or _first_in_use(checkout, home or Home(), offered, names) or offered:
        # Its default branch is that of the remote which it is named after, and not a fork's.
        remote = next((each for each in (remote, *names) if names.get(each or "") == name), remote)
        return Identity(name, remote, own_id, offered if offered != name else None, user_name)
    own_id = _own_note(checkout, "id", f"local/{secrets.token_hex(8)}")
    return Identity(own_id, None, user_name=user_name)


def keep_name(checkout: Checkout, name: str) -> None:
    """Fix the repository's name. An empty one fixes none, not even the last that was used."""
    with suppress(OSError, DiskTrouble):  # A checkout may be read-only.
        _make_folder((checkout.common_dir / KEPT_NAME).parent)
        write_private(checkout.common_dir / KEPT_NAME, name.encode())


def _first_in_use(
    checkout: Checkout, home: Home, offered: str | None, names: dict[str, str]
) -> str | None:
    """Keep the first name with memories or a team here: its remote's, its last, its upstream's."""
    last = None if (checkout.common_dir / KEPT_NAME).exists() else _read(_note(checkout, "name"))
    for name in filter(None, (offered, last, names.get("upstream"))):
        if name != _read(_note(checkout, "id")) and _is_in_use(home, name):
            keep_name(checkout, name)
            return name
    return None


def _is_in_use(home: Home, name: str) -> bool:
    """Whether a name has events or a team here, without asking a node.

    A mere read makes a stream too, so that must hold something.
    """
    with suppress(OSError):
        blocks = home.store.glob(f"*/streams/{stream_name(name)}/msgs/*.blk")
        if any(each.stat().st_size for each in blocks):
            return True
    return any(folder.repo == name for folder in MemberFolder.all_in(home))


def checked_name(name: str) -> str:
    """Return a valid name or refuse. An address becomes its name, without any password."""
    name = name.strip()
    if not name or len(name) > MAX_PATH_CHARS or not name.isprintable():
        raise Refused(
            f"A repository's name is 1 to {MAX_PATH_CHARS:,} printable characters.\n"
            "Give one such as github.com/acme/shop, with --repo or `git config lorebus.repo`."
        )
    name = normalise_remote(name) if _ADDRESS.search(name) else name
    refuse_secret("repository's name", name)
    return name


def former_name(checkout: Checkout, name: str) -> str | None:
    """Return the name under which this repository stored memories, if it has another now."""
    noted = _read(_note(checkout, "name"))
    return noted if noted != name else None


def note_name(checkout: Checkout, name: str, *, replacing: str | None = None) -> None:
    """Note that memories were stored under it. A git folder that cannot be written is no fault."""
    with suppress(OSError, DiskTrouble):
        if not _read(_note(checkout, "name")) and not _read(checkout.common_dir / KEPT_NAME):
            configured, urls, _ = _read_config(checkout)
            keep_name(checkout, name if urls and not configured else "")
        if replacing and _read(_note(checkout, "name")) == replacing:
            _note(checkout, "name").unlink()
        _own_note(checkout, "name", name)


def _read_config(checkout: Checkout) -> tuple[str | None, dict[str, str], str]:
    """Return `lorebus.repo`, the address of each remote and `user.name`, with one call of git."""
    keys = r"^(lorebus\.repo|user\.name|remote\..*\.url)$"
    listed = ask_git(checkout.root, "config", "--null", "--get-regexp", keys) or ""
    configured, urls, user_name = None, dict[str, str](), ""
    for key, _, value in (entry.partition("\n") for entry in listed.split("\0")):
        if key == "lorebus.repo":
            configured = value
        elif key == "user.name":
            user_name = value
        elif value.strip():
            urls.setdefault(key.removeprefix("remote.").removesuffix(".url"), value.strip())
    return configured, urls, user_name


def _remote_name(checkout: Checkout, remote: str, url: str) -> str:
    """Name a remote. `insteadOf` counts for a shorthand, but a personal mirror does not."""
    if not _HAS_HOST.search(url):
        url = ask_git(checkout.root, "remote", "get-url", "--", remote) or url
    if ":" not in url.partition("/")[0]:
        url = os.path.normpath(checkout.common_dir.parent / url)
    return normalise_remote(url).lstrip("@")


def _note(checkout: Checkout, name: str) -> Path:
    return checkout.common_dir / "lorebus" / name


def _make_folder(path: Path) -> None:
    with suppress(FileExistsError):
        path.mkdir()
        apply_umask(path, 0o777)


def _read(path: Path) -> str | None:
    with suppress(OSError, UnicodeDecodeError):
        return path.read_text(encoding="utf-8").strip() or None
    return None


def _own_note(checkout: Checkout, name: str, proposal: str) -> str:
    """Write a note unless there is one, and return it. Of several writers, the first wins."""
    path = _note(checkout, name)
    if noted := _read(path):
        return noted
    try:
        _make_folder(path.parent)
        with path.open("a+", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not _read(path):
                apply_umask(file.fileno(), 0o666)
                file.write(f"{proposal}\n")
                file.flush()
                os.fsync(file.fileno())
    except OSError as error:
        raise DiskTrouble(path.parent, error) from error
    return _read(path) or proposal
