"""Give a home the operator's seat in each repository. Its node then follows them all."""

import logging
import threading
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from lorebus.errors import LorebusError, Refused, Unavailable
from lorebus.home import Home
from lorebus.team.invitation import Invitation
from lorebus.team.seat import Membership, Seat
from lorebus.team.target import DEFAULT_PORT, invited
from lorebus.view.launch import Notify
from lorebus_services.operating.folder import NoTeam, Team, TeamFolder, hand_over

LOOK_SECONDS = 1.0

log = logging.getLogger(__name__)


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
    try:
        return msgspec.json.decode(folder.seats.read_bytes(), type=Seats)
    except (FileNotFoundError, NotADirectoryError):
        raise NoTeam(folder.root) from None
    except (OSError, msgspec.DecodeError) as error:
        raise Unavailable(
            f"Cannot read {folder.seats}: {error}.\n`lorebus team apply` writes it again. "
            "A container can read it only after `lorebus team init --compose`."
        ) from error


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


def run_projector(
    folder: TeamFolder, home: Home, *, notify: Notify, on_ready: Callable[[Seats], None]
) -> None:
    from lorebus_services.node.serve import serve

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
                log.warning("%s", trouble := str(error))
