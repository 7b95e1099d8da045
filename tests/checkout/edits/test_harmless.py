"""Edits of the cited lines that leave a fact valid, and those that only look so."""

import pytest

from tests.checkout.edits.versions import holds, weighed

PYTHON = '''\
    import time

    total = 0


    def fetch(url, tries: Optional[int] = 3, headers: Dict[str, str] = {}):
        """Get a page."""
        delay = 2  # seconds
        for attempt in range(tries):
            reply = send(url, timeout=delay, check=lambda page: page.ok)
            if reply.ok and len(reply.body[1:]) > 0:
                return reply
            time.sleep(delay)
        raise Failed("No answer from {} after {}".format(url, delay))


    def other():
        return 1
'''
RETRIES = ("A download is tried 3 times, 2 seconds apart.", "net.py:6-14", PYTHON)

TYPESCRIPT = """\
    let calls = 0;

    export function price(items, rate: Array<number>) {
      const sum = items.reduce((all, item) => all + item.cents, 0);
      const options = { sum: sum, mode: rate ? 'up' : 'down' };
      calls = calls + 1;
      return round(`${sum} c`, options);
    }
"""
PRICE = ("Prices are added up in cents.", "price.ts:3-8", TYPESCRIPT)


@pytest.mark.parametrize(
    ("case", "edits"),
    [
        (RETRIES, ("(url, tries", "(url: str, tries")),
        (RETRIES, ("= {}):", "= {}) -> 'Reply | None':")),
        (RETRIES, ("Optional[int]", "int | None")),
        (RETRIES, ("Optional[int]", "typing.Union[None, int]")),
        (RETRIES, ("Dict[str, str]", "dict[str, str]")),
        (RETRIES, ("delay = 2", "delay: float = 2")),
        (RETRIES, (": Optional[int] = 3", "=3")),
        (RETRIES, ("reply", "response")),
        (RETRIES, ("attempt", "_", "delay", "pause")),
        (RETRIES, ('"""Get a page."""', '"""Load it.\n\n    Raises on failure.\n    """')),
        (RETRIES, ('    """Get a page."""\n', "")),
        (RETRIES, ("# seconds", "# in seconds, as agreed")),
        (
            RETRIES,
            (
                '"No answer from {} after {}".format(url, delay)',
                'f"No answer from {url} after {delay}"',
            ),
        ),
        (RETRIES, ("(url, tries", "(\n    url: str,\n    tries", "= {}):", "= {},\n) -> Reply:")),
        (PRICE, ("(items,", "(items: Map<string, Item>[],")),
        (PRICE, ("Array<number>)", "number[]): Promise<{ a: string }>")),
        (PRICE, ("const sum =", "const sum: number =")),
        (PRICE, ("(all, item) =>", "(all: number, item: Item): number =>")),
        (PRICE, ("const sum", "const net", ": sum", ": net", "${sum}", "${net}")),
        (PRICE, ("items", "lines")),
    ],
)
def test_an_edit_that_cannot_change_what_the_code_does_leaves_the_fact_valid(case, edits):
    assert holds(*case, *edits)


@pytest.mark.parametrize(
    ("case", "edits"),
    [
        (RETRIES, ("= 3", "= 4")),
        (RETRIES, ("Optional[int] = 3", "int | None = None")),
        (RETRIES, ("Optional[int]", "Optional[str]")),
        (RETRIES, ("> 0", ">= 0")),
        (RETRIES, ("[1:]", "[1:5]")),
        (RETRIES, ("page: page.ok", "page: page.done")),
        (RETRIES, ("# seconds", "# minutes")),
        (RETRIES, ("sleep(delay)", "sleep(tries)")),
        (RETRIES, ("delay = 2", "pause = 2")),
        (RETRIES, ("delay", "url")),
        (RETRIES, ("send(", "post(")),
        (RETRIES, ("url", "address")),
        (RETRIES, ("timeout=", "deadline=")),
        (RETRIES, ("reply.ok", "reply.done")),
        (RETRIES, ("        time.sleep", "    time.sleep")),
        (RETRIES, ("(url, delay)", "(delay, url)")),
        (
            RETRIES,
            (
                '"No answer from {} after {}".format(url, delay)',
                '"No answer from {url} after {delay}"',
            ),
        ),
        (RETRIES, ("(url, delay))", "(url, delay)) from None")),
        (RETRIES, ("reply = send", "reply: Reply = await send")),
        (PRICE, ("'down'", "'even'")),
        (PRICE, ("sum", "net")),
        (PRICE, ("calls = calls + 1", "hits = hits + 1")),
        (PRICE, ("(all, item) => all + item.cents", "(all: number, item) => all - item.cents")),
        (PRICE, ("Array<number>", "Array<number> = [1]")),
    ],
)
def test_any_other_edit_needs_a_look(case, edits):
    assert not holds(*case, *edits)


