"""Decide whether a new fact says no more than a stored one. Any doubt means no.

A restatement keeps the stored fact's terms. A paraphrase has others, and needs the entailment
model to agree. That model often misses a changed name, role or order in a sentence that keeps its
words, so the fewer words differ, the more the rules must check.
"""

from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from lorebus.language.relation import english
from lorebus.language.relation.fact_pairs import FactPair, ParsedFact, keys_of
from lorebus.language.relation.grammar import Term
from lorebus.language.relation.merge_vetoes import (
    details_changed,
    is_edit,
    rearranged,
    same_polarity,
)

Match = tuple[int, Term, Term]  # the stored term's position, the stored term, the new term

ENTAILED = 0.8
MAX_CONTRADICTION = 0.3
# A fact in the same words must also entail the stored one, or it may have lost a qualifier.
ENTAILED_BACK = 0.7
# In a shorter fact any one word, or its place, is the whole point.
MIN_WORDS = 5
# With this many words that only one of them has, some on each side, a fact is reworded.
MIN_OWN_WORDS = 4

# "Off" may be spelled out as False, and "one" is also a pronoun.
_WORDLIKE = english.BOOLEANS | {"1"}
_BOUNDS = english.UNIVERSALS | {english.ONLY, "most", "least"}


class Entailment(NamedTuple):
    """The entailment model's probabilities: from the stored fact to the new one, then back."""

    entails: float
    entails_back: float
    contradictions: tuple[float, float]


def restates(pair: FactPair) -> bool:
    """Whether the new fact has only the stored one's terms, in the same roles."""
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
        and not _verb_swapped(matches)
    )


def _matches(stored: ParsedFact, new: ParsedFact) -> list[Match]:
    """Match each new term to a stored one. Runs go first, so a repeated word finds its own."""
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


def agent_lost(stored: ParsedFact, new: ParsedFact) -> bool:
    """Whether only one passive has an agent: "checked by X" is not "checked for X"."""
    agents = {any(token.text == "by" for token in each.tokens) for each in (stored, new)}
    return len(agents) > 1 and bool(stored.passives & new.passives)


def _has_unless(fact: ParsedFact) -> bool:
    return any(token.text == "unless" for token in fact.tokens)


def _verb_swapped(matches: list[Match]) -> bool:
    """Whether another word became the verb: "tests run in Docker", "Docker tests run"."""
    roles = {
        (old.role == "verb", new.role == "verb")
        for _, old, new in matches
        if old.key in english.VERBS
    }
    is_reordered = any(one[0] > two[0] for one, two in pairwise(matches))
    return is_reordered and {(True, False), (False, True)} <= roles


def _choice_respelled(matches: list[Match]) -> bool:
    """Whether the word after "use" or "named" changed. It is a name, however plain it looks."""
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
    return all(_keeps_its_role(one, two) for one, two in jumps) and _phrases_stay_together(matches)


def _clauses_are_cut_alike(matches: list[Match]) -> bool:
    """Whether sentences end alike: "Use X. In CI, use Y" is not "Use X in CI. Use Y"."""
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
    """Whether no phrase moved to another clause, where it would qualify something else."""
    pairs = {(old.clause, new.clause) for _, old, new in matches}
    statements = {(old.statement, new.statement) for _, old, new in matches}
    conjuncts = {(old.conjunct, new.conjunct) for _, old, new in matches}
    coordinated = all(len(set(side)) > 1 for side in zip(*conjuncts, strict=True))
    verbs = {(old.clause, new.clause) for _, old, new in matches if old.role == new.role == "verb"}
    full = {(a, b) for a, b in pairs if a in dict(verbs) and b in dict(verbs).values()}
    return all(map(_one_to_one, (statements, full, conjuncts if coordinated else set())))


def _one_to_one(pairs: set[tuple[int, int]]) -> bool:
    return len(pairs) == len({old for old, _ in pairs}) == len({new for _, new in pairs})


def _keeps_its_role(one: Match, two: Match) -> bool:
    """Whether what moved took its role along: a preposition, or a clause of its own."""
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


