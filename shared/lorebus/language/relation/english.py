"""List the English words that the rules know. Any other word only ever equals itself."""

import functools
import re
from itertools import permutations

from lorebus.base.text import pattern


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _groups(text: str) -> dict[str, str]:
    """Maps each word of a group to the group's first."""
    return {word: group.split()[0] for group in text.split(",") for word in group.split()}


_IRREGULAR = _groups(
    "write written wrote, build built, send sent, keep kept, give given, take taken, make made,"
    "throw thrown, hold held, find found, hide hidden, override overridden, catch caught,"
    "choose chosen, show shown, leave left, go goes, use used using uses, run ran"
)
_SYNONYMS = _groups(
    "need require, raise throw, start begin, call invoke, remove delete strip,"
    "keep retain preserve,"
    "allow permit, pass give supply provide, every each all, config configuration,"
    "directory folder, argument arg, parameter param, repository repo, can may, maximum max,"
    "minimum min, create construct, finish complete, stay remain, database db, check verify,"
    "log record, notice detect, change modify mutate, drop discard, ignore disregard, show display,"
    "exit quit, choose pick select, fetch retrieve, get receive obtain, try attempt,"
    "run execute, store save, reject refuse, happen occur, live reside"
)
_INFLECTION = pattern(r"(?<=\w{3})(?:ing|ed|(?<![sui])s)$")


@functools.lru_cache(maxsize=2**14)
def root_of(word: str) -> str:
    """Strip inflections only: a search stemmer would make `serializer` and `serialize` one."""
    word = _IRREGULAR.get(word, word)
    if not re.search("[aeiouy]", word):
        return word  # https is not the plural of http
    root = word if word.endswith("eed") else _INFLECTION.sub("", word)
    root = re.sub(r"(?<=\w\w)([bgmnprt])\1$", r"\1", root) if root != word else root
    return re.sub(r"(?<=\w\w)y$", "i", re.sub(r"(?<=\w{3})e$", "", root))


_SYNONYM_ROOTS = {root_of(word): root_of(first) for word, first in _SYNONYMS.items()}


def key_of(word: str) -> str:
    """Return the root by which a word is compared, which its synonyms share."""
    root = root_of(word)
    return _SYNONYM_ROOTS.get(root, root)


def _keys(text: str) -> frozenset[str]:
    return frozenset(map(key_of, text.split()))


def is_participle(word: str) -> bool:
    return (word.endswith("ed") and not word.endswith("eed")) or word in _PARTICIPLES


_PARTICIPLES = _set(
    "written built sent kept given taken made thrown held found hidden overridden caught chosen "
    "shown run read put"
)

# Idioms, in the order in which they are rewritten.
_IDIOMS = (
    ("can't|cannot", "can not"),
    ("won't", "will not"),
    (r"(do|does|did|is|are|was|were|has|have|must|should|would|could|need)n't", r"\1 not"),
    ("(?:do not|never) forget to|(?:remember|be sure|make sure) to|note that", ""),
    ("rather than|instead of", ", not"),
    ("(?:with|has|have) no(?! longer)", "without"),
    ("without (?:it|them)|or else|else", "otherwise"),
    ("unset", "not set"),
    ("no longer", "not still"),
    ("ha(?:s|ve) to|needs? to", "must"),
    (r"by default, ((?:[^,;]|,(?=\d))+?)(?=[.;](?: |$)|$)", r"\1 by default"),
    ("by default|out of the box", "default"),
    ("defaults? to", "is default"),
    ("(?:is|are|both) set to", "is"),
    ("(?:which|that) comes? (?:with|from)", "from"),
    ("so that", "so"),
    ("equal to", "equals"),
    ("a single", "one"),
    ("(?:ends?|winds?) up", "is"),
    ("(?:carry|carries|goes|go) on", "continues"),
    ("as long as|provided that", "if"),
    ("except (?:if|when|with)", "unless"),
    ("ahead of", "before"),
    ("(?:more|greater|longer|larger|bigger) than", "exceeding"),
    (r"(?:over|above)(?= \d)", "exceeding"),
    (r"(?:less|fewer) than|(?:under|below)(?= \d)", "undercutting"),
    ("contains?", "has"),
    ("containing", "with"),
    (r"(?<=\(\) )(?:is|has been) called", ""),
    ("in order to", "to"),
    ("as well as", "and"),
    ("prior to", "before"),
    ("such as|for example", "like"),
)
_REWRITES = [(pattern(rf"\b(?:{idiom})\b", re.IGNORECASE), plain) for idiom, plain in _IDIOMS]
_ANY_IDIOM = pattern(r"\b(?:{})\b".format("|".join(idiom for idiom, _ in _IDIOMS)))


