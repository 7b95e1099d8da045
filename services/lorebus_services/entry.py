"""The `lorebus` command. Agents cannot wait for imports, so their two commands leave here first."""

import gc
import sys

# Imports make many objects and no garbage. At Python's 700, looking takes a tenth of their time.
COLLECTION_THRESHOLDS = (30_000, 2, 2)


def main() -> None:
    command, *args = sys.argv[1:] or [""]
    wants_help = args in (["--help"], ["-h"])
    if command == "hook" and not wants_help:
        from lorebus_services.agents.relay.hook import relay_hook

        relay_hook(args)
    elif command == "mcp" and not args:
        from lorebus_services.agents.relay.mcp import relay_mcp

        relay_mcp()
    else:
        gc.set_threshold(*COLLECTION_THRESHOLDS)
        from lorebus_services.cli.app import main as run_command

        run_command()
