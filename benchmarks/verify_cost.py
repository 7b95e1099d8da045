"""Verifying memories whose files are unchanged should cost little more than reading those files.

Twenty memories cite five lines each in twenty modules of Python's own `asyncio` and `email`. Each
round verifies them from nothing, as one recall does, and works out what there is to share.
"""

import asyncio
import email
import sys
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.scratch import interleaved, judge, make_repo, scratch_home
from lorebus import Lore
from lorebus.domain.state import Entry
from lorebus.flows.verifying import Verification
from lorebus.flows.workspace import Workspace
from lorebus.view.questions import Everything

MEMORIES = 20
ROUNDS = 500


def modules() -> dict[str, str]:
    folders = (Path(package.__path__[0]) for package in (asyncio, email))
    texts = {
        f"{f.name}/{p.name}": p.read_text("utf-8") for f in folders for p in sorted(f.glob("*.py"))
    }
    return dict([(path, text) for path, text in texts.items() if "\nclass " in text][:MEMORIES])


async def stored(lore: Lore, files: dict[str, str]) -> tuple[Workspace, list[Entry]]:
    async with lore:
        for path, text in files.items():
            lines = text.split("\n")
            start = next(
                n for n, line in enumerate(lines, 1) if line.startswith(("def ", "class "))
            )
            fact = f"{path} defines `{lines[start - 1].strip()}`."
            await lore.remember(fact, citations=f"{path}:{start}-{start + 4}")
        workspace = lore._workspace
        return workspace, await workspace.view.ask(Everything(lore.repo, datetime.now(UTC)))


def main() -> bool:
    files = modules()
    with scratch_home() as home:
        repo = make_repo(home.root.parent / "repo", files)
        workspace, entries = asyncio.run(stored(Lore(repo, home=home.root), files))
        paths = [repo / path for path in files]

        def verify() -> list[str]:
            verification = Verification(workspace, search_seconds=None)
            return [verification.judge(entry)[0].verdict for entry in entries]

        if verify() != ["valid"] * MEMORIES:
            sys.exit(f"Expected {MEMORIES} valid memories, and found {verify()}.")
        took = interleaved(ROUNDS, verify=verify, read=lambda: [p.read_bytes() for p in paths])
    return judge("Verifying 20 memories against reading their files", *took.values(), most=5)


if __name__ == "__main__":
    sys.exit(not main())
