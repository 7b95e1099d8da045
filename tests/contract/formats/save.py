"""Save a home, a backup and an export as this version writes them.

Run `python -m tests.contract.formats.save NAME` once for each release, and never change what an
earlier run saved.
"""

import os
import sys
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from lorebus import LogFilter
from lorebus.base.home import Home
from lorebus.node_api.launch import stop_node
from lorebus_services.node.nats_program import find_nats_server
from tests.support import plain_nats
from tests.support.repos import CART, CITE, FACT, Repo
from tests.support.teams import PlainServer

NAME, TEAM_NAME = "example.com/acme/shop", "example.com/acme/warehouse"
# Written anew by each start, or holding this machine's paths and password.
LEFT_OUT = ("run", "logs", "bus/nats.conf", "bus/address.json", "bus/credentials.json")
PORT_FACT, UNCITED_WORD = "The app listens on port 3000.", "correcthorsebattery"
OTHER_FILES = {
    "local.env": f"APP_PORT=3000\nDB_PASSWORD={UNCITED_WORD}\nDB_HOST=db.internal\n",
    "client.py": 'API_VERSION = "1.4.2"\n',
    "server.py": 'SERVED_VERSION = "1.4.2"\n',
    "AGENTS.md": "# Rules\n\n- Run the linter before each commit.\n",
}


def shop(folder, home):
    repo = Repo.create(folder / "shop", home, remote=False)
    repo.git("config", "lorebus.repo", NAME)
    repo.commit({"src/cart.py": CART, **OTHER_FILES})
    return repo


def live_a_little(repo):
    lore = repo.lore.acting_as("claude", session="s1")
    kept = lore.remember(FACT, citations=CITE, subject="cart", tags=["limits"], pin=True).id
    lore.record_briefing(lore.recall("cart").memories)
    lore.confirm(kept)
    port = lore.remember(PORT_FACT, citations="local.env:1", reason="The proxy expects it.").id
    lore.recall("port"), lore.confirm(port)
    lore.remember(
        "The API versions must match.", citations=["client.py:1", "server.py:1"], sync=True
    )
    lore.remember("The cart module has no classes.", citations="src/cart.py")
    list(lore.import_files())
    lore.correct(
        lore.remember("Prices are in USD.").id, "Prices are in EUR.", citations="src/cart.py:4"
    )
    lore.remember("The build failed with ECONNRESET.", kind="episodic")
    lore.remember("1. Tag it.\n2. Push the tag.", kind="procedural", paths=["docs/**"])
    lore.remember("Answer briefly.", scope="user")
    for seconds in (30, 60):
        lore.remember(f"Uploads time out after {seconds} s.")
    lore.resolve(lore.conflicts()[0].id, keep="2")
    lore.forget(lore.remember("A passing thought.").id)
    lore.forget(lore.remember("A leak.").id, erase=True)
    lore.acting_as("rogue").pin(kept, pinned=False)
    lore.undo(LogFilter(agents=("rogue",)), dry_run=False)
    plain_nats.publish(repo, b"junk", plain_nats.event(repo, type="memory-praised"))
    lore.working.save_task("release", plan="Tag it.", findings=["The tests pass."])
    lore.working.offload("A long log.\n", label="build")


def go_offline_in_a_team(repo, folder):
    server, lore = (
        PlainServer(find_nats_server(), folder / "server").start(),
        repo.open(repo=TEAM_NAME),
    )
    lore.join_team(server.url)
    server.stop()
    lore.remember("Written while the bus was away.", pin=True)


def packed(home, path):
    def tidy(entry):
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return None if entry.name.removeprefix("home/") in LEFT_OUT else entry

    for each in home.team.glob("*/membership.json"):
        each.write_text(each.read_text().replace(str(home.root), "/home"))
    with tarfile.open(path, "w:xz") as archive:
        archive.add(home.root, "home", filter=tidy)


def main():
    saved = Path(__file__).with_name(sys.argv[1])
    saved.mkdir()
    os.environ |= {"LOGNAME": "dev", "LOREBUS_MODEL": "off"}
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder, "home"))
        repo = shop(Path(folder), home)
        try:
            live_a_little(repo)
            go_offline_in_a_team(repo, Path(folder))
            repo.lore.backup(saved / "backup.jsonl")
            (saved / "export.jsonl").write_bytes(repo.lore.export())
            expected = {"at": datetime.now(UTC), "memories": repo.lore.list(all=True)}
            (saved / "expected.json").write_bytes(
                msgspec.json.format(msgspec.json.encode(expected))
            )
        finally:
            repo.close()
            stop_node(home)
        packed(home, saved / "home.tar.xz")


if __name__ == "__main__":
    main()
