"""Whether a new wording surely says no more than a stored one. Any doubt means no."""

from difflib import SequenceMatcher
from itertools import pairwise

from lorebus.meaning.relating import english
from lorebus.meaning.relating.clauses import Term
from lorebus.meaning.relating.pairing import Pair
from lorebus.meaning.relating.reading import Reading

Match = tuple[int, Term, Term]  # the stored term's position, the stored term, the new term


def restates(pair: Pair) -> bool:
    stored, new = pair.one, pair.other
    if pair.only_other or not (stored.is_english and new.is_english and new.keys <= stored.keys):
        return False
    if not new.terms or _one_word_respelled(stored, new) or agent_lost(stored, new):
        return False
    if _has_unless(stored) != _has_unless(new):
        return False
    matches = _matches(stored, new)
    return (
        all(_same_part(old, term) for _, old, term in matches)
        and _only_whole_phrases_moved(matches)
        and _omissions_say_less(pair, matches)
        and not _choice_respelled(matches)
        and not _verb_traded(matches)
    )


def _matches(stored: Reading, new: Reading) -> list[Match]:
    """In the new fact's order. Runs of words match first, so that a repeated word finds its own."""
    olds, news = stored.terms, new.terms
    if stored.passives == new.passives:
        olds, news = (sorted(terms, key=lambda term: term.at) for terms in (olds, news))
    keys = [term.key for term in olds], [term.key for term in news]
    blocks = SequenceMatcher(None, *keys, autojunk=False).get_matching_blocks()
    found = {block.b + i: block.a + i for block in blocks for i in range(block.size)}
    free = sorted(set(range(len(stored.terms))) - set(found.values()))
    for index, key in enumerate(keys[1]):
        if index not in found:
            found[index] = next(at for at in free if keys[0][at] == key)
            free.remove(found[index])
    return [(found[i], olds[found[i]], term) for i, term in enumerate(news)]


def _same_part(old: Term, new: Term) -> bool:
    if old.negated != new.negated or ("name" in (old.kind, new.kind) and old.text != new.text):
        return False
    return old.link == new.link and old.conditional == new.conditional


def agent_lost(stored: Reading, new: Reading) -> bool:
    """ "Checked by the client" is not "checked for the client"."""
    agents = {any(token.text == "by" for token in each.tokens) for each in (stored, new)}
    return len(agents) > 1 and bool(stored.passives & new.passives)


def _has_unless(reading: Reading) -> bool:
    return any(token.text == "unless" for token in reading.tokens)


def _verb_traded(matches: list[Match]) -> bool:
    """Many words are both noun and verb: "tests run in Docker" is not "Docker tests run"."""
    roles = {
        (old.role == "verb", new.role == "verb")
        for _, old, new in matches
        if old.key in english.VERBS
    }
    is_reordered = any(one[0] > two[0] for one, two in pairwise(matches))
    return is_reordered and {(True, False), (False, True)} <= roles


def _choice_respelled(matches: list[Match]) -> bool:
    """What follows "use" or "named" is a name, however ordinary it looks."""
    return any(
        verb.key in english.CHOOSING_VERBS and old.text != new.text and new.role == "rest"
        for (_, verb, _), (_, old, new) in pairwise(matches)
    )


def _only_whole_phrases_moved(matches: list[Match]) -> bool:
    positions = [at for at, _, _ in matches]
    if positions == sorted(positions):
        return _clauses_are_cut_alike(matches)
    if _has_reversed_triple(positions) or not _clauses_stay_together(matches):
        return False
    jumps = [(one, two) for one, two in pairwise(matches) if one[0] > two[0]]
    return all(_is_seam(one, two) for one, two in jumps) and _phrases_stay_together(matches)


def _clauses_are_cut_alike(matches: list[Match]) -> bool:
    """ "Use X. In tests, use Y" is not "Use X in tests. Use Y"."""
    return all(
        (old.statement == next_old.statement or new.clause != next_new.clause)
        and (new.statement == next_new.statement or old.clause != next_old.clause)
        for (_, old, new), (_, next_old, next_new) in pairwise(matches)
    )


def _has_reversed_triple(positions: list[int]) -> bool:
    highest = runner_up = -1
    for position in positions:
        if position < runner_up:
            return True
        if position < highest:
            runner_up = position
        highest = max(highest, position)
    return False


def _clauses_stay_together(matches: list[Match]) -> bool:
    """A phrase that moves to another clause, as "in Go" might, qualifies something else."""
    pairs = {(old.clause, new.clause) for _, old, new in matches}
    statements = {(old.statement, new.statement) for _, old, new in matches}
    conjuncts = {(old.conjunct, new.conjunct) for _, old, new in matches}
    coordinated = all(len(set(side)) > 1 for side in zip(*conjuncts, strict=True))
    verbs = {(old.clause, new.clause) for _, old, new in matches if old.role == new.role == "verb"}
    full = {(a, b) for a, b in pairs if a in dict(verbs) and b in dict(verbs).values()}
    return all(map(_one_to_one, (statements, full, conjuncts if coordinated else set())))


def _one_to_one(pairs: set[tuple[int, int]]) -> bool:
    return len(pairs) == len({old for old, _ in pairs}) == len({new for _, new in pairs})


def _is_seam(one: Match, two: Match) -> bool:
    """What moved must carry its role with it: a preposition, or a clause of its own."""
    (_, old, new), (_, next_old, next_new) = one, two
    linked = any(term.link for term in (old, new, next_old, next_new))
    apart = old.statement != next_old.statement and new.statement != next_new.statement
    return linked or apart


def _phrases_stay_together(matches: list[Match]) -> bool:
    return all(
        at < next_at
        or new.phrase != next_new.phrase
        or old.role == new.role == "verb"
        or next_old.role == next_new.role == "verb"
        or new.clause != next_new.clause
        for (at, old, new), (next_at, next_old, next_new) in pairwise(matches)
    )


def _omissions_say_less(pair: Pair, matches: list[Match]) -> bool:
    """Leaving out a qualifier widens a claim; leaving out a further statement does not."""
    kept = {old for _, old, _ in matches}
    statements = {term.statement for term in kept}
    for before, term in zip([None, *pair.one.terms], pair.one.terms, strict=False):
        if term in kept:
            continue
        if term.statement in statements or _restricts(term, before):
            return False
        # An earlier statement may set the scene, unless the same lines do.
        if term.statement < max(statements) and (term.link or not pair.same_lines):
            return False
    return True


def _restricts(term: Term, before: Term | None) -> bool:
    if term.key == english.ONLY and before and before.clause == term.clause:
        return before.kind != "name"  # a name just before it is what it limits
    exempts = term.negated and term.link in english.SCOPE_LINKS
    return exempts or term.key in english.RESTRICTIONS or term.link in ("unless", "except")


def _one_word_respelled(stored: Reading, new: Reading) -> bool:
    """Grammar changes words together. Alone, `user` for `users` may be another name."""
    if len(stored.tokens) - len(new.tokens) not in (-1, 0, 1):
        return False
    pairs = zip(stored.tokens, new.tokens, strict=False)
    changed = [(old.text, token.text) for old, token in pairs if old.text != token.text]
    return len(changed) == 1 and english.root_of(changed[0][0]) == english.root_of(changed[0][1])
