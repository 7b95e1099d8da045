"""Edits that bear on a fact although its cited lines are unchanged."""

import pytest

from tests.checkout.edits.versions import holds, weighed

SHOP = """\
    import store

    CURRENCY = "EUR"
    MAX_TRIES = 3
    MAX_ITEMS = 50


    def shipping(order):
        log("start")
        weight = order.weight
        zone = order.zone
        check(zone)
        check(weight)
        fee = 495
        return fee


    def save(order):
        for _ in range(MAX_TRIES):
            store.write(order)


    def load(key):
        return store.read(key)
"""
FEE = ("Shipping has a flat fee of 495 cents.", "shop.py:14", SHOP)
HEAD = ("shipping() costs the same for heavy parcels.", "shop.py:8", SHOP)
ONLY = ("Only save() writes to the store.", "shop.py:18-20", SHOP)
TRIES = ("Saving makes 3 tries.", "shop.py:19", SHOP)
ITEMS = ("A cart holds a max of 50 items.", "shop.py:5", SHOP)


@pytest.mark.parametrize(
    ("case", "edits", "why"),
    [
        (FEE, ("    return fee", "    if zone:\n        fee += 9\n    return fee"), "beside"),
        (FEE, ('log("start")', "if order.free_shipping:\n        return 0"), "same function"),
        (
            FEE,
            ("    fee = 495\n    return fee", "    if zone:\n        fee = 495\n    return fee"),
            "condition",
        ),
        (HEAD, ("fee = 495", "fee = 5 * weight"), "body"),
        (
            ONLY,
            ("    return store.read", "    store.write(key)\n    return store.read"),
            "rule out",
        ),
        (TRIES, ("MAX_TRIES = 3", "MAX_TRIES = 5"), "value"),
        (ITEMS, ("MAX_ITEMS = 50", "MAX_ITEMS = 50\nMAX_ITEMS_PER_CART_GOLD = 90"), "beside"),
    ],
)
def test_new_code_that_bears_on_the_fact_needs_a_look(case, edits, why):
    found = weighed(*case, *edits)
    assert found.located.holds
    assert why in found.why
    assert found.diff.startswith("shop.py:")


@pytest.mark.parametrize(
    ("case", "edits"),
    [
        (FEE, ("check(weight)", "check(weight)\n    audit(zone)")),
        (FEE, ("check(weight)", "check(weight)  # The fee for shipping is flat.")),
        (FEE, ("def load", "def refund_fee(order):\n    return 0\n\n\ndef load")),
        (FEE, ("(order):\n    log", "(order: Order) -> int:\n    log")),
        (HEAD, ("zone = order.zone\n    check(zone)", "area: str = order.zone\n    check(area)")),
        (HEAD, ("store.read(key)", "store.get(key)")),
        (ONLY, ("def load", "def peek(key):\n    return store.read(key)[0]\n\n\ndef load")),
        (ONLY, ("import store", "import store\nfrom store import write")),
        (ITEMS, ("MAX_ITEMS = 50", "MAX_ITEMS = 50\nMAX_WEIGHT = 20")),
        (ITEMS, ("MAX_TRIES = 3", "MAX_TRIES = 4")),
    ],
)
def test_other_new_code_leaves_it_valid(case, edits):
    assert holds(*case, *edits)


def test_the_diff_has_only_the_lines_that_explain():
    found = weighed(
        *ONLY,
        "log(",
        "note(",
        "    return store.read",
        "    store.write(key)\n    return store.read",
    )
    assert found.diff == "shop.py:24\n+ store.write(key)"


LONG = SHOP + "".join(f"\n    def step_{n}():\n        return run({n})\n" for n in range(100, 130))


