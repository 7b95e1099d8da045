"""How a new fact relates to a stored one. Start reading at `classification.relate`."""

from lorebus.language.relation.classification import Claim, Relation, needs_entailment, relate
from lorebus.language.relation.restatements import Entailment

__all__ = ["Claim", "Entailment", "Relation", "needs_entailment", "relate"]
