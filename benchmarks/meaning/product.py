"""Ask lorebus itself, through its command line alone."""

import hashlib
import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.drift.cases import BenchError
from benchmarks.drift.releases import TIMEOUT_SECONDS, measured_program, run, scratch_env
from benchmarks.meaning.sets import Row

FIELDS = ("subject", "fact", "citations", "reason")
OUTCOMES = ("created", "reinforced", "conflict", "refused")


@dataclass(frozen=True)
class Product:
    """The CLI under test, with a home of its own and a repository for each package."""

    binary: str
    scratch: Path
    repos: dict[str, Path]

    @property
    def env(self) -> dict[str, str]:
        return scratch_env() | {"LOREBUS_HOME": str(self.scratch / "home")}

    def call(self, package: str, command: str, *args: str, ok: Sequence[int] = (0,)) -> Row:
        # Not `run`: a crash exits 1 as a refusal does, and only stderr says what went wrong.
        out, err = self.scratch / "stdout", self.scratch / "stderr"
        with out.open("wb") as stdout, err.open("wb") as stderr:
            code = subprocess.call(
                [self.binary, command, "--json", *args],
                cwd=self.repos[package],
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                timeout=TIMEOUT_SECONDS,
            )
        output, errors = (file.read_text("utf-8", errors="replace") for file in (out, err))
        with suppress(json.JSONDecodeError):
            if code in ok and isinstance(reply := json.loads(output), dict):
                return reply
        raise BenchError(
            f"`{command} --json` gave no usable reply (exit {code})\n{output[:400]}{errors[-2000:]}"
        )

    def store(self, package: str, rows: list[Row]) -> dict[str, str]:
        """Import rows; map the product's ids to the set's. Refused rows are left out."""
        # Neither labels nor position may tell the product which rows are planted.
        rows = sorted(rows, key=lambda row: hashlib.sha256(row["id"].encode()).digest())
        file = self.scratch / "import.jsonl"
        lines = [json.dumps({key: row[key] for key in FIELDS}) + "\n" for row in rows]
        file.write_text("".join(lines), encoding="utf-8")
        results = self.call(package, "import", str(file), "--no-dedupe", ok=(0, 1))["results"]
        if sorted(result["line"] for result in results) != list(range(1, len(rows) + 1)):
            raise BenchError("`import` did not report each line exactly once")
        if odd := {result["outcome"] for result in results} - {"created", "refused"}:
            raise BenchError(f"`import --no-dedupe` gave the outcomes {sorted(odd)}")
        return {
            str(result["id"]): rows[result["line"] - 1]["id"]
            for result in results
            if result["outcome"] == "created"
        }

    def remember(self, package: str, memory: Row, repo: str) -> str:
        """One of OUTCOMES, whatever the exit status."""
        args = ["remember", memory["fact"], "--subject", memory["subject"], "--repo", repo]
        for citation in memory["citations"]:
            args += ["--cite", citation]
        outcome = self.call(package, *args, ok=range(256))["outcome"]
        if outcome not in OUTCOMES:
            raise BenchError(f"`remember` gave the outcome {outcome!r}")
        return str(outcome)


@contextmanager
def open_product(scratch: Path, repos: dict[str, Path]) -> Iterator[Product]:
    """The product with an empty home. The node that it starts is stopped afterwards."""
    (scratch / "home").mkdir()
    product = Product(measured_program(), scratch, repos)
    try:
        yield product
    finally:
        try:
            run([product.binary, "down"], scratch, product.env)
        except BenchError as error:
            print(f"warning: {error}", file=sys.stderr)
