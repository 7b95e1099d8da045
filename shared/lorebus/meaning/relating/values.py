"""Whether two facts give one thing two values."""

from lorebus.meaning.relating import english
from lorebus.meaning.relating.clauses import Term
from lorebus.meaning.relating.pairing import Pair, is_label, labels_among, verb_of


def changed_value(pair: Pair) -> bool:
    for old, new in pair.substitutions:
        if old.negated or new.negated or not _are_values(pair, old, new):
            continue
        if old.conditional and any(a.negated != b.negated for a, b in pair.shared):
            continue
        if pair.same_lines or _all_else_agrees(pair, old, new):
            return True
    return False


def _are_values(pair: Pair, old: Term, new: Term) -> bool:
    if pair.same_lines and old.kind == new.kind != "word":
        return True
    if is_label(pair.one, old) or is_label(pair.other, new) or "verb" in (old.role, new.role):
        return False
    if old.kind == "number":
        return True
    verb = verb_of(pair.one, old)
    if old.kind == new.kind == "name":
        return verb is None or verb.key not in english.LISTING_VERBS or old.link == "to"
    placed = verb is not None and verb.key in english.PLACING_VERBS and old.link == "in"
    chosen = verb is None or verb.key in english.CHOOSING_VERBS or old.link == "as" or placed
    alone = len(pair.only_one) == len(pair.only_other) == 1
    return alone and old.link == new.link and (chosen or pair.same_lines)


def _all_else_agrees(pair: Pair, old: Term, new: Term) -> bool:
    """Two differences are two things with a value each."""
    rest = [
        [term for term in terms if term.clause == value.clause and term is not value]
        for terms, value in ((pair.only_one, old), (pair.only_other, new))
    ]
    if labels_among(pair.one, rest[0]) or labels_among(pair.other, rest[1]):
        return False
    only_words = all(term.kind == "word" for side in rest for term in side)
    return not all(rest) or (old.kind == "number" and only_words and pair.same_words)
