"""Tell whether a text is in another language than English, which the default models cannot read.

Names and code are in no language, so a text counts as English until its script or its commonest
words show otherwise.
"""

from collections.abc import Callable

from lorebus.base.text import pattern
from lorebus.language.words import STOP_WORDS, Word, query_words, words

# The commonest words of other languages, less those that English or code has too.
_COMMON = frozenset(
    (  # noqa: SIM905
        "der die das den dem des ein eine einen einem einer ist sind und oder nicht kein keine mit "
        "von für auf aus bei nach vor zu zum zur im wird werden wie wo warum welche ich wir sie es "
        "gibt muss müssen kann immer nie nur wenn dass "
        "el la los las un una del al que qué cómo cuál cuántos cuántas cuánto dónde cuándo por "
        "para con sin son está están hay puede debe se su sus lo como pero de en siempre nunca "
        "le les une du au aux est sont et ou pas ne dans pour sur avec qui quel quelle combien "
        "pourquoi je nous il ce cette doit toujours jamais "
        "um uma da dos na nas em não são é qual quantos onde deve sempre "
        "gli della di che non sono è quale quanti "
        "het een van niet zijn wat hoe voor naar moet "
        "och att är det inte som på og ikke er jest się jak czy na ve bir için bu nedir "
        "yang dan untuk tidak adalah của và là không "
        "и в не на что как с по для это из у мы я "
        "什么 怎么 为什 多少 如何 我们 你们 可以 这个 那个 一个 一下 是否 没有 需要 必须 "
        "です ます して する ください"
    ).split()
)
_COMMON_TERMS = frozenset(word.whole for each in _COMMON for word in words(each))
_PLAIN_WORD = pattern(r"(?<![\w./`=-])[^\W\d_]++(?![\w/`=(-]|\.\w)")
_OTHER_SCRIPT = pattern(r"[^\W\d_\x00-\u024f\u1e00-\u1eff]")
_ENGLISH = STOP_WORDS - {"a", "am", "an", "as", "do", "i", "in", "me", "no", "so", "was"}
# Unspaced scripts have about so many letters to a word, and others more.
LETTERS_PER_WORD = 2
MIN_SIGNS = 2
# Shorter words are in any vocabulary, whatever their language.
MIN_TELLING_LETTERS = 4
MAX_READ_CHARS = 2_000


def is_foreign(text: str, least_signs: int = MIN_SIGNS) -> bool:
    """Whether it has more signs of another language than of English."""
    plain = _PLAIN_WORD.findall(text := text[:MAX_READ_CHARS].lower())
    signs = sum(word in _COMMON or not word.isascii() for word in plain)
    if not text.isascii():
        signs = max(signs, len(_OTHER_SCRIPT.findall(text)) // LETTERS_PER_WORD)
    is_all_there_is = signs == len(plain) > 0 and not text.isascii()
    return (signs >= least_signs or is_all_there_is) and signs > sum(w in _ENGLISH for w in plain)


def seems_foreign(text: str, is_english_word: Callable[[str], bool], margin: int = 1) -> bool:
    """Whether it has any sign of another language, or mostly words that English lacks.

    This needs no list for the language, but names of tools can mislead it. The unknown words must
    outnumber the known ones by `margin`. With 0, one of each will do, as in "Maximal 3 Versuche".
    """
    plain = _PLAIN_WORD.findall(text[:MAX_READ_CHARS].lower())
    telling = [word for word in plain if len(word) >= MIN_TELLING_LETTERS]
    known = sum(map(is_english_word, telling))
    is_unknown = len(telling) - known >= max(known, 1) + margin and _ENGLISH.isdisjoint(plain)
    return is_unknown or is_foreign(text, least_signs=1)


def foreign_query_words(text: str) -> list[Word]:
    """List the words to search for, without the commonest of other languages either."""
    found = query_words(text)
    return [word for word in found if word.whole not in _COMMON_TERMS] or found
