import time

import pytest

from lorebus.domain.citation import Place
from lorebus.meaning.relating import Claim, Relation, relate

LINES = (Place("src/app.py", 10, 20),)
OTHER_FILE = (Place("src/other.py", 10, 20),)
NEAR = 0.95


def kinds(stored: str, new: str) -> set[str]:
    """With a model and without; uncited, citing other files, and citing the same lines."""
    cited = [((), ()), (LINES, OTHER_FILE), (LINES, LINES)]
    return {
        relate(Claim(stored, "topic", one), Claim(new, "topic", other), cosine).kind
        for one, other in cited
        for cosine in (NEAR, None)
    }


def pairs(table: str) -> pytest.MarkDecorator:
    rows = [line.strip().split(" | ") for line in table.strip().splitlines()]
    return pytest.mark.parametrize(("one", "other"), rows)


@pairs("""
    Use tabs in Go templates | use tabs in  Go templates.
    Do not use tabs in Go templates | Never use tabs in Go templates
    Uploads time out after 60 s | Uploads time out after 1 minute
    The limit is 10000 rows | The limit is 10,000 rows
    The integration tests need Docker | Integration tests require Docker.
    Run codegen before the build | Don't forget to run codegen before the build
    Run codegen before the build | Before the build, run codegen
    The gateway validates tokens | Tokens are validated by the gateway
    Prices are stored in cents; never use floats | Prices are stored in cents
    Always run `make lint` before a commit | Run `make lint` before a commit
    Queries are limited to 10 keys by default | By default, queries are limited to 10 keys
    Prefer pathlib rather than os.path | Prefer pathlib instead of os.path
    If it is cold, the build takes 5 minutes | The build takes five minutes when it is cold
    金額は整数で保存する。 | 金額は整数で保存する
""")
def test_a_restatement_is_a_duplicate(one: str, other: str) -> None:
    assert kinds(one, other) == {"duplicate"}


@pairs("""
    Uploads time out after 30 s | Uploads time out after 60 s
    Uploads time out after 30 s | Uploads time out after 30 ms
    Retry while attempts < 3 | Retry while attempts <= 3
    The core is written in C | The core is written in C++
    Pass -f to the tool | Pass -F to the tool
    The offset is 5 | The offset is -5
    Use Python 3.1 | Use Python 3.10
    The limit is 5 MB | The limit is 5 Mb
    The key has 256 bits | The key has 256 bytes
    Use http for hooks | Use https for hooks
    The table is named user | The table is named users
    Use requests for the downloads | Use request for downloads, always
    The header is `Foo` | The header is `foo`
    A user is an admin | A user has an admin
    The pool was 10 | The pool is 10
    Clients may retry | Clients must retry
    Clients should retry | Clients must retry
    Some tests need Docker | All tests need Docker
    Not all tests are slow | All tests are not slow
    Only admins can delete users | Admins can delete only users
    Set the name and the id | Set the name or the id
    Use the user group | Use the group user
    The api calls the worker | The worker calls the api
    The api calls the worker | The api is called by the worker
    Copy from staging to prod | Copy to staging from prod
    Run lint, then build | Run build, then lint
    Run `migrate` and `seed` | Run `seed` and `migrate`
    If the build fails, the deploy stops | If the deploy stops, the build fails
    If the build fails, the deploy stops | The build fails if the deploy stops
    Retry if the lock is held | Retry unless the lock is held
    Use tabs in Go and spaces | Use tabs and spaces in Go
    Use tabs. In tests, use spaces | Use tabs in tests. Use spaces
    READS is 1 and WRITES is 2 | READS is 2 and WRITES is 1
    Use mocks for the network | Use the network for mocks
    Docker runs in tests | Docker runs tests
    Tests run in Docker | Docker tests run
    The limit is raised by 5 | The limit is raised to 5
    Caching is on | Caching is off
    Log in with the token | Log out with the token
    Tests rarely fail on Linux | Tests often fail on Linux
    The serializer is tested | The serializer is testing
    The queue is locked | The queue is locking, the end
    Both keys are required | A key is required
    With the flag, the build is slow | The build is slow at the flag
    Use plan A | Use plan B
    Run with the cache | Run without the cache
    Do not log tokens, and log ids | Do not log tokens and log ids
    The importer is slow | The import is slow
    Store the file | Restore the file
    Wir nutzen Tabs | Wir nutzen keine Tabs
    Utiliser les tabs; pas en Go | Utiliser les tabs
    タブを使う | タブを使わない
    Use tabs? | Use tabs.
    Sort by name, date | Sort by date, name
    The order is `auth` and `cache` | The order is `cache` and `auth`
""")
def test_a_difference_in_meaning_is_never_merged(one: str, other: str) -> None:
    assert "duplicate" not in kinds(one, other) | kinds(other, one)


