"""What may be cited, and what an anchor may keep."""

import os
import tracemalloc

import msgspec
import pytest

from lorebus.checkout.anchors import WorkTree, capture, cited_text
from lorebus.errors import Refused
from tests.checkout.anchors.sandbox import TOKEN, Sandbox, place, told


@pytest.mark.parametrize(
    ("cited", "cause"),
    [
        ("nowhere.py:1", "does not exist"),
        ("billing.py:15", "past the end of the file, at line 14"),
        ("billing.py:3-400", "past the end"),
        ("billing.py:4-5", "only blank lines"),
        ("billing.py:5-3", "no range of lines"),
        ("long.txt:1-2001", "more than 2,000 lines"),
        ("local.env:1", "ignored by git"),
        ("alias.env", "ignored by git"),
        ("build", "ignored by git"),
        (".git/config:1", "into .git"),
        ("inner/config:1", "into .git"),
        ("../outside.txt:1", "outside the repository"),
        ("escape.txt:1", "outside the repository"),
        ("up/outside.txt", "outside the repository"),
        ("logo.png:1", "binary"),
        ("docs:1", "folder"),
        ("pipe", "not a regular file"),
    ],
)
def test_a_refusal_names_its_cause_and_a_next_step(box: Sandbox, cited: str, cause: str) -> None:
    (box.root.parent / "outside.txt").write_text("private\n")
    for path in ("local.env", "build/out.js", "docs/a.md"):
        box.write(path, "A=1\n")
    box.write(".gitignore", "local.env\nbuild/\n")
    box.write("long.txt", "line\n" * 2_500)
    box.write("logo.png", b"\x89PNG\0\0")
    links = {"escape.txt": "../outside.txt", "up": "..", "inner": ".git", "alias.env": "local.env"}
    for name, target in links.items():
        (box.root / name).symlink_to(target)
    os.mkfifo(box.root / "pipe")
    with pytest.raises(Refused, match=f"{cause}.*\n[A-Z]"):
        box.cite(cited)


def test_an_end_a_little_past_the_last_line_is_clamped(box: Sandbox) -> None:
    assert str(box.cite("billing.py:12-16")) == "billing.py:12-14"


def test_a_tracked_file_can_be_cited_although_a_rule_ignores_it(box: Sandbox) -> None:
    box.commit()
    box.write(".gitignore", "*.py\n")
    assert box.locate(box.cite("billing.py:3")).text == "RETRY_LIMIT = 3"


def test_a_link_inside_the_repository_is_followed(box: Sandbox) -> None:
    (box.root / "alias.py").symlink_to("billing.py")
    assert told(box.locate(box.cite("alias.py:3"))) == ("intact", "alias.py:3", True)


def test_paths_are_found_by_their_ending(box: Sandbox) -> None:
    for path in ("a/api/v1.py", "b/api/v1.py", "b/xapi/v1.py"):
        box.write(path, "pass\n")
    tree = WorkTree(box.root)
    assert tree.ending_with("api/v1.py") == ["a/api/v1.py", "b/api/v1.py"]
    assert [tree.exists(path) for path in ("a/api", "c", "..", ".git")] == [
        True,
        False,
        False,
        False,
    ]


@pytest.mark.parametrize("cited", ["a.py:1", "a.py:2", "a.py:1-3", "a.py", "."])
def test_no_part_of_a_secret_is_kept_or_shown(box: Sandbox, cited: str) -> None:
    box.write("a.py", f'HOST = "example.com"\nTOKEN = "{TOKEN}"\nPORT = 443\n')
    citation = box.cite(cited)
    everything = msgspec.json.encode(citation).decode() + box.locate(citation).text
    assert TOKEN[4:14].lower() not in everything.lower()


def test_the_middle_of_a_private_key_is_a_secret(box: Sandbox) -> None:
    body = [
        f"MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8c{n:02}" for n in range(20)
    ]
    label = "PRIVATE " + "KEY-----"
    box.write("key.pem", "\n".join([f"-----BEGIN {label}", *body, f"-----END {label}"]))
    assert "miiev" not in msgspec.json.encode(box.cite("key.pem:10-11")).decode().lower()


def test_a_line_with_a_secret_is_still_verified(box: Sandbox) -> None:
    old = f'import os\nTOKEN = "{TOKEN}"\n'
    assert told(box.after("a.py:2", old, "\n" + old)) == ("moved", "a.py:3", True)
    assert not box.after("a.py:2", old, old.replace("k7Q", "k8Q")).holds


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("".join(f'名前_{n} = "{"語" * 300}"  # {n}\n' for n in range(2_000)), "1-2000"),
        ("".join(f'v{n} = "{chr(92) * 300}"  # note {n}\n' for n in range(64)), "1-64"),
        (";".join(f"v{n}=f({n})" for n in range(30_000)), "1"),
    ],
    ids=["long", "escapes", "minified"],
)
@pytest.mark.stress
def test_the_largest_anchors_are_small_and_miss_no_edit(
    box: Sandbox, text: str, lines: str
) -> None:
    box.write("a.py", text)
    citation = box.cite(f"a.py:{lines}")
    assert len(msgspec.json.encode(citation)) < 16_000
    assert "…" in cited_text(citation)
    box.write("a.py", "import os\n" + text)
    assert box.locate(citation).status == "moved"
    box.write("a.py", "x=1+".join(text.rsplit("=", 1)))
    assert not box.locate(citation).holds


def test_an_ordinary_anchor_is_about_a_kilobyte(box: Sandbox) -> None:
    assert len(msgspec.json.encode(box.cite("billing.py:6-9"))) < 1_100


@pytest.mark.stress
def test_looking_for_twins_holds_one_file_at_a_time(box: Sandbox) -> None:
    def peak_with(twins):
        for twin in range(twins):
            filler = (f"v{twin}_{n} = call(one, other, {n})\n" for n in range(500))
            box.write(f"twin{twin}.py", "".join(filler) + "RETRY_LIMIT = 3\n")
        tracemalloc.start()
        (citation,) = capture(WorkTree(box.root), [place("billing.py:3")], sync=False)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(citation.anchor.twins.files) == twins
        return peak

    peak_with(1)  # What is loaded once does not count.
    assert peak_with(2) * 5 > peak_with(20)
