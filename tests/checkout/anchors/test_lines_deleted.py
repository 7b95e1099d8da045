"""Code that was deleted is missing, and never an edit of whatever stands near it."""

import pytest

PYTHON = [
    "import math\n\n\n",
    "def net(order):\n    total = sum(order.lines)\n    return total\n\n\n",
    "def gross(order):\n    total = sum(order.lines)\n    return total * TAX\n\n\n",
    "@cached\ndef label(order):\n    name = order.customer\n    return name.title()\n\n\n",
    "def ship(order):\n    courier = pick(order)\n    courier.send(order)\n    return courier\n",
]
SCRIPT = [
    "import { db } from './db';\n\n",
    "export function load(id) {\n  const row = db.get(id);\n  return row;\n}\n\n",
    "export const drop = (id) => {\n  const row = db.get(id);\n  row.delete();\n};\n\n",
    "export function count() {\n  return db.size;\n}\n\n",
    "export async function save(row) {\n  await db.put(row);\n  return row;\n}\n",
]


def lines_of(parts, at):
    start = "".join(parts[:at]).count("\n") + 1
    return f"{start}-{start + parts[at].rstrip().count(chr(10))}"


@pytest.mark.parametrize("at", [1, 2, 3, 4])
@pytest.mark.parametrize(("path", "parts"), [("a.py", PYTHON), ("a.js", SCRIPT)])
@pytest.mark.parametrize("instead", ["", "LIMIT = 5\nWAIT = 2\nPORT = 80\n\n"])
def test_a_deleted_function_is_missing(box, path, parts, at, instead):
    new = "".join([*parts[:at], instead, *parts[at + 1 :]])
    assert box.after(f"{path}:{lines_of(parts, at)}", "".join(parts), new).status == "missing"


def test_a_deleted_method_is_not_its_namesake_in_another_class(box):
    first = "class Card:\n    kind = 'card'\n\n"
    method = "    def fee(self):\n        return self.amount * {}\n\n"
    second = "class Cash:\n    kind = 'cash'\n\n" + method.format(0)
    assert (
        box.after("a.py:4-5", first + method.format(2) + second, first + second).status == "missing"
    )


def test_a_deleted_constant_is_not_the_next_one(box):
    old = "import os\n\nREAD_TIMEOUT = 30\nWRITE_TIMEOUT = 30\nRETRIES = 3\n"
    assert box.after("a.py:3", old, old.replace("READ_TIMEOUT = 30\n", "")).status == "missing"


@pytest.mark.parametrize(
    "new",
    [
        "def gross(order):\n    return price_with_tax(order)\n\n\n",
        "def with_tax(order):\n    total = sum(order.lines)\n    return total * TAX\n\n\n",
    ],
)
def test_a_function_that_was_rewritten_or_renamed_is_edited(box, new):
    old = "".join(PYTHON)
    found = box.after(f"a.py:{lines_of(PYTHON, 2)}", old, old.replace(PYTHON[2], new))
    assert (found.status, found.place.start) == ("changed", 9)
