"""A line says something else in another scope; a definition says the same anywhere."""

import pytest

from tests.checkout.anchors.sandbox import Sandbox

LONG = "    audit.record(user.name, action.kind, clock.now(), request.origin)\n"
BLOCK = LONG + "    db.drop(user)\n    mail.send(user.address)\n"
DOCUMENTED = 'def load(\n    path,\n):\n    """Read it.\n        Never twice.\n    """\n'
METHOD = "    def area(self):\n        return self.side**2\n"


@pytest.mark.parametrize(
    ("path", "line", "layout"),
    [
        ("a.py", "    check_csrf(user)\n", "def drop(user):\n<    db.drop(user)\ndef ping():\n>"),
        ("a.py", LONG, "def drop(user):\n<    db.drop(user)\ndef ping():\n>    return 1\n"),
        ("a.py", "@login_required\n", "import auth\n<def admin(): pass\n>def home(): pass\n"),
        ("a.py", "    size = 71\n", "class A:\n<    pass\nclass B:\n>    pass\n"),
        ("a.py", "    'debug_toolbar',\n", "DEV_APPS = [\n<]\nALL_APPS = [\n>]\n"),
        ("a.rs", "#[cfg(test)]\n", "use std::io;\n<fn seed() {}\n>fn serve() {}\n"),
        ("a.yml", "  ssl_required: true\n", "production:\n<  pool: 9\ndevelopment:\n>  pool: 2\n"),
        ("a.yml", "    ssl: true\n", "prod:\n  db:\n<    pool: 9\ndev:\n  db:\n>    pool: 9\n"),
        ("a.toml", "workers = 8\n", "[prod]\n<[dev]\n>x = 1\n"),
    ],
)
def test_a_line_in_another_scope_is_stale(box: Sandbox, path: str, line: str, layout: str) -> None:
    """The line moves from `<` to `>`."""
    old, new = (layout.replace(gap, "").replace(at, line) for at, gap in ("<>", "><"))
    number = layout.partition("<")[0].count("\n") + 1
    found = box.after(f"{path}:{number}", old, new)
    assert (found.holds, found.sure) == (False, True)


def test_so_is_one_in_another_scope_of_another_file(box: Sandbox) -> None:
    box.write("a.py", f"def drop(user):\n{LONG}    db.drop(user)\n")
    citation = box.cite("a.py:2")
    box.edit("a.py", LONG, "")
    box.write("b.py", f"def ping():\n{LONG}")
    assert box.locate(citation).why == "moved to another scope"


@pytest.mark.parametrize(
    ("lines", "old", "new"),
    [
        ("2-3", f"class A:\n{METHOD}", f"class B:\n{METHOD}class A(B):\n    pass\n"),
        ("3", f"class A:\n{METHOD}", f"class B:\n{METHOD}class A(B):\n    pass\n"),
        ("2-4", f"def drop():\n{BLOCK}", f"def drop():\n    run()\ndef _drop():\n{BLOCK}"),
        ("2", f"def drop():\n{LONG}", f"def drop():\n    _log()\ndef _log():\n{LONG}"),
        ("3", f"def drop():\n{BLOCK}", f"def remove():\n{BLOCK}"),
        ("3", "A = [\n  'one',\n  'last'\n]\n", "A = [\n  'one',\n  'two',\n  'last'\n]\n"),
        ("5", DOCUMENTED, DOCUMENTED.replace("    path,\n", "    path,\n    mode,\n")),
        ("1", "@cached\ndef load(): pass\n", "@cached\n@traced(\n  1,\n)\ndef load(): pass\n"),
    ],
)
def test_refactoring_keeps_it_valid(box: Sandbox, lines: str, old: str, new: str) -> None:
    assert box.after(f"a.py:{lines}", old, new).holds
