"""Start the node for a hook, without making the hook wait for it."""

import os
from pathlib import Path

from lorebus.enabling import enabled_root
from lorebus_services.coding.relay.moments import fields_in, folder_of, is_start


def start_for_hook(client: str, event: str, payload: bytes, *, replacing: int | None) -> bool:
    """Return whether the hook should wait. Where memory is not enabled, nothing is started."""
    fields = fields_in(payload)
    if not (client and fields and enabled_root(Path(folder_of(fields, os.getcwd())))):
        return False
    if os.fork() == 0:
        try:
            _detach()
            from lorebus.home import Home
            from lorebus.view.launch import start_node

            start_node(Home(), lambda _: None, replacing=replacing, may_fetch=False)
        finally:
            os._exit(0)
    return is_start(event, payload)


def _detach() -> None:
    """A client waits for its hook's pipes to close, and may end its whole process group."""
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    os.closerange(3, 256)
