"""A reader of the log, who knows all of a file but one short secret, tries to confirm a guess."""

from collections import Counter

import msgspec
import pytest

from lorebus.domain.anchor import uncited_words
from lorebus.language.secrets import find_secret
from tests.checkout.anchors.sandbox import TOKEN, Sandbox, told

WORDS = "swordfish dragon letmein sunshine monkey postgres timeout princess football shadow".split()  # noqa: SIM905
GUESSES = [*WORDS, "hunter2", "1234", "907", "p@ss.w0rd!", "Summer-2026", "3000", "app_port"]
MORE = [word + end for word in WORDS for end in ("", "s", "y", "x")]

# The secret stands at `§`, on the line that is not cited.
VALUES = [
    (".env.local", "APP_PORT=3000\nDB_PIN=§\n", ":1"),
    (".env.local", "DB_PIN=§\nDB_USER=postgres\nOTHER=§\n", ":2"),
    (".env.local", "A=1\nB=2\nAPP_PORT=3000\nDB_PIN=§\n", ""),
    (".nvmrc", "# §\n18\n", ""),
    ("db.yml", "db:\n  pin: §\n  timeout: 30\n  word: '§'\n", ":3"),
    ("db.yml", "users:\n  - pin: §\n    timeout: 30\n  - pin: x\n    timeout: 30\n", ":3"),
    ("db.json", '{\n  "pin": "§",\n  "timeout": 30,\n  "all": {"a": "§"}\n}\n', ":3"),
    ("db.toml", '[db]\npin = "§"\ntimeout = 30\n', ":3"),
    ("db.py", 'PIN = "§"\nTIMEOUT = 30\n# It was §.\nlog_in("root", "§")\n', ":2"),
    ("db.py", 'connect("§",\n    timeout=30,\n    pin="§")\n', ":2"),
    ("db.py", 'import os\n\n\ndef pin():\n    return os.getenv("PIN", "§")\n', ""),
    ("db.js", "if (pin === '§') {\n  openDoor(30);\n  say(`§`);\n}\n", ":2"),
    ("run.sh", "export PIN=§\nserve --port 3000\n", ":2"),
]
TEXTS = [
    ("wifi.md", "# Office\n\nThe door opens with § today.\nGuests wait in the lobby.\n", ":4"),
    ("wifi.md", "# Office\n\nThe door opens with § today.\nGuests wait in the lobby.\n", ""),
    ("run.sh", "login root §\nserve --port 3000\nwait\nexit\n", ":2"),
    ("db.yml", "pins:\n  - §\ntimeout: 30\nport: 80\n", ":3"),
    ("db.xml", "<db>\n<pin>§</pin>\n<timeout>30</timeout>\n</db>\n", ":3"),
    ("db.jsx", "const hint = <p>\n  Use § here\n  {timeout(30)}\n</p>;\n", ":3"),
    ("db.py", 'def f():\n    """Log in with § first."""\n    return wait(30)\n', ":3"),
]


def published(box: Sandbox, path: str, text: str, secret: str, *places: str) -> bytes:
    box.write(path, text.replace("§", secret))
    return msgspec.json.encode(box.cite_all(*places))


@pytest.mark.parametrize(("path", "text", "lines"), VALUES)
@pytest.mark.stress
def test_a_value_on_another_line_leaves_no_trace(box, path, text, lines):
    places = (f"conf/{path}{lines}", "conf")
    assert len({published(box, f"conf/{path}", text, each, *places) for each in GUESSES}) == 1


@pytest.mark.parametrize(("path", "text", "lines"), TEXTS)
@pytest.mark.stress
def test_a_word_of_free_text_is_one_of_four_kinds(box, path, text, lines):
    places = (f"conf/{path}{lines}", f"conf/{path}", "conf")
    seen = Counter(published(box, f"conf/{path}", text, each, *places) for each in MORE)
    assert len(seen) <= 4
    assert not any(word.encode() in anchors for anchors in seen for word in ("swordfish", "dragon"))


