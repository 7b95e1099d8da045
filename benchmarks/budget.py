"""What a session costs in a real repository whose instruction files are imported.

    python -m benchmarks.budget CLONE [--commit COMMIT] [--show]

CLONE is only read. The session is briefed, and then reads ten files: the largest below each of the
instruction files that have the most rules. CPU time is the node's, with its git processes, so it
holds on a busy machine. Linux only.

The documented figures are of pydantic-ai at 4fda389, less seven large test recordings. Clients
differ because none is told the rules that it loads by itself.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

from benchmarks.peers.processes import cpu_seconds
from benchmarks.scratch import LOREBUS, git, lorebus, scratch_home
from lorebus import BlockingLore
from lorebus.base.home import Home
from lorebus.checkout.git_dir import enable
from lorebus.node_api.launch import node_of, start_node, stop_node

# Each with its event after a tool, and its shell. They load different instruction files themselves.
CLIENTS = {
    "claude": ("PostToolUse", "Bash"),
    "codex": ("PostToolUse", "Bash"),
    "gemini": ("AfterTool", "run_shell_command"),
}
FILES = 10
BRIEFINGS = 20
COMMITS = 5
MOST_BRIEFING_MS = 100
MOST_SESSION_BYTES = 8_000
HOOK_SECONDS = 60  # A busy machine must not make a hook give up.
QUIET_SECONDS = 1.0


def told(repo: Path, home: Home, client: str, session: str, event: str, **fields: object) -> str:
    payload = {"session_id": session, "cwd": str(repo), "hook_event_name": event, **fields}
    env = os.environ | {"LOREBUS_HOME": str(home.root), "LOREBUS_HOOK_SECONDS": str(HOOK_SECONDS)}
    command, given = [LOREBUS, "hook", client, event], json.dumps(payload).encode()
    out = subprocess.run(command, input=given, cwd=repo, env=env, capture_output=True, check=True)
    return json.loads(out.stdout)["hookSpecificOutput"]["additionalContext"] if out.stdout else ""


def node_ms(home: Home, work: Callable[[], object], times: int = 1) -> float:
    """Return the node's mean CPU time, including what it goes on with after it has answered."""

    def once_quiet() -> float:
        used = cpu_seconds(node := node_of(home).pid() or 0)
        time.sleep(QUIET_SECONDS)
        return used if cpu_seconds(node) == used else once_quiet()

    before = once_quiet()
    for _ in range(times):
        work()
    return 1_000 * (once_quiet() - before) / times


def files_to_read(repo: Path, rules: Counter[str]) -> list[str]:
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=repo, text=True).split("\0")
    files = [Path(each) for each in tracked if (repo / each).is_file() and each not in rules]
    files.sort(key=lambda each: -(repo / each).stat().st_size)
    folders = (Path(source).parent for source, _ in rules.most_common())
    largest = (next((str(f) for f in files if f.parent == folder), "") for folder in folders)
    return list(islice(filter(None, dict.fromkeys(largest)), FILES))


def measure(repo: Path, home: Home, client: str, paths: list[str], *, show: bool) -> bool:
    hook = partial(told, repo, home, client)

    def brief() -> None:
        if not hook(secrets.token_hex(8), "SessionStart", source="startup"):
            sys.exit("No briefing came.")

    def commit_and_brief() -> None:
        (repo / paths[0]).write_bytes((repo / paths[0]).read_bytes() + b"\n")
        git(repo, "commit", "--all", "--message", "Change a file")
        brief()

    first, later = node_ms(home, brief), node_ms(home, brief, BRIEFINGS)
    after_commit = node_ms(home, commit_and_brief, COMMITS)
    said = [hook(session := secrets.token_hex(8), "SessionStart", source="startup")]
    event, shell = CLIENTS[client]
    for path in paths:
        said.append(hook(session, event, tool_name=shell, tool_input={"command": f"cat {path}"}))
    sizes = [len(each.encode()) for each in said]
    if show:
        print(*filter(None, said), sep="\n\n")
    print(
        f"{client}: a briefing takes {later:.0f} ms, {after_commit:.0f} ms after a commit "
        f"(at most {MOST_BRIEFING_MS}), and {first:.0f} ms the first time. "
        f"It has {sizes[0]:,} bytes, and with {len(paths)} files the session is told "
        f"{sum(sizes):,} (at most {MOST_SESSION_BYTES:,})."
    )
    return max(later, after_commit) < MOST_BRIEFING_MS and sum(sizes) < MOST_SESSION_BYTES


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.budget", usage=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--commit", default="HEAD")
    parser.add_argument("--show", action="store_true", help="print what each session is told")
    args = parser.parse_args()
    with scratch_home() as home:
        repo = home.root.parent / "repo"
        git(Path.cwd(), "clone", "--shared", "--no-checkout", str(args.clone), str(repo))
        git(repo, "remote", "remove", "origin")
        git(repo, "reset", "--hard", args.commit)
        enable(home, repo / ".git")
        lorebus(repo, home, "import")
        with BlockingLore(repo, home=home.root) as lore:
            rules = Counter(each.citations[0].path for each in lore.list())
        # Until git has refreshed a new clone's index, each `git status` reads the newest files.
        git(repo, "status")
        # The import's processes would otherwise add their time to a briefing's when they end.
        stop_node(home)
        start_node(home, print)
        print(f"{rules.total()} rules from {len(rules)} files.")
        paths = files_to_read(repo, rules)
        met = [measure(repo, home, each, paths, show=args.show) for each in CLIENTS]
        return all(met)


if __name__ == "__main__":
    sys.exit(not main())
