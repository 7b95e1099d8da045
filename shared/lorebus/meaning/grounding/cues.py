"""The words by which a fact claims an outcome or an order."""

from lorebus.meaning.grounding.statement import word_set

ALLOWS = word_set(
    "may can allowed allows accepted accepts still safely safe fine ignored ignores silently "
    "succeeds works tolerated automatically itself"
)
FAILS = word_set(
    "raise raises raised throw throws thrown fail fails abort aborts crash crashes propagates"
)
INCLUDES = word_set("appear appears listed included includes shown")
INSISTS = word_set("always even regardless")
RANKS = word_set("override overrides win wins beat beats precedence priority prefers")
CONTRASTS = word_set("not rather instead")

OUTCOME_CUES = ALLOWS | FAILS | INCLUDES | INSISTS | {"only"}
ORDER_CUES = RANKS | CONTRASTS | {"order"}
