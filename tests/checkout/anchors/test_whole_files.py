"""Citations of whole files and folders."""

import shutil

import pytest

from tests.checkout.anchors.sandbox import BILLING, Sandbox, told


def test_a_file_outlasts_edits_and_a_rename(box: Sandbox) -> None:
    citation = box.cite("billing.py")
    box.edit("billing.py", "RETRY_LIMIT = 3", "import os\n\nATTEMPTS = 5")
    assert told(box.locate(citation)) == ("intact", "billing.py", True)
    (box.root / "billing.py").rename(box.root / "money.py")
    assert told(box.locate(citation)) == ("moved", "money.py", True)


def test_a_file_does_not_outlast_a_rewrite_or_its_deletion(box: Sandbox) -> None:
    citation = box.cite("billing.py")
    for text in ("import os\n\n\ndef main():\n    return os.getcwd()\n", ""):
        box.write("billing.py", text)
        assert told(box.locate(citation)) == ("changed", "billing.py", False)
    box.remove("billing.py")
    assert told(box.locate(citation)) == ("missing", "billing.py", False)


def test_an_older_copy_is_no_rename(box: Sandbox) -> None:
    box.write("legacy.py", BILLING)
    citation = box.cite("billing.py")
    box.remove("billing.py")
    assert box.locate(citation).status == "missing"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (".nvmrc", "18\n", "20\n"),
        (".nvmrc", "18\n", "lts/iron\n"),
        (".python-version", "3.11\n", "3.11.4\n"),
        (".tool-versions", "nodejs 18\npython 3.11\n", "nodejs 18\npython 3.13\n"),
        ("version.py", 'VERSION = "1.4.0"\n', 'VERSION = "2.1.3"\n'),
    ],
)
def test_a_tiny_file_is_its_value(box: Sandbox, path: str, old: str, new: str) -> None:
    found = box.after(path, old, new)
    assert (*told(found), found.text) == ("changed", path, False, new.strip())


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (".nvmrc", "18\n", "# Until 2026\r\n18"),
        (".tool-versions", "go 1.21\nruby 3.3\n", "go 1.21\nnodejs 18\nruby 3.3\n"),
        ("a.json", '{"semi": false}\n', '{\n  "semi": false\n}\n'),
        ("a.py", "def charge(card):\n    pay(card, 1)\n", "def charge(card):\n    pay(card, 2)\n"),
        ("a.md", "# Shop\n\nSells good tea.\n", "# Shop\n\nSells good tea and cake.\n"),
    ],
)
def test_a_small_file_outlasts_ordinary_edits(box: Sandbox, path: str, old: str, new: str) -> None:
    assert told(box.after(path, old, new)) == ("intact", path, True)


def test_a_binary_file_holds_while_it_exists_and_follows_a_rename(box: Sandbox) -> None:
    box.write("logo.png", b"\x89PNG\0one")
    citation = box.cite("logo.png")
    (box.root / "logo.png").rename(box.root / "mark.png")
    assert told(box.locate(citation)) == ("moved", "mark.png", True)
    box.write("logo.png", b"\x89PNG\0two")
    assert told(box.locate(citation)) == ("intact", "logo.png", True)


def test_a_folder_outlasts_edits_and_a_rename(box: Sandbox) -> None:
    box.write("src/pay/billing.py", BILLING)
    box.write("src/pay/cards/visa.py", "def charge(card): ...\n")
    citation = box.cite("src/pay")
    box.write("src/pay/tax.py", "RATE = 20\n")
    assert told(box.locate(citation)) == ("intact", "src/pay", True)
    (box.root / "src/pay").rename(box.root / "payments")
    assert told(box.locate(citation)) == ("moved", "payments", True)


def test_a_folder_that_only_build_output_keeps_is_gone(box: Sandbox) -> None:
    box.write(".gitignore", "__pycache__/\n")
    box.write("pay/cards.py", BILLING)
    box.write("pay/__pycache__/cards.pyc", b"\0")
    citation = box.cite("pay")
    box.commit()
    box.remove("pay/cards.py")
    assert told(box.locate(citation)) == ("missing", "pay", False)


def test_a_folder_with_none_of_its_files_left_has_changed(box: Sandbox) -> None:
    box.write("pay/cards.py", BILLING)
    citation = box.cite("pay")
    shutil.rmtree(box.root / "pay")
    box.write("pay/notes.md", "Gone.\n")
    assert told(box.locate(citation)) == ("changed", "pay", False)


def test_a_file_with_hardly_a_name_is_followed_by_its_own(box: Sandbox) -> None:
    text = '"""Starts the shop."""\n\nrun()\n'
    box.write("start.py", text)
    citation = box.cite("start.py")
    box.remove("start.py")
    box.write("stop.py", 'run("stop")\n')
    assert box.locate(citation).status == "missing"
    box.write("bin/start.py", text)
    assert told(box.locate(citation)) == ("moved", "bin/start.py", True)