def test_a_sync_value_keeps_nothing_of_other_lines(box):
    box.write("api.py", 'VERSION = "1.4.0"\n')
    seen = set()
    for guess in GUESSES:
        box.write("api.yml", f"pin: {guess}\nversion: 1.4.0\nword: {guess}\n")
        citations = box.cite_all("api.yml:2", "api.py", sync=True)
        seen.add(msgspec.json.encode(citations))
    assert len(seen) == 1
    assert citations[0].anchor.value.text == "1.4.0"
    assert uncited_words(citations[0].anchor) == uncited_words(citations[1].anchor) == ()


@pytest.mark.parametrize(
    ("path", "text", "lines"),
    [
        (".env", "URL=postgres://app:§@db:5432/shop\n", ""),
        ("db.py", 'A = 1\nconnect(port=5432, password="§")\n', ":2"),
        ("db.py", 'connect(port=5432)  # password="§"\n', ":1"),
    ],
)
@pytest.mark.stress
def test_many_guesses_fit_a_short_secret_on_a_cited_line(box, path, text, lines):
    guesses = [f"Hunter{number}x" for number in range(40)]
    assert all(find_secret(text.replace("§", each)) for each in guesses)
    assert len({published(box, path, text, each, path + lines) for each in guesses}) <= 16
    citation = box.cite(path + lines)
    assert box.locate(citation).holds
    box.edit(path, "5432", "5433")
    assert not box.locate(citation).holds


def test_a_long_secret_on_a_cited_line_is_watched_like_the_rest(box):
    found = box.after("ci.py:1", f'KEY = "{TOKEN}"\n', f'KEY = "{TOKEN[:-1]}x"\n')
    assert not found.holds


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "LIMIT = 3\nLIMIT = 3\n", "LIMIT = 3\nLIMIT = 4\n"),
        ("a.py", "LIMIT = 3\nLIMIT = 3\n", "# LIMIT = 3\nLIMIT = 4\n"),
        ("a.py", 'NAME = "shop"\nX = 1\n', 'NAME = "shop two"\nX = 1\n'),
        ("a.yml", "mode: fast\nnext: 1\n", "mode: fast enough\nnext: 1\n"),
        ("a.md", "Deploy on Fridays\nunless it rains.\n", "Deploy on Fridays?\nunless it rains.\n"),
        *(
            (
                "a.md",
                "Deploy on Fridays\nunless it rains.\n",
                f"Deploy on Fridays {w}\nunless it rains.\n",
            )
            for w in WORDS
        ),
    ],
)
def test_an_edit_that_masks_do_not_show_is_still_an_edit(box, path, old, new):
    assert not box.after(f"{path}:1", old, new).holds


def test_records_that_differ_only_in_values_are_not_taken_for_each_other(box):
    record = "- host: {}\n  port: 80\n  user: web\n"
    one, two, three = map(record.format, ("a.example", "b.example", "c.example"))
    assert not box.after("a.yml:5", one + two + three, one + three).holds
    assert not box.after("a.yml:8", one + two + three, one + two).holds
    assert box.after("a.yml:5", one + two + three, one + two + three.replace("80", "81")).holds


def test_one_of_very_many_twins_holds_while_the_file_is_as_it_was(box):
    text = "retry(3)\n" * 300
    assert told(box.after("a.py:150", text, text)) == ("intact", "a.py:150", True)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (
            "a.md",
            "# Shop\n\nWe sell tea, and ship it on the day of the order.\nReturns are free.\n",
        ),
        ("a.md", "# 商店\n\n我们卖茶\uff0c当天发货。\n退货免费\uff0c请联系客服。\n"),
        ("a.yml", "image: shop\nreplicas: 2\nport: 80\nuser: web\n"),
        ("a.sh", "set -eu\ncd build\nmake all\nmake install\n"),
        (".nvmrc", "18\n"),
    ],
)
def test_a_renamed_file_is_followed(box, path, text):
    box.write(path, text)
    citation = box.cite(path)
    box.remove(path)
    box.write(f"new/b{path}", text)
    assert told(box.locate(citation)) == ("moved", f"new/b{path}", True)
