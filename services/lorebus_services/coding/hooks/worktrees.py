"""Which worktree a hook is about. An agent may work in another than the one that it runs in."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lorebus.enabling import enabled_root
from lorebus.lore import Lore
from lorebus_services.coding.agents import agent_of
from lorebus_services.coding.hooks.signals import Signal
from lorebus_services.coding.lores import Lores


class Worktree(NamedTuple):
    root: Path
    lore: Lore

    def paths_of(self, signal: Signal) -> list[str]:
        """The touched files that lie in it, from its root."""
        inside = []
        for path in signal.touches.paths:
            with suppress(OSError, ValueError, RuntimeError):
                if (real := path.resolve()) != self.root:
                    inside.append(real.relative_to(self.root).as_posix())
        return inside


async def worktree_at(lores: Lores, signal: Signal, root: Path | None) -> Worktree | None:
    """None where memory is not enabled."""
    agent = agent_of(signal.client)
    lore = await lores.of(root, agent=agent, session=signal.session) if root else None
    return Worktree(root, lore) if root and lore else None


async def worktree_in_hand(lores: Lores, signal: Signal, own: Worktree) -> Worktree:
    """Another is looked at only when a tool call names it: other agents may be at work there."""
    folders = dict.fromkeys([*(p.parent for p in signal.touches.paths), *signal.touches.folders])
    for root in dict.fromkeys(map(enabled_root, folders)):
        other = await worktree_at(lores, signal, root) if root != own.root else None
        if other and other.lore.repo == own.lore.repo:
            return other
    return own
