"""Check a fact that cites no code by the names that it holds.

Its writer records which of them existed. For an event without that record, the commit or else the
time of the event stands in. A name is gone from a checkout only if that checkout's own history had
it, so one from an unmerged branch says nothing on other branches.
"""

from collections.abc import Callable
from datetime import timedelta
from functools import cached_property, partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from lorebus.checkout.anchors import CommitTree, Tree
from lorebus.checkout.git import run_git
from lorebus.checkout.history import History
from lorebus.checkout.references.finder import Finder
from lorebus.checkout.references.loss import Loss
from lorebus.checkout.references.memo import Memo
from lorebus.checkout.references.past import Past
from lorebus.domain.events import Named
from lorebus.domain.state import Sighting
from lorebus.language.absence import says_absent
from lorebus.language.references import Reference, references_in
from lorebus.limits import MAX_WATCHED_NAMES

MAX_RENAMES = 4
# Git keeps the time of a commit in whole seconds.
_TICK = timedelta(seconds=1)

_decode_loss = msgspec.json.Decoder(Loss | None).decode


class WatchedNames(NamedTuple):
    """What has become of the names in a text."""

    present: tuple[str, ...] = ()
    lost: tuple[Loss, ...] = ()
    # Those that the writer had, and that have not reached this checkout.
    awaited: tuple[str, ...] = ()

    @property
    def why(self) -> str:
        return "; ".join(each.why for each in self.lost)

    @property
    def commit(self) -> str | None:
        return next(filter(None, (each.commit for each in self.lost)), None)

    def corrected(self, fact: str) -> str | None:
        """Return the fact with the new names, if each that is lost was only renamed."""
        references = {each.text: each for each in references_in(fact)}
        text = fact if self.lost else None
        for loss in self.lost:
            text = text and loss.renamed_in(text, references[loss.text])
        return text


