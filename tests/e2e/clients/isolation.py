"""The network namespace in which the real clients run, and the guard that they never run outside.

`python -m tests.e2e.clients.isolation COMMAND...`, in a new namespace, brings loopback up and
becomes the command.
"""

import fcntl
import os
import socket
import struct
import sys

# From <linux/sockios.h> and <net/if.h>. With them, the tests need no `ip` program.
_GET_FLAGS, _SET_FLAGS, _UP = 0x8913, 0x8914, 0x1
_REQUEST = struct.Struct("16sH22x")


def require_only_loopback() -> None:
    # Some kernels give every namespace tunnel devices, which are down.
    others = [name for _, name in socket.if_nameindex() if name != "lo" and _flags(name) & _UP]
    if others:
        raise RuntimeError(
            f"A client could reach the network through {', '.join(others)}, so none was started.\n"
            "Run these tests with `make test-clients`."
        )


def _flags(interface: str) -> int:
    return _ask_kernel(_GET_FLAGS, interface, 0)


def _ask_kernel(operation: int, interface: str, flags: int) -> int:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        answer = fcntl.ioctl(handle, operation, _REQUEST.pack(interface.encode(), flags))
    return int(_REQUEST.unpack(answer)[1])


if __name__ == "__main__":
    require_only_loopback()
    _ask_kernel(_SET_FLAGS, "lo", _flags("lo") | _UP)
    os.execv(sys.argv[1], sys.argv[1:])
