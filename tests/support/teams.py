"""A team: a real NATS that can be stopped, and members with homes and checkouts of their own."""

import socket
import subprocess
from contextlib import suppress

from lorebus.base.home import Home
from lorebus.node_api.launch import stop_node
from tests.support.repos import CART, Repo, eventually

NAME = "example.com/acme/shop"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class PlainServer:
    """An existing NATS, which lorebus did not set up."""

    def __init__(self, program, folder, config="", host="127.0.0.1"):
        self.program, self.folder, self.port = program, folder, free_port()
        self.host, self.url = host, f"nats://{host}:{self.port}"
        self.process = None
        folder.mkdir()
        self.configure(config)

    def configure(self, config):
        (self.folder / "nats.conf").write_text(f"listen: {self.host}:{self.port}\n{config}\n")

    def start(self):
        with (self.folder / "nats.log").open("ab") as log:
            command = [self.program.path, "-c", "nats.conf", "--jetstream", "--store_dir", "."]
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        eventually(self._listens)
        return self

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _listens(self):
        with suppress(OSError), socket.create_connection((self.host, self.port)):
            return True
        return False


class Members:
    """Each has a node without a model, and a clone of one repository."""

    def __init__(self, folder):
        self.folder, self.all = folder, []
        self.origin = Repo.create(folder / "origin", None, remote=False)
        self.origin.commit({"src/cart.py": CART})

    def add(self, name, repo=NAME):
        home = Home(self.folder / f"home-{name}")
        home.root.mkdir()
        home.config.write_text('model = "off"')
        member = Repo(self.folder / name, home)
        self.origin.git("clone", self.origin.root.as_uri(), str(member.root))
        member.git("config", "lorebus.repo", repo)
        self.all.append(member)
        return member

    def close(self):
        for member in self.all:
            member.close()
            stop_node(member.home)
