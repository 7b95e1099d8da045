"""How many examples a property test draws. `make test-unit` draws a tenth."""

from hypothesis import settings

FULL_PROFILE_EXAMPLES = 100


def examples(number):
    return max(number * settings().max_examples // FULL_PROFILE_EXAMPLES, 1)