def _omissions_say_less(pair: FactPair, matches: list[Match]) -> bool:
    """Whether only further statements were left out. Dropping a qualifier widens a claim."""
    kept = {old for _, old, _ in matches}
    statements = {term.statement for term in kept}
    for before, term in zip([None, *pair.one.terms], pair.one.terms, strict=False):
        if term in kept:
            continue
        if term.statement in statements or _restricts(term, before):
            return False
        # An earlier statement may give the context, unless the same lines do.
        if term.statement < max(statements) and (term.link or not pair.same_lines):
            return False
    return True


def _restricts(term: Term, before: Term | None) -> bool:
    if term.key == english.ONLY and before and before.clause == term.clause:
        return before.kind != "name"  # a name just before it is what it limits
    exempts = term.negated and term.link in english.SCOPE_LINKS
    return exempts or term.key in english.RESTRICTIONS or term.link in ("unless", "except")


def _one_word_respelled(stored: ParsedFact, new: ParsedFact) -> bool:
    """Whether just one word's ending changed. `user` for `users` may be another name."""
    if len(stored.tokens) - len(new.tokens) not in (-1, 0, 1):
        return False
    pairs = zip(stored.tokens, new.tokens, strict=False)
    changed = [(old.text, token.text) for old, token in pairs if old.text != token.text]
    return len(changed) == 1 and english.root_of(changed[0][0]) == english.root_of(changed[0][1])


def agrees(entailment: Entailment) -> bool:
    """Whether the model finds that the stored fact entails the new one."""
    return entailment.entails >= ENTAILED and max(entailment.contradictions) < MAX_CONTRADICTION


def may_mislead_the_model(pair: FactPair) -> bool:
    """Whether the new fact is a small edit or has a new literal, which the model may miss."""
    one, other = pair.one.tokens, pair.other.tokens
    edits = SequenceMatcher(None, one, other, autojunk=False).get_opcodes()
    in_one_place = sum(tag != "equal" for tag, *_ in edits) <= 1
    return in_one_place or is_edit(one, other) or _has_new_literal(pair)


def paraphrases(pair: FactPair, entailment: Entailment) -> bool:
    """Whether no veto stands against merging two facts on which the model agrees."""
    stored, new = pair.one.outline, pair.other.outline
    if len(new) < MIN_WORDS or may_mislead_the_model(pair) or rearranged(stored, new):
        return False
    if _is_reworded(pair):
        return not (_has_opposite_in_place(pair) or _widens(pair, entailment) or _flips(pair))
    changed = pair.has_opposites or details_changed(stored, new) or agent_lost(pair.one, pair.other)
    return not changed and (entailment.entails_back >= ENTAILED_BACK or not pair.only_one)


def _has_new_literal(pair: FactPair) -> bool:
    lost, added = (
        {term.text for term in side if term.kind != "word" or term.text in english.BOOLEANS}
        for side in (pair.only_one, pair.only_other)
    )
    return bool(added - _WORDLIKE or (added and lost))


def _is_reworded(pair: FactPair) -> bool:
    stored, new = keys_of(pair.one.outline), keys_of(pair.other.outline)
    own = (stored ^ new) - english.DEGREES - english.LIGHT
    return len(own) >= MIN_OWN_WORDS and bool(own & stored and own & new)


def _has_opposite_in_place(pair: FactPair) -> bool:
    return any(english.are_opposite(old.key, new.key) for old, new in pair.substitutions)


def _widens(pair: FactPair, entailment: Entailment) -> bool:
    bounded = any(term.key in _BOUNDS for term in pair.only_other)
    return bounded and entailment.entails_back < ENTAILED_BACK


def _flips(pair: FactPair) -> bool:
    """Whether the condition was reversed. The model reads "unless" as "if"."""
    sides = pair.one.outline, pair.other.outline
    conditions = [{word.condition for word in side} - {""} for side in sides]
    return all(conditions) and conditions[0] != conditions[1] and not same_polarity(*sides)
