"""The node's two local models: one embeds text, and one tells entailment from contradiction.

Start at `model`, which loads both in the background from what `files` finds or downloads.
`embedding` runs the first. `entailment` runs the second, which is `deberta` with `unigram` as its
tokenizer. Users know it as the `judge` setting.
"""
