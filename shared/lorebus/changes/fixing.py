"""Write a review's suggestions into the working tree, and change no other byte."""

import codecs

from lorebus.changes.change import Change, lines_of
from lorebus.results import Finding
from lorebus.saving import rewrite

_WIDE = ((codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"))


def apply_suggestion(change: Change, finding: Finding) -> bool:
    """Return whether it was applied. A line that is not as it was reviewed is left alone."""
    reviewed = lines_of(change.after, finding.path)[finding.line - 1 : finding.line]
    path = (change.root / finding.path).resolve()
    if finding.suggestion is None or not reviewed or not path.is_relative_to(change.root):
        return False
    try:
        data = path.read_bytes()
        fixed = _with_line(data, finding.line, reviewed[0], finding.suggestion)
        if fixed is not None:
            rewrite(path, fixed)
    except (OSError, UnicodeError):
        return False
    return fixed is not None


def _with_line(data: bytes, number: int, old: str, new: str) -> bytes | None:
    wide = [encoding for mark, encoding in _WIDE if data.startswith(mark)]
    for encoding in wide or ("utf-8", "latin-1"):
        errors = "surrogatepass" if wide else "surrogateescape"
        lines = data.decode(encoding, errors).split("\n")
        if number <= len(lines) and lines[number - 1].lstrip("\ufeff").removesuffix("\r") == old:
            lines[number - 1] = lines[number - 1].replace(old, new, 1)
            return "\n".join(lines).encode(encoding, errors)
    return None
