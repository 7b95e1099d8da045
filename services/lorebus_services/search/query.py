"""A search's text, read once: what to embed, which words to look up, and what it names."""

from pathlib import PurePosixPath
from typing import NamedTuple

from lorebus.language.foreign import foreign_query_words, is_foreign
from lorebus.language.prompts import Prompt, read_prompt
from lorebus.language.words import Word, query_words
from lorebus.node_api.questions.search import Search


class Query(NamedTuple):
    words: list[Word]
    # The passages that have a meaning to embed.
    passages: list[str]
    # Whether some are left out, since the model cannot read their language.
    is_unread: bool
    # Only if nobody asked, and the text is what a person wrote to their agent.
    prompt: Prompt | None


def read_query(search: Search, *, reads_only_english: bool) -> Query:
    prompt = read_prompt(search.query) if search.is_unasked and search.query else None
    passages = list(filter(_has_meaning, prompt.passages if prompt else [search.query]))
    foreign = list(filter(is_foreign, passages))
    words = (foreign_query_words if foreign else query_words)(
        prompt.gist if prompt else search.query
    )
    if search.is_unasked and not search.query:
        names = (PurePosixPath(path).stem for path in search.paths)
        words = query_words(" ".join([*names, read_prompt(search.task).gist]))
    unread = foreign if reads_only_english else []
    return Query(words, [each for each in passages if each not in unread], bool(unread), prompt)


def _has_meaning(text: str) -> bool:
    """Whether it has a word without digits. To a model, `s4` is much like `S3`."""
    return any(not any(map(str.isdigit, word.whole)) for word in query_words(text))
