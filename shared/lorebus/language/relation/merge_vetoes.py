"""Find signs that two wordings do not say the same, and so must not be merged.

A wrong merge loses a fact, so most of these checks err towards seeing a difference.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, groupby, pairwise, permutations

from lorebus.language.relation import english
from lorebus.language.relation.fact_pairs import FactPair, Outline, OutlineWord, keys_of
from lorebus.language.relation.grammar import FactToken

MAX_EDITED_TOKENS = 3
SWAPPED_TOKENS = 2

_LIST_SEPARATORS = frozenset((",", "and", "or"))


def rearranged(one: Outline, other: Outline) -> bool:
    """Whether roles or an order changed. This holds however freely a sentence is reworded."""
    signs = _sides_changed, _literal_moved, _time_reversed
    return (
        _partners_swapped(one, other)
        or _sequence_changed(one, other)
        or any(sign(one, other) or sign(other, one) for sign in signs)
    )


def details_changed(one: Outline, other: Outline) -> bool:
    """Whether a negation, degree, direction or condition changed. Most words must be shared."""
    signs = _direction_changed, _time_dropped, _condition_swapped, _qualifier_moved
    return (
        not same_polarity(one, other)
        or _degrees(one, other) != _degrees(other, one)
        or any(sign(one, other) or sign(other, one) for sign in signs)
    )


def same_polarity(one: Outline, other: Outline) -> bool:
    """Whether the negations agree. "A unless B" is "A if not B", and also "not A if B"."""
    flips = _negations(one, other) ^ _negations(other, one)
    inner = sum(conditional for _, conditional in flips)
    conditions = [{(w.condition, w.clause) for w in side if w.condition} for side in (one, other)]
    kinds = [{kind for kind, _ in side} for side in conditions]
    if not all(kinds) or max(map(len, kinds)) > 1:
        return _bare_negations(one, other) == _bare_negations(other, one)
    if inner and max(map(len, conditions)) > 1:
        return False
    outer = len(flips) - inner
    # A plain "if" is silent on the other case.
    if outer and "unless" not in kinds[0] | kinds[1] and english.ONLY not in keys_of(one + other):
        return False
    return inner <= 1 and outer == (inner + (kinds[0] != kinds[1])) % 2


def _negations(words: Outline, other: Outline) -> set[tuple[str, bool]]:
    keys = keys_of(other)
    return {(w.key if w.key in keys else "", bool(w.condition)) for w in words if w.negated}


def _bare_negations(words: Outline, other: Outline) -> tuple[set[str], set[str]]:
    excepted = {word.key for word in words if word.condition == "unless"}
    return {key for key, _ in _negations(words, other)}, excepted


def _degrees(words: Outline, other: Outline) -> set[tuple[str, str]]:
    """Each word of degree, with the shared word that it bears on."""
    shared = keys_of(other) - english.DEGREES - english.LIGHT
    found = set()
    for clause in _clauses(words):
        for at, word in enumerate(clause):
            target = next((w.key for w in clause[at:] if w.key in shared), "")
            # "By default" and a modal bear on their whole clause, wherever they stand in it.
            if word.key in english.DEGREES and (target or word.key != english.ONLY):
                found.add((word.key, "" if word.key in english.CLAUSE_WIDE else target))
    return found


def _clauses(words: Outline) -> list[list[OutlineWord]]:
    return [list(group) for _, group in groupby(words, lambda word: word.clause)]


def _partners_swapped(one: Outline, other: Outline) -> bool:
    """Whether A went with X and B with Y, and now A goes with Y and B with X."""
    return any(
        _crossed(Counter(pairs(one)), Counter(pairs(other)))
        for pairs in (_clause_pairs, _neighbours, _governed)
    )


def _clause_pairs(words: Outline) -> Iterator[tuple[str, str]]:
    for clause in _clauses(words):
        yield from permutations((_signed(word) for word in clause if word.key != "or"), 2)


def _neighbours(words: Outline) -> Iterator[tuple[str, str]]:
    for clause in _clauses(words):
        for left, right in pairwise(word.key for word in clause):
            yield from ((left, right), (right, left))


def _governed(words: Outline) -> Iterator[tuple[str, str]]:
    return ((word.link, word.key) for word in words if word.link)


def _signed(word: OutlineWord) -> str:
    return f"not {word.key}" if word.negated else word.key


def _crossed(old: Counter[tuple[str, str]], new: Counter[tuple[str, str]]) -> bool:
    lost, gained = _partners(old - new), _partners(new - old)
    moved = lost.keys() & gained.keys()
    return any(lost[a] & gained[b] and lost[b] & gained[a] for a, b in combinations(moved, 2))


def _partners(pairs: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    partners = defaultdict(set)
    for key, partner in pairs:
        partners[key].add(partner)
    return partners


def _shared_order(words: Outline, other: Outline) -> list[str]:
    keys = keys_of(other)
    return list(dict.fromkeys(word.key for word in words if word.key in keys))


def _sequence_changed(one: Outline, other: Outline) -> bool:
    """Whether a fact speaks of an order, and the order of its words changed."""
    ordered = not english.SEQUENCE.isdisjoint(w.key for w in one + other if not w.literal)
    return ordered and _shared_order(one, other) != _shared_order(other, one)


def _counterparts(one: Outline, other: Outline) -> dict[OutlineWord, OutlineWord]:
    """The words that each side holds just once, in the first side's order."""
    keys = [word.key for word in one], [word.key for word in other]
    once = {word.key: word for word in other if keys[1].count(word.key) == 1}
    return {w: once[w.key] for w in one if w.key in once and keys[0].count(w.key) == 1}


