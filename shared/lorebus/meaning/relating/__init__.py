"""How a new fact relates to a stored one."""

from lorebus.meaning.relating.claim import Claim, Opinion, Relation
from lorebus.meaning.relating.judgement import needs_opinion, relate

__all__ = ["Claim", "Opinion", "Relation", "needs_opinion", "relate"]
