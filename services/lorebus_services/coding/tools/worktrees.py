"""Which worktree a tool call is about. A server stays where it was started; its agent may not."""

import os
from pathlib import Path

from lorebus.enabling import enabled_root
from lorebus.errors import Refused
from lorebus.lore import Lore
from lorebus_services.coding.hooks.sessions import Record
from lorebus_services.coding.lores import Lores


async def lore_in_hand(lores: Lores, own: Lore, folder: Path, record: Record, named: str) -> Lore:
    """The one that the call names, else the one that its session moved to, else the server's."""
    own_root = enabled_root(folder)

    async def at(place: Path) -> Lore | None:
        root = enabled_root(place) if os.path.isdir(place) else None  # noqa: PTH112
        if root is None or root == own_root:
            return own if root else None
        other = await lores.of(root, agent="mcp", session=None)
        return other if other and other.repo == own.repo else None

    # A session that began elsewhere may be another's, which was taken for this server's.
    has_moved = record.first_root == str(own_root) and record.last_root not in ("", str(own_root))
    start = Path(record.last_root) if has_moved else folder
    if not named:
        return (await at(start) or own) if has_moved else own
    if lore := await at(start / named) or await at(folder / named):
        return lore
    raise Refused(
        "`worktree` is not a worktree of this repository.\n"
        "Give a folder that `git worktree list` shows, or leave it out."
    )
