import time
from collections.abc import Sequence

import pytest

from lorebus.language.support import CitedCode, doubt, excerpt_lines
from lorebus.language.support.assertions import read_assertion

UNRELATED = "the cited lines are about something else"
LIMITS = "MAX_UPLOAD_FILES = 20\nMAX_UPLOAD_BYTES = 4096\nverify_tls = True\nsort_keys = False"
SLUG = 'def slug(title):\n    return "-".join(title.split())'


def citing(code: str, start: int = 1, end: int | None = None, path: str = "app.py") -> CitedCode:
    lines = code.split("\n")
    return CitedCode(path, lines, start, end or len(lines))


def doubted(fact: str, *citations: CitedCode, cosine: float | None = None) -> str | None:
    def cosines(text: str, others: Sequence[str]) -> list[float] | None:
        return None if cosine is None else [cosine] * len(others)

    return doubt("", fact, citations, cosines)


@pytest.mark.parametrize(
    ("fact", "code", "claim"),
    [
        ("The server listens on port 8080.", "port = 5000", "8080"),
        ("The pool is 50", "POOL_SIZE = 10", "50"),
        ("Requests time out after 60 s.", "const timeoutMs = 30_000", "60"),
        ("Jobs get five retries.", "retries: 3", "five"),
        ("Jobs are retried 3 times.", "options = { retries: 0 }", "3"),
        ("Needs Python 3.9.", 'requires-python = ">=3.11"', "3.9"),
        ("The API is at v3.", 'API_VERSION = "2"', "v3"),
        ("Der Pool hat 50 Verbindungen.", "POOL_SIZE = 10", "50"),
        ("接続プールは50です", "POOL_SIZE = 10", "50"),
        ("A bad id raises KeyError.", "raise ValueError(id)", "KeyError"),
        ("A bad id throws a RangeError.", "throw new TypeError(id)", "RangeError"),
        ("The key comes from SHOP_API_KEY.", 'key = env["SHOP_API_TOKEN"]', "SHOP_API_KEY"),
        ('The salt is "pepper".', 'salt = "sesame"', "pepper"),
    ],
)
def test_another_value_or_name_in_its_place_is_doubted(fact: str, code: str, claim: str) -> None:
    assert doubted(fact, citing(code)) == f"the cited lines do not show {claim}"


@pytest.mark.parametrize(
    "fact",
    [
        "MAX_UPLOAD_FILES is 4096.",
        "An upload holds up to 4096 files.",
        "Uploads are limited to 4096 files and 20 bytes.",
        "verify_tls defaults to False.",
        "sort_keys is True and verify_tls is False.",
    ],
)
def test_the_value_of_a_neighbouring_setting_is_doubted(fact: str) -> None:
    assert doubted(fact, citing(LIMITS))


@pytest.mark.parametrize(
    "fact",
    [
        "Uploads are limited to 20 files and 4 KB.",
        "MAX_UPLOAD_FILES and MAX_UPLOAD_BYTES are 20 and 4096.",
        "Set verify_tls to False for the local proxy.",
        "Opt in with sort_keys=True.",
        "When sort_keys is True the output is stable.",
        "Keys are not sorted by default.",
        "verify_tls is never False.",
        "MAX_UPLOAD_FILES was 50 before the outage.",
    ],
)
def test_what_agrees_with_the_settings_or_only_supposes_passes(fact: str) -> None:
    assert doubted(fact, citing(LIMITS)) is None


