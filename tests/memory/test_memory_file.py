"""A shared memory's file: what is read from it, and the line of each mistake."""

import pytest

from lorebus.domain.citation import Place
from lorebus.memory.shared_folder.memory_file import BadFile, MemoryFile, id_in, path_for, read_file
from lorebus.memory.shared_folder.reader import text_in

KEY = "AKIA" + "Q7RZ4M2KX9TBW5LC"


@pytest.mark.parametrize(
    "fact",
    ["Plain.", "---\nsync: true\n---\nNo field.", "Two\n\nparagraphs", "<<<<<<< HEAD\nx", "a\rb"],
)
def test_any_words_are_read_back_as_they_were_written(fact):
    file = MemoryFile(fact=fact, reason="a: b\n---\n# c", forbid=" \\d'\" ", paths=("*.py",))
    assert read_file(file.text()) == file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_a_person_types_and_saves_it(encoding):
    text = "\r\n---\r\ncitations: ./src/a b.py:3-4\r\npinned: Yes\r\nreason:\r\n---\r\nCafé.\r\n"
    file = read_file(text_in(text.encode(encoding)))
    assert (file.fact, file.pinned) == ("Café.", True)
    assert file.cited == [(Place("src/a b.py", 3, 4), "")]


@pytest.mark.parametrize(
    ("fields", "line", "said"),
    [
        ("author: me", 3, "no field `author`"),
        ("scope: user", 3, "no field `scope`"),
        ("subject: again", 3, "given twice"),
        ("reason: a: b", 3, "not YAML"),
        ('reason: "open', 3, "not YAML"),
        ('forbid: "\\bfoo"', 3, "backspace"),
        ("paths: *.py", 3, "single quotes"),
        ("tags: &a [b]\npaths: *a", 4, "single quotes"),
        ("tags:\n  - a\n  - [b]", 5, "not plain text"),
        ("kind: other", 3, "`kind` is wrong"),
        ("id: ../x", 3, "`id` is wrong"),
        ("citations:\n  - a.py:1\n  - ../b.py:2", 5, "is no citation"),
        ("citations:\n  - /etc/passwd", 4, "is no citation"),
        ("citations:\n  - a.py:9-2", 4, "is no citation"),
        ("citations:\n  - a.py:1 (2-abc)", 4, "is no citation"),
        ("forbid: '('", 3, "pattern"),
        (f"reason: {'x' * 4_001}", 3, "the limit is"),
        (f"notes:\n  - fine\n  - {KEY}", 5, "looks like"),
        ("<<<<<<< HEAD", 3, "merge conflict"),
        ("reason: \x07", 3, "control character"),
    ],
)
def test_a_mistake_is_named_with_its_line(fields, line, said):
    with pytest.raises(BadFile, match=said) as raised:
        read_file(f"---\nsubject: Tax\n{fields}\n---\n\nRound once.\n")
    assert (raised.value.line, KEY in str(raised.value)) == (line, False)


def test_a_name_holds_the_id_and_leads_nowhere_else():
    path = path_for("0123456789abcdef0123", MemoryFile(fact="../Don't use 50 of ./these!"))
    assert path == ".lorebus/memories/dont-use-of-these-0123456789abcdef0123.md"
    assert id_in(path) == "0123456789abcdef0123"
    assert id_in("by-hand.md") != id_in("also-by-hand.md")


def test_a_citation_may_be_written_as_a_forge_links_it():
    ((place, _),) = read_file("---\ncitations: cart.py#L3-L5\n---\nCarts are small.").cited
    assert str(place) == "cart.py:3-5"
