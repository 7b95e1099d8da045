"""What an operator does to a team. Each change is saved, and then put into effect."""

import asyncio
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec

from lorebus.base.files import write_private
from lorebus.errors import DiskTrouble, Refused
from lorebus.features.team.invitation import PREFIX
from lorebus_services.team_admin.apply import (
    Applied,
    OperatorLogin,
    ReloadState,
    apply,
    durability_faults,
    reload_state,
)
from lorebus_services.team_admin.creation import OwnCertificate, certify, first_expiry
from lorebus_services.team_admin.folder import Team, TeamFolder
from lorebus_services.team_admin.roster import GrantChange, Right, Roster


class Invited(msgspec.Struct, frozen=True, kw_only=True):
    """An invitation, or the file that holds it. Nothing else keeps a copy."""

    user: str
    invitation: str | None = None
    path: str | None = None


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    added: list[str] = []
    changes: list[GrantChange] = []
    invited: list[Invited] = []
    # None for a dry run.
    applied: Applied | None = None


class Grant(msgspec.Struct, frozen=True):
    user: str
    principal: str
    right: Right


class RepoGrants(msgspec.Struct, frozen=True):
    name: str
    grants: list[Grant]


class TeamListing(msgspec.Struct, frozen=True):
    """A team's rights and servers, without any secret."""

    repos: list[RepoGrants]
    servers: list[ReloadState]
    certificates_expire_at: datetime | None
    # What the operator still has to do.
    remains: list[str]


class Operator:
    def __init__(self, folder: TeamFolder) -> None:
        self.folder = folder

    async def add(self, *given: str) -> Outcome:
        with self.folder.locked() as team:
            repos = [team.roster.add(each) for each in given]
            applied = await apply(self.folder, team, dict(repos))
        return Outcome(added=[repo for repo, is_new in repos if is_new], applied=applied)

    async def grant(self, user: str, repo: str, right: Right, out: Path | None = None) -> Outcome:
        with self.folder.locked() as team:
            repo, principal = team.roster.repo(repo), team.roster.enrol(user)
            changes = team.roster.set_right(principal, repo, right)
            is_new = team.roster.members[principal].password_hash is None
            invited = [_issue_invitation(team, principal, out)] if is_new else []
            applied = await apply(self.folder, team, [repo])
        return Outcome(changes=changes, invited=invited, applied=applied)

    async def invite(self, user: str, out: Path | None = None) -> Outcome:
        """Replace a user's invitation. The old one stops working, also on open connections."""
        with self.folder.locked() as team:
            principal = team.roster.member(user)
            if not (repos := team.roster.rights_of(principal)):
                raise Refused(f"{user} has no rights.\n`lorebus team grant` also invites them.")
            invited = _issue_invitation(team, principal, out)
            applied = await apply(self.folder, team, repos, sweep=True)
        return Outcome(invited=[invited], applied=applied)

    async def revoke(self, user: str, repo: str | None = None) -> Outcome:
        with self.folder.locked() as team:
            roster, principal = team.roster, team.roster.member(user)
            repos = list(roster.rights_of(principal)) if repo is None else [roster.repo(repo)]
            changes = [c for each in repos for c in roster.set_right(principal, each, None)]
            applied = await apply(self.folder, team, repos, sweep=True)
        return Outcome(changes=changes, applied=applied)

    async def mirror(
        self,
        repo: str,
        wanted: Mapping[str, Right],
        keep: Collection[str] = (),
        *,
        agreed: Collection[GrantChange] = (),
        dry_run: bool = False,
    ) -> Outcome:
        """Give everyone but those in `keep` exactly the wanted right.

        A list that was cut off looks like a smaller team, so a right is taken away only if that
        change is among those `agreed` to, from a dry run.
        """
        with self.folder.locked() as team:
            roster, repo = team.roster, team.roster.repo(repo)
            rights: dict[str, Right | None] = dict.fromkeys(roster.repos[repo])
            rights |= {roster.enrol(name): right for name, right in wanted.items()}
            for name in keep:
                rights.pop(roster.member(name), None)
            changes = [c for p, right in rights.items() for c in roster.set_right(p, repo, right)]
            if dry_run:
                return Outcome(changes=changes)
            if unasked := [c.user for c in changes if c.takes_away and c not in agreed]:
                raise Refused(
                    f"Nobody agreed to take a right from {', '.join(unasked)}, so nothing was "
                    "changed.\nRun the command again, to see what it would change now."
                )
            invited = _invite_newcomers(self.folder, team, roster.repos[repo])
            sweep = any(each.right is None for each in changes)
            applied = await apply(self.folder, team, [repo], sweep=sweep)
        return Outcome(changes=changes, invited=invited, applied=applied)

    async def apply(self, *, sweep: bool = True) -> Outcome:
        with self.folder.locked() as team:
            repos = team.roster.repos
            applied = await apply(self.folder, team, repos, sweep=sweep, always_reload=sweep)
        return Outcome(applied=applied)

    async def renew(self, own: OwnCertificate | None = None) -> Outcome:
        with self.folder.locked() as team:
            if team.has_own_certificate and not own:
                raise Refused("The servers show your own certificate.\nGive --cert and --key.")
            certify(self.folder, team, own)
            team.renewals += 1
            return Outcome(applied=await apply(self.folder, team, ()))


async def list_team(folder: TeamFolder) -> TeamListing:
    team = folder.read()
    access, version_login = OperatorLogin(folder, team), team.accounts.version_login
    servers = await asyncio.gather(
        *(reload_state(access, s, version_login) for s in team.layout.servers)
    )
    repos = [_repository(team.roster, name) for name in sorted(team.roster.repos)]
    faults = list(durability_faults(folder, team, servers))
    return TeamListing(repos, servers, first_expiry(folder, team), faults)


def _repository(roster: Roster, name: str) -> RepoGrants:
    rights = sorted(roster.repos[name].items())
    return RepoGrants(name, [Grant(roster.members[p].name, p, right) for p, right in rights])


def _issue_invitation(team: Team, principal: str, out: Path | None) -> Invited:
    """Issue an invitation. Its file is written before the hash is saved, so none gets lost."""
    text = team.invitation(principal, team.roster.new_password(principal)).as_text()
    user = team.roster.members[principal].name
    if out is None:
        return Invited(user=user, invitation=text)
    _require_no_other_file(out)
    write_private(out, f"{text}\n".encode())
    return Invited(user=user, path=str(out.absolute()))


def _invite_newcomers(folder: TeamFolder, team: Team, principals: Iterable[str]) -> list[Invited]:
    try:
        folder.invitations.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise DiskTrouble(folder.invitations, error) from error
    new = (each for each in principals if team.roster.members[each].password_hash is None)
    return [_issue_invitation(team, each, folder.invitations / f"{each}.txt") for each in new]


def _require_no_other_file(out: Path) -> None:
    with suppress(OSError):
        if not out.exists() and out.absolute().parent.is_dir():
            return
        if out.is_file():
            with out.open("rb") as file:
                if file.read(len(PREFIX)) in (b"", PREFIX.encode()):
                    return
    raise Refused(
        f"The invitation cannot go to {out}. Nothing was changed.\n"
        "Name a new file in a folder that exists, or an old invitation."
    )
