"""Real git repositories, with lorebus at hand as a library and as a command."""

import json
import os
import secrets
import subprocess
import sys
import time
from functools import cached_property
from pathlib import Path

from lorebus import BlockingLore
from lorebus.checkout.git_dir import enable
from lorebus_services.entry import RELAYED_COMMANDS
from tests.support.preloaded import preloaded

LOREBUS = str(Path(sys.executable).with_name("lorebus"))
WAIT_SECONDS = 60

CART = '''\
"""The shopping cart."""

MAX_ITEMS = 50
CURRENCY = "EUR"


def total_cents(items):
    return sum(item.price_cents * item.count for item in items)


def shipping_cents(total):
    if total >= 5000:
        return 0
    return 495
'''
FACT = "A cart holds at most 50 items."
CITE = "src/cart.py:3"


def eventually(condition):
    deadline = time.monotonic() + WAIT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


class Repo:
    is_preloaded = True

    def __init__(self, root, home, opened=None):
        self.root, self.home = root, home
        self._opened = [] if opened is None else opened

    @classmethod
    def create(cls, root, home, *, remote=True):
        root.mkdir(parents=True)
        repo = cls(root, home)
        repo.git("init", "--initial-branch=main")
        if remote:
            repo.git("remote", "add", "origin", f"https://example.com/{secrets.token_hex(6)}/shop")
        return repo

    def at(self, root):
        return Repo(root, self.home, self._opened)

    def git(self, *args):
        who = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        command = ["git", *who, "-c", "maintenance.auto=false", *args]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text, encoding="utf-8")

    def edit(self, path, old, new):
        text = (self.root / path).read_text(encoding="utf-8")
        assert old in text
        self.write({path: text.replace(old, new)})

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", secrets.token_hex(4))
        return self.git("rev-parse", "HEAD")

    def worktree(self, branch, start="HEAD"):
        root = self.root.with_name(f"{self.root.name}-{branch}")
        self.git("worktree", "add", "-b", branch, str(root), start)
        return self.at(root)

    def clone(self, name, *options):
        """A teammate's clone, whose origin is this repository under the name that it goes by."""
        clone = self.at(self.root.with_name(name))
        self.git("clone", *options, self.root.as_uri(), str(clone.root))
        clone.git("config", "lorebus.repo", self.lore.repo)
        return clone

    def enable(self):
        enable(self.home, self.root / self.git("rev-parse", "--git-common-dir"))
        return self

    def open(self, **options):
        self._opened.append(BlockingLore(self.root, home=self.home.root, **options))
        return self._opened[-1]

    @cached_property
    def lore(self):
        return self.open()

    def close(self):
        for lore in self._opened:
            lore.close()

    def facts(self, query="", **options):
        return [memory.fact for memory in self.lore.recall(query, **options).memories]

    def verdicts(self):
        return [memory.verdict for memory in self.lore.check()]

    def statuses(self, **options):
        return [memory.status for memory in self.lore.list(all=True, **options)]

    @property
    def env(self):
        return os.environ | {"LOREBUS_HOME": str(self.home.root)}

    def run(self, *args, status=0, env=None, stdin=""):
        done = subprocess.run(
            [*self._program(args), *args],
            cwd=self.root,
            env=self.env | (env or {}),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=2 * WAIT_SECONDS,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def _program(self, args):
        # What agents call all the time imports little, and starts sooner by itself.
        if not self.is_preloaded or {*args[:1]} & {"hook", "mcp", *RELAYED_COMMANDS}:
            return [LOREBUS]
        return preloaded(sys.executable, "-P", "-m", "lorebus_services")

    def ask(self, command, *args, **options):
        return json.loads(self.run(command, "--json", *args, **options).stdout)
