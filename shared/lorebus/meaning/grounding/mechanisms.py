"""Notice a fact that credits the code with a mechanism of which there is no trace.

Such a fact shares its topic with the cited lines, so the model alone finds the two alike.
"""

from collections.abc import Sequence

from lorebus.meaning.grounding.exhibit import Exhibit, cited_text, headings
from lorebus.meaning.grounding.statement import Statement

TRACE_DISTANCE_LINES = 15

# How prose says it, and what code that does it nearly always has somewhere in a name.
_MECHANISMS = (
    ("cached|caches|memoi|remember|in memory", "cach|memo|remember|store|saved|once|lazy|global"),
    ("retried|retries", "retr|attempt|tries|backoff|again|while"),
    ("encrypt", "crypt|cipher|aes|fernet|tls|ssl|https|kms|seal"),
    ("compress|gzip", "compress|zip|zlib|zstd|deflate|brotli|encoding"),
    ("rate limit|rate-limit|throttl", "rate|limit|throttl|bucket|sleep|429|quota"),
    ("too large|too big|too long", "size|max|limit|length|large|long|413|> |>="),
    ("in parallel|concurrently", "thread|pool|async|await|parallel|concurr|promise|worker|go "),
    ("are logged|is logged", "log|print|console|warn|debug|echo|trace|stderr"),
    ("expire", "expir|ttl|age|time|deadline|life|until|exp"),
)


def lacks_mechanism(statement: Statement, exhibits: Sequence[Exhibit]) -> bool:
    fact = statement.asserted.lower()
    wanted = [traces for said, traces in _MECHANISMS if _has_any(fact, said)]
    if not wanted:
        return False
    around = [line for exhibit in exhibits for line in (exhibit.path, *headings(exhibit))]
    code = "\n".join([cited_text(exhibits, TRACE_DISTANCE_LINES), *around]).lower()
    return not any(_has_any(code, traces) for traces in wanted)


def _has_any(text: str, pieces: str) -> bool:
    return any(piece in text for piece in pieces.split("|"))
