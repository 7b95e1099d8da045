"""Throwaway homes and repositories for the benchmarks, and timing side by side."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from lorebus import Draft
from lorebus.base.home import Home
from lorebus.node_api.launch import start_node, stop_node

LOREBUS = str(Path(sys.executable).with_name("lorebus"))


_AREAS = """billing search upload session invoice export webhook cache queue mailer report audit
catalog checkout shipping tenant gateway scheduler profile ledger"""
_THINGS = "worker client reader writer pool index router parser buffer stream"
_LIMITS = "timeout retries batch depth backlog window quota interval"


@contextmanager
def scratch_home() -> Iterator[Home]:
    """A running node whose home's parent folder is free for repositories."""
    with tempfile.TemporaryDirectory(prefix="lorebus-bench-") as folder:
        home = Home(Path(folder, "home"))
        try:
            start_node(home, print)
            yield home
        finally:
            stop_node(home)


def git(repo: Path, *args: str) -> None:
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    who = ("-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0")
    subprocess.run(["git", *who, *args], cwd=repo, env=env, check=True, capture_output=True)


def make_repo(repo: Path, files: Mapping[str, str]) -> Path:
    for path, text in files.items():
        (repo / path).parent.mkdir(parents=True, exist_ok=True)
        (repo / path).write_text(text, encoding="utf-8")
    git(repo, "init", "--initial-branch=main")
    git(repo, "add", "--all")
    git(repo, "commit", "--message", "Start")
    return repo


def lorebus(repo: Path, home: Home, *args: str) -> bytes:
    env = os.environ | {"LOREBUS_HOME": str(home.root)}
    return subprocess.run(
        [LOREBUS, *args], cwd=repo, env=env, check=True, capture_output=True
    ).stdout


def settings(
    count: int, *, per_file: int = 25, seed: int = 1
) -> tuple[dict[str, str], list[Draft]]:
    """Source files that define so many settings, and a distinct, true memory about each."""
    rng, files, drafts = random.Random(seed), dict[str, str](), []
    for number in range(count):
        area, thing, limit = (rng.choice(words.split()) for words in (_AREAS, _THINGS, _LIMITS))
        name, value = f"{area}_{thing}_{limit}_{number}".upper(), rng.randint(2, 9000)
        module, place = divmod(number, per_file)
        path = f"src/part{module // 50}/settings{module}.py"
        files[path] = files.get(path, "") + (
            f"{name} = {value}\n\n\ndef check_{name.lower()}(value):\n"
            f"    return min(value, {name})\n\n\n"
        )
        fact = f"{name} is {value}, the {limit} of one {area} {thing}."
        reason = f"Raising it overloads the {area} service."
        drafts.append(Draft(fact, f"{area} {limit}", [f"{path}:{7 * place + 1}"], reason))
    return files, drafts


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def interleaved(rounds: int, **contenders: Callable[[], object]) -> dict[str, float]:
    """Each one's median seconds. They take turns, so that a busy machine slows all alike."""
    taken = [{name: seconds(work) for name, work in contenders.items()} for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in taken) for name in contenders}


def judge(what: str, measured: float, base: float, *, most: float) -> bool:
    """Print a ratio, and return whether it is within its target."""
    ratio = measured / base
    verdict = "met" if ratio <= most else "MISSED"
    times = f"{1000 * measured:,.2f} ms against {1000 * base:,.2f} ms"
    print(f"{what}: {times}, {ratio:.2f} times (at most {most:g}: {verdict})", flush=True)
    return ratio <= most
