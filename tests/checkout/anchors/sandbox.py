"""A real git repository in which a test cites code, edits it and asks what became of it."""

import os
import subprocess
from pathlib import Path
from textwrap import dedent

import msgspec

from lorebus.checkout.anchors import Located, WorkTree, capture, locate
from lorebus.domain.citation import Citation, Place

# Built in pieces, so that no scanner takes this file for a leak.
TOKEN = "ghp_" + "k7Qz2LmX9vB4nR8tY1cW5eH3jA6sD0fG2uPi"

BILLING = '''\
import decimal

RETRY_LIMIT = 3


def total(items):
    """Sum the prices, in cents."""
    amount = sum(item.price for item in items)
    return round_to_cents(amount, mode="half even")


def refund(order):
    ledger.append(order.reversed())
    notify_customer(order.customer)
'''


def place(text: str) -> Place:
    path, _, lines = text.partition(":")
    start, _, end = lines.partition("-")
    return Place(path, int(start), int(end or start)) if lines else Place(path)


def told(located: Located) -> tuple[str, str, bool]:
    return located.status, str(located.place), located.holds


class Sandbox:
    def __init__(self, root: Path) -> None:
        self.root = root
        root.mkdir(exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *args: str) -> str:
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        who = ["-c", "user.name=Pat", "-c", "user.email=pat@example.com", "-c", "gc.auto=0"]
        done = subprocess.run(
            ["git", *who, *args], cwd=self.root, env=env, capture_output=True, text=True, check=True
        )
        return done.stdout.strip()

    def commit(self) -> str:
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", "Change")
        return self.git("rev-parse", "HEAD")

    def write(self, path: str, content: str | bytes) -> None:
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())

    def edit(self, path: str, old: str, new: str) -> None:
        text = (self.root / path).read_text(encoding="utf-8")
        assert old in text
        self.write(path, text.replace(old, new, 1).encode())

    def remove(self, path: str) -> None:
        (self.root / path).unlink()

    def cite_all(self, *places: str, sync: bool = False) -> tuple[Citation, ...]:
        """Through JSON, as the log would hand them back."""
        citations = capture(WorkTree(self.root), [place(text) for text in places], sync=sync)
        return msgspec.json.decode(msgspec.json.encode(citations), type=tuple[Citation, ...])

    def cite(self, text: str) -> Citation:
        return self.cite_all(text)[0]

    def locate(self, citation: Citation) -> Located:
        return locate(WorkTree(self.root), citation)

    def after(self, cited: str, old: str, new: str) -> Located:
        """The verdict once the cited file has gone from one text to another."""
        path = place(cited).path
        self.write(path, old)
        citation = self.cite(cited)
        self.write(path, new)
        return self.locate(citation)
