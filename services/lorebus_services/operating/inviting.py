"""Issue a member's invitation, to be printed or written to a file."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from lorebus.errors import DiskTrouble, Refused
from lorebus.saving import write_private
from lorebus.team.invitation import PREFIX
from lorebus_services.operating.folder import Team, TeamFolder


class Invited(msgspec.Struct, frozen=True, kw_only=True):
    """Nothing else keeps the invitation: it is either here, or in that file."""

    user: str
    invitation: str | None = None
    path: str | None = None


def issue_invitation(team: Team, principal: str, out: Path | None) -> Invited:
    """The file is written before the hash is saved, so that no user is left without one."""
    text = team.invitation(principal, team.roster.new_password(principal)).as_text()
    user = team.roster.members[principal].name
    if out is None:
        return Invited(user=user, invitation=text)
    _require_no_other_file(out)
    write_private(out, f"{text}\n".encode())
    return Invited(user=user, path=str(out.absolute()))


def invite_newcomers(folder: TeamFolder, team: Team, principals: Iterable[str]) -> list[Invited]:
    try:
        folder.invitations.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise DiskTrouble(folder.invitations, error) from error
    new = (each for each in principals if team.roster.members[each].password_hash is None)
    return [issue_invitation(team, each, folder.invitations / f"{each}.txt") for each in new]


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
