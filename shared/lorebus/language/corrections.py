"""Whether the reason and the subject of a fact still fit it after a correction."""

from lorebus.language.words import stems, words


def names_what_was_dropped(text: str, old_fact: str, fact: str) -> bool:
    """Whether the text has a word or a value that the correction took out of the fact."""
    kept = stems(fact)
    terms = {term for word in words(text) for term in (word.whole, *word.parts)}
    dropped = (
        w for w in words(old_fact) if not (w.common or kept.issuperset(w.parts or [w.whole]))
    )
    return any(w.whole in terms or terms.issuperset(w.parts or [w.whole]) for w in dropped)


def reason_fits(reason: str, old_fact: str, fact: str) -> bool:
    """Whether the old reason may stay with the corrected fact.

    Words cannot show that a reason holds for another fact, so it has to be the same one: with other
    numbers, which the reason does not name, or with more said at its end.
    """
    old, new = _without_numbers(old_fact), _without_numbers(fact)
    return new[: len(old)] == old and not names_what_was_dropped(reason, old_fact, fact)


def _without_numbers(text: str) -> list[str]:
    return ["" if any(map(str.isdigit, word.whole)) else word.whole for word in words(text)]
