"""What is kept of cited code, so that it can be recognised later without git history.

Anchors stay in the log forever, so the meaning of each field, and the way that each hash is
worked out, is fixed for a `version`. Only `text`, `words` and a `Value` hold anything readable.
They are taken from the cited lines, and never from one that holds a secret.

In version 2, each hash of other lines is made from their masks, which leave out values. Version 1
hashed those lines as they stood, and kept a few of their words. It is still read.
"""

import re
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

ANCHOR_VERSION = 2
# With a size of 0, no file has this checksum. Readers of version 1 compare both before the version.
NO_CHECKSUM = 1
TRIMMED_NAME_BITS = 0xF
# What stands in `Anchor.text` for a cited line that is not shown.
HIDDEN = "[a line that holds a secret]"

Count = Annotated[int, Meta(ge=0, le=2**53)]
Hash = Annotated[int, Meta(ge=0, le=2**32 - 1)]
Hashes = Annotated[tuple[Hash, ...], Meta(max_length=256)]
Short = Annotated[str, Meta(max_length=256)]


class Shape(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The cited code without its comments; or the comments, where nothing else was cited."""

    of_comments: bool = False
    # Its words in order, which no formatter changes. The first of `Anchor.words` is the pivot.
    word_count: Count = 0
    word_hash: Hash = 0
    pivot: Count = 0
    # Its lines that are not blank, and which of them has the first word.
    rows: Count = 0
    first_word_row: Count = 0
    # Its tokens as they stood, and with all that a formatter may add or drop taken out.
    exact: Short = ""
    loose: Short = ""
    # How many loose tokens precede the first word, and follow the last.
    lead: Count = 0
    trail: Count = 0
    # The loose tokens on either side, nearest first: a formatter may join them to these lines.
    left: Hashes = ()
    right: Hashes = ()
    # How its statements nest, in a language where indentation has meaning.
    nesting: Hash = 0


class Remarks(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The comments among the cited code. Sizes are characters, markers and spaces aside."""

    whole: Hash = 0
    above: Count = 0
    below: Count = 0
    each: Annotated[tuple[tuple[Count, Hash], ...], Meta(max_length=256)] = ()


class Context(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The neighbouring lines, nearest first, and the enclosing definitions."""

    before: Hashes = ()
    after: Hashes = ()
    # A short and a long run of the words of code on each side.
    words_before: Hashes = ()
    words_after: Hashes = ()
    # The innermost, the outermost, and the outermost two: wrapping adds and drops inner ones.
    scopes: Hashes = ()


class Twins(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The other copies that there were, so that none of them is later taken for the cited one.

    A likeness is a set of bits, one for each part of the context that a copy shared.
    """

    here: Count = 0
    earlier: Count = 0
    likeness_here: Hashes = ()
    crowded_here: bool = False
    files: Hashes = ()
    likeness_elsewhere: Hashes = ()
    crowded_elsewhere: bool = False
    # Whether one of those files had the name of the cited one.
    has_namesake: bool = False


class Home(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The named scopes around cited lines, outermost first."""

    names: Hashes = ()
    # How many scopes of the file went by these names.
    namesakes: Count = 0


class Origin(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The file that lines were cited from, to know it under another name once they are edited."""

    # As in the anchor of a whole file.
    words: Annotated[str, Meta(max_length=2_000)] = ""
    word_hashes: Hashes = ()
    size: Count = 0
    checksum: Hash = 0
    sketch: Hashes = ()
    twins: Twins = Twins()


class Value(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The value that the places of a sync memory shared, which may change if it does in all."""

    text: Short = ""
    # Each says what sort of value follows which tokens.
    templates: Annotated[tuple[tuple[Short, Short], ...], Meta(max_length=16)] = ()
    # Which of the values that the templates pick from the cited lines were the shared one.
    slots: Annotated[tuple[Count, ...], Meta(max_length=256)] = ()
    others: Hash = 0


class Anchor(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Cited lines have a `shape`, a folder has `names`, and a whole file has neither."""

    version: Count = 1
    # Whether it was of version 1, and has been through `without_uncited`.
    trimmed: bool = False
    # Of the bytes of the file in version 1, and of a binary file. Otherwise of its masks, and for
    # cited lines only if they have twins in it.
    size: Count = 0
    checksum: Hash = 0
    # For people; long text is cut.
    text: Annotated[str, Meta(max_length=16_000)] = ""
    # What to search for, in lower case, with spaces between.
    words: Annotated[str, Meta(max_length=2_000)] = ""
    # For a whole file, the hashes of some of its names instead.
    word_hashes: Hashes = ()
    # Whether a short secret on the cited lines was replaced before they were hashed.
    conceals: bool = False
    twins: Twins = Twins()

    shape: Shape | None = None
    remarks: Remarks = Remarks()
    context: Context = Context()
    home: Home = Home()
    origin: Origin = Origin()
    value: Value | None = None
    # The words of each of the first lines, to find what an edit left of them. Of a whole file,
    # only if it is tiny: the tokens of each line, and those of all its lines without layout.
    line_hashes: Hashes = ()
    token_hash: Hash = 0
    blank_above: Count = 0
    blank_below: Count = 0
    # What was already so at capture, and is therefore no news.
    later_assignments: Count = 0
    disabled: bool = False
    in_conflict: bool = False
    continued: bool = False

    # A sample of the pairs of words in a whole file, or in one file of a folder.
    sketch: Hashes = ()
    names: Hashes = ()

    @property
    def is_masked(self) -> bool:
        return self.version > 1 and not self.trimmed


def uncited_words(anchor: Anchor | None) -> tuple[str, ...]:
    """Return the words that an anchor of version 1 holds from outside the lines that it shows."""
    if anchor is None:
        return ()
    kept = f"{anchor.origin.words} {'' if anchor.shape else anchor.words}".split()
    cited = re.split(r"[^\w\x80-\U0010ffff]+|\s+", anchor.text.lower())
    return tuple(word for word in dict.fromkeys(kept) if word.lower() not in cited)


def without_uncited(anchor: Anchor) -> Anchor:
    """Return an anchor of version 1 without its words and hashes of other lines.

    It needs no checkout. What is left knows the cited lines as well as before, and their
    surroundings hardly at all. If a cited line holds a secret, its hashes go too, and the citation
    must be made anew.
    """
    if anchor.version != 1:
        return anchor
    bare = Anchor(version=ANCHOR_VERSION, trimmed=True, checksum=NO_CHECKSUM, text=anchor.text)
    if HIDDEN in anchor.text:
        return replace(bare, conceals=True)
    names = tuple(name & TRIMMED_NAME_BITS for name in anchor.home.names)
    return replace(
        anchor,
        version=bare.version,
        trimmed=True,
        size=0,
        checksum=NO_CHECKSUM,
        words=anchor.words if anchor.shape else "",
        shape=anchor.shape and replace(anchor.shape, left=(), right=()),
        context=Context(),
        home=replace(anchor.home, names=names),
        origin=Origin(),
        sketch=(),
    )
