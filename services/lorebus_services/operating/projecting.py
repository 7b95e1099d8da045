"""Run the operator's node, and seat it in each repository that the team gains."""

import logging
import threading
from collections.abc import Callable

from lorebus.errors import LorebusError
from lorebus.home import Home
from lorebus.view.launch import Notify
from lorebus_services.node.serve import serve
from lorebus_services.operating.folder import TeamFolder
from lorebus_services.operating.seating import Seats, read_seats, take_seats

LOOK_SECONDS = 1.0

log = logging.getLogger(__name__)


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
