"""One memory for all of a team's coding agents, checked against the code before every use."""

from lorebus.version import VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lorebus.analysis.job import QueryLimits
    from lorebus.analysis.results import Rows, Stats, Written
    from lorebus.blocking import BlockingLore
    from lorebus.bus.codec import LogEntry
    from lorebus.draft import Draft
    from lorebus.errors import LorebusError, Refused, Unavailable
    from lorebus.llm.results import Judged, Learnt
    from lorebus.lore import Lore
    from lorebus.results import (
        Cited,
        Copied,
        Finding,
        Joined,
        Left,
        LogLine,
        Memory,
        OpenConflict,
        OutboxStatus,
        Overview,
        Recalled,
        Renewed,
        Review,
        Reviewed,
        Revised,
        Scrubbed,
        Stored,
        Undone,
    )
    from lorebus.sources.results import Imported
    from lorebus.team.target import Login
    from lorebus.view.questions import Explanation, LogFilter, Replayed

__version__ = VERSION
__all__ = [
    "BlockingLore",
    "Cited",
    "Copied",
    "Draft",
    "Explanation",
    "Finding",
    "Imported",
    "Joined",
    "Judged",
    "Learnt",
    "Left",
    "LogEntry",
    "LogFilter",
    "LogLine",
    "Login",
    "Lore",
    "LorebusError",
    "Memory",
    "OpenConflict",
    "OutboxStatus",
    "Overview",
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
    "Stats",
    "Stored",
    "Unavailable",
    "Undone",
    "Written",
]

_MODULES = (
    "errors",
    "results",
    "draft",
    "bus.codec",
    "view.questions",
    "team.target",
    "lore",
    "blocking",
    "analysis.job",
    "analysis.results",
    "llm.results",
    "sources.results",
)


def __getattr__(name: str) -> object:
    """Import on first use, so that a hook which needs one small module loads only that."""
    if name in __all__:
        from importlib import import_module

        for module in _MODULES:
            if found := getattr(import_module(f"lorebus.{module}"), name, None):
                return found
    raise AttributeError(f"module 'lorebus' has no attribute '{name}'")
