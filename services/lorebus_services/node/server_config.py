"""The private nats-server's settings: loopback only, one user, and a port that is kept."""

import secrets
import socket
from contextlib import suppress
from pathlib import Path

import msgspec

from lorebus.bus.address import BusAddress, Credentials
from lorebus.bus.subjects import as_principal
from lorebus.home import Home
from lorebus.saving import write_private
from lorebus.team.target import login_name

HOST = "127.0.0.1"
PASSWORD_BYTES = 24


def configure(home: Home) -> tuple[Path, BusAddress]:
    """Write the server's configuration. Return its path, and where the server will listen."""
    credentials, port = _credentials(home), _free_port(_last_port(home))
    address = BusAddress(
        url=f"nats://{HOST}:{port}",
        principal=credentials.user,
        credentials=str(home.credentials),
        store=str(home.store),
    )
    path = home.bus / "nats.conf"
    _write_if_changed(path, _config(port, credentials).encode())
    _write_if_changed(home.bus_address, msgspec.json.encode(address))
    return path, address


def _config(port: int, credentials: Credentials) -> str:
    # Without `sync_interval` the server acknowledges at once, and syncs every two minutes.
    # The default limit follows the free space at start-up, and can fall below what is stored.
    return f"""\
listen: "{HOST}:{port}"
authorization {{ user: "{credentials.user}", password: "{credentials.password}", timeout: 10 }}
jetstream {{
  max_file_store: 1TB
  sync_interval: always
}}
"""


def _credentials(home: Home) -> Credentials:
    with suppress(OSError, msgspec.DecodeError):
        saved = msgspec.json.decode(home.credentials.read_bytes(), type=Credentials)
        if saved.user == as_principal(saved.user) and saved.password.isalnum():
            return saved
    credentials = Credentials(as_principal(login_name()), secrets.token_hex(PASSWORD_BYTES))
    write_private(home.credentials, msgspec.json.encode(credentials) + b"\n")
    return credentials


def _last_port(home: Home) -> int:
    last = BusAddress.saved_in(home)
    port = last.url.rpartition(":")[2] if last else ""
    return int(port) if port.isdecimal() else 0


def _free_port(preferred: int) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, preferred))
        except (OSError, OverflowError):
            probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _write_if_changed(path: Path, data: bytes) -> None:
    with suppress(OSError):
        if path.read_bytes() == data:
            return
    write_private(path, data)
