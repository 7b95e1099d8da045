"""For a cloud agent's machine: what `init --cloud` does, and `briefing` where there is no hook."""

import asyncio
from pathlib import Path

import click

from lorebus.base.home import Home
from lorebus.base.settings import Settings, read_settings
from lorebus.checkout.git_dir import disable_everywhere, enable_everywhere, root_around
from lorebus.errors import Unavailable
from lorebus.hook_lore import HookLore
from lorebus.lore import Lore
from lorebus.node_api.questions.search import KEYWORD_ONLY
from lorebus_services.agents.hooks.injection import Injection
from lorebus_services.agents.sessions import Session
from lorebus_services.cli.options import with_lore
from lorebus_services.cli.output import Output, plain, require_consent
from lorebus_services.node.nats_program import fetch_nats_server
from lorebus_services.search.models.files import embedding_files
from lorebus_services.search.models.model import OFF, Loader

BRIEFING_SECONDS = 60.0

_COMMANDS = (
    "lorebus keeps this repository's memory, for all of its agents. `lorebus recall 'QUESTION' "
    "--path FILE` looks things up: run it for your task, and before you edit a file. `lorebus "
    "remember 'FACT' --cite FILE:LINE` keeps a durable fact that you had to work out. `lorebus "
    "review` checks your work. Commit what it writes to .lorebus/memories with your change."
)


async def prepare_machine(output: Output, *, yes: bool, remove: bool) -> None:
    """Enable memory in each checkout of this machine, and fetch what hooks never do.

    A setup script may run once for many later clones, so nothing is kept in a checkout, and no
    process is left running.
    """
    home = Home()
    if remove:
        disable_everywhere(home)
        said = "Memory is enabled only where `lorebus init` has run."
        output.result({"outcome": "removed", "warnings": []}, lambda: [said])
        return
    question = "Enable memory in every repository on this machine, as suits a cloud agent's?"
    require_consent(output, question, yes=yes)
    enable_everywhere(home)
    fetching_server = asyncio.to_thread(fetch_nats_server, output.note)
    _, has_model = await asyncio.gather(fetching_server, _fetch_model(home, output))
    warnings = [] if has_model else [f"{KEYWORD_ONLY}: the embedding model is off or out of reach."]
    said = "Memory is enabled in every repository on this machine."
    output.result({"outcome": "wired", "warnings": warnings}, lambda: [*map(plain, warnings), said])


async def _fetch_model(home: Home, output: Output) -> bool:
    """Fetch the embedding model, unless it stalls. One task stores too little to need the judge."""
    if (name := read_settings(home).model.strip()).lower() == OFF:
        return False
    files = Loader(
        "embedding model", lambda on_bytes, _: embedding_files(name, on_bytes), lambda found: found
    )
    return await files.get(output.progress) is not None


@click.command()
@with_lore()
async def briefing(lore: Lore, output: Output) -> None:
    """Print what an agent is told at its start, for one that has only a shell.

    \b
    Example:
        lorebus briefing
    """
    await lore.cited_paths()  # This starts the node, however long that takes.
    deadline = asyncio.get_running_loop().time() + BRIEFING_SECONDS
    root = root_around(Path.cwd()) or Path.cwd()
    # It was asked for, so a budget that keeps hooks quiet does not silence it.
    size = max(read_settings(Home()).briefing_bytes, Settings().briefing_bytes)
    injection = Injection(
        HookLore(lore),
        Session(None),
        root,
        deadline,
        introduction=_COMMANDS,
        how_to_get_more="`lorebus recall` finds them.",
        settings=Settings(briefing_bytes=size),
    )
    text = await injection.compose((), are_edits=False, restores=False, is_start=True)
    if not text:
        raise Unavailable(f"No briefing came within {BRIEFING_SECONDS:g} s.\nRun `lorebus doctor`.")
    output.result({"briefing": text}, lambda: [text])
    await injection.commit()
