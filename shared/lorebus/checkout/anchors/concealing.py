"""Take a short secret out of a cited line before the line is hashed, or it could be guessed."""

from lorebus.checkout.anchors.hashing import short_hash
from lorebus.checkout.anchors.source import Source, Span
from lorebus.language.secrets import MASK, mask_secrets

# From this length on, a secret is hashed with its line: nobody can try all the values.
LONG_SECRET_CHARS = 20
# A shorter one becomes one of these, so one guess in sixteen fits.
_STAND_INS = tuple(f"secret{letter}" for letter in "abcdefghijklmnop")
# A value may follow its name on the next line.
_MARGIN_ROWS = 2


def has_short_secret(source: Source, span: Span) -> bool:
    wide = source.clamp(span.first - _MARGIN_ROWS, span.last + _MARGIN_ROWS)
    lines = _without_secrets(source.lines[wide.first : wide.last + 1])
    return any(lines[row - wide.first] != source.lines[row] for row in span.rows)


def concealed(source: Source) -> Source:
    if concealed not in source.variants:
        text = "\n".join(_without_secrets(source.lines)) + "\n"
        source.variants[concealed] = source.with_text(text)
    return source.variants[concealed]


def _without_secrets(lines: list[str]) -> list[str]:
    masked = mask_secrets("\n".join(lines)).split("\n")
    return [
        line if line == safe else _line(line, safe)
        for line, safe in zip(lines, masked, strict=True)
    ]


def _line(line: str, masked: str) -> str:
    parts = masked.split(MASK)
    secret = line[len(parts[0]) : len(line) - len(parts[-1])]
    if len(parts) == 2 and len(secret) >= LONG_SECRET_CHARS:
        return line
    return _STAND_INS[short_hash(secret) % len(_STAND_INS)].join(parts)
