"""Print a row's figures."""

from benchmarks.meaning.tables import print_table
from benchmarks.peers.figures import OURS, Figures


def print_row(row: Figures) -> None:
    contenders = sorted(row["contenders"].items(), key=lambda each: each[0] != OURS)
    is_timed = row["unit"] == "ms"
    header = ("p50 ms", "p99 ms", "n") if is_timed else (row["unit"],)
    lines = [(f"  {name}", *_cells(figures)) for name, figures in contenders]
    lines += [(f"  ({row['note']})",)] if row["note"] else []
    print(f"{row['title']:<36}", *(f"{cell:>9}" for cell in header))
    for name, *cells in lines:
        print(f"{name:<36}", *(f"{cell:>9}" for cell in cells))
    print(flush=True)


def print_targets(rows: list[Figures]) -> None:
    lines = [(row["title"], *_verdict(row["target"])) for row in rows if row["target"]]
    print_table(("Target", "against", "measured", "at most", ""), lines)


def _verdict(target: Figures) -> tuple[str, ...]:
    unit = " times" if target["against"] else ""
    amounts = (f"{target[key]:.2f}{unit}" for key in ("measured", "most"))
    return target["against"] or "-", *amounts, "met" if target["met"] else "MISSED"


def _cells(figures: Figures) -> tuple[str, ...]:
    if "value" in figures:
        return (f"{figures['value']:,.1f}",)
    return f"{figures['p50']:,.1f}", f"{figures['p99']:,.1f}", str(figures["n"])
