"""`lorebus init` as a user runs it."""

import codecs
import json
import os
import pty
import subprocess
import sys

import pytest

from lorebus.base.settings import read_settings
from lorebus.checkout.git_dir import enabled_root
from lorebus_services.agents.setup.clients import CLIENTS
from lorebus_services.agents.setup.launcher import SERVER_SCRIPT
from tests.support.repos import LOREBUS

pytestmark = pytest.mark.usefixtures("user")

EVERY = [f"--client={name}" for name in CLIENTS]


def tree(repo):
    paths = (p for p in repo.root.rglob("*") if ".git" not in p.parts or p.name == "exclude")
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mode) for path in paths}


def test_wiring_is_idempotent_holds_no_personal_path_and_is_undone_whole(repo, user):
    repo.write({".claude/settings.json": "", ".gemini/settings.json": ""})
    theirs = repo.root / ".claude/settings.json"
    theirs.write_bytes(codecs.BOM_UTF8 + b'{\r\n  "model": "x" // Caf\xe9.\r\n}\r\n')
    theirs.chmod(0o600)
    (repo.root / ".gemini/settings.json").write_text('{"theme": "dark"}', encoding="utf-16")
    before = tree(repo)

    report = repo.ask("init", "--yes", *EVERY)
    assert (report["outcome"], list(report["approvals"])) == ("wired", list(CLIENTS))
    assert report["cloud_agent"] and enabled_root(repo.root)
    wired = tree(repo)
    written = b"".join(file[0] for file in wired.values() if file)
    assert not [
        p for p in (user, repo.root, repo.home.root, sys.prefix) if os.fsencode(p) in written
    ]
    assert "settings.local" not in repo.git("status", "--short", "--untracked-files=all")

    again = repo.ask("init")  # None of them is installed, but all are wired.
    assert (again["clients"], again["changes"], tree(repo)) == (list(CLIENTS), [], wired)
    repo.run("init", "--remove", "--yes")
    assert (tree(repo), enabled_root(repo.root)) == (before, None)


def test_without_consent_nothing_changes(repo):
    before = tree(repo)
    assert "no terminal" in repo.run("init", "--client=codex", status=1).stderr
    assert "+[mcp_servers.lorebus]" in repo.run("init", "--client=codex", "--dry-run").stdout
    assert (tree(repo), enabled_root(repo.root)) == (before, None)


@pytest.mark.parametrize(("answer", "wired"), [(b"y\n", True), (b"n\n", False)])
def test_on_a_terminal_it_offers_the_installed_agents(repo, user, answer, wired):
    (user / ".gemini").mkdir()
    (user / "bin/codex").touch(mode=0o755)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer + b"\x04" * 3)  # The input ends at each later offer.
    done = subprocess.run(
        [LOREBUS, "init"], cwd=repo.root / "src", env=repo.env, stdin=terminal, capture_output=True
    )
    os.close(keyboard)
    os.close(terminal)
    assert b"Setting up Codex, Gemini CLI in" in done.stdout
    assert (repo.root / ".codex/hooks.json").exists() == wired


def test_a_broken_file_and_a_link_that_leaves_are_left_alone_and_the_rest_is_wired(repo, user):
    repo.write({".mcp.json": "{oops"})
    (user / "elsewhere").mkdir()
    (repo.root / ".codex").symlink_to(user / "elsewhere")
    report = repo.ask("init", "--yes", "--client=claude", "--client=codex", status=1)
    skipped = [each["path"] for each in report["skipped"]]
    assert skipped == [".mcp.json", ".codex/hooks.json", ".codex/config.toml"]
    assert (repo.root / ".mcp.json").read_text() == "{oops"
    assert not list((user / "elsewhere").iterdir())
    assert (repo.root / ".claude/settings.json").exists()


def test_removing_one_agent_keeps_what_another_shares(repo):
    repo.run("init", "--yes", "--client=claude", "--client=copilot")
    assert repo.ask("init", "--remove", "--yes", "--client=claude")["enabled"]
    assert (repo.root / ".mcp.json").exists()
    assert not (repo.root / ".claude").exists()


def test_the_steps_for_a_cloud_agent_are_printed_only_when_asked_for(repo):
    pointer, step = "`lorebus init --share --client codex` prints the steps", "init --cloud --yes"
    first = repo.run("init", "--yes", "--client=codex").stdout
    assert pointer in first and step not in first
    again = repo.run("init").stdout.replace(str(repo.root), "")
    assert "Restart" in first and "Restart" not in again and "cloud" not in again
    assert step in repo.run("init", "--share", "--client=codex").stdout


def test_settings_that_git_ignores_are_not_called_safe_to_commit(repo):
    repo.write({".gitignore": ".claude\n.mcp.json\n"})
    said = repo.run("init", "--yes", "--client=claude", "--client=codex").stdout
    assert "Git ignores .claude/settings.json, .mcp.json, so teammates" in said
    assert "safe to commit" not in said
    repo.git("add", "-f", ".claude/settings.json", ".mcp.json")
    assert "safe to commit" in repo.run("init", "--yes").stdout


@pytest.mark.parametrize("how", ["tracked", "tracked since", "included again", "linked"])
def test_local_settings_that_a_commit_would_take_get_no_hooks(repo, how):
    local = ".claude/settings.local.json"
    if how == "tracked since":
        repo.run("init", "--yes", "--client=claude"), repo.git("add", "--force", local)
    elif how == "linked":
        repo.write({"agents/notes.md": ""}), (repo.root / ".claude").symlink_to("agents")
    else:
        repo.commit({local: '{"model": "x"}'} if how == "tracked" else {".gitignore": "!*.json"})
    said = repo.run("init", "--yes", "--client=claude").stdout
    assert f"Git would commit {local}" in said and "out of commits" not in said
    repo.commit()
    hooked = repo.git("grep", "--files-with-matches", "hook claude", "HEAD").split()
    assert [each.rpartition("/")[2] for each in hooked] == ["settings.json"]


def test_a_removal_names_only_the_agents_that_were_set_up(repo):
    repo.run("init", "--yes", "--client=claude")
    assert "Removing lorebus from Claude Code in" in repo.run("init", "--remove", "--yes").stdout
    assert "Disabling memory in" in repo.run("init", "--remove", "--yes").stdout


def test_vs_codes_server_moves_to_the_file_that_it_shares_with_copilot(repo):
    ours = {"type": "stdio", "command": "sh", "args": ["-c", SERVER_SCRIPT]}
    repo.write({".vscode/mcp.json": json.dumps({"servers": {"lorebus": ours, "other": {}}})})
    repo.run("init", "--yes", "--client=vscode")
    assert json.loads((repo.root / ".vscode/mcp.json").read_text()) == {"servers": {"other": {}}}
    assert list(json.loads((repo.root / ".mcp.json").read_text())["mcpServers"]) == ["lorebus"]
    repo.run("init", "--remove", "--yes", "--client=vscode")
    assert not (repo.root / ".mcp.json").exists()


def test_no_agent_and_no_server_are_only_warnings(lone_repo):
    broken = {"LOREBUS_NATS_SERVER": "/none"}
    report = lone_repo.ask("init", "--yes", "--no-reminder", env=broken)
    assert (report["enabled"], report["clients"], len(report["warnings"])) == (True, [], 2)
    settings = read_settings(lone_repo.home)
    assert (settings.remind, settings.model) == (False, "off")
