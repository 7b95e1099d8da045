"""Find a fact that has two things the other way round from the cited lines."""

from collections.abc import Sequence

from lorebus.meaning.grounding.cues import CONTRASTS, RANKS
from lorebus.meaning.grounding.exhibit import is_comment
from lorebus.meaning.grounding.statement import NEGATIONS, Statement, word_set
from lorebus.meaning.tokens import stems
from lorebus.patterns import pattern

# A shorter stem turns up inside unrelated words.
MIN_JOINED_STEM_CHARS = 5
MIN_MERGES = 2

_WINS = pattern(
    r"([^,;:]+?) (?:overrides?|beats?|wins? over|(?:takes?|has|have) pr\w+ over) ([^,;:]+)"
)
_PREFERS = pattern(r"\bprefers ([^,;:]+?) (?:to|over) ([^,;:]+)")
_WINNER_NOTED = pattern(r"([^.,;]+) (?:takes? (?:precedence|priority)|wins?)(?:\.|$)")
_FIRST_WINS = pattern(
    r"\bif [\w.]+ is None:|\bif (?:not [\w.]+:|\(![\w.]+\))|\bif\b.*(?:\n\s*| )return \w"
)
_LAST_WINS = pattern(r"\b(?:merge|update|assign)\(|\|=")
_VAGUE = stems("value variable name same given passed set one any setting")
_CONTRAST = pattern(r"([\w.]+)(?: (\w+))?\W?,? (?:not|rather than|instead of) \W?([\w.]+)")
_FORWARDS = pattern(r"\bin (?:the order|(?:registration|insertion|definition) order)")
_BACKWARDS = word_set("reverse reversed backwards opposite last but while whereas")
_LOOP = pattern(r"\bfor\b.* (?:in|of) (.+)")


def wrong_order(statement: Statement, lines: Sequence[str]) -> str | None:
    if _swaps_contrast(statement, lines):
        return "it that way round"
    if statement.words & NEGATIONS:
        return None
    if statement.words & RANKS and _swaps_precedence(statement, lines):
        return "that precedence"
    return (
        "that order" if "order" in statement.words and _runs_backwards(statement, lines) else None
    )


def _swaps_contrast(statement: Statement, lines: Sequence[str]) -> bool:
    """The fact says "A, not B", and a comment or message "B, not A"."""
    if statement.words.isdisjoint(CONTRASTS):
        return False
    said, shown = _contrasts(statement.text), _contrasts("\n".join(lines))
    return not said & shown and any((other, one) in shown for one, other in said)


def _contrasts(text: str) -> set[tuple[str, str]]:
    found = _CONTRAST.findall(text.lower())
    return {(one, other.rstrip(".")) for *ones, other in found for one in ones if one}


def _runs_backwards(statement: Statement, lines: Sequence[str]) -> bool:
    if statement.words & _BACKWARDS or not _FORWARDS.search(statement.asserted):
        return False
    loops = [loop[1] for loop in map(_LOOP.search, lines) if loop]
    overlaps = [len(stems(loop) & stems(statement.text)) for loop in loops]
    best = [loop for loop, n in zip(loops, overlaps, strict=True) if n and n == max(overlaps)]
    return bool(best) and all("reversed(" in loop or ".reverse()" in loop for loop in best)


def _swaps_precedence(statement: Statement, lines: Sequence[str]) -> bool:
    ranked = _WINS.search(statement.asserted) or _PREFERS.search(statement.asserted)
    if not ranked:
        return False
    one, other = stems(ranked[1]) - _VAGUE, stems(ranked[2]) - _VAGUE
    winner, loser = one - other, other - one
    for line in filter(is_comment, lines):
        if noted := _WINNER_NOTED.search(line):
            return bool(stems(noted[1]) & loser) and not stems(noted[1]) & winner
    return _loses_in_code(winner, loser, lines)


def _loses_in_code(winner: set[str], loser: set[str], lines: Sequence[str]) -> bool:
    """In a chain of fallbacks the first source wins, and in a pile of merges the last."""
    code = ["" if is_comment(line) else line for line in lines]
    merges = [index for index, line in enumerate(code) if _LAST_WINS.search(line)]
    if not merges:
        span = _from_to(loser, winner, lines)
        return bool(_FIRST_WINS.search("\n".join(code[index] for index in span)))
    if len(merges) < MIN_MERGES or _FIRST_WINS.search("\n".join(code)):
        return False
    # The line above a merge often says what is merged.
    return bool(_from_to(winner, loser, lines[max(merges[0] - 1, 0) : merges[-1] + 1]))


def _from_to(one: set[str], other: set[str], lines: Sequence[str]) -> range:
    """The lines from one source to the other; empty unless they come in that order."""
    first, second = _place(one, other, lines), _place(other, one, lines)
    if first is None or second is None or first >= second:
        return range(0)
    return range(first, second + 1)


def _place(source: set[str], rival: set[str], lines: Sequence[str]) -> int | None:
    """The first of the lines that speak most clearly of one source and not of the other."""
    # A signature lists the sources in any order.
    held = [set() if _is_signature(line) else _held(source | rival, line) for line in lines]
    counts = {stem: sum(stem in each for each in held) for stem in source | rival}
    scores = [sum((1 if s in source else -1) / counts[s] for s in sorted(each)) for each in held]
    return scores.index(max(scores)) if max(scores) > 0 else None


def _held(wanted: set[str], line: str) -> set[str]:
    joined = {
        stem for stem in wanted if len(stem) >= MIN_JOINED_STEM_CHARS and stem in line.lower()
    }
    return wanted & stems(line) | joined


def _is_signature(line: str) -> bool:
    return not {"def", "function", "func", "fn"}.isdisjoint(line.replace("(", " ").split())
