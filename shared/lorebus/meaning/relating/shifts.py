"""Signs that two wordings of one sentence do not say the same. Most err towards seeing one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, groupby, pairwise, permutations

from lorebus.meaning.relating import english
from lorebus.meaning.relating.outline import Word, Words, keys_of


def rearranged(one: Words, other: Words) -> bool:
    """Roles or an order changed. These signs hold however freely a sentence is reworded."""
    signs = _sides_changed, _literal_moved, _time_reversed
    return (
        _partners_traded(one, other)
        or _sequence_changed(one, other)
        or any(sign(one, other) or sign(other, one) for sign in signs)
    )


def shifted(one: Words, other: Words) -> bool:
    """These signs hold only where most words stayed."""
    signs = _direction_changed, _time_dropped, _condition_traded, _qualifier_moved
    return (
        not same_polarity(one, other)
        or _degrees(one, other) != _degrees(other, one)
        or any(sign(one, other) or sign(other, one) for sign in signs)
    )


def same_polarity(one: Words, other: Words) -> bool:
    """ "A unless B" is "A if not B", and also "not A if B"."""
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


def _negations(words: Words, other: Words) -> set[tuple[str, bool]]:
    keys = keys_of(other)
    return {(w.key if w.key in keys else "", bool(w.condition)) for w in words if w.negated}


def _bare_negations(words: Words, other: Words) -> tuple[set[str], set[str]]:
    excepted = {word.key for word in words if word.condition == "unless"}
    return {key for key, _ in _negations(words, other)}, excepted


def _degrees(words: Words, other: Words) -> set[tuple[str, str]]:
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


def _clauses(words: Words) -> list[list[Word]]:
    return [list(group) for _, group in groupby(words, lambda word: word.clause)]


def _partners_traded(one: Words, other: Words) -> bool:
    """A went with X and B with Y, and now A goes with Y and B with X."""
    return any(
        _crossed(Counter(pairs(one)), Counter(pairs(other)))
        for pairs in (_clause_mates, _neighbours, _governed)
    )


def _clause_mates(words: Words) -> Iterator[tuple[str, str]]:
    for clause in _clauses(words):
        yield from permutations((_signed(word) for word in clause if word.key != "or"), 2)


def _neighbours(words: Words) -> Iterator[tuple[str, str]]:
    for clause in _clauses(words):
        for left, right in pairwise(word.key for word in clause):
            yield from ((left, right), (right, left))


def _governed(words: Words) -> Iterator[tuple[str, str]]:
    return ((word.link, word.key) for word in words if word.link)


def _signed(word: Word) -> str:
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


def _shared_order(words: Words, other: Words) -> list[str]:
    keys = keys_of(other)
    return list(dict.fromkeys(word.key for word in words if word.key in keys))


def _sequence_changed(one: Words, other: Words) -> bool:
    """Where a fact speaks of an order, the order of its words is part of what it says."""
    ordered = not english.SEQUENCE.isdisjoint(w.key for w in one + other if not w.literal)
    return ordered and _shared_order(one, other) != _shared_order(other, one)


def _twins(one: Words, other: Words) -> dict[Word, Word]:
    """The words that each side holds just once, in the first side's order."""
    keys = [word.key for word in one], [word.key for word in other]
    once = {word.key: word for word in other if keys[1].count(word.key) == 1}
    return {w: once[w.key] for w in one if w.key in once and keys[0].count(w.key) == 1}


def _sides_changed(one: Words, other: Words) -> bool:
    """What stands around a verb must change sides if the voice changes, and only then."""
    twins = _twins(one, other)
    for pivot, twin in twins.items():
        mates = [w for w in twins if w.clause == pivot.clause and twins[w].clause == twin.clause]
        sides = {
            (one.index(w) < one.index(pivot), other.index(twins[w]) < other.index(twin))
            for w in mates
            if w != pivot and not (w.link and w.link == twins[w].link != pivot.link)
        }
        if pivot.passive and not twin.passive and (True, True) in sides:
            return True
        if {(True, False), (False, True)} <= sides and not _turned(one, other, pivot.clause):
            return True
    return False


def _turned(one: Words, other: Words, clause: int) -> bool:
    return any(
        word.passive != twin.passive or (word.link in english.TIMES) != (twin.link in english.TIMES)
        for word, twin in _twins(one, other).items()
        if word.clause == clause
    )


def _direction_changed(one: Words, other: Words) -> bool:
    """The object of "to" or "from" may take a looser preposition only where it stays in place."""
    twins = _twins(one, other)
    for before, word in pairwise(twins):
        twin = twins[word]
        if word.link in english.DIRECTIONS and before.link != word.link != twin.link:
            moved = before.clause == word.clause and other.index(twin) < other.index(twins[before])
            if moved or twin.link not in english.LOOSE_LINKS - {""}:
                return True
    return False


def _time_dropped(one: Words, other: Words) -> bool:
    return len({any(word.link in english.TIMES for word in side) for side in (one, other)}) > 1


def _time_reversed(one: Words, other: Words) -> bool:
    """ "A before B" is "B after A", and nothing else."""
    timed = [{(w.link, w.key) for w in side if w.link in english.TIMES} for side in (one, other)]
    if not timed[0] or not timed[1]:
        return False
    same_link = {link for link, _ in timed[0]} == {link for link, _ in timed[1]}
    same_object = not {key for _, key in timed[0]}.isdisjoint(key for _, key in timed[1])
    return same_link != same_object or (same_link and timed[0].isdisjoint(timed[1]))


def _condition_traded(one: Words, other: Words) -> bool:
    """ "If A, B" is not "if B, A", nor plain "B"."""
    inside = [{word.key for word in side if word.condition} for side in (one, other)]
    if inside[0] and not inside[0] & keys_of(other):
        return True
    return all(inside) and any(
        word.condition and not twin.condition for word, twin in _twins(one, other).items()
    )


def _qualifier_moved(one: Words, other: Words) -> bool:
    """A phrase or a condition that moves to another clause qualifies something else."""
    mains = keys_of(_main(one)) & keys_of(_main(other))
    hosts = (
        (_host(word, one) & mains, _host(twin, other) & mains)
        for word, twin in _twins(one, other).items()
        if (word.link and twin.link) or (word.condition and twin.condition)
    )
    return any(old - new and new - old for old, new in hosts)


def _main(words: Words) -> Words:
    return tuple(word for word in words if not (word.link or word.condition))


def _host(word: Word, words: Words) -> set[str]:
    """The main words of its own clause or, failing that, of the nearest: before it, else after."""
    main = [w for w in _main(words) if w.statement == word.statement]
    clauses = [w.clause for w in main]
    host = max((at for at in clauses if at <= word.clause), default=min(clauses, default=0))
    return {w.key for w in main if w.clause == host}


def _literal_moved(one: Words, other: Words) -> bool:
    """No name or number may take over the neighbour that another one had."""
    company = [_partners(_neighbours(side)) for side in (one, other)]
    literals = {word.key for word in one if word.literal}
    return any(
        (company[0][a] - company[0][b])
        & company[1].get(b, set()) - company[1].get(a, set()) - literals
        for a, b in permutations(literals, 2)
    )
