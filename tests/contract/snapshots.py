"""The two kinds of snapshot, and how each is compared.

`current/` has what a feature may change on purpose. It must match exactly, and
`python -m tests.contract.update` rewrites it. A folder named for a release has what that release
offered, one statement a line. Each line must stay true, and more may be added to the product.
"""

from pathlib import Path

HERE = Path(__file__).parent
CURRENT = HERE / "current"
RELEASES = sorted(each.parent for each in HERE.glob("*/python.txt"))


def read(path):
    return path.read_text(encoding="utf-8").splitlines()


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def released(name):
    lines = [line for release in RELEASES for line in read(release / name)]
    assert lines, f"No release has saved {name}."
    return lines


def assert_current(name, lines):
    advice = "If this change is meant, run `python -m tests.contract.update` and read the diff."
    assert list(lines) == read(CURRENT / name), advice


def assert_kept(name, lines):
    today = set(lines)
    lost = [line for line in released(name) if line not in today]
    assert not lost, "\n".join([f"Released in {name}, and now gone or changed:", *lost])
