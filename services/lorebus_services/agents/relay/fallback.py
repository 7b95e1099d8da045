"""What a hook does when the node does not answer.

Only a session's start waits for a new node, unless the last one ended for want of use. That is no
fault, so the agent must lose nothing by it.
"""

import os
from pathlib import Path

from lorebus.base.home import Home
from lorebus.checkout.git_dir import enabled_roots
from lorebus.checkout.missed_hooks import Cause, record_miss
from lorebus_services.agents import dialects

# With a start hook's own three, this stays within the ten that clients are told to allow.
COLD_START_SECONDS = 5.0


def start_for_hook(
    client: str, event: str, payload: bytes, *, replacing: int | None
) -> float | None:
    """Start a node where memory is enabled. Return how much longer to wait; None for not at all."""
    fields, home = dialects.fields_in(payload), Home()
    if not (client and fields and _root_of(fields)):
        return None
    if dialects.moment_of(dialects.event_of(event, fields)) == "end":
        return None
    was_idle = home.idle_mark.exists()
    if os.fork() == 0:
        try:
            _detach()
            from lorebus.node_api.launch import start_node

            start_node(home, lambda _: None, replacing=replacing, may_fetch=False)
        finally:
            os._exit(0)
    if dialects.is_start(event, payload):  # In the cloud, each task starts a node.
        return COLD_START_SECONDS if was_idle or home.cloud_mark.exists() else 0
    return COLD_START_SECONDS if was_idle else None


def note_missed(client: str, event: str, payload: bytes) -> None:
    """Record a compaction or an end that the node missed. Edits it finds by itself later."""
    fields = dialects.fields_in(payload)
    moment = dialects.moment_of(dialects.event_of(event, fields))
    session = dialects.session_of(fields)
    if not _root_of(fields):
        return
    if dialects.forgets(client, moment, fields):
        Path(dialects.compaction_marker(Home().sessions, session)).write_bytes(
            dialects.transcript_of(fields).encode()
        )
    elif moment == "end" and session:
        from lorebus.working.storage import end_session

        end_session(Home(), session)


def count_miss(client: str, event: str, payload: bytes, cause: Cause) -> None:
    """Count a hook that could have told the agent something. An end or a compaction cannot."""
    fields = dialects.fields_in(payload)
    moment = dialects.moment_of(dialects.event_of(event, fields))
    is_telling = fields and client in dialects.CLIENTS and moment not in ("", "end", "compaction")
    if is_telling and (root := _root_of(fields)):
        record_miss(Home(), root, client, moment, cause)


def _root_of(fields: dict[str, object]) -> Path | None:
    return next(enabled_roots(Path(dialects.folder_of(fields, os.getcwd()))), None)


def _detach() -> None:
    """Leave the client, which waits for a hook's pipes to close and may end its whole group."""
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    os.closerange(3, 256)
