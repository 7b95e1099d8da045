"""How paths and line numbers are spelt: how surely a word names a file, and which lines follow."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cache

from lorebus.base.text import pattern
from lorebus.errors import Refused

MAX_LINE_NUMBER = 10_000_000
_MAX_DIGITS = 20

_COLUMN = r"(?:[:C][0-9]++)?"
_DASH = r"(?:[-–—−‑~]|\.\.\.?| ?[-–—] ?(?=L?[0-9]++(?! ?+\w))| (?:to|through|thru) )"
_RANGE = rf"L?([0-9]++){_COLUMN}(?:{_DASH}L?([0-9]++){_COLUMN})?"
_FIRST_AND_LAST = pattern(_RANGE, re.IGNORECASE)
RANGE = _RANGE.replace("([0-9]", "(?:[0-9]")

# In `a.py:1, 404.html` and `a.py:1, 3 tests fail`, the number after the comma is no line.
ENDS_HERE = (
    r"(?=\.?[ \t]*+(?:$|[\r\n,;，、；。()\[\]`\"'”’*】|])|\. |:\s| [-–—] | (?:and|&|of|in|from) )"
)
RANGES = rf"{RANGE}(?:(?:,? and | & |[,，、] ?+)[:#]?{RANGE}{ENDS_HERE})*+"
WORDED = (
    rf"(?:(?:lines?|ln\.?|ll?\.)[ \t]*+[:#=]?[ \t]*+|(?=(?-i:L)[0-9]++(?:-L?[0-9]|{ENDS_HERE})))"
)

# What may touch the end of a path. Compilers write `(line,column)`.
SUFFIX = pattern(
    r"[`\"'”’*]{0,3}(?:"
    rf"(?:[:：](?:lines? ?)?|[:：] (?={RANGE}{ENDS_HERE})"
    rf"|(?:#(?:lines?-?)?|[†@](?=L))(?={RANGE}(?![\w-])))"
    rf"(?P<plain>-?{RANGES})(?!\w*+[/\\])"
    r"|\((?P<compiler>[0-9]++)(?:, ?[0-9]++){0,3}\)"
    rf"| ?[(\[](?P<bracketed>(?=[0-9]++[-–—]){RANGES})[)\]]"
    r")",
    re.IGNORECASE,
)


class Spelling(IntEnum):
    WORD = 0  # `tests`, `db.example.com`, `CI/CD`: a path only if the checkout holds it.
    DOUBTFUL = 1  # `src/billing`, `console.log`, `Makefile`: a path where it stands alone.
    PATH = 2  # `src/tax.py`, `tax.py`, `src/billing/`: a path in a sentence too.


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Extensions that seldom end anything but a file's name; `log`, `env` and `c` end code as well.
_EXTENSIONS = _words("""
    adoc astro bash bat bazel bzl cfg cjs clj cljs cmake cpp cs csproj css csv cts cxx dart ejs
    elm erb erl ex exs fs gemspec go gql gradle graphql groovy hbs hcl hpp hs htm html ini ipynb
    java jinja jl js json jsonc jsonl jsx kt kts lua md mdc mdx mjs mk mts nim nix php plist
    prisma proto ps1 py pyi pyx rb rs rst sass scala scss sh sln sol sql svelte svg swift tf
    tfvars toml ts tsv tsx txt vue xml yaml yml zig zsh
""")
_DOMAINS = _words("""
    ai app au biz br ca cloud cn co com corp de dev edu eu example fr gov info internal invalid
    io jp lan local localhost me net nl org ru svc tech test tv uk us xyz
""")
_BARE_NAMES = _words("""
    brewfile caddyfile changelog codeowners containerfile contributing dockerfile gemfile
    gnumakefile jenkinsfile justfile license makefile pipfile podfile procfile rakefile readme
    tiltfile vagrantfile
