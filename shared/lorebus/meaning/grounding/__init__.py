"""Whether cited code supports a fact, and which of its lines show that best."""

from lorebus.meaning.grounding.excerpt import telling_lines
from lorebus.meaning.grounding.exhibit import Cosines, Exhibit
from lorebus.meaning.grounding.judgement import doubt

__all__ = ["Cosines", "Exhibit", "doubt", "telling_lines"]
