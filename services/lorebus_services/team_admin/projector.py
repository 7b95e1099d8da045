"""Run the operator's node, and seat it in each repository that the team gains."""

import logging
import threading
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from lorebus.base.home import Home
from lorebus.errors import LorebusError, Refused
from lorebus.features.team.invitation import DEFAULT_PORT, Invitation, invited
from lorebus.log.membership import MemberFolder, Membership
from lorebus.node_api.launch import Notify
from lorebus_services.node.serve import serve
from lorebus_services.team_admin.folder import Team, TeamFolder, hand_over

LOOK_SECONDS = 1.0

log = logging.getLogger(__name__)


# Give a home the operator's seat in each repository. Its node then follows them all.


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
    seats = [MemberFolder(home, repo) for repo in repos]
    for seat in seats:
        if (held := seat.membership()) and not held.administers:
            raise Refused(
                f"{home.root} has joined {seat.repo} as {held.address.principal}.\n"
                "Set LOREBUS_HOME to another folder for the operator's work."
            )
    for seat in seats:
        _take(seat, login)


def _take(seat: MemberFolder, login: Invitation) -> None:
    target = invited(login, seat.repo)
    address, files = target.address(seat.repo, seat.folder), target.files(seat.folder)
    membership = Membership(
        repo=seat.repo, address=address, joined_at=datetime.now(UTC), administers=True
    )
    seat.take(membership, files, may_write=True)


def run_projector(
    folder: TeamFolder, home: Home, *, notify: Notify, on_ready: Callable[[Seats], None]
) -> None:
    seats, stopped = read_seats(folder), threading.Event()
    take_seats(home, seats.login, seats.repos)

    def begin() -> None:
        threading.Thread(target=_keep_seated, args=(folder, home, seats, stopped)).start()
        on_ready(seats)

    try:
        serve(home, notify=notify, on_ready=begin)
    finally:
        stopped.set()


def _keep_seated(folder: TeamFolder, home: Home, taken: Seats, stopped: threading.Event) -> None:
    trouble = ""
    while not stopped.wait(LOOK_SECONDS):
        try:
            seats = read_seats(folder)
            kept = taken.repos if seats.login == taken.login else ()
            take_seats(home, seats.login, set(seats.repos).difference(kept))
            taken, trouble = seats, ""
        except LorebusError as error:
            if trouble != str(error):
                log.warning("%s", error)
            trouble = str(error)
