"""Give a home the operator's seat in each repository. Its node then follows them all."""

from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from lorebus.errors import Refused
from lorebus.home import Home
from lorebus.team.invitation import Invitation
from lorebus.team.seat import Membership, Seat
from lorebus.team.target import DEFAULT_PORT, invited
from lorebus_services.operating.folder import Team, TeamFolder, hand_over


class Seats(msgspec.Struct, frozen=True):
    """All that the projector is told."""

    login: Invitation
    repos: tuple[str, ...]


def write_seats(folder: TeamFolder, team: Team) -> None:
    login = team.operator
    if team.layout.in_containers and not team.has_own_certificate:
        inside = (f"tls://{each.name}:{DEFAULT_PORT}" for each in team.layout.servers)
        login = replace(login, urls=tuple(inside))
    seats = Seats(login, tuple(sorted(team.roster.repos)))
    hand_over(team.layout, folder.seats, msgspec.json.encode(seats))


def read_seats(folder: TeamFolder) -> Seats:
    remedy = (
        "`lorebus team apply` writes it again. "
        "A container can read it only after `lorebus team init --compose`."
    )
    return folder.load(folder.seats, Seats, remedy)


def take_seats(home: Home, login: Invitation, repos: Iterable[str]) -> None:
    seats = [Seat(home, repo) for repo in repos]
    for seat in seats:
        if (held := seat.membership()) and not held.administers:
            raise Refused(
                f"{home.root} has joined {seat.repo} as {held.address.principal}.\n"
                "Set LOREBUS_HOME to another folder for the operator's work."
            )
    for seat in seats:
        _take(seat, login)


def _take(seat: Seat, login: Invitation) -> None:
    target = invited(login, seat.repo)
    address, files = target.address(seat.repo, seat.folder), target.files(seat.folder)
    membership = Membership(
        repo=seat.repo, address=address, joined_at=datetime.now(UTC), administers=True
    )
    seat.take(membership, files, may_write=True)
