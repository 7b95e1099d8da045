"""Name the innermost definition around each place, as legendary-mcp's own parser sees it.

It runs in that peer's environment. The places go in, and the names come back, as JSON lists.
"""

import json
import sys
from pathlib import Path

from legendary.anchor import _DEF_TYPES, _LANGS, _symbol_span
from tree_sitter_language_pack import get_parser


def symbol_around(path: Path, start: int, end: int) -> str | None:
    if not (language := _LANGS.get(path.suffix)):
        return None
    node, names = get_parser(language).parse(path.read_bytes()).root_node, []
    while node := next((each for each in node.children if _spans(each, start, end)), None):
        if node.type in _DEF_TYPES[language] and (name := node.child_by_field_name("name")):
            names.append(name.text.decode())
    # It takes the first definition of a name, which may be another.
    span = _symbol_span(path, ".".join(names)) if names else None
    return ".".join(names) if span and span[0] <= start and end <= span[1] else None


def _spans(node, start: int, end: int) -> bool:
    return node.start_point[0] < start and end <= node.end_point[0] + 1


if __name__ == "__main__":
    places = json.loads(sys.argv[1])
    print(json.dumps([symbol_around(Path(path), start, end) for path, start, end in places]))
