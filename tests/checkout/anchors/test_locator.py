"""Citations come from a log that anyone on the team can write to."""

import os
import random
from typing import Any

import msgspec
import pytest
from msgspec.structs import replace

from lorebus.checkout.anchors import WorkTree, cited_text, locate_all, shared_value
from lorebus.domain.anchor import Anchor
from lorebus.domain.citation import Citation
from tests.checkout.anchors.sandbox import BILLING, Sandbox


@pytest.mark.parametrize(
    "path", ["../copy.py", "up/copy.py", "link.py", ".git/copy.py", "pipe", "a\0b", "{outside}"]
)
def test_nothing_is_read_outside_the_files_of_the_repository(box: Sandbox, path: str) -> None:
    citation = box.cite("billing.py:3")
    box.remove("billing.py")
    box.write("../copy.py", BILLING)
    box.write(".git/copy.py", BILLING)
    (box.root / "up").symlink_to("..")
    (box.root / "link.py").symlink_to("../copy.py")
    os.mkfifo(box.root / "pipe")
    found = box.locate(replace(citation, path=path.format(outside=box.root.parent / "copy.py")))
    assert (found.status, found.holds, found.text) == ("missing", False, "")


def test_nothing_of_an_ignored_file_is_shown(box: Sandbox) -> None:
    box.write("a.env", "PIN=1111\n")
    box.write("b.env", "PIN=1111\n")
    citation = box.cite_all("a.env:1", "b.env:1", sync=True)[0]
    box.write(".gitignore", "a.env\n")
    for text in ("PIN=1111\n", "PIN=4821\n", "PIN=4821 x\n"):
        box.write("a.env", text)
        found = box.locate(citation)
        assert (found.text, found.value in (None, "1111")) == ("", True)


@pytest.mark.parametrize("anchor", [None, Anchor(version=2)])
def test_a_citation_that_cannot_be_read_is_not_judged(box: Sandbox, anchor: Anchor | None) -> None:
    found = box.locate(Citation("billing.py", 3, 3, anchor))
    assert (found.holds, found.sure) == (False, False)


def scrambled(value: Any, rng: random.Random) -> Any:
    if isinstance(value, dict):
        return {key: scrambled(item, rng) for key, item in value.items() if rng.random() > 0.05}
    if isinstance(value, list):
        return [scrambled(item, rng) for item in value] * rng.choice([1, 1, 1, 1, 0, 3])
    if rng.random() > 0.1:
        return value
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return rng.choice([0, 1, 2, 13, 2**31 - 1, 2**53])
    return rng.choice(["", " ", "\n", "(((", "\\", "total", "number", "\x02", "é 3"])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.stress
def test_any_anchor_that_decodes_gets_a_verdict(box: Sandbox, seed: int) -> None:
    box.write("pay/copy.py", "# Tries.\nRETRY_LIMIT = 3  # in all\n" + BILLING)
    honest = box.cite_all("billing.py:6-9", "pay/copy.py:1-2", "pay/copy.py:1", "billing.py", "pay")
    honest += box.cite_all("billing.py:3", "pay/copy.py:2", sync=True)
    box.write("billing.py", "\n" + BILLING.replace("(amount, ", "(\n        amount, "))
    (box.root / "pay").rename(box.root / "money")
    rng, tree, judged = random.Random(seed), WorkTree(box.root), 0
    for _ in range(1_000):
        row = scrambled(msgspec.json.decode(msgspec.json.encode(rng.choice(honest))), rng)
        try:
            citation = msgspec.convert(row, Citation)
        except msgspec.ValidationError:
            continue
        found = locate_all(tree, [citation, honest[0]])[0]
        assert isinstance(found.text + cited_text(citation) + (shared_value([citation]) or ""), str)
        assert msgspec.json.decode(msgspec.json.encode(found.place), type=type(found.place))
        judged += 1
    assert judged > 200


@pytest.mark.parametrize("ending", ["py", "js", "c", "rs", "rb", "yml", "md", "html", "lua", "x"])
@pytest.mark.stress
def test_any_text_can_be_cited_and_found_again(box: Sandbox, ending: str) -> None:
    pieces = [
        *"\"'`/\\*#(){}[],;=<>|\n\n\n \t\r\x02\x03é",
        '"""',
        "/*",
        "*/",
        "--",
        "ab",
        "r#",
        "1",
    ]
    rng = random.Random(ending)
    for _ in range(25):
        text = "".join(rng.choices(pieces, k=80))
        box.write(f"a.{ending}", f"first_line = 1\n{text}\n".encode())
        citation = box.cite(f"a.{ending}:1-{text.count(chr(10)) + 2}")
        box.write(f"a.{ending}", f"\nfirst_line = 1\n{text}\n".encode())
        assert box.locate(citation).status == "moved"
