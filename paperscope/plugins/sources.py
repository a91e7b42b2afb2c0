"""The source files of a plug-in: its own, and those of the user's that it imports, at once or later."""

import ast
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from paperscope.plugins.inputs import Input, is_library_file
from paperscope.syntax import parse_module

Find = Callable[[str], ModuleSpec | None]
"""Where the import of a name leads."""


def with_imports(files: Iterable[Path], find: Find, read: Callable[[Path], bytes]) -> dict[Path, bytes]:
    """The files with their content, and every module of the user's that an import statement in them leads to.

    An installed package counts as the user's only if one of the files belongs to it.
    """
    queue, sources = list(files), dict[Path, bytes]()
    installed = [_package_folder(file) for file in queue if is_library_file(file)]
    while queue:
        file = queue.pop()
        if file not in sources:
            sources[file] = read(file)
            imported = _imported_files(file, sources[file], find)
            queue += [
                path for path in imported if not is_library_file(path) or any(map(path.is_relative_to, installed))
            ]
    return sources


def find_beside(script: Path, name: str) -> ModuleSpec | None:
    """Where an import leads in a script that another Python runs, if it leads to one of the script's neighbours."""
    *packages, module = name.split(".")
    return PathFinder.find_spec(module, [str(script.parent.joinpath(*packages))])


def files_of_module(name: str, find: Find) -> list[Path]:
    """The Python files that importing it runs: its own, and those of the packages that it lies in."""
    parts = name.split(".")
    if parts[0] == "paperscope":
        return []
    specs = (find(".".join(parts[:end])) for end in range(1, len(parts) + 1))
    return [Input.of(spec.origin).path for spec in specs if spec and spec.origin and spec.origin.endswith(".py")]


def _imported_files(file: Path, source: bytes, find: Find) -> Iterator[Path]:
    for level, name in _imports_in(source):
        yield from _relative_files(file, level, name) if level else files_of_module(name, find)


@lru_cache(4096)  # an outside program's files are looked at again for each question
def _imports_in(source: bytes) -> list[tuple[int, str]]:
    """The names that it imports, each after the number of dots that make it relative."""
    imports = []
    with suppress(SyntaxError, ValueError):  # importing it will say so
        for node in ast.walk(parse_module(source)):
            if isinstance(node, ast.Import):
                imports += [(0, alias.name) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):  # each name may be a module itself
                imports += [(node.level, ".".join(filter(None, (node.module, alias.name)))) for alias in node.names]
    return imports


def _relative_files(file: Path, level: int, name: str) -> Iterator[Path]:
    folder = Input.of(file.joinpath(*[".."] * level)).path
    candidates = [folder / "__init__.py"]
    for part in name.split("."):
        candidates += [folder / f"{part}.py", folder / part / "__init__.py"]
        folder /= part
    return filter(Path.is_file, candidates)


def _package_folder(file: Path) -> Path:
    """The outermost package that holds the file, or the file if it is a module by itself."""
    while (file.parent / "__init__.py").is_file():
        file = file.parent
    return file
