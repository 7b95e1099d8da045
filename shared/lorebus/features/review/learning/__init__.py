"""Find the lines in different files that get the same replacement, and word them as sync rules.

diffs -> swaps -> trails -> groups -> wording -> lessons. Nothing here publishes.
"""
