import sys
from pathlib import Path

import pytest

from paperscope import PaperScopeError
from paperscope.runs.code.command_line import CommandLine


def write(name, text="", mode=0o644):
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


@pytest.mark.parametrize(
    ("run", "problem"),
    [
        ("", "names no program"),
        ("sh 'agent.sh", "No closing quotation"),
        ("no-such-agent", "There is no program no-such-agent"),
        ("sh -e agnet.sh", "names agnet.sh, and there is no such file"),
        ("agent.sh", "cannot be run by itself"),
        ("./agent.sh", "cannot be run by itself"),
        ("./moved", "asks for '/no/such/python'"),
        ("./windows", r"asks for 'sh\\r'"),
        ("sh agent.sh | tee log", r"without a shell, so \| means nothing"),
        ("DEBUG=1 sh agent.sh", "env NAME=VALUE PROGRAM"),
    ],
)
def test_a_command_that_cannot_start_is_refused_with_its_cause(run, problem):
    write("agent.sh")
    write("moved", "#!/no/such/python -u\n", 0o755)
    write("windows", "#!/usr/bin/env sh\r\n", 0o755)
    with pytest.raises(PaperScopeError, match=problem):
        CommandLine(run)


def test_paths_are_made_absolute_and_other_words_are_left_alone(tmp_path):
    for name in ("my agent.py", "conf/a.toml", "test/x"):
        write(name)
    words = [sys.executable, "my agent.py", "--config=conf/a.toml", "./test", "test", "org/model", "a=b"]
    absolute = [str(tmp_path / "my agent.py"), f"--config={tmp_path}/conf/a.toml", str(tmp_path / "test")]
    assert CommandLine(words).words == [sys.executable, *absolute, "test", "org/model", "a=b"]


@pytest.mark.parametrize(
    ("edited", "matters"),
    [("agent.py", True), ("prompts.py", True), ("a.toml", True), ("start", True), ("b.py", False), ("a.log", False)],
)
def test_its_inputs_are_scripts_their_imports_and_settings(edited, matters):
    for name in ("prompts.py", "a.toml", "b.py", "a.log"):
        write(name)
    write("agent.py", "import prompts\n")
    write("start", "#! /bin/sh\n", 0o755)
    command = CommandLine("./start agent.py --config=a.toml --log a.log")
    before = [read.digest() for read in command.inputs()]
    with Path(edited).open("a") as file:
        file.write("# edited\n")
    assert ([read.digest() for read in command.inputs()] != before) == matters


def test_a_module_is_read_once_however_many_import_it(monkeypatch):
    names = [f"part_{number}" for number in range(10)]
    for name in names:
        write(f"{name}.py", f"import {', '.join(names)}\n")
    command, reads, read_bytes = CommandLine([sys.executable, "part_0.py"]), [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: reads.append(path.stem) or read_bytes(path))
    assert [read.path.stem for read in command.inputs()] == sorted(reads) == names


def test_a_module_in_a_folder_may_import_its_own_neighbours_and_those_of_the_script():
    write("agent.py", "import steps.search\n")
    write("steps/search.py", "import prompts, ranking\n")
    for name in ("prompts.py", "steps/ranking.py", "steps/unused.py"):
        write(name)
    inputs = CommandLine([sys.executable, "agent.py"]).inputs()
    assert {read.path.stem for read in inputs} == {"agent", "search", "prompts", "ranking"}
