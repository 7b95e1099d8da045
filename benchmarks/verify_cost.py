"""Verifying memories whose files are unchanged should cost little more than reading those files.

Twenty memories cite five lines each in twenty modules of Python's own `asyncio` and `email`. Each
round reads and verifies them anew, as one recall does, and works out what there is to share.
Whether the lines support a fact is judged in the first round, and kept while its file is the same.
"""

import asyncio
import email
import sys
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.scratch import interleaved, judge, make_repo, scratch_home
from lorebus import Draft, Lore
from lorebus.base.home import Home
from lorebus.checkout.verifier import Ruling
from lorebus.memory.verify import Verification
from lorebus.memory.workspace import Inspection
from lorebus.node_api.questions.lookup import ListMemories

MEMORIES = 20
ROUNDS = 500


def modules() -> dict[str, str]:
    folders = (Path(package.__path__[0]) for package in (asyncio, email))
    texts = {
        f"{f.name}/{p.name}": p.read_text("utf-8") for f in folders for p in sorted(f.glob("*.py"))
    }
    return dict([(path, text) for path, text in texts.items() if "\nclass " in text][:MEMORIES])


async def store(lore: Lore, files: dict[str, str]) -> None:
    drafts = []
    for path, text in files.items():
        lines = text.split("\n")
        start = next(n for n, line in enumerate(lines, 1) if line.startswith(("def ", "class ")))
        fact = f"{path} defines `{lines[start - 1].strip()}`."
        drafts.append(Draft(fact, citations=f"{path}:{start}-{start + 4}"))
    async for _ in lore.remember_each(drafts, dedupe=False):
        pass


async def measure(repo: Path, home: Home, files: dict[str, str]) -> dict[str, float]:
    async with Lore(repo, home=home.root) as lore:
        await store(lore, files)
        if (verdicts := [memory.verdict for memory in await lore.check()]) != ["valid"] * MEMORIES:
            sys.exit(f"Expected {MEMORIES} valid memories, and found {verdicts}.")
        workspace, paths = lore._workspace, [repo / path for path in files]
        entries = await workspace.view.ask(ListMemories(lore.repo, datetime.now(UTC)))

        def verify() -> list[Ruling]:
            return list(map(Verification(workspace, Inspection(workspace)).verify, entries))

        return interleaved(ROUNDS, verify=verify, read=lambda: [p.read_bytes() for p in paths])


def main() -> bool:
    files = modules()
    with scratch_home() as home:
        took = asyncio.run(measure(make_repo(home.root.parent / "repo", files), home, files))
    return judge("Verifying 20 memories against reading their files", *took.values(), most=5)


if __name__ == "__main__":
    sys.exit(not main())
