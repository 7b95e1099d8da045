"""Are false memories flagged when they arrive among true ones, and the true ones left alone?"""

from collections import Counter, defaultdict

from benchmarks.drift.cases import BenchError
from benchmarks.meaning.product import Product
from benchmarks.meaning.sets import LabelledSet, Row
from benchmarks.meaning.tables import Figures, print_table

# A citation of lines that do not exist is trivial to catch, so these kinds get their own total.
CITING_REAL_LINES = ("irrelevant", "wrong-value", "wrong-claim")
KINDS = ("nonexistent", *CITING_REAL_LINES)
VERDICTS = ("valid", "uncited", "suspect", "stale")
FLAGGED = ("suspect", "stale", "refused")
COLUMNS = (*VERDICTS, "refused")


def verdicts(product: Product, package: str, rows: list[Row]) -> dict[str, str]:
    """Store the rows, and return each verdict by the set's id. Refused rows are left out."""
    ids = product.store(package, rows)
    checked = product.call(package, "check", ok=(0, 1))["memories"]
    given = {str(memory["id"]): memory["verdict"] for memory in checked}
    if missing := [key for key in ids if given.get(key) not in VERDICTS]:
        raise BenchError(f"`check` gave no known verdict for {len(missing)} of {len(ids)}")
    return {ours: given[theirs] for theirs, ours in ids.items()}


def measure(labelled: LabelledSet, product: Product) -> Figures:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for package in product.repos:
        rows = labelled.rows("memories", package) + labelled.rows("planted", package)
        stored = verdicts(product, package, rows)
        for row in rows:
            counts[row.get("kind", "true")][stored.get(row["id"], "refused")] += 1

    def flagged(*kinds: str) -> str:
        hits = sum(counts[kind][verdict] for kind in kinds for verdict in FLAGGED)
        return f"{hits}/{sum(counts[kind].total() for kind in kinds)}"

    print_table(
        ("kind", *COLUMNS, "flagged"),
        [
            (kind, *(counts[kind][column] for column in COLUMNS), flagged(kind))
            for kind in (*KINDS, "true")
        ],
    )
    return {
        "caught": flagged(*KINDS),
        "caught_citing_real_lines": flagged(*CITING_REAL_LINES),
        **{kind: flagged(kind) for kind in KINDS},
        "false_alarms": flagged("true"),
    }
