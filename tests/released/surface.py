"""Everything that a program can be written against, one line each. `python surface.py` prints it."""

import dataclasses
import inspect
from importlib.metadata import entry_points

from pydantic import BaseModel
from typer.main import get_command

import paperscope
from paperscope.cli.commands import build_app

# The harness makes these and hands them over, so their constructors are not public.
HANDED_OVER = ("Corpus", "Grader", "Model")


def surface():
    lines = [*_flags("paperscope", get_command(build_app())), *_plug_ins()]
    for name in paperscope.__all__:
        lines += _described(name, getattr(paperscope, name))
    return sorted(set(lines))


def _flags(path, command):
    yield path
    for parameter in command.params:
        if not parameter.opts[0].startswith("--"):
            yield f"{path} ARGUMENT"
            continue
        for flag in parameter.opts:
            yield f"{path} {flag}" if parameter.is_flag else f"{path} {flag} VALUE"
            if parameter.multiple:
                yield f"{path} {flag} may repeat"
            if not parameter.required:
                yield f"{path} {flag} may be left out"
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _flags(f"{path} {name}", subcommand)


def _plug_ins():
    for point in entry_points(group="paperscope.tasks"):
        yield f"task {point.name}"
    for point in entry_points(group="paperscope.baselines"):
        yield from _parameters(f"baseline {point.name}", point.load())


def _described(name, thing):
    yield name
    if inspect.isfunction(thing):
        yield from _parameters(name, thing)
    elif issubclass(thing, BaseModel):
        for field, info in thing.model_fields.items():
            yield f"{name}.{field}" if info.is_required() else f"{name}.{field} = {info.default!r}"
    elif not issubclass(thing, Exception):
        if name not in HANDED_OVER:
            yield from _parameters(name, thing)
        if dataclasses.is_dataclass(thing):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(thing))
        for attribute, member in vars(thing).items():
            if not attribute.startswith("_"):
                yield f"{name}.{attribute}"
                if inspect.isfunction(member):
                    yield from _parameters(f"{name}.{attribute}", member)


def _parameters(name, function):
    yield f"async {name}" if inspect.iscoroutinefunction(function) else name
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        yield f"{name}({parameter.name})"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{name}({parameter.name}) is argument {place}"
        if parameter.default is not parameter.empty:
            default = "a function" if callable(parameter.default) else repr(parameter.default)
            yield f"{name}({parameter.name}) defaults to {default}"


if __name__ == "__main__":
    print(*surface(), sep="\n")
