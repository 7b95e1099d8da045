"""The first memories that `init` offers. Its own work stands whatever becomes of these."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from lorebus.errors import LorebusError
from lorebus.lore import Lore
from lorebus.plurals import count
from lorebus_services.cli.asking import accepts, can_ask
from lorebus_services.cli.commands.importing import place_of
from lorebus_services.cli.commands.setup.report import Report
from lorebus_services.cli.options import as_reviewer
from lorebus_services.cli.output import Output

MAX_NAMED_FILES = 5


async def offer_first_memories(lore: Lore, output: Output, report: Report, *, yes: bool) -> None:
    with _warning_of_failure("lorebus import", report):
        if yes or (can_ask(output) and await _wants_rules(lore, output)):
            report.imported = [each async for each in lore.import_files()]
            report.warnings += [f"{place_of(r)}: {r.error}" for r in report.imported if r.error]
    with _warning_of_failure("lorebus learn --history", report):
        if yes or (can_ask(output) and await _wants_history(lore, output)):
            report.learnt = [each.fact for each in await as_reviewer(lore).learn_from_history()]


@contextmanager
def _warning_of_failure(command: str, report: Report) -> Iterator[None]:
    try:
        yield
    except LorebusError as error:
        if not any(str(error) in each for each in report.warnings):
            report.warnings.append(f"`{command}` could not run. {error}")


async def _wants_rules(lore: Lore, output: Output) -> bool:
    new = [each async for each in lore.import_files(dry_run=True) if each.outcome == "created"]
    files = Counter(each.path for each in new)
    found = [f"{count(n, 'rule')} in {path}" for path, n in files.most_common(MAX_NAMED_FILES)]
    if others := len(files) - len(found):
        found.append(f"and more in {count(others, 'other file')}")
    return bool(new) and accepts(output, f"Found {', '.join(found)}. Give them to every agent?")


async def _wants_history(lore: Lore, output: Output) -> bool:
    found = await lore.learn_from_history(dry_run=True)
    shown = f"The git history shows {count(len(found), 'set')} of lines that change together."
    return bool(found) and accepts(output, f"{shown} Have reviews check them?")
