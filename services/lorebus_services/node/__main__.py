"""How a command starts the node: detached, and reporting on its start through stdout."""

import gc
import os
import sys
from contextlib import suppress

if os.fork():  # So that the node is nobody's child, and leaves no zombie when it ends.
    os._exit(0)
else:
    gc.disable()  # While the imports run. `serve` turns it on again.

from lorebus.base.home import Home
from lorebus.errors import LorebusError
from lorebus.node_api.launch import FAILURE, NO_FETCH, NOTICE, READY
from lorebus_services.cli.relayed import relayed_commands
from lorebus_services.node.serve import AlreadyRunning, serve


def report(kind: str, text: str = "") -> None:
    with suppress(OSError):  # Whoever started us may be gone.
        os.write(1, "".join(f"{kind}{line}\n" for line in text.split("\n")).encode())


def on_ready() -> None:
    report(READY)
    os.dup2(2, 1)


try:
    serve(
        Home(sys.argv[1]),
        notify=lambda text: report(NOTICE, text),
        on_ready=on_ready,
        may_fetch=NO_FETCH not in sys.argv,
        may_end=True,
        commands=relayed_commands,
    )
except AlreadyRunning:
    report(READY)
except LorebusError as error:
    report(FAILURE, str(error))
    sys.exit(1)