class Watch:
    """Serves one operation, in one state of the repository."""

    def __init__(self, tree: Tree, history: History, memo: Memo) -> None:
        self.finder, self.history, self.memo = Finder(tree, memo), history, memo
        self._now = tree.commit if isinstance(tree, CommitTree) else None

    @cached_property
    def past(self) -> Past:
        history = self.history
        head = self._now if history.knows(self._now) else history.head
        return Past(history.checkout.root, head, self._now)

    def existing(self, fact: str) -> tuple[Named, ...]:
        """Return the names in a fact that exist here, for its event to record."""
        found = []
        for reference in references_in(fact):
            in_place = self.finder.witness(reference) if reference.is_placed else None
            if witness := in_place or self.finder.witness(reference.anywhere):
                is_merged = self._is_merged(reference, witness)
                found.append(Named(reference.text, in_place=bool(in_place), merged=is_merged))
        return tuple(found[:MAX_WATCHED_NAMES])

    def standing(self, fact: str, seen: Sighting) -> WatchedNames:
        """Say which of the names that existed when the fact was last vouched for still do."""
        recorded = {each.text: each for each in seen.names or ()}
        present, lost, awaited = [], [], []
        for reference in references_in(fact):
            named = recorded.get(reference.text)
            if named is None and seen.names is not None:
                continue
            watched = reference if named is None or named.in_place else reference.anywhere
            outcome = self.outcome(watched, partial(self._loss_since, seen, named))
            if outcome is True:
                present.append(reference.text)
            elif outcome and not says_absent(fact, reference.text):
                lost.append(outcome)
            elif named and not outcome:
                awaited.append(reference.text)
        return WatchedNames(tuple(present), tuple(lost), tuple(awaited))

    def outcome(
        self, reference: Reference, loss_of: Callable[[Reference], Loss | None]
    ) -> Loss | bool:
        """Return how a name was lost, or else whether it exists."""
        if self.finder.witness(reference):
            return True
        loss, elsewhere = loss_of(reference), None
        if reference != reference.anywhere:
            elsewhere = self.finder.witness(reference.anywhere)
            loss = loss or (None if elsewhere else loss_of(reference.anywhere))
        if loss is None or self._is_excused(reference, loss):
            return bool(elsewhere)
        has_moved = reference.kind == "identifier" and not loss.renamed_to
        return replace(
            loss, moved_to=elsewhere if has_moved else None, is_elsewhere=bool(elsewhere)
        )

    def remembered(
        self, reference: Reference, ask: Callable[[], Loss | None], *question: object
    ) -> Loss | None:
        """Ask history once for each HEAD. An edit that is not committed is asked about anew."""
        history = self.history
        question = ("loss", history.head, history.is_shallow, self._now, reference, *question)
        if (known := self.memo.get(*question)) is not None:
            return _decode_loss(known)
        loss = ask()
        loss = loss and replace(loss, renamed_to=self._present_name(reference, loss))
        if loss is None or loss.commit:
            self.memo.keep(msgspec.json.encode(loss).decode(), *question)
        return loss

    def _present_name(self, old: Reference, loss: Loss | None) -> str | None:
        """Follow a name through its renames, to one that exists."""
        for _ in range(MAX_RENAMES):
            if loss is None or not (text := loss.renamed_to):
                break
            name = text.rpartition(" ")[2] if old.kind == "command" else text.removesuffix("/")
            new = Reference(old.kind, text, name, old.runner, (name,) * (old.kind == "path"))
            if self.finder.witness(new):
                return text
            witnesses = self.past.witnesses(new, loss.commit) if loss.commit else []
            loss = self.past.loss_after(new, str(loss.commit), witnesses) if witnesses else None
        return None

    def _loss_since(self, seen: Sighting, named: Named | None, reference: Reference) -> Loss | None:
        is_known = self._knows(seen.commit)
        ask = partial(self._in_history, seen, named, reference)
        loss = self.remembered(reference, ask, named, seen.commit, is_known, seen.at)
        if loss is None and named and self._was_here_unseen(seen, named):
            return Loss(reference.text, next(iter(reference.within), reference.name))
        return loss

    def _in_history(self, seen: Sighting, named: Named | None, reference: Reference) -> Loss | None:
        past = self.past
        if seen.commit and self._knows(seen.commit):
            since = self.history.fork_point(seen.commit)
            # The writer's branch may have removed it before the fact was stored.
            is_unsure = named is None and since != seen.commit
            was_at_fork = is_unsure and since and past.witnesses(reference, since)
            if was_at_fork and not past.witnesses(reference, seen.commit):
                return None
        else:
            since = None if named and named.merged else past.commit_before(seen.at - _TICK)
        was_at_commit = self._knows(seen.commit) and past.witnesses(reference, str(seen.commit))
        return past.loss(reference, since, is_sure=bool(named or was_at_commit))

    def _was_here_unseen(self, seen: Sighting, named: Named) -> bool:
        """Whether it was here, though no commit shows it: uncommitted, or beyond a shallow cut."""
        history = self.history
        if history.is_behind(seen.commit):
            return False
        if named.merged:
            return history.is_shallow and not self._knows(seen.commit)
        return (seen.checkout, seen.branch) == (history.checkout.id, history.branch)

    def _knows(self, commit: str | None) -> bool:
        return self.history.contains(commit) or self.history.knows(commit)

    def _is_merged(self, reference: Reference, witness: str) -> bool:
        base = self.history.default_base
        if base is None or self.history.is_as_in(base, (witness,)):
            return base is not None
        return Finder(self.history.tree(base), self.memo).is_witness(reference, witness)

    def _is_excused(self, reference: Reference, loss: Loss) -> bool:
        """Whether it is only left out of this checkout, or is now built and not committed."""
        tree = self.finder.tree
        if tree.out_of_sight(loss.witness):
            return True
        asking = ("check-ignore", "--no-index", "--", f"./{loss.witness}")
        # A project that leaves a package manager often has git ignore its lock file.
        may_be_built = reference.kind == "path" and not reference.is_lock_file
        return may_be_built and run_git(tree.root, *asking).returncode == 0
