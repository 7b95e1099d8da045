"""Is a second memory taken for what it is: a duplicate, a conflict or a distinct fact?"""

from collections import Counter, defaultdict

from benchmarks.drift.cases import BenchError
from benchmarks.meaning.product import OUTCOMES, Product
from benchmarks.meaning.sets import LabelledSet, Row
from benchmarks.meaning.tables import Figures, print_table

EXPECTED = {"duplicate": "reinforced", "conflict": "conflict", "distinct": "created"}
COLUMNS = (*OUTCOMES, "first-refused")


def second_outcome(product: Product, pair: Row, repo: str) -> str:
    first = product.remember(pair["package"], pair["a"], repo)
    if first == "refused":
        return "first-refused"
    if first != "created":
        raise BenchError(f"{pair['id']}: {first!r} in the empty repo {repo}")
    return product.remember(pair["package"], pair["b"], repo)


def measure(labelled: LabelledSet, product: Product) -> Figures:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for number, pair in enumerate(labelled.rows("pairs"), 1):
        counts[pair["label"]][second_outcome(product, pair, f"example.com/acme/pair-{number}")] += 1
    # Lone pairs hide errors that add up in a full store, so also remember every true memory
    # into one repo per package. They are all distinct: each should be created.
    for memory in labelled.rows("memories"):
        repo = f"example.com/acme/crowd-{memory['package']}"
        counts["crowd"][product.remember(memory["package"], memory, repo)] += 1
    print_table(
        ("label", *COLUMNS),
        [(label, *(counts[label][column] for column in COLUMNS)) for label in (*EXPECTED, "crowd")],
    )
    return figures(counts)


def figures(counts: dict[str, Counter[str]]) -> Figures:
    def share(label: str, outcome: str) -> str:
        return f"{counts[label][outcome]}/{counts[label].total()}"

    right = sum(counts[label][outcome] for label, outcome in EXPECTED.items())
    return {
        "accuracy": f"{right / sum(counts[label].total() for label in EXPECTED):.3f}",
        "conflicts_swallowed": share("conflict", "reinforced"),
        "conflicts_found": share("conflict", "conflict"),
        "conflicts_refused": share("conflict", "refused"),
        "duplicates_merged": share("duplicate", "reinforced"),
        "distinct_swallowed": share("distinct", "reinforced"),
        "false_conflicts": counts["duplicate"]["conflict"] + counts["distinct"]["conflict"],
        "crowd_created": share("crowd", "created"),
    }