@pytest.mark.parametrize(
    ("fact", "edits"),
    [
        ("The pause is kept in `delay`.", ("delay", "wait")),
        ("fetch has no type hints for its url.", ("(url, tries", "(url: str, tries")),
        ("`tries` is Optional.", ("Optional[int]", "int | None")),
        ("fetch has a docstring of one line.", ("Get a page.", "Get one.\n\n    More.\n    ")),
        ("fetch waits for some seconds.", ("# seconds", "# A guess.")),
    ],
)
def test_a_fact_about_the_very_thing_that_was_edited_needs_a_look(fact, edits):
    assert not holds(fact, *RETRIES[1:], *edits)


def test_an_edit_of_a_cited_comment_alone_needs_a_look():
    text = "a = 1\n# Never call this twice.\ndef start():\n    run()\n"
    assert not holds("Starting again is unsafe.", "a.py:2", text, "Never", "You may")


@pytest.mark.parametrize(
    ("path", "text", "name"),
    [
        ("a.go", "func Sum(xs []int) int {\n\tacc := 0\n\tacc += xs[0]\n\treturn acc\n}\n", "acc"),
        (
            "a.rs",
            "fn sum(xs: &[u8]) -> u8 {\n    let mut acc = 0;\n    acc += xs[0];\n    acc\n}\n",
            "acc",
        ),
        (
            "A.java",
            "int sum(int[] xs) {\n    int acc = 0;\n    acc += xs[0];\n    return acc;\n}\n",
            "acc",
        ),
    ],
)
def test_a_local_may_be_renamed_in_any_language_but_its_type_may_not_change(path, text, name):
    case = "The sum starts from 0.", f"{path}:1-5", text
    assert holds(*case, name, "running")
    assert not holds(*case, "u8" if "u8" in text else "int", "long")


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        (("let mut names", "let mut names: Vec<(u8, String)>"), True),
        (("first: &str", "first: &mut str"), False),
        (("limit: u8", "limit: u16"), False),
    ],
)
def test_a_rust_local_may_gain_a_type_but_no_type_may_change(edits, expected):
    text = """\
        fn sorted(limit: u8) {
            let mut names = load(limit);
            let first: &str = pick(&names);
            names.sort();
        }
    """
    assert holds("Names are sorted once loaded.", "a.rs:1-5", text, *edits) == expected


def test_the_diff_shows_a_changed_type_and_not_a_respelt_one():
    text = "class Job:\n    tries: Optional[int] = 3\n    name: str = ''\n"
    found = weighed("Jobs.", "a.py:1-3", text, "Optional[int]", "int | None", ": str", ": bytes")
    assert found.diff == "a.py:3\n- name: str = ''\n+ name: bytes = ''"


def test_the_diff_leaves_out_the_edits_of_neighbours():
    found = weighed("The port is 5432.", "a.py:2", SETTINGS, "5432", "6432", "= 10\n", "= 20\n")
    assert found.diff == "a.py:2\n- DB_PORT = 5432\n+ DB_PORT = 6432"


def test_the_place_of_a_harmless_edit_is_exact():
    found = weighed(*RETRIES, '"""Get a page."""', '"""Get it.\n\n    More.\n    """').located
    assert (found.status, str(found.place)) == ("changed", "net.py:6-17")


