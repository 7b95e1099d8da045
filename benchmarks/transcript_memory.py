"""Does `lorebus learn --transcript` need more memory for a larger transcript?

    python -m benchmarks.transcript_memory

It runs the whole command against a scripted model on loopback, on 5 MB and on 50 MB of each format,
and compares the two processes' peak resident memory. JSON Lines must not need more. One
document, or one huge line, is held whole, so those are measured and have no target.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.scratch import LOREBUS, make_repo, scratch_home
from tests.features.llm.samples import FORMATS, save
from tests.features.llm.scripted import Model, running_model

SIZES_BYTES = (5_000_000, 50_000_000)
MOST_GROWTH = 1.1
STREAMED = ("claude", "codex", "copilot", "gemini")
LINES_PER_OUTPUT = 300
LAST_WORDS = "We chose Postgres for the orders."
PROPOSAL = {"category": "decision", "fact": LAST_WORDS, "quote": LAST_WORDS}


def main() -> int:
    writers = {form: partial(write_exchanges, form=form) for form in FORMATS}
    writers["claude, one huge tool output"] = write_huge_line
    print(
        "| Format | Peak for 5 MB | Peak for 50 MB | Ratio | Chunks | Seconds |\n"
        + "|---" * 6
        + "|"
    )
    growths = []
    with scratch_home() as home, running_model() as model:
        repo = make_repo(home.root.with_name("shop"), {"README.md": "# Shop\n"})
        path = home.root.with_name("transcript")
        for form, write in writers.items():
            small, large = (measure(repo, home.root, model, write, path, n) for n in SIZES_BYTES)
            growth = large[0] / small[0]
            growths += [growth] if form in STREAMED else []
            peaks = f"{small[0]:.1f} MB | {large[0]:.1f} MB | {growth:.2f}"
            print(f"| {form} | {peaks} | {large[1]:,} | {large[2]:.1f} |", flush=True)
    is_met = max(growths) <= MOST_GROWTH
    print(f"JSON Lines, at most {MOST_GROWTH:g} times: {'met' if is_met else 'MISSED'}")
    return 0 if is_met else 1


def measure(
    repo: Path, home: Path, model: Model, write: Callable[[Path, int], None], path: Path, size: int
) -> tuple[float, int, float]:
    """Peak megabytes, chunks and seconds. The last words must be learnt, so all was read."""
    write(path, size)
    model.answer(lambda request: {"memories": [PROPOSAL] * (LAST_WORDS in str(request))})
    # A new name for the model each time, or chunks that an earlier run finished would be skipped.
    settings = {"URL": model.url, "MODEL": f"scripted-{time.time_ns()}", "KEY": "none"}
    env = {f"LOREBUS_LLM_{name}": value for name, value in settings.items()}
    began, command = time.perf_counter(), [LOREBUS, "learn", "--json", "--transcript", str(path)]
    env = os.environ | env | {"LOREBUS_HOME": str(home)}
    with subprocess.Popen(command, cwd=repo, env=env, stdout=subprocess.PIPE) as process:
        learnt, usage = json.load(process.stdout), os.wait4(process.pid, 0)[2]
    if learnt["error"] or learnt["damaged_rows"] or len(learnt["memories"]) != 1:
        sys.exit(f"The transcript was not read to its end: {learnt}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1_024)
    return peak_bytes / 1e6, learnt["chunks"], time.perf_counter() - began


def write_exchanges(path: Path, size_bytes: int, *, form: str) -> None:
    def exchanges() -> Iterator[tuple[str, str, str, str]]:
        number = 0
        while path.stat().st_size < size_bytes:
            number += 1
            yield (
                f"Why does step {number} fail?",
                f"make step-{number}",
                output(number),
                "It is slow.",
            )
        yield LAST_WORDS, "true", "", "Noted."

    save(path, exchanges(), form)


def write_huge_line(path: Path, size_bytes: int) -> None:
    """Written piece by piece: a child's peak starts from that of its parent."""
    exchanges = [("Run it.", "make", "HUGE", "Done."), (LAST_WORDS, "true", "", "Noted.")]
    before, after = save(path, exchanges).read_text().split("HUGE")
    piece = json.dumps(output(0))[1:-1]
    with path.open("w") as file:
        file.write(before)
        file.writelines(piece for _ in range(size_bytes // len(piece) + 1))
        file.write(after)


def output(number: int) -> str:
    lines = range(LINES_PER_OUTPUT)
    return "".join(f'tests/test_{number}.py::test_case_{n} "passed" in 0.{n} s\n' for n in lines)


if __name__ == "__main__":
    sys.exit(main())