def without_idioms(text: str) -> str:
    if _ANY_IDIOM.search(text.casefold()):  # Most facts have none, and one search is quicker.
        for idiom, plain in _REWRITES:
            text = idiom.sub(plain, text)
    return text


ARTICLES = _set("a an the it its their there you we that also")
COPULAS = _set("is are be been being = :")
AUXILIARIES = COPULAS | _set("do does has have")
MODALS = _set("must should can may might could would will was were did had")
NEGATORS = _set("not never no neither nor without nothing nobody avoid")
NEXT_TO_VERB = NEGATORS | MODALS | {"always", "only", "still"}
COORDINATORS = _set("and or but nor")
# What follows one of these can be left out without widening what came before.
STATEMENT_OPENERS = _groups("; . !, because since, so therefore, which, while whereas, otherwise")
LINKS = _groups(
    "in inside within, on upon, at, under, for, of, to into onto, from, with via through, by, as,"
    "if when whenever, unless, except, before until, after, during, outside, over, above, below,"
    "against, than, per, between, like, about"
)
CONDITIONS = _set("if unless except")
SCOPE_LINKS = CONDITIONS | _set("in on under for during outside")
# Rewording changes these freely. The rest give a direction or an order.
LOOSE_LINKS = _set("in on at of for with if") | {""}

RESTRICTIONS = _keys("only however though although except this these")
UNIVERSALS = _keys("every always any")
ONLY = key_of("only")
BOOLEANS = _set("true false none null nil")
# These take one object at a time, so another object is another value.
CHOOSING_VERBS = _keys("use prefer default return raise name call indent pin target")
# These take many, so another object is one more fact.
LISTING_VERBS = _keys(
    "support accept include contain allow import export expose define handle add need run check "
    "test cover ignore skip depend update read set"
)
# Their object says where a thing is, rather than where a rule applies.
PLACING_VERBS = _keys("go live belong listen store keep put write save define run locate")
VERBS = (
    CHOOSING_VERBS
    | LISTING_VERBS
    | PLACING_VERBS
    | _keys("make pass wrap remove create send take follow install deploy commit retry format")
)

MILLISECONDS = {
    unit: int(length)
    for unit, length in _groups(
        "1 ms millisecond milliseconds, 1000 s sec secs second seconds,"
        "60000 min mins minute minutes, 3600000 h hour hours, 86400000 day days,"
        "604800000 week weeks"
    ).items()
    if unit != length
}

_OPPOSITES = frozenset(
    ordered
    for pair in (  # noqa: SIM905
        "before after,first last,upper lower,uppercase lowercase,enable disable,on off,"
        "true false,allow forbid,allow deny,allow reject,accept reject,include exclude,"
        "need optional,mandatory optional,add remove,keep drop,keep remove,keep strip,"
        "keep discard,open close,start end,start stop,minimum maximum,more less,more fewer,"
        "most least,above below,higher lower,high low,ascending descending,increase decrease,"
        "absolute relative,public private,sync async,lazy eager,lazily eagerly,same different,"
        "success failure,succeed fail,win lose,old new,oldest newest,shallow deep,show hide,"
        "prefix suffix,prepend append,leading trailing,explicit implicit,internal external,"
        "early late,earlier later,longest shortest,larger smaller,inner outer,if unless,"
        "singular plural,get set,give take,give get,return take,send get,come go,"
        "weak strong,fast slow,always sometimes,"
        "follow ignore,respect ignore,raise ignore,over under,"
        "exceeding undercutting,in outside"
    ).split(",")
    for ordered in permutations(_keys(pair))
)
_NEGATING_PREFIXES = ("un", "in", "im", "non", "dis", "de")
_MIN_PREFIXED_CHARS = 3


def are_opposite(one: str, other: str) -> bool:
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    if len(short) >= _MIN_PREFIXED_CHARS and long.removesuffix(short) in _NEGATING_PREFIXES:
        return True
    return (one, other) in _OPPOSITES or (key_of(one), key_of(other)) in _OPPOSITES


# The words below are for the rules that use a fact's outline, and not the parser.

# A paraphrase brings these in and leaves them out, and none can be the point of a dispute.
LIGHT = _keys(
    "access get take give go come make use hold exist result call cause lead put carry happen "
    "apply set together own already itself them they caller simply explicit both either"
)
# How much, how surely or how often. A paraphrase must keep each on the same word.
DEGREES = _keys(
    "only must should can might could would was were did had some most least few many more less "
    "once twice again often usually sometimes exactly exceeding undercutting default same other "
    "another new old up down over above below under outside except optional or because so"
)
SEQUENCE = _keys("then first last finally order sort priority precedence fall fallback try prefer")
DIRECTIONS = _set("to from than against as")
TIMES = _set("before after")
CLAUSE_WIDE = _keys("default must should can might could would twice once again or")
