"""Find out what a login may do on a bus, without storing anything there."""

from contextlib import suppress

import msgspec
from msgspec.structs import replace

from lorebus.errors import Refused, Unavailable
from lorebus.log.address import BusAddress
from lorebus.log.link import ApiError, Bus, Interrupted, Link, NoResponders, NoTls, patiently
from lorebus.log.rights import MayNotRead, MayNotWrite
from lorebus.log.server_versions import Version, dotted, unsafe_because
from lorebus.log.streams import stream_state
from lorebus.log.subjects import event_subject

PATIENCE_SECONDS = 2.0
# A cluster that has just started, or has lost a server, first chooses its leaders.
CLUSTER_PATIENCE_SECONDS = 20.0
WRONG_STREAM = 10060


class Admission(msgspec.Struct, frozen=True):
    # With the inbox that the server allows, and the other servers that it named.
    address: BusAddress
    server_version: str
    may_write: bool


async def probe(address: BusAddress) -> Admission:
    try:
        try:
            return await _probe(address)
        except MayNotRead:  # A server that was not set up for lorebus may allow only the usual one.
            return await _probe(replace(address, inbox="_INBOX"))
    except NoTls as error:
        raise Refused(
            f"{error}, so the login and the memories would cross the network in the clear.\n"
            "Turn TLS on there. On a network that you trust, use nats:// with --allow-plaintext."
        ) from error
    except NoResponders as error:
        raise Unavailable(
            f"{address.url} answers, but JetStream does not.\nStart it with --jetstream."
        ) from error
    except Interrupted as error:
        raise Unavailable(
            f"The bus cannot be used: {error}.\n"
            "Check the address, and that it runs. For a private certificate authority, give --ca."
        ) from error


async def _probe(address: BusAddress) -> Admission:
    async def attempt(link: Link) -> Admission:
        _require_safe(link)
        await stream_state(link, str(address.repo))
        found = replace(address, peers=_peers(link))
        return Admission(found, dotted(server_version(link)), await _may_write(link))

    async def patience_seconds(link: Link) -> float:
        return CLUSTER_PATIENCE_SECONDS if link.known_servers > 1 else PATIENCE_SECONDS

    bus = Bus.at(address)
    try:
        patience = await patiently(bus, patience_seconds, PATIENCE_SECONDS)
        return await patiently(bus, attempt, patience)
    finally:
        await bus.close()


def server_version(link: Link) -> Version:
    version = link.client.connected_server_version
    return version.major, version.minor, version.patch


def _require_safe(link: Link) -> None:
    # nats-py has no property for it, and a cluster need not name its other servers.
    in_cluster = "cluster" in link.client._server_info
    if why := unsafe_because(server_version(link), in_cluster=in_cluster):
        raise Refused(f"{why}\nAsk the operator of {link.address.url} to upgrade it.")


def _peers(link: Link) -> tuple[str, ...]:
    """Return the cluster's other servers.

    A cluster names its servers by number, which a certificate seldom covers.
    """
    address = link.address
    if address.peers or address.needs_tls(address.url):
        return address.peers
    named = (f"nats://{each.netloc}" for each in link.client.discovered_servers)
    return tuple(url for url in named if url != address.url and not address.needs_tls(url))


async def _may_write(link: Link) -> bool:
    with suppress(MayNotWrite):
        await require_right_to_write(link, link.address.principal)
        return True
    return False


async def require_right_to_write(link: Link, author: str) -> None:
    """Raise unless this login may publish, without storing anything.

    NATS checks the right first. JetStream then drops a message that expects another stream.
    """
    subject = event_subject(str(link.address.repo), author, "memory-created")
    try:
        await link.guard(link.request(subject, b"", {"Nats-Expected-Stream": "none"}))
    except NoResponders:
        await stream_state(link, str(link.address.repo))
        raise
    except ApiError as error:
        if error.code != WRONG_STREAM:
            raise
