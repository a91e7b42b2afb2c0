"""Loading a user's own code, and telling when it has changed."""

import ast
import importlib
import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from paperscope.errors import PaperScopeError, unknown
from paperscope.storage import fingerprint

# The parts of the harness that write what a baseline's model reads.
_PROMPTING = ("paperscope.agents.", "paperscope.tools.toolbox", "paperscope.tools.de", "paperscope.review.")


def load_object(spec: str) -> Any:
    """The object that `file.py:name` or `package.module:name` names."""
    where, _, name = spec.rpartition(":")
    if not where or not name.isidentifier():
        raise PaperScopeError(f"Name the function too, as in {spec}:solve.")
    path = Path(where).expanduser().resolve()
    is_file = path.suffix.casefold() == ".py"
    if is_file and not path.is_file():
        raise PaperScopeError(f"There is no file {where}.")
    try:
        module = _run_file(path) if is_file else importlib.import_module(where)
    except Exception as error:  # it is the user's code, and may raise anything
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = frames[-1].lineno if frames else getattr(error, "lineno", None)
        place = f"{where}, line {line}" if line else where
        raise PaperScopeError(f"{place} failed to load: {type(error).__name__}: {error}") from None
    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
        raise unknown(f"name in {where} like", name, own or ["none"])
    return getattr(module, name)


def _run_file(path: Path) -> ModuleType:
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import its neighbours, as a script can
    module = sys.modules[f"_plugin_{path.stem}"] = ModuleType(f"_plugin_{path.stem}")
    module.__file__ = str(path)
    # From source: cached bytecode would hide an edit of the same length made within the same second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def source_fingerprint(function: Any) -> str:
    """Changes with the function's file, the files beside it that it uses, and the agent loop and tools if it does.

    A function in a script, a notebook or another function stands among unrelated code, so there only its own code
    and the values that it refers to count.
    """
    if isinstance(function, partial):
        return fingerprint(source_fingerprint(function.func), repr(function.args), repr(function.keywords))
    function = inspect.unwrap(getattr(function, "__func__", function))
    module = sys.modules.get(function.__module__)
    file = getattr(module, "__file__", None)
    if not file or function.__module__ == "__main__" or function.__closure__:
        return fingerprint(list(_code(function, Path(file).parent if file else Path.cwd(), set())))
    # A prompt may have been read from a file.
    texts = [ascii(value) for name, value in vars(module).items() if isinstance(value, str) and name[:2] != "__"]
    return fingerprint(sorted(_files(Path(file), Path(file).parent, set())), texts)


def _files(path: Path, folder: Path, seen: set[Path]) -> Iterator[str]:
    """The text of the file, and of those that it imports anywhere from `folder` or from the prompting modules."""
    if path in seen:
        return
    seen.add(path)
    source = path.read_bytes().replace(b"\r\n", b"\n")
    yield source.hex()
    with suppress(SyntaxError):  # importing it will say so
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield from _module(alias.name, folder, seen)
            elif isinstance(node, ast.ImportFrom):
                place = path.parents[node.level - 1] if node.level else folder
                for name in (node.module, *(f"{node.module or ''}.{alias.name}" for alias in node.names)):
                    yield from _module(name or "", place, seen)


def _module(name: str, folder: Path, seen: set[Path]) -> Iterator[str]:
    if name.partition(".")[0] == "paperscope":
        if not name.startswith(_PROMPTING):
            return
        folder = Path(__file__).parent.parent
    stem = folder.joinpath(*filter(None, name.split(".")))
    for path in (Path(f"{stem}.py"), stem / "__init__.py"):
        if name and path.is_file():
            yield from _files(path, folder, seen)


def _code(value: object, folder: Path, seen: set[Any]) -> Iterator[str]:
    if isinstance(value, str | bytes | int | float | None):
        yield ascii(value)
    elif id(value) not in seen:
        seen.add(id(value))
        parts: list[object] = []
        if isinstance(value, FunctionType):
            scope, names = value.__globals__, _names(value.__code__)
            named = [scope[name] for name in names if name in scope]
            homes = [p.__name__ if isinstance(p, ModuleType) else getattr(p, "__module__", "") for p in named]
            for name in (*names, *(str(home) for home in homes if home != value.__module__)):
                yield from _module(name, folder, seen)
            own = [part for part in named if not isinstance(part, FunctionType) or part.__globals__ is scope]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            parts = [value.__code__, value.__defaults__, value.__kwdefaults__, *own, *cells]
        elif isinstance(value, CodeType):
            parts = [value.co_code, value.co_names, value.co_consts]
        elif isinstance(value, tuple | list | dict):
            parts = list(value.items() if isinstance(value, dict) else value)
        for part in parts:
            yield from _code(part, folder, seen)


def _names(code: CodeType) -> list[str]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant))
    return [*code.co_names, *inner]
