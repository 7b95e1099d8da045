"""Find the nats-server program on this machine, or fetch one into the user's cache."""

from lorebus_services.node.nats_program.fetch import fetch_nats_server
from lorebus_services.node.nats_program.program import NatsProgram, find_nats_server

__all__ = ["NatsProgram", "fetch_nats_server", "find_nats_server"]
