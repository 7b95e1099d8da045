"""Which memories a reader asks for, whatever they are about."""

from collections.abc import Iterable
from datetime import datetime

import msgspec

from lorebus.domain.events import Kind


class Selection(msgspec.Struct, frozen=True, kw_only=True):
    """Any of the kinds, and all of the tags. An episode is dated by when it happened."""

    kinds: tuple[Kind, ...] = ()
    tags: tuple[str, ...] = ()
    since: datetime | None = None
    until: datetime | None = None

    def admits(self, kind: Kind, tags: Iterable[str], dated: datetime) -> bool:
        return (
            (not self.kinds or kind in self.kinds)
            and set(map(str.casefold, self.tags)) <= set(map(str.casefold, tags))
            and (self.since or dated) <= dated <= (self.until or dated)
        )
