"""Whether the paths, identifiers and commands that a text names exist, or once did.

Promises:

* A name is gone only if the repository had it. One that it never had is no finding.
* Prose, comments and lock files do not keep an identifier alive.
* A name that stands where it stood costs one read. A search is not repeated while nothing changes.
"""

from lorebus.checkout.references.finder import Finder
from lorebus.checkout.references.loss import Loss
from lorebus.checkout.references.memo import Memo
from lorebus.checkout.references.past import Past
from lorebus.checkout.references.watch import Watch, WatchedNames

__all__ = ["Finder", "Loss", "Memo", "Past", "Watch", "WatchedNames"]
