"""Name the team's servers that could lose an acknowledged write, and how to mend each."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from lorebus.bus.server_versions import unsafe_because
from lorebus_services.operating.folder import Team, TeamFolder
from lorebus_services.operating.reloading import Standing
from lorebus_services.operating.server_files import SYNC_CONF, SYNC_SETTING


def durability_faults(
    folder: TeamFolder, team: Team, standings: Sequence[Standing]
) -> Iterator[str]:
    """Only a start mends these. A server whose `sync.conf` changes under it refuses every reload,
    and so every revocation."""
    for server, standing in zip(team.layout.servers, standings, strict=True):
        sync = folder.config_of(server) / SYNC_CONF
        version, in_cluster = standing.version, team.layout.is_cluster
        why = version and unsafe_because(version, in_cluster=in_cluster)
        if why or not _syncs(sync):
            yield (
                f"{server.name}: {why or 'It does not sync each write to disk.'} Stop it, and "
                "start it with `lorebus team serve`. If you start it yourself, stop it, put "
                f"`{SYNC_SETTING}` in {sync} and any copy, and start a current nats-server."
            )


def _syncs(sync_conf: Path) -> bool:
    with suppress(OSError):
        return bool(re.search(rf"(?m)^\s*{SYNC_SETTING}", sync_conf.read_text(errors="replace")))
    return False
