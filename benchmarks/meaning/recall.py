"""Does a query bring back the memories that bear on it, and nothing when none does?"""

from collections import defaultdict
from collections.abc import Sequence

from benchmarks.meaning.product import Product
from benchmarks.meaning.sets import LabelledSet
from benchmarks.meaning.tables import Figures, print_table

LIMIT = 5
KINDS = ("paraphrase", "identifier", "path")


def mean(values: Sequence[float]) -> str:
    return f"{sum(values) / len(values):.3f}" if values else "-"


def measure(labelled: LabelledSet, product: Product) -> Figures:
    recall, mrr, empty = (defaultdict[str, list[float]](list) for _ in range(3))
    refused = 0
    for package in product.repos:
        memories = labelled.rows("memories", package)
        ids = product.store(package, memories)
        refused += len(memories) - len(ids)
        for query in labelled.rows("queries", package):
            reply = product.call(package, "recall", "--limit", str(LIMIT), "--", query["query"])
            found = [ids.get(str(memory["id"])) for memory in reply["memories"][:LIMIT]]
            if query["kind"] == "none":
                empty["none"].append(not found)
                continue
            ranks = [found.index(want) + 1 for want in query["relevant"] if want in found]
            for kind in (query["kind"], "all"):
                recall[kind].append(len(ranks) / len(query["relevant"]))
                mrr[kind].append(1 / min(ranks) if ranks else 0)
                empty[kind].append(not found)
    print_table(
        ("kind", "queries", "recall@5", "mrr@5", "empty"),
        [
            (kind, len(empty[kind]), mean(recall[kind]), mean(mrr[kind]), mean(empty[kind]))
            for kind in (*KINDS, "all", "none")
        ],
    )
    return {
        "recall@5": mean(recall["all"]),
        "mrr@5": mean(mrr["all"]),
        "none_empty": mean(empty["none"]),
        "refused": refused,
    }