""")
_PRODUCT = pattern(
    r"(?:node|next|nuxt|vue|react|angular|express|nest|three|d3|chart|ember|backbone|alpine|solid"
    r"|moment|day|p5|pdf)\.js|docs\.rs(?:/.*+)?",
    re.IGNORECASE,
)
_DOTFILE = pattern(r"\.[a-z][\w.-]++", re.IGNORECASE)
_MEMBER = pattern(
    r"(?:self|this|req|res|resp|request|response|ctx|process|os|sys)\.[\w.]++", re.IGNORECASE
)
_PAIR = pattern(
    r"(?-i:[A-Z0-9]{1,5}(?:/[A-Z0-9.]{1,5})++)|[0-9/.-]++|and/or|either/or|yes/no|on/off|w/o?"
    r"|true/false|read/write|n/a|(?:origin|upstream|refs)/[^.]++|@[\w-]++/[\w-]++",
    re.IGNORECASE,
)


def spelling_of(word: str) -> Spelling:
    word = word.replace("\\", "/")
    if "/" not in word:
        return _spelling_of_name(word)
    if word.startswith(("./", "../")):
        return Spelling.PATH
    if _is_host(word.partition("/")[0]) or _PAIR.fullmatch(word) or _is_product(word):
        return Spelling.WORD
    if not word.strip("/") or all(map(_is_product, word.split("/"))):
        return Spelling.WORD
    if word.startswith("/"):  # In a sentence, `/api/users/` is a route.
        return Spelling.PATH if _extension(word) in _EXTENSIONS else Spelling.DOUBTFUL
    return Spelling.PATH if word.endswith("/") or has_extension(word) else Spelling.DOUBTFUL


def has_extension(word: str) -> bool:
    return bool(_extension(word))


def has_slash(word: str) -> bool:
    return "/" in word or "\\" in word


def is_bare_file_name(word: str) -> bool:
    """Whether this is a name such as `Makefile`, spelt as such files are."""
    return word[:1].isupper() and word.lower().partition(".")[0] in _BARE_NAMES


def may_have_lines(word: str) -> bool:
    """Whether `word:12` cites a line, and is no host with a port or image with a tag."""
    if spelling_of(word) > Spelling.WORD:
        return True
    return _extension(word) in _EXTENSIONS and not has_slash(word)


def _spelling_of_name(name: str) -> Spelling:
    extension = _extension(name)
    if is_bare_file_name(name) or _is_mistyped_bare_name(name):
        return Spelling.DOUBTFUL
    if _DOTFILE.fullmatch(name) and name != ".NET":
        return Spelling.WORD if name[1:] in _EXTENSIONS else Spelling.DOUBTFUL
    if not extension or _is_host(name) or name.startswith("-"):
        return Spelling.WORD
    if extension in _EXTENSIONS:
        if _is_product(name):
            return Spelling.WORD
        return Spelling.DOUBTFUL if _MEMBER.fullmatch(name) else Spelling.PATH
    is_member = len(extension) > 1 and not name.rpartition(".")[2].islower()
    return Spelling.WORD if is_member or name.lower() in ("e.g", "i.e") else Spelling.DOUBTFUL


def _extension(word: str) -> str:
    stem, _, extension = word.rpartition(".")
    is_plain = extension.isascii() and extension.isalnum() and extension[:1].isalpha()
    return extension.lower() if stem and is_plain and len(extension) <= 10 else ""


def _is_host(name: str) -> bool:
    return _extension(name) in _DOMAINS and not name.startswith(".")


def _is_product(name: str) -> bool:
    return _PRODUCT.fullmatch(name) is not None


def _is_mistyped_bare_name(name: str) -> bool:
    if not 7 <= len(name) <= 14 or not name[0].isupper():
        return False
    return not _with_one_letter_less(name.lower()).isdisjoint(_near_bare_names())


@cache
def _near_bare_names() -> frozenset[str]:
    names = [name for name in _BARE_NAMES if name.endswith("file") and len(name) > 7]
    return frozenset(near for name in names for near in _with_one_letter_less(name))


def _with_one_letter_less(name: str) -> set[str]:
    return {name[:cut] + name[cut + 1 :] for cut in range(len(name) + 1)}


def read_ranges(text: str, path: str) -> Iterator[tuple[int, int]]:
    """Yield first and last line of each range in `text`. Columns are ignored."""
    if text.startswith("-"):
        raise _no_such_line(text, path)
    for first, last in _FIRST_AND_LAST.findall(text):
        start, end = _line(first, path), _line(last or first, path)
        yield min(start, end), max(start, end)


def _line(digits: str, path: str) -> int:
    # The length comes first because Python refuses to convert thousands of digits.
    if len(digits) > _MAX_DIGITS or not 1 <= int(digits) <= MAX_LINE_NUMBER:
        raise _no_such_line(digits, path)
    return int(digits)


def _no_such_line(text: str, path: str) -> Refused:
    shown = text if len(text) <= _MAX_DIGITS else f"{text[:_MAX_DIGITS]}…"
    return Refused(
        f"{path} has no line {shown}: lines count from 1, up to {MAX_LINE_NUMBER:,}.\n"
        "Give the lines that show the fact, or none to cite the whole file."
    )
