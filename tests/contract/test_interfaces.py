"""What programs, scripts and agents call stays as it was released."""

import inspect
import json
import subprocess
import sys

import lorebus
from lorebus import BlockingLore, Lore, limits
from tests.contract import command_line, printed, python_api
from tests.contract.snapshots import assert_current, assert_kept, released


def test_python_names_signatures_and_fields_are_kept():
    assert_kept("python.txt", python_api.python_api())


def test_blocking_lore_has_the_arguments_and_methods_of_lore():
    def parameters(kind):
        members = python_api.members(kind) | {"__init__": kind.__init__}
        return {
            name.replace("__a", "__"): isinstance(each, property)
            or inspect.signature(each).parameters
            for name, each in members.items()
        }

    assert parameters(BlockingLore) == parameters(Lore)
    members = python_api.members(BlockingLore).values()
    assert not any(map(inspect.iscoroutinefunction, members))


def test_no_limit_shrinks():
    for name, value in map(str.split, released("limits.txt")):
        assert getattr(limits, name) >= int(value), name


def test_commands_and_options_are_kept():
    assert_kept("options.txt", command_line.options())


def test_help_is_as_saved():
    assert_current("help.txt", command_line.help_text())


def test_json_fields_are_kept(tmp_path):
    assert_kept("json.txt", printed.without_a_node(tmp_path))


def test_mcp_tools_and_their_schemas_are_kept():
    assert_kept("tools.txt", command_line.tools())


def test_mcp_descriptions_are_as_saved():
    assert_current("tools.txt", command_line.tool_text())


def test_the_module_that_init_writes_into_settings_runs(tmp_path):
    command = [sys.executable, "-P", "-m", "lorebus_services", "--version", "--json"]
    said = subprocess.check_output(command, cwd=tmp_path)
    assert json.loads(said) == {"version": lorebus.__version__}
