"""What an operator does to a team. Each change is saved, and then put into effect."""

from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec

from lorebus.errors import Refused
from lorebus_services.operating.applying import Applied, apply
from lorebus_services.operating.certifying import OwnCertificate, certify
from lorebus_services.operating.folder import TeamFolder
from lorebus_services.operating.inviting import Invited, invite_newcomers, issue_invitation
from lorebus_services.operating.roster import Change, Right


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    added: list[str] = []
    changes: list[Change] = []
    invited: list[Invited] = []
    # None for a dry run.
    applied: Applied | None = None


class Operator:
    def __init__(self, folder: TeamFolder) -> None:
        self.folder = folder

    async def add(self, *given: str) -> Outcome:
        with self.folder.turn() as team:
            repos = [team.roster.add(each) for each in given]
            applied = await apply(self.folder, team, dict(repos))
        return Outcome(added=[repo for repo, is_new in repos if is_new], applied=applied)

    async def grant(self, user: str, repo: str, right: Right, out: Path | None = None) -> Outcome:
        with self.folder.turn() as team:
            repo, principal = team.roster.repo(repo), team.roster.enrol(user)
            changes = team.roster.set_right(principal, repo, right)
            is_new = team.roster.members[principal].password_hash is None
            invited = [issue_invitation(team, principal, out)] if is_new else []
            applied = await apply(self.folder, team, [repo])
        return Outcome(changes=changes, invited=invited, applied=applied)

    async def invite(self, user: str, out: Path | None = None) -> Outcome:
        """The old invitation stops working, also on connections that are open."""
        with self.folder.turn() as team:
            principal = team.roster.member(user)
            if not (repos := team.roster.rights_of(principal)):
                raise Refused(f"{user} has no rights.\n`lorebus team grant` also invites them.")
            invited = issue_invitation(team, principal, out)
            applied = await apply(self.folder, team, repos, sweep=True)
        return Outcome(invited=[invited], applied=applied)

    async def revoke(self, user: str, repo: str | None = None) -> Outcome:
        with self.folder.turn() as team:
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
        agreed: Collection[Change] = (),
        dry_run: bool = False,
    ) -> Outcome:
        """Those in `keep` stay as they are. Everyone else gets exactly what is wanted.

        A list that was cut off looks like a smaller team, so a right is taken away only if that
        change is among those `agreed` to, from a dry run.
        """
        with self.folder.turn() as team:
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
            invited = invite_newcomers(self.folder, team, roster.repos[repo])
            sweep = any(each.right is None for each in changes)
            applied = await apply(self.folder, team, [repo], sweep=sweep)
        return Outcome(changes=changes, invited=invited, applied=applied)

    async def apply(self, *, sweep: bool = True) -> Outcome:
        with self.folder.turn() as team:
            repos = team.roster.repos
            applied = await apply(self.folder, team, repos, sweep=sweep, always_reload=sweep)
        return Outcome(applied=applied)

    async def renew(self, own: OwnCertificate | None = None) -> Outcome:
        with self.folder.turn() as team:
            if team.has_own_certificate and not own:
                raise Refused("The servers show your own certificate.\nGive --cert and --key.")
            certify(self.folder, team, own)
            team.renewals += 1
            return Outcome(applied=await apply(self.folder, team, ()))
