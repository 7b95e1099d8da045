"""Find a fact that gives a case one outcome, where the code's branch for it has the opposite.

Each rule needs a branch for the very case that the fact names, and stands back if the fact admits
the branch's outcome anywhere: it may be describing the other side of the branch.
"""

from collections.abc import Sequence

from lorebus.meaning.grounding.branches import Branch, branches
from lorebus.meaning.grounding.cues import ALLOWS, FAILS, INCLUDES, INSISTS
from lorebus.meaning.grounding.statement import NEGATIONS, Statement, plain_words, word_set
from lorebus.meaning.tokens import stems, words
from lorebus.patterns import pattern

MIN_WORDS_SHARED_WITH_REFUSAL = 3

_RESTRICTS = word_set(
    "only must unless but except otherwise before until error errors exception refuse refuses "
    "refused reject rejects rejected forbidden blocked prevents requires needs"
)
_RECOVERS = word_set(
    "catch catches caught swallow swallows swallowed ignore ignores ignored silently back instead "
    "return returns returned treated empty default none null skipped skips handled logged so which"
)
_EXCLUDES = word_set(
    "skip skips skipped omit omits omitted left excluded excludes filtered dropped hides but "
    "except unless non"
)

_RAISE = pattern(r"\b(?:raise|throw|panic)\b")
_PROHIBITION = pattern(r"(?i)\b(?:not|cannot|no longer|can't)\b")
_NOT_A_PLAIN_STATE = pattern(r"\b(?:not|in|and|or)\b|[!<>&|]")
_QUIET_END = pattern(r"(?:pass|continue|return)\b[^\n]*")
_ALARM = pattern(r"(?i)err|fail|abort|exit|reject|raise|throw|\b[1-9]|false")
_LEAVES = pattern(r"\b(?:return|raise|throw|continue|break)\b")
_ALWAYS = pattern(r"\w (?:is |are )?always (\w+(?:s|ed))\b")
_EVEN_IF = pattern(r"\b(?:even (?:when|if|with)|regardless of) (?:an? |the )?`?(\w+)([^,;.]*)")
_ABSENT = pattern(r"\(?(?:(?:not |!)([\w.]+)|([\w.]+) (?:is None|===? (?:null|nil|undefined)))\)?")
_GIVEN = pattern(r"`? (?:is|was|are) (?:given|set|passed|provided|present|true|on)\s*")
_UNEQUAL = pattern(r"""[^&|]*?!==? ?["']([\w-]+)["']\)?""")
_WHEN_IT_IS = pattern(r"\b(?:when|if) [^,;]{1,40}? (?:is|equals) \W?([\w-]+)\W*$")


def wrong_outcome(statement: Statement, lines: Sequence[str]) -> str | None:
    for branch in branches(lines):
        for rule, claim in _HANDLER_RULES if branch.is_handler else _CONDITION_RULES:
            if rule(statement, branch):
                return claim
    return None


def _allows_what_is_refused(statement: Statement, branch: Branch) -> bool:
    if not statement.words & ALLOWS or statement.words & (NEGATIONS | FAILS | _RESTRICTS):
        return False
    shared = stems(f"{branch.condition} {branch.body}") & stems(statement.text)
    is_refusal = _RAISE.match(branch.body) and _PROHIBITION.search(branch.body)
    is_same_case = len(shared) >= MIN_WORDS_SHARED_WITH_REFUSAL and _names_case(statement, branch)
    return bool(is_refusal) and is_same_case


def _includes_what_is_skipped(statement: Statement, branch: Branch) -> bool:
    if branch.body.rstrip(";") != "continue" or statement.words & _EXCLUDES:
        return False
    verb = next((word for word in statement.asserted.split() if word in INCLUDES), None)
    if verb is None:
        return False
    # "Only" and "not" before the verb turn the sentence round; after it they qualify it.
    lead = statement.text.partition(verb)[0]
    is_plain = not plain_words(lead) & (NEGATIONS | {"only"})
    return is_plain and _names_case(statement._replace(asserted=lead), branch)


def _names_case(statement: Statement, branch: Branch) -> bool:
    """A plain condition ends in the state that it tests, as `job.state == CLOSED` does."""
    tested = words(branch.condition)
    if not tested or _NOT_A_PLAIN_STATE.search(branch.condition):
        return False
    return (tested[-1].parts or (tested[-1].whole,))[-1] in stems(statement.asserted)


def _fails_on_what_is_swallowed(statement: Statement, branch: Branch) -> bool:
    if not statement.words & FAILS or statement.words & (NEGATIONS | _RECOVERS):
        return False
    # A fact that names the exception may be telling why the handler is there.
    caught = branch.condition.partition(" as ")[0].strip("()")
    parts = stems(caught) - stems("error exception")
    if not parts or not parts <= stems(statement.asserted) or caught in statement.text:
        return False
    is_quiet = _QUIET_END.fullmatch(branch.body) and not _ALARM.search(branch.body)
    return bool(is_quiet) and not _RAISE.search(branch.outside)


def _insists_on_what_is_conditional(statement: Statement, branch: Branch) -> bool:
    """The deed is done only while something is absent, and the fact says it always is."""
    if not statement.words & INSISTS or statement.words & (NEGATIONS | _RESTRICTS):
        return False
    absent = _ABSENT.fullmatch(branch.condition)
    if not absent or branch.has_alternative or _LEAVES.search(branch.body):
        return False
    tested = stems((absent[1] or absent[2]).rpartition(".")[2])
    if even := _EVEN_IF.search(statement.asserted):
        # A branch that fills in what is absent makes both cases alike.
        is_filled_in = f"{absent[1] or absent[2]} =" in branch.body
        return stems(even[1]) == tested and bool(_GIVEN.fullmatch(even[2])) and not is_filled_in
    always = _ALWAYS.search(statement.asserted)
    deed = stems(always[1]) - stems("set has is") if always else set()
    return bool(deed & stems(branch.body) - stems(branch.outside)) and tested <= statement.stems


def _inverts_the_condition(statement: Statement, branch: Branch) -> bool:
    """The fact has it happen when a value is there, and the code when it is not."""
    unequal = _UNEQUAL.fullmatch(branch.condition) if "!=" in branch.condition else None
    if not unequal or branch.has_alternative or _LEAVES.search(branch.body):
        return False
    when = _WHEN_IT_IS.search(statement.asserted)
    if not when or when[1] != unequal[1] or statement.words & (NEGATIONS | _EXCLUDES):
        return False
    # Without "only", the fact may word the branch's absence: "is silent when".
    return "only" in statement.words and bool(stems(branch.body) & stems(statement.text))


_HANDLER_RULES = ((_fails_on_what_is_swallowed, "that it fails"),)
_CONDITION_RULES = (
    (_allows_what_is_refused, "that it is allowed"),
    (_includes_what_is_skipped, "that it is included"),
    (_insists_on_what_is_conditional, "that it always happens"),
    (_inverts_the_condition, "that condition"),
)