@pytest.mark.parametrize(
    ("fact", "code"),
    [
        ("The timeout is 30 s.", "timeout_ms = 30_000"),
        ("The timeout is 90 seconds.", "timeout: 1.5m"),
        ("Tokens last a day, or 24 hours.", "TOKEN_TTL = 60 * 60 * 24"),
        ("Uploads stop at 5 MB.", "MAX_UPLOAD = 5 * 1024 * 1024"),
        ("The buffer is 64 KiB.", "buffer = 1 << 16"),
        ("There are three retries.", "retries = 3"),
        ("A job gets 4 attempts.", "job_retries = 3"),
        ("A page has 1,000 rows.", "PAGE_ROWS = 1_000"),
        ("The API is at v2.", 'API_VERSION = "2"'),
        ("We sample 25% of traces.", "sample_rate = 0.25"),
        ("The loose flag is 2.", "FLAG_LOOSE = 0b010"),
        ("Needs Python 3.11.", 'python = "3.11.4"'),
        ("Needs Node 20.", '"node": ">=20.11"'),
        ("Status 503 is retried.", "retry = status >= 500"),
    ],
)
def test_a_derived_value_passes(fact: str, code: str) -> None:
    assert doubted(fact, citing(code)) is None


@pytest.mark.parametrize(
    "fact",
    [
        "Rule 7: keep the pool small.",
        "The pool is small, see issue #412.",
        "The pool shrank on 2024-03-05.",
        "The pool shrank in March 2024.",
        "The pool is set in 2 places.",
        "The pool suits Postgres 15.",
        "The pool is small because the database allows 100 clients.",
        "The pool is 10, not 50.",
        "The pool is 10 for each of 4 workers.",
    ],
)
def test_a_number_that_is_not_the_codes_value_passes(fact: str) -> None:
    assert doubted(fact, citing("POOL_SIZE = 10")) is None


@pytest.mark.parametrize(
    ("fact", "path", "code"),
    [
        ("Use tabs in Go templates", "web/page.tmpl", "\t{{ range .Items }}"),
        ("Errors are wrapped with %w", "db.go", 'return fmt.Errorf("open: %w", err)'),
        ("Tests use pytest fixtures, not unittest", "tests/a.py", "@pytest.fixture\ndef cart():"),
        ("Run `make gen` before the build", "Makefile", "gen:\n\tprotoc api.proto"),
        ("Prices are integer cents", "order.py", "price_cents: int"),
        ("The pool is 10", "db.py", "POOL_SIZE = 10"),
        ("The version must be bumped in both places", "a.py", '__version__ = "1.4.0"'),
        ("Never call load_yaml on a file.", "a.py", "data = load_json(file)"),
        ("Loaders such as load_yaml are cached.", "a.py", "@cache\ndef load_json(file):"),
        ("Use async/await for slow work.", "a.js", "const rows = await query()"),
        ("Los títulos se convierten en minúsculas.", "a.py", SLUG),
        ("Die Titel werden in der Adresse verbunden.", "a.py", SLUG),
        ("タイトルはハイフンでつなぐ", "a.py", SLUG),
    ],
)
def test_a_loose_true_memory_passes_whatever_the_model_says(
    fact: str, path: str, code: str
) -> None:
    assert doubted(fact, citing(code, path=path), cosine=0.0) is None


def test_a_number_in_several_words_is_read_whole() -> None:
    fact = "The pool holds twenty-five connections."
    assert doubted(fact, citing("POOL_SIZE = 25")) is None
    assert doubted(fact, citing("POOL_SIZE = 20")) is not None


def test_a_long_fact_without_spaces_is_still_read() -> None:
    assert read_assertion("", "端口是8080。" * 200).text.startswith("端口是8080")


def test_a_sync_rule_passes_on_its_constants() -> None:
    places = [citing('API_VERSION = "2"', path=path) for path in ("client.ts", "server.py")]
    assert doubted("The API version must match in client and server", *places, cosine=0.0) is None


def test_a_constant_is_followed_to_its_definition() -> None:
    code = "MAX_HOPS = 20\n\n\n\n\nif hops > MAX_HOPS: fail(508)"
    assert doubted("At most 20 hops are made.", citing(code, start=6)) is None


def test_a_name_from_elsewhere_in_the_file_passes() -> None:
    code = "def read_config():\n    pass\n\n\n\n\ndef write_config():"
    assert doubted("read_config has a counterpart.", citing(code, start=7)) is None


