"""Describe the commands and the MCP tools."""

import json

import click

from lorebus_services.agents.mcp.tools import TOOLS
from lorebus_services.cli.app import app

WIDTH = 80


def help_text():
    for context in _contexts(app, "lorebus"):
        yield f"==== {context.command_path} ===="
        yield from context.get_help().splitlines()
        yield ""


def options():
    for context in _contexts(app, "lorebus"):
        command, parameters = context.command_path, context.command.params
        needed = (each.opts[-1] for each in parameters if each.required and _is_option(each))
        count = sum(each.required and not _is_option(each) for each in parameters)
        yield f"{command} requires {count} arguments and the options ({', '.join(needed)})"
        arguments = [each for each in parameters if not _is_option(each)]
        for number, each in enumerate(arguments, 1):
            yield from _parameter(f"{command} argument {number}", each)
        for each in filter(_is_option, parameters):
            for spelling in each.opts + each.secondary_opts:
                yield from _parameter(f"{command} {spelling}", each)


def tools():
    """Descriptions are prompts and may be reworded, so only `tool_text` has them."""
    for name, tool in TOOLS.items():
        yield f"{name} requires ({', '.join(tool.schema.get('required', ()))})"
        yield f"{name} {'only reads' if tool.is_read_only else 'writes'}"
        for field, schema in tool.schema["properties"].items():
            rest = {key: schema[key] for key in schema.keys() - {"description", "enum"}}
            yield f"{name}.{field}: {json.dumps(rest, sort_keys=True)}"
            yield from (f"{name}.{field} may be {value}" for value in schema.get("enum", ()))


def tool_text():
    for name, tool in TOOLS.items():
        yield f"{name}: {tool.description}"
        for field, schema in tool.schema["properties"].items():
            yield f"    {field}: {schema.get('description', '')}".rstrip()


def _contexts(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=WIDTH, **command.context_settings)
    yield context
    if isinstance(command, click.Group):
        for each in command.list_commands(context):
            yield from _contexts(command.get_command(context, each), each, context)


def _is_option(parameter):
    return isinstance(parameter, click.Option)


def _parameter(name, parameter):
    yield f"{name} {'is a flag' if getattr(parameter, 'is_flag', False) else 'takes a value'}"
    if parameter.multiple or parameter.nargs == -1:
        yield f"{name} may be repeated"
    if parameter.envvar:
        yield f"{name} reads {parameter.envvar}"
    if type(parameter.default) in (str, int, float):
        yield f"{name} is {parameter.default} by default"
    yield from (f"{name} may be {each}" for each in getattr(parameter.type, "choices", ()))
