"""One memory for all of a team's coding agents, checked against the code before every use."""

from lorebus.base.version import VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lorebus.blocking import BlockingLore
    from lorebus.domain.overlay import Mistake
    from lorebus.draft import Draft
    from lorebus.errors import LorebusError, Refused, Unavailable
    from lorebus.features.imports.items import Imported
    from lorebus.features.llm.reports import Judged, Learnt
    from lorebus.features.sql.job import QueryLimits
    from lorebus.features.sql.rows import Rows, Stats, Worth, Written
    from lorebus.features.team.invitation import Login
    from lorebus.log.codec import LogEntry
    from lorebus.lore import Lore
    from lorebus.node_api.questions.background import Learning
    from lorebus.node_api.questions.log import LogFilter, Replayed
    from lorebus.node_api.questions.search import Explanation
    from lorebus.results import (
        Cited,
        Copied,
        Finding,
        Fix,
        Fixed,
        Forgotten,
        Joined,
        Left,
        LogLine,
        Memory,
        OpenConflict,
        OutboxStatus,
        Overview,
        Provenance,
        Recalled,
        Renewed,
        Review,
        Reviewed,
        Revised,
        Scrubbed,
        SessionBehind,
        Shared,
        Stored,
        Unapproved,
        Undone,
    )

__version__ = VERSION
__all__ = [
    "BlockingLore",
    "Cited",
    "Copied",
    "Draft",
    "Explanation",
    "Finding",
    "Fix",
    "Fixed",
    "Forgotten",
    "Imported",
    "Joined",
    "Judged",
    "Learning",
    "Learnt",
    "Left",
    "LogEntry",
    "LogFilter",
    "LogLine",
    "Login",
    "Lore",
    "LorebusError",
    "Memory",
    "Mistake",
    "OpenConflict",
    "OutboxStatus",
    "Overview",
    "Provenance",
    "QueryLimits",
    "Recalled",
    "Refused",
    "Renewed",
    "Replayed",
    "Review",
    "Reviewed",
    "Revised",
    "Rows",
    "Scrubbed",
    "SessionBehind",
    "Shared",
    "Stats",
    "Stored",
    "Unapproved",
    "Unavailable",
    "Undone",
    "Worth",
    "Written",
]

_MODULES = (
    "errors",
    "results",
    "draft",
    "log.codec",
    "node_api.questions.background",
    "node_api.questions.log",
    "node_api.questions.search",
    "domain.overlay",
    "features.team.invitation",
    "lore",
    "blocking",
    "features.sql.job",
    "features.sql.rows",
    "features.llm.reports",
    "features.imports.items",
)


def __getattr__(name: str) -> object:
    """Import on first use, so that a hook which needs one small module loads only that."""
    if name in __all__:
        from importlib import import_module

        for module in _MODULES:
            if found := getattr(import_module(f"lorebus.{module}"), name, None):
                return found
    raise AttributeError(f"module 'lorebus' has no attribute '{name}'")
