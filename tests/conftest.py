import json
import os
import shutil
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from helpers import model_server, numbered_questions
from hypothesis import HealthCheck, settings

from paperscope.cli import main
from paperscope.demo import SAMPLE
from paperscope.terminal import warn_once

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own home and working folder, reaches no paper source, and hardly waits between retries."""
    monkeypatch.setenv("PAPERSCOPE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PAPERSCOPE_OFFLINE", "1")
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("paperscope.models.client.FIRST_BACKOFF", 0.001)
    monkeypatch.setattr("paperscope.plugins.registered", {})
    monkeypatch.setattr("paperscope.plugins.objects._version_before_use", {})
    monkeypatch.setattr("paperscope.environment._given_secrets", set())
    monkeypatch.chdir(tmp_path)
    warn_once.cache_clear()


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def row(self):
        (row,) = self.rows
        return row


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and checks its exit status."""

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stop.value.code or 0, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda script: stack.enter_context(model_server(script))


@pytest.fixture
def evaluate(cli, tmp_path):
    """Runs closed-book on four numbered questions in ./data."""
    numbered_questions(tmp_path / "data", 4)

    def run(server, *flags, status=0):
        command = ("eval", "--data", "data", "--task", "reasoning", "--baseline", "closed-book", "--json")
        return cli(*command, *server.model, *flags, status=status)

    return run


@pytest.fixture(scope="session")
def indexed_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("indexed")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setenv("PAPERSCOPE_HOME", str(home))
        patch.setenv("PAPERSCOPE_OFFLINE", "1")
        main(["index", "--data", str(SAMPLE)])
    assert not stop.value.code
    return home


@pytest.fixture
def sample(tmp_path, indexed_home):
    """A copy of the demo's dataset, already indexed in this test's home."""
    shutil.copytree(indexed_home, tmp_path / "home", dirs_exist_ok=True)
    return shutil.copytree(SAMPLE, tmp_path / "sample")


@pytest.fixture
def shared_parses(tmp_path, tmp_path_factory):
    """Lets the tests that read all the shared papers parse them once between them, whichever worker each runs on."""
    session = tmp_path_factory.getbasetemp()
    folder = (session.parent if "PYTEST_XDIST_WORKER" in os.environ else session) / "shared-parses"
    folder.mkdir(exist_ok=True)
    (tmp_path / "home").mkdir(exist_ok=True)
    (tmp_path / "home" / "parses").symlink_to(folder)
