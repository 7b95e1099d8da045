"""The repository that a caller works in: its checkout, and the name of its log."""

from functools import cached_property
from pathlib import Path

from lorebus.domain.scope import USER_LOG
from lorebus.evidence.checkout import Checkout, NotARepository
from lorebus.evidence.history import History
from lorebus.evidence.identity import Identity, checked_name, identify
from lorebus.home import Home


class Repository:
    """Git is asked on first use. With a name given, what needs only the log needs no checkout."""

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
        identity = Identity(name, self.identity.remote, self.identity.outgrown)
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
