"""Run commands with `--json` in a small repository, and list the fields that each prints."""

import json
import os
import shlex
import subprocess
from contextlib import chdir, contextmanager
from unittest.mock import patch

from click.testing import CliRunner

from lorebus.base.home import Home
from lorebus.node_api.launch import stop_node
from lorebus_services.cli.app import app
from lorebus_services.cli.output import Output
from tests.support.repos import CART, LOREBUS, Repo
from tests.support.teams import NAME, free_port


class Shop:
    """Commands run in this process where they can, since a new one takes half a second."""

    def __init__(self, repo):
        self.repo, self.fields = repo, {}

    def run(self, label, rest=""):
        """The label is the start of the command line, and names its fields in the snapshot."""
        words = shlex.split(f"{label} {rest} --json")
        done = CliRunner().invoke(app, words, obj=Output(as_json=True), catch_exceptions=False)
        assert done.stdout, done.stderr
        return self._note(label, done.stdout)

    def fail(self, label, rest, status):
        done = self.repo.run(*shlex.split(f"{label} {rest} --json"), status=status)
        self._note(f"{label} (exit {status})", done.stdout)

    @contextmanager
    def running(self, label, rest=""):
        command = [LOREBUS, *shlex.split(f"{label} {rest} --json")]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                self._note(label, process.stdout.readline())
                yield
            finally:
                process.terminate()

    def _note(self, label, text):
        value = json.loads(text)
        self.fields |= dict.fromkeys(f"{label}: {each}" for each in _fields(value, ""))
        return value


def _fields(value, path):
    if path:
        yield f"{path} {'null' if value is None else type(value).__name__}"
    if isinstance(value, dict) and not path.endswith(".anchor"):  # Anchors have versions.
        for name, each in value.items():
            yield from _fields(each, f"{path}.{name}".lstrip("."))
    elif isinstance(value, list):
        for each in value:
            yield from _fields(each, f"{path}[]")


@contextmanager
def _shop(folder):
    home = Home(folder / "home")
    home.root.mkdir()
    home.config.write_text('model = "off"')
    outside = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "LOREBUS_"))}
    own = {k: v for k, v in os.environ.items() if k == "LOREBUS_NATS_SERVER"}
    own |= {"LOREBUS_HOME": str(home.root), "GIT_CONFIG_GLOBAL": os.devnull}
    with patch.dict(os.environ, outside | own, clear=True):
        repo = Repo.create(folder / "shop", home, remote=False)
        repo.git("config", "lorebus.repo", NAME)
        repo.commit({"src/cart.py": CART, "AGENTS.md": "- Always run the linter before a push.\n"})
        try:
            with chdir(repo.root):
                yield Shop(repo)
        finally:
            stop_node(home)


def without_a_node(folder):
    with _shop(folder) as shop:
        shop.run("--version")
        shop.run("completion", "bash")
        shop.run("init --dry-run", "--client claude")
        shop.run("task --plan", "'Use Decimal.' --finding 'It rounds twice.' --next Test. prices")
        shop.run("task prices")
        shop.run("task")
        shop.run("task --drop", "prices")
        pointer = shop.run("offload", "src/cart.py --label cart")["pointer"]
        shop.run("offload --list")
        shop.run("offload --read", f"{pointer} --search cents")
        shop.run("offload --drop", pointer)
        shop.run("down")
        return list(shop.fields)


def with_a_node(folder):
    with _shop(folder) as shop, shop.running("serve"):
        _use_memories(shop)
        _use_the_log(shop)
        _use_a_team(shop)
        return list(shop.fields)


def _use_memories(shop):
    cart = shop.run("remember", "'A cart holds at most 50 items.' --cite src/cart.py:3 --tag a")
    cart = cart["id"]
    shop.fail("remember", "'It is nowhere.' --cite gone.py:1", status=1)
    shop.run("recall", "'cart items' --explain")
    shop.run("show", cart)
    shop.run("confirm", cart)
    shop.run("pin", cart)
    shop.repo.edit("src/cart.py", "= 50", "= 80")
    shop.run("recall", "'cart items'")
    shop.run("check")
    shop.run("review")
    shop.run("learn --diff", "--dry-run")
    shop.run("correct", f"{cart} 'A cart holds at most 80 items.' --cite src/cart.py:3")
    for seconds in (30, 60):
        shop.run("remember", f"'Uploads time out after {seconds} s.'")
    shop.run("resolve", f"{shop.run('conflicts')['conflicts'][0]['id']} --keep 2")
    note = shop.run("remember --scope session", "'The fixtures hide the rounding.'")["id"]
    shop.run("forget", shop.run("promote", note)["id"])
    shop.run("forget --erase", shop.run("remember", "'A passing thought.'")["id"])
    shop.run("remember --scope user", "'Answer briefly.'")
    shop.run("forget --scope user", "--yes")
    shop.run("import", "AGENTS.md")
    shop.run("export", "../export.jsonl")
    shop.run("list")
    shop.run("history", cart)


def _use_the_log(shop):
    shop.run("log")
    shop.run("watch", "--after 0 --count 1")
    shop.run("undo", "--agent cli --since 1h --dry-run")
    shop.run("replay --verify")
    shop.run("backup", "../backup.jsonl")
    shop.run("restore", "../backup.jsonl")
    shop.run("move", f"{NAME} --repo example.com/acme/store")
    shop.run("sql", "'SELECT fact FROM memories'")
    shop.run("stats")
    shop.run("snapshot", "../shop.duckdb")
    shop.run("status")
    shop.run("doctor")


def _use_a_team(shop):
    shop.run("team init", f"--host 127.0.0.1 --port {free_port()}")
    with shop.running("team serve"):
        shop.run("team add", NAME)
        invitation = shop.run("team grant", f"dev {NAME} write")["invitation"]
        shop.run("team list")
        shop.run("team join", shlex.quote(invitation))
        shop.run("team share")
        shop.run("team outbox")
        shop.run("team leave")
