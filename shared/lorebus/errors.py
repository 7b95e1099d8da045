"""Expected failures. Each message names the cause and the next step; anything else is a bug."""

import errno


class LorebusError(Exception):
    """The root of every expected failure."""


class Refused(LorebusError):
    """The request was understood and declined. Nothing was recorded."""


class Unavailable(LorebusError):
    """Something that the work needs is out of reach: git, the bus, the node or the disk."""


class DiskTrouble(Unavailable):
    def __init__(self, folder: object, error: OSError) -> None:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        super().__init__(
            f"The disk that holds {folder} is full. What was stored before is safe.\n"
            "Free some space, then try again."
            if full
            else f"Cannot write in {folder}: {error.strerror}.\n"
            "Check that it is a folder of yours, or set LOREBUS_HOME to another."
        )
