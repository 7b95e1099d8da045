"""Contenders with their memories stored, in folders that are thrown away."""

import hashlib
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks.drift.cases import BenchError
from benchmarks.drift.releases import Tree, commit_tree, init_repo
from benchmarks.peers.client import Answer, Client
from benchmarks.peers.contender import Contender
from benchmarks.peers.corpus import corpus
from benchmarks.peers.environments import CACHE, made_once
from benchmarks.peers.memories import Memory


def installed(kinds: Iterable[type[Contender]]) -> tuple[list[type[Contender]], dict[str, str]]:
    """Those that could be installed, and why each of the others could not."""
    ready, failures = [], {}
    for kind in kinds:
        try:
            kind.install()
            ready.append(kind)
        except Exception as error:  # Also whatever the model hub's client raises.
            failures[kind.name] = str(error)
            print(f"{kind.name} could not be installed, and is left out: {error}", file=sys.stderr)
    return ready, failures


def store(contender: Contender, memory: Memory, client: Client | None = None) -> Answer:
    answer = (client or contender.client).call(*contender.store(memory))
    if not re.search(contender.acknowledgement, answer.text):
        raise BenchError(f"{contender.name} did not store {memory.fact!r}: {answer.text[:500]}")
    return answer


@contextmanager
def empty(kind: type[Contender], tree: Tree) -> Iterator[Contender]:
    with _in_scratch(kind) as contender:
        init_repo(contender.repo, "platform")
        commit_tree(contender.repo, {}, tree)
        contender.prepare()
        yield contender


@contextmanager
def filled(kind: type[Contender], *, keep: bool) -> Iterator[Contender]:
    """Always a copy of the filled store, so that a kept one is measured as a new one is."""
    original = CACHE / "filled" / kind.name
    recipe = hashlib.sha256(repr((kind.version(), corpus().stored)).encode()).hexdigest()
    made_once(original, recipe, lambda: _fill(kind, corpus().stored, original), afresh=not keep)
    with _in_scratch(kind) as contender:
        _copy(original, contender.folder)
        # Git reads again every file whose inode is not the one that it noted.
        contender.run(shutil.which("git"), "status")
        yield contender


def _fill(kind: type[Contender], memories: Sequence[Memory], target: Path) -> None:
    with empty(kind, corpus().tree) as contender:
        outcomes = Counter(outcome_of(store(contender, memory)) for memory in memories)
        print(f"{kind.name}: {dict(outcomes)}", file=sys.stderr)
        contender.settle()
        contender.stop()
        _copy(contender.folder, target)


def outcome_of(answer: Answer) -> str:
    """Only lorebus says more than that it stored."""
    signs = {"Already known": "merged", "but it conflicts": "conflict", "These are near": "near"}
    return next((outcome for sign, outcome in signs.items() if sign in answer.text), "stored")


def _copy(source: Path, target: Path) -> None:
    shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)


@contextmanager
def _in_scratch(kind: type[Contender]) -> Iterator[Contender]:
    # Not in /tmp, which may be memory, where a durable write costs nothing.
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as folder:
        contender = kind(Path(folder))
        try:
            yield contender
        finally:
            contender.stop()