SETTINGS = """\
    DB_HOST = "localhost"
    DB_PORT = 5432
    BASE = 10
    DB_TIMEOUT = 3 * BASE
    CACHE_SIZE = 100
    DEBUG = False
"""
YAML = """\
    services:
      billing:
        replicas: 2
        image: pay
      search:
        replicas: 5
        image: find
"""
TABLE = """\
    | Code | Meaning |
    |---|---|
    | 401 | Not signed in |
    | 404 | Unknown order |
    | 409 | Already paid |
"""
RECORDS = """\
    PLANS = [
        {
            "name": "basic",
            "trial": True,
        },
        {
            "name": "gold",
            "trial": False,
        },
    ]
"""
HOOKS = 'HOOKS = [\n    "before",\n    "during",\n    "finally",\n]\n'
TIMEOUT = ("The DB timeout is 30 seconds.", "settings.py:1-6", SETTINGS)
LAN = SETTINGS.replace("localhost", "db.lan").replace("DB_TIMEOUT", "LAN_DB_TIMEOUT")
BILLING = ("Billing runs 2 replicas.", "stack.yml:1-7", YAML)
UNKNOWN = ("An unknown order gives 404.", "codes.md:1-5", TABLE)


@pytest.mark.parametrize(
    ("case", "edits", "expected"),
    [
        (TIMEOUT, ("5432", "6432"), True),
        (TIMEOUT, ("CACHE_SIZE = 100\n", ""), True),
        (TIMEOUT, ("CACHE_SIZE", 'REGION = "eu"\nCACHE_SIZE'), True),
        (TIMEOUT, ("3 * BASE", "4 * BASE"), False),
        (TIMEOUT, ("BASE = 10", "BASE = 20"), False),
        (TIMEOUT, ("DEBUG", "DB_TIMEOUT_ON = False\nDEBUG"), False),
        (("Only the DB has a timeout.", *TIMEOUT[1:]), ("5432", "6432"), False),
        (
            ("All settings, like the DB timeout, are constants.", *TIMEOUT[1:]),
            ("5432", "port()"),
            False,
        ),
        (
            ("The DB timeout is one of six settings.", *TIMEOUT[1:]),
            ("CACHE_SIZE = 100\n", ""),
            False,
        ),
        (("Queries give up after half a minute.", *TIMEOUT[1:]), ("5432", "6432"), False),
        (("The DB at db.lan has a timeout.", "a.py:1-6", LAN), ("db.lan", "10.0.0.1"), False),
        (BILLING, ("replicas: 5", "replicas: 6"), True),
        (BILLING, ("replicas: 2", "replicas: 3"), False),
        (BILLING, ("services:", "disabled:"), False),
        (UNKNOWN, ("Already paid", "Paid before"), True),
        (UNKNOWN, ("| 404", "| 410"), False),
        (("The gold plan is paid from day 1.", "a.py:1-10", RECORDS), ("False", "True"), False),
        (("The gold plan is paid from day 1.", "a.py:1-10", RECORDS), ("True", "None"), True),
        (
            ('The hooks are "before", "during" and "finally".', "a.py:1-5", HOOKS),
            ('"during",', '"during",\n    "late",'),
            False,
        ),
        (
            ('There is a hook "finally".', "a.py:1-5", HOOKS),
            ('"during",', '"during",\n    "late",'),
            True,
        ),
    ],
)
def test_in_a_list_only_the_entries_that_the_fact_speaks_of_count(case, edits, expected):
    assert holds(*case, *edits) == expected


CACHE = "cache:\n  backend: redis\n  host: a\n  enabled: true\n  ttl: 3600\n"
BUCKET = 'resource "bucket" "logs" {\n  bucket = "logs"\n  acl = "private"\n  zone = "eu"\n}\n'
SLUG = 'def slug(t)\n  s = t.downcase\n  s.tr(" ", "-")\nend\n'


@pytest.mark.parametrize(
    ("fact", "cited", "text", "edits", "expected"),
    [
        ("Pages are cached in Redis.", "a.yml:1-5", CACHE, ("3600", "60"), True),
        ("Pages are cached in Redis.", "a.yml:1-5", CACHE, ("true", "false"), False),
        ("Pages are cached in Redis for one hour.", "a.yml:1-5", CACHE, ("3600", "60"), False),
        ("The logs bucket is closed.", "a.tf:1-5", BUCKET, ("private", "public-read"), False),
        ("ROWS is 100000.", "a.py:1", "ROWS = 100000\n", ("100000", "100_000"), True),
        ("It picks orders.", "a.sql:1", "select id from orders;\n", ("select", "SELECT"), True),
        ("slug uses hyphens.", "a.rb:1-4", SLUG, ("  s", "  low"), True),
    ],
)
def test_a_switch_or_an_unnamed_entry_counts_and_a_spelling_does_not(
    fact, cited, text, edits, expected
):
    assert holds(fact, cited, text, *edits) == expected
