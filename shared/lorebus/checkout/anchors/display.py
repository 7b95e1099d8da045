"""Lines as people may see them: nothing of a line that holds a secret, and never too much."""

from lorebus.checkout.anchors.source import Source, Span
from lorebus.domain.anchor import HIDDEN
from lorebus.domain.citation import Citation
from lorebus.language.secrets import mask_secrets

MAX_SHOWN_LINES = 40
MAX_SHOWN_LINE_CHARS = 200
MAX_SHOWN_BYTES = 2_400
# A secret may begin in the part of a line that is shown, and be recognised only further on.
SCANNED_LINE_CHARS = 4_000
MAX_KEY_LINES = 120

_CONTROLS = dict.fromkeys(set(range(32)) - {9} | {127}, " ")


def cited_text(citation: Citation) -> str:
    """The lines as they were captured."""
    if citation.anchor is None:
        return ""
    # Another program may have written the anchor.
    lines = mask_secrets(citation.anchor.text).split("\n")
    return "\n".join(line.translate(_CONTROLS) for line in lines)


def open_lines(source: Source, span: Span) -> dict[int, str]:
    """The first lines of a span by row, cut to size, without those that hold a secret."""
    span = Span(span.first, min(span.last, span.first + MAX_SHOWN_LINES - 1))
    window = [source.lines[row][:SCANNED_LINE_CHARS] for row in _scanned(source, span).rows]
    untouched = set(mask_secrets("\n".join(window)).split("\n"))
    return {
        row: source.lines[row][:MAX_SHOWN_LINE_CHARS]
        for row in span.rows
        if source.lines[row][:SCANNED_LINE_CHARS] in untouched
    }


def shown(source: Source, span: Span, lines: dict[int, str] | None = None) -> str:
    lines = open_lines(source, span) if lines is None else lines
    kept: list[str] = []
    size = 0
    for row in span.rows[:MAX_SHOWN_LINES]:
        line = lines.get(row, HIDDEN).translate(_CONTROLS)
        is_cut = row in lines and len(source.lines[row]) > MAX_SHOWN_LINE_CHARS
        size += len(line.encode())
        if size > MAX_SHOWN_BYTES:
            break
        kept.append(line + "…" * is_cut)
    left_out = len(span.rows) - len(kept)
    return "\n".join([*kept, f"… and {left_out} more"] if left_out else kept)


def _scanned(source: Source, span: Span) -> Span:
    """A value may follow its name on the next line, and a private key runs for many lines."""
    first, last = span.first - 2, span.last + 2
    for row in range(span.last, max(-1, span.first - MAX_KEY_LINES), -1):
        if "PRIVATE KEY" in source.lines[row][:SCANNED_LINE_CHARS]:
            first, last = min(first, row), span.last + MAX_KEY_LINES
    return source.clamp(first, last)
