"""Whether cited code supports a fact, and which of its lines show that best."""

from lorebus.language.support.assertions import says_together
from lorebus.language.support.cited_code import CitedCode, CosineScorer, excerpt_lines
from lorebus.language.support.doubts import doubt

__all__ = ["CitedCode", "CosineScorer", "doubt", "excerpt_lines", "says_together"]
