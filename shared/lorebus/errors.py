"""Expected failures. Each message names the cause and the next step; anything else is a bug."""


class LorebusError(Exception):
    """The root of every expected failure."""


class Refused(LorebusError):
    """The request was understood and declined. Nothing was recorded."""


class Unavailable(LorebusError):
    """Something that the work needs is out of reach: git, the bus, the node or the disk."""
