"""What a hook does when the node does not answer. It never waits for the node to start."""

import os
from pathlib import Path

from lorebus.base.home import Home
from lorebus.checkout.git_dir import enabled_root
from lorebus_services.agents.dialects import (
    compaction_marker,
    event_of,
    fields_in,
    folder_of,
    forgets,
    is_start,
    moment_of,
    session_of,
    transcript_of,
)


def start_for_hook(client: str, event: str, payload: bytes, *, replacing: int | None) -> bool:
    """Return whether the hook should wait. Where memory is not enabled, nothing is started."""
    fields = fields_in(payload)
    if not (client and fields and enabled_root(Path(folder_of(fields, os.getcwd())))):
        return False
    if moment_of(event_of(event, fields)) == "end":
        return False
    if os.fork() == 0:
        try:
            _detach()
            from lorebus.node_api.launch import start_node

            start_node(Home(), lambda _: None, replacing=replacing, may_fetch=False)
        finally:
            os._exit(0)
    return is_start(event, payload)


def note_missed(client: str, event: str, payload: bytes) -> None:
    """The node finds edits by itself later, but would never learn of a compaction or an end."""
    fields = fields_in(payload)
    moment, session = moment_of(event_of(event, fields)), session_of(fields)
    if not enabled_root(Path(folder_of(fields, os.getcwd()))):
        return
    if forgets(client, moment, fields):
        Path(compaction_marker(Home().sessions, session)).write_bytes(
            transcript_of(fields).encode()
        )
    elif moment == "end" and session:
        from lorebus.working.storage import end_session

        end_session(Home(), session)


def _detach() -> None:
    """A client waits for its hook's pipes to close, and may end its whole process group."""
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    os.closerange(3, 256)
