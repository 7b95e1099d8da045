"""Read citations as agents and people write them.

`lists` unwraps arguments, `tokens` cuts text up, `reader` decides which words are citations and
which are notes, and `paths` places them in the checkout. Nothing here touches the disk.
"""

from lorebus.checkout.citations.parse import Parsed, parse_citations
from lorebus.checkout.citations.resolver import Files

__all__ = ["Files", "Parsed", "parse_citations"]
