"""Where a team's servers are. It is fixed when the team is made."""

import re
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address

import msgspec

from lorebus.errors import Refused
from lorebus.features.team.invitation import DEFAULT_PORT
from lorebus.log.address import is_loopback

DEFAULT_ROUTE_PORT = 6222
MAX_PORT = 65_535
MAX_HOST_CHARS = 253
LOOPBACK, EVERYWHERE = "127.0.0.1", "0.0.0.0"

_HOST_NAME = re.compile(r"(?!-)[a-z0-9-]{1,63}(?<!-)(\.(?!-)[a-z0-9-]{1,63}(?<!-))*")


class Server(msgspec.Struct, frozen=True, kw_only=True):
    # Also its folder, and its service in compose.yaml.
    name: str
    # As members reach it.
    host: str
    port: int
    route_port: int

    @property
    def url(self) -> str:
        return f"tls://{_joined(self.host, self.port)}"

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.url)

    @property
    def interface(self) -> str:
        if not self.is_loopback:
            return EVERYWHERE
        return LOOPBACK if self.host == "localhost" else self.host


class Layout(msgspec.Struct, frozen=True, kw_only=True):
    servers: tuple[Server, ...]
    in_containers: bool = False

    @property
    def urls(self) -> tuple[str, ...]:
        return tuple(each.url for each in self.servers)

    @property
    def is_cluster(self) -> bool:
        return len(self.servers) > 1

    @property
    def is_spread(self) -> bool:
        return len({each.host for each in self.servers}) > 1

    def listens_at(self, server: Server) -> str:
        if self.in_containers:
            return _joined(EVERYWHERE, DEFAULT_PORT)
        return _joined(server.interface, server.port)

    def listens_for_routes_at(self, server: Server) -> str:
        if self.in_containers:
            return _joined(EVERYWHERE, DEFAULT_ROUTE_PORT)
        return _joined(server.interface if self.is_spread else LOOPBACK, server.route_port)

    def route_to(self, server: Server) -> str:
        if self.in_containers:
            return _joined(server.name, DEFAULT_ROUTE_PORT)
        return _joined(server.host if self.is_spread else LOOPBACK, server.route_port)


def lay_out(
    hosts: Sequence[str], nodes: int, port: int, route_port: int, *, in_containers: bool = False
) -> Layout:
    """Place the servers. Those that share a host take the ports that follow the first one's."""
    names = [_checked_host(each) for given in hosts for each in given.split(",")] or ["localhost"]
    if len(names) not in (1, 3) or len(set(names)) != len(names):
        raise Refused("A bus is on one host, or on three.\nGive --host once, or three that differ.")
    if in_containers and len(names) > 1:
        raise Refused("compose.yaml runs on one host.\nGive --host once, with --nodes 3.")
    places = [(name, 0) for name in names] if names[1:] else [(names[0], n) for n in range(nodes)]
    servers = tuple(
        Server(name=f"nats-{number}", host=host, port=port + step, route_port=route_port + step)
        for number, (host, step) in enumerate(places, start=1)
    )
    _require_distinct_ports(servers)
    return Layout(servers=servers, in_containers=in_containers)


def _require_distinct_ports(servers: Sequence[Server]) -> None:
    ports = {each.port for each in servers}
    route_ports = {each.route_port for each in servers if len(servers) > 1}
    if ports & route_ports or max(ports | route_ports) > MAX_PORT:
        raise Refused(
            f"The servers' ports overlap, or pass {MAX_PORT}.\nGive another --port or --route-port."
        )


def _checked_host(given: str) -> str:
    host = given.strip().lower().removesuffix(".")
    with suppress(ValueError):
        address = ip_address(host.strip("[]"))
        if not address.is_unspecified and "%" not in host:
            return str(address)
    is_name = len(host) <= MAX_HOST_CHARS and _HOST_NAME.fullmatch(host)
    if is_name and not host.rpartition(".")[2].isdigit():
        return host
    raise Refused(
        f"Members cannot reach a host named {given[:MAX_HOST_CHARS]!r}.\n"
        "Give a name such as bus.example.com or an IP address, with no scheme and no port."
    )


def _joined(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
