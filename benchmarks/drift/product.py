"""Ask lorebus itself, through its command line alone."""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.drift.cases import Answer, BenchError, Case, Place
from benchmarks.drift.releases import (
    Tree,
    commit_tree,
    init_repo,
    measured_program,
    run,
    scratch_env,
    slug,
)


def parse_check(output: str) -> dict[str, Answer]:
    answers = {}
    try:
        for memory in json.loads(output)["memories"]:
            for cite in memory["citations"][:1]:
                path, start, end = (cite.get(key) for key in Place._fields)
                place = Place(path, int(start), int(end or start)) if path and start else None
                answers[memory["subject"]] = Answer(str(cite["status"]), place)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BenchError(f"bad `check --json` output: {error!r}: {output[:300]!r}") from error
    return answers


def ask_product(
    cases: Sequence[Case], old: Tree, new: Tree, history: bool
) -> tuple[dict[str, Answer], float]:
    """The product's answers by case id, and the seconds that `check` took."""
    binary, package = measured_program(), cases[0].pair.package
    with tempfile.TemporaryDirectory(prefix="drift-") as scratch:
        root = Path(scratch).resolve()
        repo, memories = root / "author" / slug(package), root / "memories.jsonl"
        env = scratch_env() | {"LOREBUS_HOME": str(root / "home")}
        (root / "home").mkdir()
        with memories.open("w", encoding="utf-8") as file:
            for case in cases:
                row = {
                    "subject": case.id,
                    "fact": f"Note {case.id} describes the cited code.",
                    "citations": [str(case.cite)],
                    "reason": "Recorded for the drift benchmark.",
                }
                print(json.dumps(row), file=file)
        init_repo(repo, package)
        commit_tree(repo, {}, old)
        try:
            run([binary, "import", str(memories), "--no-dedupe", "--json"], repo, env, ok=(0, 1))
            if history:
                commit_tree(repo, old, new)
            else:  # a teammate's shallow clone: another folder, and the old objects are gone
                clone = root / "teammate" / slug(package)
                init_repo(clone, package)
                commit_tree(clone, {}, new)
                run([binary, "down"], repo, env)
                shutil.rmtree(repo)
                repo = clone
            began = time.perf_counter()
            output = run([binary, "check", "--json"], repo, env, ok=(0, 1))
            seconds = time.perf_counter() - began
        finally:
            try:
                run([binary, "down"], repo, env)
            except BenchError as error:
                print(f"warning: {error}", file=sys.stderr)
    return parse_check(output), seconds
