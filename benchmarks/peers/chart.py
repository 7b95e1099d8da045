"""Draw the medians as bars. The colours are mid-tones on no background, to suit either theme."""

from collections.abc import Iterator, Mapping
from html import escape

from benchmarks.peers.figures import OURS, Figures, typical_of

PANELS = ("meaning", "path", "store", "first")
COLUMNS = 2
# In pixels.
PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, BAR_HEIGHT, LINE_HEIGHT, GAP = 400, 150, 170, 12, 20, 16

_STYLE = (
    "text{font:13px system-ui,sans-serif;fill:#747c87}rect{fill:#8b949e;opacity:.6}"
    ".bold{font-weight:600}.ours rect{fill:#2b7de9;opacity:1}.ours text{fill:#2b7de9}"
)


def drawn(figures: Figures) -> str:
    rows = [figures["rows"][name] for name in PANELS if name in figures["rows"]]
    parts, top = [], 0
    for first in range(0, len(rows), COLUMNS):
        beside = rows[first : first + COLUMNS]
        for column, row in enumerate(beside):
            place = f'<g transform="translate({column * PANEL_WIDTH} {top})">'
            parts += [place, *_panel(row), "</g>"]
        top += LINE_HEIGHT * (1 + max(len(row["contenders"]) for row in beside)) + GAP
    caption = f"Median over MCP stdio, at {figures['memories']:,} memories. Shorter is better."
    width, height = COLUMNS * PANEL_WIDTH, top + LINE_HEIGHT
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img">'
    about = f"<title>lorebus beside its peers</title><style>{_STYLE}</style>"
    return "\n".join([head, about, *parts, _text(0, top, caption), "</svg>\n"])


def _panel(row: Figures) -> Iterator[str]:
    medians = {name: typical_of(figures) for name, figures in row["contenders"].items()}
    yield _text(0, 0, row["title"], ' class="bold"')
    for line, name in enumerate(sorted(medians, key=medians.get), 1):
        yield _bar(name, medians, line * LINE_HEIGHT)


def _bar(name: str, medians: Mapping[str, float], top: int) -> str:
    ms = medians[name]
    width = max(2, round(BAR_WIDTH * ms / max(medians.values())))
    label = f"{ms / 1000:.1f} s" if ms >= 1000 else f"{ms:.{int(ms < 10)}f} ms"
    place = f'x="{LABEL_WIDTH}" y="{top + (LINE_HEIGHT - BAR_HEIGHT) // 2}"'
    bar = f'<rect {place} width="{width}" height="{BAR_HEIGHT}" rx="2"/>'
    group = '<g class="ours">' if name == OURS else "<g>"
    return f"{group}{_text(0, top, name)}{bar}{_text(LABEL_WIDTH + width + 6, top, label)}</g>"


def _text(left: int, top: int, text: str, more: str = "") -> str:
    return f'<text x="{left}" y="{top + LINE_HEIGHT - 6}"{more}>{escape(text)}</text>'
