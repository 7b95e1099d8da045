"""How a new fact relates to a stored one."""

from lorebus.meaning.relating.claim import Claim, Relation
from lorebus.meaning.relating.judgement import relate

__all__ = ["Claim", "Relation", "relate"]
