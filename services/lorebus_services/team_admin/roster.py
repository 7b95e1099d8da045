"""Who may do what, and reading a list of that. Of a member's password only a hash is kept."""

import difflib
import json
import re
import secrets
import shlex
from collections.abc import Iterator
from typing import Any, Literal

import bcrypt
import msgspec

from lorebus.checkout.remotes import normalise_remote
from lorebus.checkout.repository import checked_name
from lorebus.domain.ids import USER_LOG
from lorebus.errors import Refused
from lorebus.log.subjects import MAX_PRINCIPAL_CHARS, as_principal

OPERATOR = "operator"
PASSWORD_BYTES = 24
# The least there is. A password is 192 random bits, and a reload checks every connection's again.
BCRYPT_COST = 4

Right = Literal["read", "write"]

MAX_QUOTED_CHARS = 80

_RIGHTS: dict[str, Right] = {
    **dict.fromkeys(("read", "pull", "triage"), "read"),
    **dict.fromkeys(("write", "push", "maintain", "admin"), "write"),
}
_HEADINGS = ("right", "rights", "role", "role_name", "permission", "permissions", "access")
_SPACE = re.compile(r"\s*")
_WHAT_TO_GIVE = "Give the output of `gh api repos/OWNER/NAME/collaborators`, or USER RIGHT lines."


class Member(msgspec.Struct, kw_only=True):
    name: str
    # None once no right is left. The name stays taken, since events carry it.
    password_hash: str | None = None


class GrantChange(msgspec.Struct, frozen=True):
    user: str
    repo: str
    before: Right | None
    right: Right | None

    @property
    def takes_away(self) -> bool:
        return self.right is None or self.before == "write"


class Roster(msgspec.Struct, kw_only=True):
    # Both by principal.
    members: dict[str, Member] = {}
    repos: dict[str, dict[str, Right]] = {}

    def add(self, given: str) -> tuple[str, bool]:
        """Add a repository. Return its name, and whether it is new."""
        repo = repo_name(given)
        is_new = repo not in self.repos
        self.repos.setdefault(repo, {})
        return repo, is_new

    def repo(self, given: str) -> str:
        if (repo := repo_name(given)) in self.repos:
            return repo
        alike = difflib.get_close_matches(repo, self.repos, n=1)
        raise Refused(
            f"The team has no repository {repo}{f', but it has {alike[0]}' if alike else ''}.\n"
            f"Add it with: lorebus team add {shlex.quote(repo)}"
        )

    def member(self, name: str) -> str:
        """The principal of someone who has, or had, a right."""
        principal = _principal_of(name)
        if principal not in self.members:
            raise Refused(f"The team has no user {name}.\nSee `lorebus team list`.")
        return principal if name == principal else self.enrol(name)

    def enrol(self, name: str) -> str:
        """Add a user, and return the principal. As on forges, a name's case does not count."""
        principal = _principal_of(name)
        known = self.members.setdefault(principal, Member(name=name)).name
        if known.lower() != name.lower():
            raise Refused(
                f"{name} would publish as {principal}, and so does {known}.\n"
                f"If that is who you mean, write {known}. If not, choose another name."
            )
        return principal

    def set_right(self, principal: str, repo: str, right: Right | None) -> list[GrantChange]:
        """Set or take away a right. Losing the last one voids the invitation."""
        grants, member = self.repos[repo], self.members[principal]
        before = grants.pop(principal, None)
        if right:
            grants[principal] = right
        elif not self.rights_of(principal):
            member.password_hash = None
        return [GrantChange(member.name, repo, before, right)] if before != right else []

    def rights_of(self, principal: str) -> dict[str, Right]:
        return {repo: each[principal] for repo, each in self.repos.items() if principal in each}

    def new_password(self, principal: str) -> str:
        password, self.members[principal].password_hash = new_password()
        return password


def new_password() -> tuple[str, str]:
    """Return a random password and its hash."""
    password = secrets.token_hex(PASSWORD_BYTES)
    salt = bcrypt.gensalt(BCRYPT_COST, prefix=b"2a")
    return password, bcrypt.hashpw(password.encode(), salt).decode()


def repo_name(given: str) -> str:
    """Return the name that a clone has. One without a host is someone's choice, and is kept."""
    name = checked_name(given)
    if name == USER_LOG:
        raise Refused(f"{USER_LOG} names a user's own memories.\nGive a repository's address.")
    host, slash, _ = name.partition("/")
    return normalise_remote(name) if slash and "." in host.strip(".") else name


def _principal_of(name: str) -> str:
    is_clean = name.isprintable() and name == name.strip() and len(name) <= MAX_PRINCIPAL_CHARS
    if not (is_clean and re.search("[A-Za-z0-9]", name)):
        raise Refused(
            f"A user's name is up to {MAX_PRINCIPAL_CHARS} printable characters, with a Latin "
            "letter or a digit.\nGive their login on your forge."
        )
    if as_principal(name) == OPERATOR:
        raise Refused(f"{OPERATOR} is the name of the team's own login.\nChoose another.")
    return as_principal(name)


def read_collaborators(text: str) -> dict[str, Right]:
    """Read GitHub's list of collaborators, or lines of USER RIGHT.

    Whoever is missing may lose their right, so anything doubtful refuses the whole list.
    """
    is_json = text.lstrip().startswith(("[", "{"))
    rights: dict[str, Right] = {}
    for name, right in _from_json(text) if is_json else _from_lines(text):
        if rights.setdefault(name.lower(), right) != right:
            raise Refused(f"The list gives {name} both read and write.\nKeep one.")
    if not rights:
        raise Refused(f"The list names nobody, so nothing was changed.\n{_WHAT_TO_GIVE}")
    return rights


def _from_json(text: str) -> Iterator[tuple[str, Right]]:
    try:
        entries = [entry for page in _pages(text) for entry in _flat(page)]
    except (ValueError, RecursionError) as error:
        raise Refused(f"The list is cut short or damaged: {error}.\n{_WHAT_TO_GIVE}") from None
    for entry in entries:
        match entry:
            case {"login": str(name), "permissions": {"push": bool(push), "pull": bool(pull)}}:
                if push or pull:
                    yield name, "write" if push else "read"
            case _:
                shown = json.dumps(entry)[:MAX_QUOTED_CHARS]
                raise Refused(f"This is no collaborator: {shown}\n{_WHAT_TO_GIVE}")


def _pages(text: str) -> Iterator[Any]:
    """Yield each JSON value, as `gh api --paginate` may print one array after another."""
    decoder, end = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        page, end = decoder.raw_decode(text, space.end())
        yield page


def _flat(value: Any) -> list[Any]:
    return [each for item in value for each in _flat(item)] if isinstance(value, list) else [value]


def _from_lines(text: str) -> Iterator[tuple[str, Right]]:
    for number, line in enumerate(text.splitlines(), start=1):
        words = re.findall(r'[^\s,;|"]+', line.partition("#")[0])
        if len(words) == 2 and (right := _RIGHTS.get(words[1].lower())):
            yield words[0], right
        elif words and not (len(words) == 2 and words[1].lower() in _HEADINGS):
            raise Refused(
                f"Line {number} is not a user and a right: {line[:MAX_QUOTED_CHARS]!r}\n"
                "Write it as USER read, or USER write."
            )
