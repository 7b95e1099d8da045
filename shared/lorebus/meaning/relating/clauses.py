"""The terms of one clause: which are its subject and its verb, and in what voice."""

from dataclasses import dataclass, field
from typing import Literal

from lorebus.meaning.relating import english


@dataclass(slots=True, eq=False)
class Term:
    key: str
    text: str
    kind: Literal["word", "name", "number"]
    link: str  # the preposition or conjunction that governs it
    negated: bool
    conditional: bool
    statement: int
    clause: int
    conjunct: int
    phrase: int
    after_copula: bool
    at: int  # its position as written, before any change of voice
    passive: bool = False
    role: Literal["subject", "verb", "rest"] = "rest"


@dataclass
class Clause:
    terms: list[Term] = field(default_factory=list)
    verb_at: int | None = None  # where an auxiliary showed that the predicate starts
    passive: Term | None = None


def assign_roles(clause: Clause) -> None:
    """With no sign of a verb all is subject: a heading labels a thing and gives it no value."""
    verb_at = _verb_at(clause)
    for term in clause.terms[:verb_at]:
        term.role = "subject"
    for term in clause.terms[verb_at:]:
        if term.text not in english.NEXT_TO_VERB:
            if term.kind == "word" and (term is clause.passive or not term.after_copula):
                _make_verb(term, clause)
            return


def _make_verb(verb: Term, clause: Clause) -> None:
    """The verb ends a preposition's reach: in "a chain of redirects raises X", X is not "of"."""
    verb.role = "verb"
    if clause.verb_at is None and verb.key in english.VERBS and verb.text.endswith("s"):
        for term in clause.terms:
            if term.phrase == verb.phrase and term.at >= verb.at:
                term.link = ""


def has_predicate(clause: Clause) -> bool:
    """After a heading a colon gives a value; after a statement it opens another."""
    return _verb_at(clause) < len(clause.terms) - (clause.verb_at is None)


def _verb_at(clause: Clause) -> int:
    if clause.verb_at is not None:
        return clause.verb_at
    for index, term in enumerate(clause.terms):
        plural = term.text.endswith("s") and not term.text.endswith(("ss", "us"))
        if term.kind != "word" or (index == 0 and (plural or term.text.endswith("ing"))):
            continue
        after_plural = index > 0 and clause.terms[index - 1].text.endswith("s") and not term.link
        if term.key in english.VERBS or term.text in english.NEXT_TO_VERB or plural or after_plural:
            following = clause.terms[index + 1 : index + 2]
            is_noun = plural and term.key not in english.VERBS
            return index + any(is_noun and each.key in english.VERBS for each in following)
    return 0 if clause.terms and clause.terms[0].negated else len(clause.terms)


def in_active_voice(clause: Clause) -> list[Term]:
    if (verb := clause.passive) is None or verb.conditional:
        return clause.terms
    at = clause.terms.index(verb)
    patient = [term for term in clause.terms[:at] if term.role == "subject"]
    helpers = [term for term in clause.terms[:at] if term.role != "subject"]
    agent = [term for term in clause.terms[at + 1 :] if term.link == "by"]
    rest = [term for term in clause.terms[at + 1 :] if term.link != "by"]
    for term in patient:
        term.negated |= verb.negated
    for term in agent:
        term.link, term.negated = "", term.negated and not verb.negated
    return [*agent, *helpers, verb, *patient, *rest]