@pairs("""
    Prices are stored in cents | Prices are stored in cents; never use floats
    Run the linter | Always run the linter
    Integration tests need Docker | Tests need Docker
    In debug mode the cache is off | The cache is off
    Retry requests on a timeout | Retry requests
    Use globals sparingly | Use globals
    Use tabs, except in YAML | Use tabs
    Use tabs. But only in Go. | Use tabs.
    Use tabs. Not in YAML. | Use tabs.
    Use tabs; this is obsolete | Use tabs
    Deploy on Friday if the build is green | Deploy on Friday
    If the build is red, stop, and page the owner | Page the owner
    Use the cache if it is warm; otherwise call the api | Call the api
    Do not use tabs, spaces, and commas | Use commas
    Do not always retry | Do not retry
    It is false that the cache is shared | The cache is shared
    Tests which use the network are slow | Tests are slow
    Stop the worker while the backup runs | Stop the worker
    The flag is ignored since version 3 | The flag is ignored
    The pool should be 10 | The pool is 10
    Do not use tabs because they are short | Do not use tabs because they are long
""")
def test_a_fact_that_says_more_is_not_merged(one: str, other: str) -> None:
    assert "duplicate" not in kinds(one, other)


@pairs("""
    The pool is 10 | The pool is 50
    Pool size: 10 | Pool size: 50
    Uploads time out after 30 s | Uploads time out after 60 s
    Use tabs in Go templates | Do not use tabs in Go templates
    Use npm | Use pnpm
    Use npm to install packages | Use pnpm to install packages
    Use tabs for indentation | Use spaces for indentation
    The default branch is main | The default branch is master
    The server listens on port 5000 | The server listens on port 8000
    We deploy with Python 3.11 | We deploy with Python 3.12
    Logs go in /var/log/app | Logs go in /tmp/app
    Prices are stored in cents | Prices are stored in dollars
    The api calls the worker | The worker calls the api
    Copy from staging to prod | Copy from prod to staging
    Run codegen before the build | Run codegen after the build
    Caching is enabled in production | Caching is disabled in production
    The client is thread-safe | The client is not thread-safe
    The parser accepts comments | The parser rejects comments
    Always squash commits | Never squash commits
    Prefer pathlib, not os.path | Prefer os.path, not pathlib
    DEBUG is True by default | DEBUG is False by default
    load_user returns None for a missing id | load_user does not return None for a missing id
    Failed jobs are retried 3 times | Failed jobs are retried 5 times with a backoff
    Tests need Docker | Tests don't need Docker
""")
def test_a_changed_value_a_denial_or_swapped_roles_conflict(one: str, other: str) -> None:
    assert kinds(one, other) | kinds(other, one) == {"conflict"}


@pairs("""
    Amounts are integer cents | Invoices render as PDF
    Shard 3 is read-only | Shard 4 is read-only
    Worker 1 fact 17 | Worker 2 fact 5
    Worker 1 fact 17 | Worker 1 fact 18
    Fact number 17 about the build | Fact number 18 about the build
    Service 1 listens on port 8001 | Service 2 listens on port 8002
    MAX_ROWS is 10 | MAX_COLUMNS is 50
    The read timeout is 5 s | The write timeout is 10 s
    Use tabs in src/go | Use spaces in src/web
    Use tabs in src/go | Do not use tabs in src/web
    Use tabs in Go | Use tabs in Makefiles
    The pool is 10 in staging | The pool is 50 in production
    The api supports JSON | The api supports XML
    Run lint before a commit | Run tests before a commit
    Run codegen before the build | Run the build after codegen
    Caching is not enabled | Caching is disabled
    res.send sets the ETag header | res.send sets the Vary header
    Use tabs | Do not use spaces
    Use pnpm, not npm | Do not use npm
    Do not use eval | Do not use exec
    The cache is shared | The cache is small
    Retry if the lock is held | Do not retry if the lock is not held
    Retry only on a timeout | Do not retry unless there is a timeout
    The formats are JSON, YAML, TOML | The formats are TOML, YAML, JSON
    Never commit on main | Commit on a branch
""")
def test_facts_that_can_both_hold_do_not_conflict(one: str, other: str) -> None:
    for stored, new in ((one, other), (other, one)):
        for cosine in (NEAR, None):
            assert relate(Claim(stored, "same"), Claim(new, "same"), cosine).kind != "conflict"