@pytest.mark.parametrize(("cosine", "verdict"), [(0.05, UNRELATED), (0.5, None), (None, None)])
def test_only_the_model_can_call_lines_unrelated(cosine: float | None, verdict: str | None) -> None:
    assert doubted("Deploys go out on Fridays.", citing(SLUG), cosine=cosine) == verdict


def test_the_model_is_asked_once_and_only_when_words_do_not_settle_it() -> None:
    asked: list[str] = []

    def cosines(text: str, others: Sequence[str]) -> None:
        asked.append(text)

    for fact in ("A slug joins the words of the title.", "Deploys go out on Fridays."):
        doubt("notes", fact, [citing(SLUG), citing(LIMITS)], cosines)
    assert asked == ["notes: Deploys go out on Fridays."]


def test_a_folder_may_hold_anything() -> None:
    assert doubted("Deploys use port 8080.", CitedCode("ops", [], None, None), cosine=0.0) is None


@pytest.mark.parametrize(("path", "lines"), [("docs", []), ("logo.png", []), ("py.typed", [""])])
def test_what_cannot_be_read_does_not_excuse_other_citations(path: str, lines: list[str]) -> None:
    blank = CitedCode(path, lines, None, None)
    assert doubted("The docs use port 8080.", blank, citing("port = 1234"))
    assert doubted("Deploys go out on Fridays.", blank, citing(SLUG), cosine=0.1) == UNRELATED


def test_a_fact_about_a_folder_may_cite_any_example() -> None:
    folder = CitedCode("db/migrations", [], None, None)
    assert doubted("Migrations are never edited.", folder, citing(SLUG), cosine=0.0) is None


def test_a_named_setting_is_checked_even_in_a_long_file() -> None:
    whole = CitedCode("a.py", ["step(one, another)"] * 3_000 + ["POOL_SIZE = 10"], None, None)
    assert doubted("POOL_SIZE is 50.", whole) == "the cited lines do not show 50"
    assert doubted("POOL_SIZE is 10.", whole, cosine=0.0) is None


def test_a_doubt_never_quotes_the_code() -> None:
    found = doubted('The password is "changeme".', citing('password = "sesame"'))
    assert found == "the cited lines do not show changeme"


@pytest.mark.parametrize(
    "unit",
    ["a", "1", "1.", "1,", "9**", "a_", "aB", "a-", '"', " ", "not ", "a=1,", "0x", "٣", "İ"],
)
@pytest.mark.stress
def test_odd_and_huge_input_is_checked_quickly(unit: str) -> None:
    facts = [unit * 10_000, f"The a_b is 7 and 'c' raises KeyError {unit * 300}"]
    minified = [citing(unit * (19_000 // len(unit)))]
    many = [CitedCode("a.js", [unit * 20] * 2_000, None, None)] * 50
    started = time.process_time()
    for fact in facts:
        for citations in (minified, many):
            doubted(fact, *citations, cosine=0.0)
            excerpt_lines(fact, citations[0])
    assert time.process_time() - started < 2


def test_the_excerpt_holds_the_value_that_the_fact_states() -> None:
    code = "def serve(port):\n    log()\n    bind()\n    wait()\n    port = 5000\n    run()"
    assert excerpt_lines("The port is 5000.", citing(code), most=1) == (5, 5)


def test_the_excerpt_prefers_code_to_a_comment_about_it() -> None:
    code = "# The pool size.\nother()\nanother()\npool_size = limit()"
    assert excerpt_lines("The pool has a size.", citing(code), most=1) == (4, 4)


def test_the_excerpt_stays_within_the_citation() -> None:
    code = "port = 5000\n\na\nb\nc\nd"
    assert excerpt_lines("The port is 5000.", citing(code, start=2)) == (3, 5)


def test_a_folder_has_no_excerpt() -> None:
    assert excerpt_lines("Anything.", CitedCode("docs", [], None, None)) is None
