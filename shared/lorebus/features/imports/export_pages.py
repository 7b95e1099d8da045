"""An exported memory as a Markdown file: its fact, under YAML frontmatter with the rest."""

import json
import math

import msgspec
import yaml

from lorebus.features.imports.source_text import first_block
from lorebus.memory.export_format import Exported, exported_from, is_export

_YES_AND_NO = {"yes": "true", "no": "false"}


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Each value stays on its own line, so that none can pass for a key or for the end."""
        style = None if data.isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=style)


_Dumper.add_representer(str, _Dumper.represent_str)


def page_of(row: Exported) -> str:
    fields = json.loads(msgspec.json.encode(msgspec.structs.replace(row, citations=row.places)))
    del fields["fact"]
    if "evidence" in fields:  # It is for no reader, so it takes one line.
        fields["evidence"] = json.dumps(fields["evidence"], separators=(",", ":"))
    head = yaml.dump(fields, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)
    return f"---\n{head}---\n\n{row.fact}\n"


def exported_in(text: str) -> Exported | str | None:
    """None if it is some other Markdown."""
    block = first_block(text)
    if block is None or not is_export(fields := block[0]):
        return None
    try:
        fields["evidence"] = json.loads(fields.get("evidence") or "[]")
    except (ValueError, TypeError, RecursionError):
        return "Its `evidence` is damaged. Delete that line, and the citations are read afresh."
    for name in ("sync", "pinned"):
        fields[name] = _YES_AND_NO.get(str(fields.get(name)).lower(), fields.get(name))
    return exported_from(fields | {"fact": text[block[1] :].strip()})
