"""A bus as `lorebus team init` writes it, whose servers can be killed, paused and restarted."""

import asyncio
import random
import signal
import socket
import ssl
from contextlib import ExitStack, suppress

import nats

from lorebus.base.files import write_private
from lorebus.features.team.invitation import Invitation, invited, login_of
from lorebus.log.link import patiently
from lorebus.log.streams import stream_state
from lorebus.log.subjects import stream_name
from lorebus_services.team_admin import processes
from lorebus_services.team_admin.apply import OperatorLogin
from lorebus_services.team_admin.creation import create_team
from lorebus_services.team_admin.folder import TeamFolder
from lorebus_services.team_admin.layout import lay_out
from lorebus_services.team_admin.operator import Operator
from tests.support.repos import WAIT_SECONDS, eventually

# Below the ports that the system hands out, so that nothing takes a stopped server's.
PORTS = range(12_000, 30_000)


def free_ports(count):
    """The first of that many in a row."""
    while True:
        first = random.SystemRandom().choice(PORTS)
        with suppress(OSError), ExitStack() as probes:
            for port in range(first, first + count):
                probes.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return first


class OperatedServer:
    def __init__(self, bus, server):
        self.name, self.url, self.folder = server.name, server.url, bus.folder.of(server)
        self.process, self._bus, self._server = None, bus, server

    def start(self):
        bus, server = self._bus, self._server
        self.process = processes.start(bus.folder, bus.team.layout, server, bus.program)
        eventually(
            lambda: self._has_ended() or processes.is_ready(bus.folder, server, self.process)
        )
        assert not self._has_ended(), processes.did_not_start(bus.folder, server)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def _has_ended(self):
        return self.process.poll() is not None


class OperatedBus:
    """Its methods block, but for `connect`. Use it with `with`, which starts and ends it."""

    def __init__(self, program, root, nodes=1):
        self.program, self.folder, self.invitations = program, TeamFolder(root), {}
        first = free_ports(2 * nodes)
        layout = lay_out(["127.0.0.1"], nodes, first, first + nodes)
        self.team = create_team(self.folder, layout)
        self.operator, self.urls = Operator(self.folder), layout.urls
        self.servers = [OperatedServer(self, each) for each in layout.servers]

    def __enter__(self):
        with ExitStack() as undo:
            undo.push(self)
            for server in self.servers:
                server.start()
            undo.pop_all()
        return self

    def __exit__(self, *_):
        for server in self.servers:
            server.kill()

    def add(self, *repos):
        asyncio.run(self.operator.add(*repos))
        eventually(lambda: asyncio.run(self.operator.add(*repos)).applied.in_effect)

    def grant(self, user, repo, right="write"):
        """Return the user's invitation, as text."""
        outcome = self.change(self.operator.grant(user, repo, right))
        if outcome.invited:
            self.invitations[user] = outcome.invited[0].invitation
        return self.invitations[user]

    def revoke(self, user, repo=None):
        return self.change(self.operator.revoke(user, repo))

    def change(self, work):
        outcome = asyncio.run(work)
        assert outcome.applied.in_effect, outcome.applied.remains
        return outcome

    def login(self, user):
        return self.team.operator if user == "operator" else Invitation.read(self.invitations[user])

    def address(self, user, repo):
        """For `Bus.at` and `Link.open`."""
        target, folder = invited(self.login(user), repo), self.folder.root / login_of(user, repo)
        folder.mkdir(exist_ok=True)
        for name, data in target.files(folder).items():
            write_private(folder / name, data)
        return target.address(repo, folder)

    async def connect(self, user, repo, url=None, **options):
        """A bare nats-py client, which does not reconnect unless the options say so."""
        usual = {
            "user": login_of(user, repo),
            "password": self.login(user).password,
            "tls": ssl.create_default_context(cadata=self.team.ca),
            "inbox_prefix": f"_INBOX_{user}",
            "allow_reconnect": False,
            "max_reconnect_attempts": 1,
            "reconnect_time_wait": 0,
        }
        return await nats.connect(url or list(self.urls), **usual | options)

    def leader(self, repo):
        """The server that leads the repository's stream, once there is one."""

        async def leader_of(link):
            await stream_state(link, repo)
            info = await link.api(f"STREAM.INFO.{stream_name(repo)}")
            return info.get("cluster", {}).get("leader")

        async def ask():
            async with OperatorLogin(self.folder, self.team).bus(
                login_of("operator", repo), self.urls
            ) as bus:
                return await patiently(bus, leader_of, WAIT_SECONDS)

        name = eventually(lambda: asyncio.run(ask())) if self.servers[1:] else "nats-1"
        return next(each for each in self.servers if each.name == name)
