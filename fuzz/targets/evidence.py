"""What names code: citations, remotes, diffs and globs. And the secret masker."""

import re

import msgspec

from fuzz.target import Target, as_bytes, fixture_rows, tokens
from lorebus.checkout.citations import parse_citations
from lorebus.checkout.remotes import normalise_remote
from lorebus.domain.citation import Place
from lorebus.features.review.learning.patches import read_patch
from lorebus.language.globs import covers
from lorebus.language.secrets import find_secret, mask_secrets

_PATHS = ("src/tax.py", "src/cart.ts", "docs/Release Notes.md", "a/Makefile", "b/Makefile")
_PASSWORD = "hunter2"
# Escapes and a server's prefixes are taken off once, so only other names can stay as they are.
_PLAIN_NAME = re.compile(r"[\w-]+(\.[\w-]+)+(/(?!v3/|scm/|defaultcollection)[\w-]+)+", re.ASCII)


class _Checkout:
    def has_entry(self, path: str) -> bool:
        _assert_inside(path)
        return any(f"{known}/".startswith(f"{path}/") for known in _PATHS)

    def ending_with(self, suffix: str) -> list[str]:
        return [known for known in _PATHS if known.endswith(f"/{suffix}")]


def _assert_inside(path: str) -> None:
    assert {"", ".", ".."}.isdisjoint(path.split("/")), "a path leaves the checkout"


def citations(text: str) -> None:
    for subfolder in ("", "src"):
        places, _ = parse_citations(
            text,
            root="/code/shop",
            repo="github.com/acme/shop",
            files=_Checkout(),
            subfolder=subfolder,
        )
        for place in places:
            _assert_inside(place.path)
            assert msgspec.json.decode(msgspec.json.encode(place), type=Place) == place
            assert (place.start or 0) <= (place.end or 0)


def remotes(text: str) -> None:
    name = normalise_remote(text)
    if _PLAIN_NAME.fullmatch(name):
        assert normalise_remote(name) == name, "a name changes when it is given again"
    # A password with both an `@` and a `/` in it cannot be told from a host and a path.
    secret = text.replace("/", "") if "@" in text else text
    for scheme in ("https", "ssh", "persistent-https::https"):
        name = normalise_remote(f"{scheme}://pat:{_PASSWORD}{secret}{_PASSWORD}@example.com/a/b")
        assert _PASSWORD not in name.lower(), "a password is in the name"


def diffs(text: str) -> None:
    for edit in read_patch(as_bytes(text)).edits:
        assert edit.old != edit.new


def globs(text: str) -> None:
    covers(text[:1024], "src/billing/[id]/invoice.test.ts")


def secrets(text: str) -> None:
    masked = mask_secrets(text)
    assert masked.count("\n") == text.count("\n"), "a line has moved"
    assert find_secret(text) or masked == text


_DIFF = """\
diff --git a/old.py b/new.py
rename from old.py
rename to new.py
--- a/old.py
+++ b/new.py
@@ -1,2 +1,2 @@ def f():
-VERSION = "1.2.3"
-name = 'cart'
+VERSION = "1.2.4"
+name = 'basket'
diff --git "a/caf\\303\\251.yml" "b/caf\\303\\251.yml"
--- "a/caf\\303\\251.yml"
+++ "b/caf\\303\\251.yml"\t
@@ -3 +3 @@
-image: alpine
\\ No newline at end of file
+image: debian
"""
_RANDOM = "q7Zk2Vw9Lr4Xn8Tb1Hs6Md3Pc5Jf0GyAeUoI"

TARGETS = {
    "citations": Target(
        citations,
        [row["input"] for row in fixture_rows("checkout/cases/citations.jsonl")],
        tokens(
            ": :1 #L L1 - , ; ( ) [ ] { } ]( ` ``` ' * ** @ ../ .. ./ ~/ C: // %2e%2e/ %00 a/ b/ "
            "src/ tax.py /code/shop/ https://github.com/acme/shop/blob/main/ file:// 【F: † 】 "
            'user: 1:2: :: “ ” < > www. {"path": \\ud800',
            *(" and ", " lines ", " of ", "- ", ", "),
        ),
    ),
    "remotes": Target(
        remotes,
        [
            address
            for row in fixture_rows("checkout/cases/remotes.jsonl")
            for address in row.get("same") or row["different"]
        ],
        tokens(": :: :// @ ? # [ ] ~ % %2F %40 .git /.git .. :22 :7999 scm/ _git/ v3/ file:// C:"),
    ),
    "diffs": Target(
        diffs,
        [_DIFF],
        tokens("@@ + , = ' \\x \\u \\N \\777 v1. 9", "\n+", "\n-", "\n+++ ", "\ndiff --git "),
    ),
    "globs": Target(
        globs,
        ["src/**/*.{ts,tsx}", "**/[id]/*", "*.py", "./src/{a,{b,c}}/[!x]?.ts"],
        tokens("* ** **/ ? [ ] [! [^ { } , {a,b} {,} && z-a"),
    ),
    "secrets": Target(
        secrets,
        [
            f"token = 'ghp_{_RANDOM}'",
            f"Authorization: Bearer {_RANDOM}",
            f"postgres://app:{_RANDOM}@db.internal/shop",
            f"curl -u app:{_RANDOM} x; mysql -p{_RANDOM}",
            f'Server=db;Uid=app;Password={_RANDOM};\n"api_key": "{_RANDOM}"',
            f"-----BEGIN {'PRIVATE'} KEY-----\n{_RANDOM * 2}\n-----END PRIVATE KEY-----",
        ],
        tokens("password secret key token = : ; @ :// ${ {{ ' _ eyJ sk- ----- host=", "curl "),
    ),
}