def _sides_changed(one: Outline, other: Outline) -> bool:
    """Whether words changed sides of a verb in the same voice, or kept them in another."""
    counterparts = _counterparts(one, other)
    for centre, counterpart in counterparts.items():
        same_clause = [
            w
            for w in counterparts
            if w.clause == centre.clause and counterparts[w].clause == counterpart.clause
        ]
        sides = {
            (
                one.index(w) < one.index(centre),
                other.index(counterparts[w]) < other.index(counterpart),
            )
            for w in same_clause
            if w != centre and not (w.link and w.link == counterparts[w].link != centre.link)
        }
        if centre.passive and not counterpart.passive and (True, True) in sides:
            return True
        if {(True, False), (False, True)} <= sides and not _voice_or_time_changed(
            one, other, centre.clause
        ):
            return True
    return False


def _voice_or_time_changed(one: Outline, other: Outline, clause: int) -> bool:
    return any(
        word.passive != counterpart.passive
        or (word.link in english.TIMES) != (counterpart.link in english.TIMES)
        for word, counterpart in _counterparts(one, other).items()
        if word.clause == clause
    )


def _direction_changed(one: Outline, other: Outline) -> bool:
    """Whether the object of "to" or "from" changed its preposition, other than loosely."""
    counterparts = _counterparts(one, other)
    for before, word in pairwise(counterparts):
        counterpart = counterparts[word]
        if word.link in english.DIRECTIONS and before.link != word.link != counterpart.link:
            moved = before.clause == word.clause and other.index(counterpart) < other.index(
                counterparts[before]
            )
            if moved or counterpart.link not in english.LOOSE_LINKS - {""}:
                return True
    return False


def _time_dropped(one: Outline, other: Outline) -> bool:
    return len({any(word.link in english.TIMES for word in side) for side in (one, other)}) > 1


def _time_reversed(one: Outline, other: Outline) -> bool:
    """Whether the order in time changed. "A before B" is "B after A", and nothing else."""
    timed = [{(w.link, w.key) for w in side if w.link in english.TIMES} for side in (one, other)]
    if not timed[0] or not timed[1]:
        return False
    same_link = {link for link, _ in timed[0]} == {link for link, _ in timed[1]}
    same_object = not {key for _, key in timed[0]}.isdisjoint(key for _, key in timed[1])
    return same_link != same_object or (same_link and timed[0].isdisjoint(timed[1]))


def _condition_swapped(one: Outline, other: Outline) -> bool:
    """Whether a condition was dropped or moved: "if A, B" is neither "if B, A" nor "B"."""
    inside = [{word.key for word in side if word.condition} for side in (one, other)]
    if inside[0] and not inside[0] & keys_of(other):
        return True
    return all(inside) and any(
        word.condition and not counterpart.condition
        for word, counterpart in _counterparts(one, other).items()
    )


def _qualifier_moved(one: Outline, other: Outline) -> bool:
    """Whether a phrase or a condition moved to another clause, and so qualifies other words."""
    mains = keys_of(_main(one)) & keys_of(_main(other))
    qualified = (
        (_qualified_words(word, one) & mains, _qualified_words(counterpart, other) & mains)
        for word, counterpart in _counterparts(one, other).items()
        if (word.link and counterpart.link) or (word.condition and counterpart.condition)
    )
    return any(old - new and new - old for old, new in qualified)


def _main(words: Outline) -> Outline:
    return tuple(word for word in words if not (word.link or word.condition))


def _qualified_words(word: OutlineWord, words: Outline) -> set[str]:
    """The main words of its own clause or, failing that, of the nearest: before it, else after."""
    main = [w for w in _main(words) if w.statement == word.statement]
    clauses = [w.clause for w in main]
    nearest = max((at for at in clauses if at <= word.clause), default=min(clauses, default=0))
    return {w.key for w in main if w.clause == nearest}


def _literal_moved(one: Outline, other: Outline) -> bool:
    """Whether a name or a number took over another one's neighbouring word."""
    neighbours = [_partners(_neighbours(side)) for side in (one, other)]
    literals = {word.key for word in one if word.literal}
    return any(
        (neighbours[0][a] - neighbours[0][b])
        & neighbours[1].get(b, set()) - neighbours[1].get(a, set()) - literals
        for a, b in permutations(literals, 2)
    )


def is_edit(one: list[FactToken], other: list[FactToken]) -> bool:
    """Whether a few tokens were overwritten where they stood."""
    return 0 < len(_changed(one, other)) <= MAX_EDITED_TOKENS


def swaps_two_tokens(pair: FactPair) -> bool:
    """Whether two tokens changed places, and are not just items of one list."""
    one, other = pair.one.tokens, pair.other.tokens
    changed = _changed(one, other)
    old, new = ([side[at].text for at in changed] for side in (one, other))
    if len(changed) != SWAPPED_TOKENS or old != new[::-1]:
        return False
    between = [token.text for token in one[changed[0] : changed[-1]]]
    return not all(text in _LIST_SEPARATORS for text in between[1::2])


def _changed(one: list[FactToken], other: list[FactToken]) -> list[int]:
    if len(one) != len(other):
        return []
    return [at for at, token in enumerate(one) if token.text != other[at].text]
