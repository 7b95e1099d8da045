"""Describe the Python API and the events, one parameter, field or allowed value a line.

Only documented types are named. Any other is `internal`, and its fields are listed under the field
that holds it, so that it may be moved and renamed.
"""

import inspect
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec

import lorebus
from lorebus import limits, working
from lorebus.domain.citation import Citation
from lorebus.domain.events import Event
from lorebus.features.sql.job import Parameters, SnapshotFormat

PUBLIC = {name: getattr(module, name) for module in (lorebus, working) for name in module.__all__}
EVENTS = {each.__struct_config__.tag: each for each in get_args(Event)}
NAMES = (
    {kind: name for name, kind in PUBLIC.items()}
    | dict.fromkeys(EVENTS.values(), "event")
    | {Citation: "citation", None: "None", NoneType: "None", Any: "Any", ...: "..."}
)
# Programs make these, so the order and the defaults of their fields count too.
INPUTS = ("Draft", "LogFilter", "Login", "QueryLimits")
PROTOCOLS = ("__enter__", "__exit__", "__aenter__", "__aexit__")


def python_api():
    for module in (lorebus, working):
        yield from (f"{module.__name__} exports {name}" for name in module.__all__)
    for name, kind in PUBLIC.items():
        if issubclass(kind, Exception):
            yield from (f"{name} extends {_name(base)}" for base in kind.__mro__[1:-2])
        elif name in INPUTS:
            yield from _parameters(name, inspect.signature(kind).parameters.values(), _hints(kind))
        elif issubclass(kind, msgspec.Struct):
            yield from _struct(name, kind)
        if name == "Lore":
            yield from _function(name, kind.__init__)
        if name != "BlockingLore":  # A test holds it to `Lore`.
            for member, value in members(kind).items():
                yield from _function(f"{name}.{member}", value)


def events():
    for name, kind in (EVENTS | {"citation": Citation}).items():
        yield from _struct(name, kind, stored=True)


def limit_values():
    return [f"{name} {value}" for name, value in vars(limits).items() if name.startswith("MAX_")]


def members(kind):
    return {
        name: value
        for name, value in inspect.getmembers(kind)
        if (name[0] != "_" or name in PROTOCOLS)
        and (inspect.isfunction(value) or isinstance(value, property))
    }


def _function(name, function):
    if isinstance(function, property):
        yield from _typed(f"{name} is a property", _hints(function.fget)["return"])
        return
    hints = _hints(function)
    how = "is awaited for" if inspect.iscoroutinefunction(function) else "returns"
    yield from _typed(f"{name} {how}", hints["return"])
    yield from _parameters(name, list(inspect.signature(function).parameters.values())[1:], hints)


def _parameters(name, parameters, hints):
    for number, each in enumerate(parameters):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name} takes any {each.kind.description}"
            continue
        yield from _typed(f"{name}({each.name})", hints[each.name], _default(each.default))
        if each.kind != each.KEYWORD_ONLY:
            yield f"{name}({each.name}) is argument {number + 1}"
    named = (each for each in parameters if "variadic" not in each.kind.description)
    yield f"{name} requires ({', '.join(e.name for e in named if e.default is e.empty)})"


def _struct(name, kind, *, stored=False):
    """What is stored may leave fields out, so there the defaults count too."""
    fields = msgspec.structs.fields(kind)
    for each in fields:
        default = each.default_factory() if callable(each.default_factory) else each.default
        shown = _default(default) if stored and not each.required else ""
        path = f"{name}.{each.encode_name if stored else each.name}"
        yield from _typed(path, each.type, shown, stored=stored)
    if stored:
        yield f"{name} requires ({', '.join(sorted(e.encode_name for e in fields if e.required))})"


def _typed(path, kind, default="", *, stored=False):
    yield f"{path}: {_name(kind)}{default}"
    for part in _parts(kind):
        if get_origin(part) is Literal:
            yield from (f"{path} may be {value!r}" for value in get_args(part))
        elif isinstance(part, type) and issubclass(part, msgspec.Struct) and part not in NAMES:
            yield from _struct(path, part, stored=stored)


def _parts(kind):
    yield kind
    if get_origin(kind) not in (Literal, Callable):
        for each in get_args(kind):
            yield from _parts(each)


def _name(kind):
    origin, args = get_origin(kind), get_args(kind)
    if isinstance(kind, list):
        return f"[{', '.join(map(_name, kind))}]"
    if hasattr(kind, "__metadata__"):
        return _name(args[0])
    if origin is Literal:
        return type(args[0]).__name__
    if origin in (Union, UnionType):
        return " | ".join(sorted(set(map(_name, args)), key=lambda name: (name == "None", name)))
    if origin:
        return f"{_name(origin)}[{', '.join(map(_name, args))}]"
    if kind in NAMES:
        return NAMES[kind]
    return "internal" if kind.__module__.startswith(("lorebus", "tests")) else kind.__name__


def _default(value):
    if value is inspect.Parameter.empty:
        return ""
    if callable(value):
        return " = a function"
    return " = {}" if isinstance(value, msgspec.Struct) else f" = {value!r}"


def _hints(function):
    """A name that its module imports only for the type checker is documented, or else internal."""
    names = PUBLIC | {"Parameters": Parameters, "SnapshotFormat": SnapshotFormat}
    while True:
        try:
            return get_type_hints(function, localns=names)
        except NameError as error:
            if error.name in names:
                raise
            names[error.name] = type(error.name, (), {})
