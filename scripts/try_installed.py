"""Use the lorebus that is installed beside this Python, in a throwaway home and repository.

/path/to/environment/bin/python -I scripts/try_installed.py
"""

import importlib
import json
import os
import pkgutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

LOREBUS = Path(sys.executable).with_name("lorebus")
# The first command may download nats-server and the models.
COMMAND_TIMEOUT_SECONDS = 600
PAGE_TIMEOUT_SECONDS = 60

FACT = "A cart holds at most 50 items."


def main() -> None:
    import_every_module()
    with scratch_repository():
        for step in (run_the_demo, wire_agents, remember_and_query, browse_the_console):
            step()
            print(f"ok  {step.__name__.replace('_', ' ')}", flush=True)


def import_every_module() -> None:
    """Many load only when they are needed, and a missing dependency would show no sooner."""
    for name in ("lorebus", "lorebus_services"):
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            if not module.name.endswith(".__main__"):
                importlib.import_module(module.name)


@contextmanager
def scratch_repository() -> Iterator[None]:
    for name in [name for name in os.environ if name.startswith(("GIT_", "PYTHONPATH"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="lorebus trial ") as scratch:
        os.environ["LOREBUS_HOME"] = str(Path(scratch, "home"))
        subprocess.run(["git", "init", "--quiet", Path(scratch, "shop")], check=True)
        with chdir(Path(scratch, "shop")):
            Path("cart.py").write_text("MAX_ITEMS = 50\n")
            try:
                yield
            finally:
                lorebus("down")


def run_the_demo() -> None:
    lorebus("demo")


def wire_agents() -> None:
    """`doctor` runs each agent's hook and MCP server through what `init` wrote."""
    lorebus("init", "--yes", "--client", "claude", "--client", "opencode")
    checks = lorebus("doctor")["checks"]
    passed = {check["name"] for check in checks if check["level"] == "ok"}
    require({"model", "claude", "opencode"} <= passed, f"`lorebus doctor` found {checks}")


def remember_and_query() -> None:
    lorebus("remember", FACT, "--cite", "cart.py:1")
    answer = lorebus("sql", "SELECT fact FROM valid_memories")
    require(FACT in str(answer["rows"]), f"`lorebus sql` gave {answer}")


def browse_the_console() -> None:
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    with console() as url:
        with browser.open(url, timeout=PAGE_TIMEOUT_SECONDS) as page:
            require(FACT in page.read().decode(), "the console does not list the memory")
        with browser.open(urljoin(url, "/static/base.css"), timeout=PAGE_TIMEOUT_SECONDS) as style:
            require(bool(style.read()), "the console's style sheet is empty")


@contextmanager
def console() -> Iterator[str]:
    command: list[str | Path] = [LOREBUS, "console", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()


def lorebus(*arguments: str) -> Any:
    command: list[str | Path] = [LOREBUS, *arguments, "--json"]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, text=True, timeout=COMMAND_TIMEOUT_SECONDS
    )
    require(done.returncode == 0, f"`lorebus {arguments[0]}` failed with {done.stdout.strip()}")
    return json.loads(done.stdout)


def require(holds: bool, complaint: str) -> None:
    if not holds:
        sys.exit(f"The installed lorebus does not work: {complaint}")


if __name__ == "__main__":
    main()