@pytest.mark.parametrize(
    ("one", "other", "kind"),
    [
        ("api/**", "web/**", "similar"),
        ("*.go", "*.py", "similar"),
        ("api/**", "api/v1/*.py", "conflict"),
        ("api/**", "*.py", "conflict"),
    ],
)
def test_rules_conflict_only_where_their_files_may_overlap(one: str, other: str, kind: str) -> None:
    stored, new = Claim("Use tabs", paths=(one,)), Claim("Do not use tabs", paths=(other,))
    assert relate(stored, new, NEAR).kind == kind


def test_a_merge_loses_none_of_the_new_facts_files() -> None:
    stored = Claim("Use tabs", paths=("api/**",))
    assert relate(stored, Claim("Use tabs", paths=("api/main.go",)), 1.0).kind == "duplicate"
    assert relate(stored, Claim("Use tabs", paths=("web/**",)), 1.0).kind == "similar"
    assert relate(stored, Claim("Use tabs"), 1.0).kind == "similar"


def test_the_same_lines_let_a_rebuilt_sentence_merge() -> None:
    stored = Claim("A queue of more than 50 jobs raises QueueFull.", places=LINES)
    new = "QueueFull is raised when a queue has more than 50 jobs."
    assert relate(stored, Claim(new, places=LINES), NEAR).kind == "duplicate"
    assert relate(stored, Claim(new), NEAR).kind == "similar"


@pairs("""
    The read timeout is 5 s | The write timeout is 10 s
    The pool is 10 in staging | The pool is 50 in production
    Shard 3 is read-only | Shard 4 is read-only
    Worker 1 fact 17 | Worker 1 fact 18
    Worker 1 fact 17 | Worker 2 fact 5
    Fact number 17 about the build | Fact number 18 about the build
    Use tabs in Go | Use tabs in Makefiles
""")
def test_the_same_lines_may_speak_of_two_things(one: str, other: str) -> None:
    assert kinds(one, other) <= {"similar", "distinct"}


def test_one_changed_word_for_the_same_lines_is_a_conflict() -> None:
    stored, new = "Dotfiles are ignored by the handler", "Dotfiles are served by the handler"
    assert relate(Claim(stored, places=LINES), Claim(new, places=LINES), NEAR).kind == "conflict"
    assert relate(Claim(stored), Claim(new), NEAR).kind == "similar"


def test_no_cosine_merges_other_words() -> None:
    stored, new = Claim("The cache speeds up builds"), Claim("The cache slows down builds")
    assert relate(stored, new, 1.0).kind == "similar"


def test_far_facts_are_distinct() -> None:
    stored, new = Claim("Amounts are integer cents"), Claim("Invoices render as PDF")
    assert relate(stored, new, 0.2) == relate(stored, new, None) == Relation("distinct")


def test_the_reason_quotes_neither_fact() -> None:
    relation = relate(Claim("The pool is 10"), Claim("The pool is 50"), None)
    assert relation == Relation("conflict", "a different value")


def test_long_facts_are_compared_by_the_sentences_that_differ() -> None:
    common = " ".join(f"Step {number} is optional." for number in range(450))
    started = time.process_time()
    assert kinds(f"{common} The pool is 10.", f"{common} The pool is 50.") == {"conflict"}
    assert kinds(common, f"{common} The pool is 50.") == {"similar"}
    assert "duplicate" not in kinds("a." * 5000 + "b", "a." * 5000 + "c")
    assert time.process_time() - started < 2


@pytest.mark.parametrize("odd", ["", " ", "...", "(", "()", "``", "not", "and", "`²` s", "is: ,"])
def test_any_text_can_be_compared(odd: str) -> None:
    assert "duplicate" not in kinds(odd, "The pool is 10") | kinds("The pool is 10", odd)
