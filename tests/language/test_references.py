import pytest

from lorebus.language.references import Reference, references_in


def named(text, kind):
    return [each.text for each in references_in(text) if each.kind == kind]


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("See src/cart.py:12, and (docs/a.md).", ["src/cart.py", "docs/a.md"]),
        (
            "The server lives in `old/`; see the Makefile and .env.example.",
            ["old/", "Makefile", ".env.example"],
        ),
        (
            "Run `python scripts/release.py --dry-run` or ./check.sh.",
            ["scripts/release.py", "./check.sh"],
        ),
        ("Tests match `tests/unit/**/*.py` and `web/<page>/index.ts`.", ["tests/unit/", "web/"]),
        ("详见src/cart.py文件和`docs/规范.md`。", ["src/cart.py", "docs/规范.md"]),
        ("Edit `app/(shop)/[id]/page.tsx`.", ["app/(shop)/[id]/page.tsx"]),
        ("See https://example.com/src/a.py, ~/.config/a.toml and ../other/a.py.", []),
    ],
)
def test_paths(text, paths):
    assert named(text, "path") == paths


@pytest.mark.parametrize(
    ("text", "identifiers"),
    [
        (
            "Override Server.install_handlers, e.g. for MAX_ITEMS.",
            ["Server.install_handlers", "MAX_ITEMS"],
        ),
        ("The Cart class calls total() and then useCart.", ["Cart", "total", "useCart"]),
        ("Lint with `ruff`, and pass `--dry-run`.", ["ruff", "--dry-run"]),
        ("Call `charge(order, retry_limit=3)`.", ["charge", "retry_limit"]),
        ("NEVER name a test `test_*` or `Mock{Name}Client` in plain well-known words.", []),
    ],
)
def test_identifiers(text, identifiers):
    assert named(text, "identifier") == identifiers


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("Run make docs before you push, to make them fresh.", ["make docs"]),
        ("`make -j4 lint test V=1 && just deploy prod`", ["make lint", "make test", "just deploy"]),
        ('```py\n"""Use it to make sure of docs."""\n```', []),
        ("`npm run build:web`, `npm test`, `npm install`", ["npm run build:web", "npm test"]),
        ("`pnpm -F web dev`; `pnpm -F web... lint`", ["pnpm --filter web dev", "pnpm lint"]),
        ("`yarn workspace api lint`, `yarn ci`, `npm ci`", ["yarn workspace api lint", "yarn ci"]),
        ("`bun run check`, `bun test`, `bun run src/a.ts`", ["bun run check"]),
        (
            "`uv run --with rich shop`, `hatch run types:check`",
            ["uv run shop", "hatch run types:check"],
        ),
        (
            "`tox -e py312,lint -- -x` or `nox -s docs`",
            ["tox -e py312", "tox -e lint", "nox -s docs"],
        ),
        ("```sh\nmake docs  # make html\nshop serve\n```", ["make docs", "make html", "shop"]),
    ],
)
def test_commands(text, commands):
    assert named(text, "command") == commands


def test_an_identifier_is_placed_in_the_files_of_its_own_sentence():
    found = references_in("MAX_ITEMS is in src/cart.py. Never read TAX_RATE.")
    assert [each.within for each in found if each.kind == "identifier"] == [("src/cart.py",), ()]


def test_a_path_starts_at_the_folder_of_its_text_or_at_the_root():
    (found,) = references_in("See `ui/a.css`.", "web")
    assert found == Reference("path", "ui/a.css", "ui/a.css", within=("web/ui/a.css", "ui/a.css"))