@pytest.mark.parametrize(
    ("fact", "text", "edits", "expected"),
    [
        ("Carts are priced in euros.", SHOP, ('"EUR"', '"USD"'), False),
        ("Carts are priced in euros.", LONG, ('"EUR"', '"USD"'), False),
        ("Carts are priced in euros.", LONG, ("run(101)", "walk(101)"), True),
        (
            "Carts are priced in euros.",
            SHOP,
            ("def load", "def peek():\n    pass\n\n\ndef load"),
            True,
        ),
        ("Carts are priced in euros.", SHOP, ("(key):", "(key: str):", "import store\n", ""), True),
        ("Carts are priced in euros.", SHOP, ("= 50", "= 80"), True),
        ("Amounts are in the money of France.", SHOP, ('"EUR"', '"USD"'), False),
        ("Shipping is defined in shop.py.", SHOP, ("495", "zone.rate"), True),
        ("Shipping is defined in shop.py.", SHOP, ("def shipping", "def postage"), False),
        ("Shipping costs the same everywhere.", LONG, ("495", "zone.rate"), False),
        ("Das Porto ist überall gleich.", LONG, ("495", "zone.rate"), False),
    ],
)
def test_a_file_cited_whole_stands_for_its_lines_that_bear_on_the_fact(fact, text, edits, expected):
    assert holds(fact, "shop.py", text, *edits) == expected


VIEW = "import x\n\n@login_required\ndef export(request):\n    return dump(request)\n"
TEST = "#[test]\nfn refund() {\n    assert!(ok());\n}\n"
SAVE = "def save(x):\n    with lock:\n        write(x)\n"
VERIFY = "int verify(void) {\n  check();\n  return 0;\n}\n"
HANDLE = "def handle(x):\n    log_in(x)\n    execute(x)\n"
SWAP = ("log_in(x)\n    execute(x)", "execute(x)\n    log_in(x)")
ROLES = "package a\n\nconst (\n\tNone = iota\n\tRead\n\tAdmin\n)\n"


@pytest.mark.parametrize(
    ("fact", "cited", "text", "edits", "why"),
    [
        ("export needs a user.", "a.py:4-5", VIEW, ("@login_required\n", ""), "decorators"),
        ("CI guards refunds.", "a.rs:2-4", TEST, ("fn", "#[ignore]\nfn"), "decorators"),
        ("It writes under the lock.", "a.py:3", SAVE, ("with lock:\n        ", ""), "block"),
        (
            "verify checks.",
            "a.c:2",
            VERIFY,
            ("  check();", "#if A\n  check();\n#endif"),
            "condition",
        ),
        ("It logs in before all else.", "a.py:2", HANDLE, SWAP, "order"),
        ("Admin has the value 2.", "a.go:6", ROLES, ("\tRead", "\tGuest\n\tRead"), "enum"),
        ("export dumps the request.", "a.py:5", VIEW, ("@login_required\n", ""), ""),
        ("save writes x.", "a.py:3", SAVE, ("with lock:\n        ", ""), ""),
        ("It logs in.", "a.py:2", HANDLE, SWAP, ""),
        ("Admin is a role.", "a.go:6", ROLES, ("\tRead", "\tGuest\n\tRead"), ""),
    ],
)
def test_what_frames_the_cited_lines_counts_if_the_fact_rests_on_it(fact, cited, text, edits, why):
    found = weighed(fact, cited, text, *edits)
    assert found.located.holds and why in found.why and bool(why) == bool(found.diff)


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        ("USER root", False),
        ("USER root\nRUN apk add curl\nUSER app", True),
        ("FROM alpine AS debug\nUSER root", True),
        ("WORKDIR /srv", True),
    ],
)
def test_only_the_last_user_of_a_dockerfiles_stage_counts(added, expected):
    text = "FROM alpine\nUSER app\nCOPY . .\nRUN make\nEXPOSE 80\n"
    case = ("The server runs unprivileged.", "Dockerfile:2", text)
    assert holds(*case, "EXPOSE 80", f"EXPOSE 80\n{added}") == expected


COMMENTED = """\
# Saving.
def save(x):
    # Writers take turns.
    with lock:
        # The write itself.
        write(x)
    return x
"""


@pytest.mark.parametrize("line", [1, 3, 5])
def test_a_cited_comment_outlasts_an_edit_of_the_code_around_it(line):
    assert holds("Writers take turns.", f"a.py:{line}", COMMENTED, "return x", "return None")
