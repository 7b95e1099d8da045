"""Run lorebus beside other memory servers, over MCP stdio, on the same 1,000 memories.

Each peer is installed once, at a pinned version, into the user's cache, and runs offline with a
home of its own. lorebus runs with its defaults; LOREBUS_NATS_SERVER picks its server. It needs
Linux, and npm. PEERS_PYTHON names a Python 3.12 or later for the peers, if none is found.

    python -m benchmarks.peers
    python -m benchmarks.peers --keep --peers mem0 --rows meaning store --share 0.5

The rows `drift` and `recall` compare quality. Only a run of all other rows, with all the timed
peers, draws the README's chart, unless --chart names a file.

Exit status: 0 every target that was measured is met, 1 one is missed, 2 the run broke.
"""

import argparse
import json
import os
import platform
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

from benchmarks.drift.cases import BenchError
from benchmarks.peers import chart, drift, recall, report
from benchmarks.peers.contender import Contender
from benchmarks.peers.corpus import MEMORIES
from benchmarks.peers.environments import CACHE
from benchmarks.peers.figures import Figures
from benchmarks.peers.ours import Lorebus
from benchmarks.peers.rows import ROWS
from benchmarks.peers.speed import Race
from benchmarks.peers.stores import filled, installed
from benchmarks.peers.theirs import PEERS, TIMED

README_CHART = Path(__file__).parents[2] / "docs/images/speed.svg"
QUALITY = {"drift": drift.measure, "recall": recall.measure}


def bench(args: argparse.Namespace) -> Figures:
    kinds, failures = installed([Lorebus, *(PEERS[name] for name in dict.fromkeys(args.peers))])
    figures = {"not_installed": failures, "rows": {}}
    if rows := [name for name in ROWS if name in args.rows]:
        figures |= _speed([kind for kind in kinds if kind in (Lorebus, *TIMED)], rows, args)
        report.print_targets(list(figures["rows"].values()))
        _keep(figures, args)
    for name in filter(args.rows.__contains__, QUALITY):
        figures[name] = QUALITY[name](kinds, args.share)
        _write(args.json, json.dumps(figures) + "\n")
    return figures


def _speed(kinds: list[type[Contender]], rows: list[str], args: argparse.Namespace) -> Figures:
    with ExitStack() as stack:
        contenders = [stack.enter_context(filled(kind, keep=args.keep)) for kind in kinds]
        race = Race(contenders, args.share)
        figures = _setting(race) | {"rows": {}}
        for name in rows:
            if not race.ours.clients:
                race.warm_up()
            figures["rows"][name] = ROWS[name].figures(race)
            report.print_row(figures["rows"][name])
    return figures


def _keep(figures: Figures, args: argparse.Namespace) -> None:
    _write(args.json, json.dumps(figures) + "\n")
    has_all_peers = all(peer.name in figures["versions"] for peer in TIMED)
    if args.chart or (has_all_peers and args.share == 1 and figures["rows"].keys() == ROWS.keys()):
        _write(args.chart or README_CHART, chart.drawn(figures))


def _setting(race: Race) -> Figures:
    versions = {each.name: each.version() for each in race.contenders}
    versions |= {"nats-server": race.ours.nats_version(), "Python": platform.python_version()}
    machine = f"{os.cpu_count()} cores, {platform.machine()}, load {os.getloadavg()[0]:.1f}"
    print(", ".join(map(" ".join, versions.items())), f"{MEMORIES:,} memories; {machine}", sep="\n")
    print()
    return {"versions": versions, "machine": machine, "memories": MEMORIES}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.peers",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="with none, lorebus alone")
    add("--rows", nargs="+", choices=[*ROWS, *QUALITY], default=[*ROWS, *QUALITY])
    add("--keep", action="store_true", help="use the stores that an earlier run filled")
    add("--share", type=float, default=1, help="make only this share of the rounds, such as 0.3")
    add("--json", type=Path, default=CACHE / "figures.json", metavar="FILE")
    add("--chart", type=Path, metavar="FILE")
    args = parser.parse_args()
    if not 0 < args.share <= 1:
        parser.error("--share is more than 0, and at most 1")
    return args


def main() -> int:
    args = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    try:
        figures = bench(args)
    except (BenchError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    for name in figures["not_installed"]:
        print(f"{name} could not be installed, and was left out.")
    targets = filter(None, (row["target"] for row in figures["rows"].values()))
    return int(not all(target["met"] for target in targets))


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    print(f"Wrote {path}\n", flush=True)


if __name__ == "__main__":
    sys.exit(main())
