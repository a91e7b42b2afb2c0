"""The command line of an outside program: whether it can start, and which of the user's files it names."""

import os
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from paperscope.errors import PaperScopeError
from paperscope.plugins.inputs import Input, is_users_file
from paperscope.plugins.sources import find_beside, with_imports

_SCRIPT = re.compile(r"[^\s=]+\.(py|[cm]?[jt]s|sh|rb|pl|jl|R|lua|php|go|java|jar)")
_SETTINGS = (".toml", ".yaml", ".yml", ".json", ".ini", ".cfg", ".md", ".txt", ".j2")
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|node|deno|bun|(ba|z)?sh|ruby|perl|julia|Rscript|java|uv|env")
"""These differ from machine to machine, and shards of one run must agree."""
_FILE_NAME = re.compile(r"(?<![\w./$-])(?:\$\w+)?([\w./-]{1,200}\.\w+)(?![\w(])")
_ISOLATING_FLAG = re.compile(r"-[a-zA-Z]*[EIS][a-zA-Z]*")
_WRITING = re.compile(r"(?<![=\d-])>|\d>|\btee\b|\b(?:write|append)File|\bcreateWriteStream")
"""The rest of a script's line names a file that it writes, which is no input."""
_LARGEST_SCRIPT = 2**20
_SHELL_WORDS = {"|", "||", "&&", ";", "&", "<", ">", ">>", "2>", "2>&1"}
_EXAMPLE = '--option run="python agent.py"'


class CommandLine:
    """The program runs in an empty folder, so the paths among its words are made absolute."""

    def __init__(self, run: str | Sequence[str]) -> None:
        if os.name != "posix":
            raise PaperScopeError("An outside program needs Linux or macOS. On Windows, run PaperScope in WSL.")
        program, *arguments = _words(run)
        self.words = [_executable(program), *map(_with_absolute_path, arguments)]
        first = next((word for word in self.words[1:] if not word.startswith("-")), "")
        if _SCRIPT.fullmatch(first) and not os.path.isfile(first):  # noqa: PTH113
            raise PaperScopeError(f"The command names {first}, and there is no such file in {Path.cwd()}.")
        named = [_path_in(word) for word in self.words[1:]]
        self._files = [
            Path(path) for path in named if path and (path == first or _is_script_or_settings(Path(path).name))
        ]
        if os.sep in program:
            self._files.append(Path(self.words[0]))

    def inputs(self) -> dict[Input, bool]:
        """The scripts and settings that it names, and in turn those that its scripts name or import.

        Each comes with whether it is certainly read. A data file that a script mentions may be one that it writes.
        """
        found: dict[Path, bool] = {}
        followed: defaultdict[Path, set[Path]] = defaultdict(set)
        is_silent = any(_ISOLATING_FLAG.fullmatch(word) or word.startswith("PYTHONPATH=") for word in self.words)
        queue = [(file, True) for file in self._files if file.is_file() and not _INTERPRETER.fullmatch(file.stem)]
        while queue:
            path, is_certain = queue.pop(0)
            file = Input.of(path).path
            if file not in found and is_users_file(file) and not Input(file).is_hidden:
                found[file] = is_certain
                is_silent = is_silent or (file.suffix == ".sh" and b"PYTHONPATH=" in file.read_bytes())
                used_files = _files_used_by(file, is_silent, followed[file.parent])
                queue += [(used, used.suffix not in _SETTINGS) for used in used_files]
        return {Input(file): found[file] for file in sorted(found)}


def _files_used_by(file: Path, is_silent: bool, followed: set[Path]) -> list[Path]:
    """As far as its text tells. A Python reports what it opens, unless a flag or a PYTHONPATH keeps it silent."""
    if file.suffix in _SETTINGS or not file.is_file() or file.stat().st_size > _LARGEST_SCRIPT:
        return []
    if file.suffix != ".py":
        return _mentioned_in(file)
    return _imported_by(file, followed) + (_mentioned_in(file) if is_silent else [])


def _imported_by(script: Path, followed: set[Path]) -> list[Path]:
    """It skips the imports of the modules in `followed`, which were found before, and adds to that set."""

    def unfollowed_source(module: Path) -> bytes:
        return b"" if module in followed else module.read_bytes()

    imported = list(with_imports([script], partial(find_beside, script), unfollowed_source))
    followed.update(imported)
    return imported


def _mentioned_in(script: Path) -> list[Path]:
    """A data file beside the script counts even if it is not there, since the script may be about to write it."""
    found = []
    for line in script.read_text("utf-8", errors="replace").splitlines():
        for name in filter(_is_script_or_settings, _FILE_NAME.findall(_WRITING.split(line)[0])):
            beside = script.parent / name.lstrip("/")  # the slash may follow a variable for the script's folder
            existing = [path for path in (beside, Path("/", name)) if os.path.isfile(path)]  # noqa: PTH113
            found += existing or ([beside] if name.endswith(_SETTINGS) and beside.parent.is_dir() else [])
    return found


def _is_script_or_settings(name: str) -> bool:
    return bool(_SCRIPT.fullmatch(name)) or name.endswith(_SETTINGS)


def _words(run: object) -> list[str]:
    if isinstance(run, list | tuple):
        words = list(map(str, run))
    else:
        try:
            words = shlex.split(str(run))
        except ValueError as error:
            raise PaperScopeError(f"The command cannot be read: {error}. Write it as in {_EXAMPLE}.") from None
    if not words or not words[0] or any("\0" in word for word in words):
        raise PaperScopeError(f"The command names no program. Write it as in {_EXAMPLE}.")
    if operators := _SHELL_WORDS.intersection(words):
        raise PaperScopeError(f"The command runs without a shell, so {min(operators)} means nothing. Use a script.")
    if re.match(r"\w+=", words[0]):
        raise PaperScopeError("The command runs without a shell. To set a variable, write: env NAME=VALUE PROGRAM.")
    return words


def _executable(program: str) -> str:
    expanded = os.path.expanduser(program)  # noqa: PTH111
    if not (found := shutil.which(expanded)):
        if os.path.isfile(expanded):  # noqa: PTH113
            raise PaperScopeError(
                f"{program} cannot be run by itself. Put its interpreter first, as in {_EXAMPLE}, "
                "or make it executable and give it as a path, as in ./agent."
            )
        raise PaperScopeError(f"There is no program {program}. Install it, or give its path.")
    if os.access(found, os.R_OK):
        with Path(found).open("rb") as file:
            line = file.readline(500)
        match os.fsdecode(line[2:]).rstrip("\n").split(" ") if line.startswith(b"#!") else []:
            case ["/usr/bin/env", needed] | [needed, *_] if needed and not shutil.which(needed):
                raise PaperScopeError(f"The first line of {program} asks for {needed!r}, which is not installed.")
    return str(Path(found).absolute())  # not resolved: a virtual environment's python is a link


def _path_in(word: str) -> str | None:
    """The existing path that the word is, or ends with after `=`. A bare word, as in `npm test`, is no path."""
    for text in (word, word.partition("=")[2]):
        path = os.path.expanduser(text)  # noqa: PTH111
        is_path = os.path.exists(path) if os.sep in path else "." in path and os.path.isfile(path)  # noqa: PTH110, PTH113
        if is_path:
            return path
    return None


def _with_absolute_path(word: str) -> str:
    if not (path := _path_in(word)):
        return word
    is_whole = path == os.path.expanduser(word)  # noqa: PTH111
    return ("" if is_whole else word.partition("=")[0] + "=") + str(Path(path).absolute())
