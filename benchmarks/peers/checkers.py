"""How each that checks code is asked: store on the old release, then judge on the new one.

Each returns the ids of the cases that it still calls good.
"""

import ast
import json
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.drift.cases import VALID, BenchError, Case, Place
from benchmarks.drift.product import ask_product
from benchmarks.drift.releases import Tree, commit_tree
from benchmarks.peers.client import ToolFailed
from benchmarks.peers.contender import Contender
from benchmarks.peers.memories import Memory
from benchmarks.peers.ours import Lorebus
from benchmarks.peers.stores import empty, store
from benchmarks.peers.theirs import BetterMemory, Legendary, Memcite

_CASE_ID = re.compile(r"case-[0-9a-f]+")


class Checker(NamedTuple):
    kind: type[Contender]
    still_good: Callable[[Sequence[Case], Tree, Tree], set[str]]


def _lorebus(cases: Sequence[Case], old: Tree, new: Tree) -> set[str]:
    answers, _ = ask_product(cases, old, new, history=True)
    return {name for name, answer in answers.items() if answer.status in VALID}


def _memcite(cases: Sequence[Case], old: Tree, new: Tree) -> set[str]:
    with empty(Memcite, old) as peer:
        for case in cases:
            store(peer, _note(case))
        commit_tree(peer.repo, old, new)
        return _unnamed_in(peer.client.call("memory_validate", {}).text, cases)


def _legendary(cases: Sequence[Case], old: Tree, new: Tree, *, by_symbol: bool) -> set[str]:
    """A symbol is followed within its file. Where none holds the lines, they are given alone."""
    with empty(Legendary, old) as peer:
        script, places = Path(__file__).with_name("symbols.py"), [case.cite for case in cases]
        symbols = json.loads(peer.run("python", "-P", str(script), json.dumps(places)))
        for case, symbol in zip(cases, symbols, strict=True):
            tool, arguments = peer.store(_note(case))
            arguments["anchors"][0] |= {"symbol": symbol} if by_symbol and symbol else {}
            peer.client.call(tool, arguments)
        commit_tree(peer.repo, old, new)
        return _unnamed_in(peer.run("legendary", "doctor"), cases)


def _bettermemory(cases: Sequence[Case], old: Tree, new: Tree) -> set[str]:
    """Written with its narrowest claim and then verified, since it trusts nothing before that."""
    with empty(BetterMemory, old) as peer:
        ids = {case.id: _claimed_narrowly(peer, case, old) for case in cases}
        if not all(_is_fresh(peer, each) for each in ids.values()):
            raise BenchError("bettermemory doubts a memory before anything has changed.")
        peer.stop()  # It keeps what git said for a while.
        commit_tree(peer.repo, old, new)
        return {name for name, each in ids.items() if _is_fresh(peer, each)}


def _claimed_narrowly(peer: Contender, case: Case, tree: Tree) -> str:
    claim = _claim(case.cite, tree)
    try:
        return _claimed(peer, case, claim)
    except ToolFailed:
        print(f"bettermemory refused {claim[:80]}, and is given the file.", file=sys.stderr)
        return _claimed(peer, case, case.cite.path)


def _claimed(peer: Contender, case: Case, claim: str) -> str:
    tool, arguments = peer.store(_note(case))
    written = json.loads(peer.client.call(tool, arguments | {"claims": [claim]}).text)
    if written["status"] != "committed":
        raise BenchError(f"bettermemory did not store {claim}: {written}")
    peer.client.call("memory_verify", {"id": written["id"], "claims": [claim]})
    return written["id"]


def _is_fresh(peer: Contender, memory_id: str) -> bool:
    shown = json.loads(peer.client.call("memory_show", {"id": memory_id}).text)
    return shown["staleness_verdict"] == "fresh"


def _claim(place: Place, tree: Tree) -> str:
    """It knows a Python module's constants and top-level definitions, and otherwise only files."""
    statements = ast.parse(tree[place.path]).body if place.path.endswith(".py") else []
    for node in statements:
        if node.lineno <= place.start and place.end <= node.end_lineno:
            if hasattr(node, "decorator_list"):
                return f"{place.path}::{node.name}"
            with suppress(AttributeError, ValueError, TypeError):
                return f"{place.path}::{node.targets[0].id}={ast.literal_eval(node.value)!r}"
    return place.path


def _note(case: Case) -> Memory:
    fact = f"Note {case.id} describes the cited code."
    return Memory(case.id, fact, (case.cite,), "Recorded for the drift benchmark.")


def _unnamed_in(complaints: str, cases: Sequence[Case]) -> set[str]:
    return {case.id for case in cases} - set(_CASE_ID.findall(complaints))


CHECKERS = {
    "lorebus": Checker(Lorebus, _lorebus),
    "memcite": Checker(Memcite, _memcite),
    "legendary-mcp, by lines": Checker(Legendary, partial(_legendary, by_symbol=False)),
    "legendary-mcp, by symbol": Checker(Legendary, partial(_legendary, by_symbol=True)),
    "bettermemory": Checker(BetterMemory, _bettermemory),
}
