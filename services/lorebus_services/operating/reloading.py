"""Have a running server read its files again, and see by a login that it did."""

import asyncio
import time
from contextlib import suppress
from typing import Literal

import msgspec

from lorebus.bus.link import Interrupted
from lorebus.bus.rights import Forbidden
from lorebus.bus.server_versions import Version
from lorebus.team.probing import server_version
from lorebus_services.operating.access import Access
from lorebus_services.operating.accounts import RELOADER
from lorebus_services.operating.layout import Server
from lorebus_services.operating.processes import signal_reload

# For a server that reads this very folder. A container may see a change a moment late.
RELOAD_SECONDS = 10.0
POLL_SECONDS = 0.05
ASK_AGAIN_SECONDS = 1.0

State = Literal["current", "behind", "unreachable"]


class Standing(msgspec.Struct, frozen=True):
    name: str
    url: str
    state: State
    trouble: str | None = None
    # Known of a server that let the operator in.
    version: Version | None = None


async def standing_of(access: Access, server: Server, witness: str) -> Standing:
    try:
        async with access.bus(witness, [server.url]) as bus:
            version = server_version(await bus.link())
    except Forbidden:
        return Standing(server.name, server.url, "behind")
    except Interrupted as error:
        return Standing(server.name, server.url, "unreachable", str(error))
    return Standing(server.name, server.url, "current", version=version)


async def reload(access: Access, server: Server, witness: str, *, always: bool) -> Standing:
    """A reload checks every connection again, so one that changes nothing is spared."""
    before = await standing_of(access, server, witness)
    if before.state == "current" and not always:
        return before
    is_here = signal_reload(access.folder, server)
    if before.state == "unreachable":
        return await standing_of(access, server, witness) if is_here else before
    shares_files = is_here or access.team.layout.in_containers
    deadline = time.monotonic() + (RELOAD_SECONDS if shares_files else ASK_AGAIN_SECONDS)
    while True:
        if not is_here:
            await _ask_to_reload(access, server)
        # A reload also ends the connections that are just being made.
        standing = await standing_of(access, server, witness)
        if standing.state == "current" or time.monotonic() > deadline:
            return standing
        await asyncio.sleep(POLL_SECONDS if is_here else ASK_AGAIN_SECONDS)


async def _ask_to_reload(access: Access, server: Server) -> None:
    """The login that follows tells whether it worked."""
    with suppress(Interrupted, Forbidden):
        async with access.bus(RELOADER, [server.url]) as bus:
            link = await bus.link()
            server_id = link.client._server_info["server_id"]  # nats-py has no property for it.
            await link.guard(link.request(f"$SYS.REQ.SERVER.{server_id}.RELOAD"))
