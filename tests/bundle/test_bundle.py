"""A run's copies of the user's files, and bundles."""

import json
import shutil
import stat
import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import pytest
from helpers import prompt_of
from sweeps import BASELINE, EVAL, id_of, row_names, sweep

from paperscope.secret_scan import without_secrets

KEY = "sk-proj-0123456789abcdefghijKLMN"
FILES = {
    "method.py": """import os
from pathlib import Path

from wording import ENDING

Path(os.environ["MARKER"]).touch()


async def solve(question, context, *, k: int = 1):
    hits = await context.corpus.search(question.text, k=k)
    prompt = (Path(__file__).parent / "prompts/start.txt").read_text()
    return await context.model.ask(f"{prompt} {question.text} {[hit.paper for hit in hits]} {ENDING}")
""",
    "wording.py": 'ENDING = "Be brief."\n',
    "prompts/start.txt": "Read these.",
    "search/ours.py": """async def backwards(query, corpus, *, k, kinds, papers):
    return (await corpus.search(query, k=k, kinds=kinds, papers=papers))[::-1]
""",
    "agent.txt": "You are careful.",
    "e.toml": """data = "sample"
task = "reasoning"
[[system]]
label = "Ours"
baseline = "method.py:solve"
retriever = "search/ours.py:backwards"
sweep.k = [1, 2]
[[system]]
label = "Agent"
baseline = "agent"
option.system = "@agent.txt"
""",
}


def copies(run):
    folder = Path("results/runs", run, "files")
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


def contents(path):
    with ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.fixture
def own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("wording", None)


@pytest.mark.slow
def test_a_colleague_views_rescores_and_reruns_at_another_path(cli, serve, sample, tmp_path, monkeypatch, own_modules):
    marker, sender, path = tmp_path / "ran", tmp_path / "sender", list(sys.path)
    monkeypatch.setenv("MARKER", str(marker))
    for name, text in FILES.items():
        (sender / name).parent.mkdir(parents=True, exist_ok=True)
        (sender / name).write_text(text)
    sample.rename(sender / "sample")
    monkeypatch.chdir(sender)
    server = serve("<answer>Fold</answer>")
    runs = [row["run"] for row in cli("eval", "--config", "e.toml", *server.model, "--json").rows]
    assert copies(runs[0]) | copies(runs[2]) == FILES
    question = cli("show", runs[0], "--outcome", "wrong", "--json").rows[0]["id"]
    cli("override", runs[0], question, "--score", 100, "--reason", "Close enough")
    table, prompts = cli("leaderboard", "--columns", "k").out, sorted(map(prompt_of, server.requests))
    cli("bundle", "--out", tmp_path / "paper.zip")
    assert str(tmp_path).encode() not in contents(tmp_path / "paper.zip")

    monkeypatch.chdir(tmp_path)
    shutil.rmtree(sender)
    marker.unlink()
    sys.modules.pop("wording", None)
    sys.path[:] = path
    server.requests.clear()
    cli("unbundle", "paper.zip", "--out", "colleague/theirs")
    monkeypatch.chdir("colleague/theirs")
    assert cli("leaderboard", "--columns", "k").out == table
    assert cli("show", runs[0], question, "--json").row["sources"]
    cli("report")
    cli("export", "--out", "rows.csv")
    assert [row["score"] for row in cli("score", "--all", *serve('{"score": 1}').judge, "--json").rows] == [100] * 3
    assert not marker.exists() and not server.requests

    monkeypatch.chdir("project")
    assert [row["run"] for row in cli("eval", "--config", "rerun.toml", "--no-cache", "--json").rows] == runs
    assert marker.exists() and not server.requests
    cli("eval", "--config", "rerun.toml", "--results", "../again", "--no-cache")
    assert sorted(map(prompt_of, server.requests)) == prompts
    assert row_names(cli, "--results", "../again") == {"Ours (k=1)", "Ours (k=2)", "Agent"}


def test_a_secret_reaches_neither_the_copy_nor_the_bundle(cli, monkeypatch):
    monkeypatch.setenv("LAB_TOKEN", "plain-words-only")
    sweep(cli)
    Path("key.txt").write_text("hunter-two")
    reads = '    open("key.txt").close()\n    number ='
    Path("mine.py").write_text(f'A = "{KEY}"\nB = "plain-words-only"\n' + BASELINE.replace("    number =", reads))
    outcome = cli(*EVAL, "--json")
    assert "line 1 seems to hold a secret" in outcome.err
    assert copies(outcome.row["run"])["mine.py"].startswith('A = "<hidden>"\nB = "<LAB_TOKEN>"\n')
    notes = cli("bundle", outcome.row["run"], "--out", "b.zip").err
    assert "key.txt is left out" in notes and "secret hidden on line 1" in notes
    stored = contents("b.zip") + b"".join(path.read_bytes() for path in Path("results").rglob("*") if path.is_file())
    assert not [secret for secret in (KEY, "plain-words-only", "hunter-two") if secret.encode() in stored]


@pytest.mark.parametrize(
    "line",
    [
        'client = OpenAI(api_key="{}")',
        'headers = {{"Authorization": "Bearer {}"}}',
        'os.environ["SERPER_API_KEY"] = "{}"',
        "password: {}",
        "postgres://me:{}@db/papers",
        "https://search.example/?q=x&key={}",
    ],
)
def test_the_scan_hides_a_secret_by_its_place(line):
    assert without_secrets(line.format("a1b2c3d4e5f6g7h8i9")) == line.format("<hidden>")


@pytest.mark.parametrize("names", [("A_TOKEN", "B_TOKEN"), ("B_TOKEN", "A_TOKEN")])
def test_a_secret_that_holds_another_is_hidden_whole(names, monkeypatch):
    values = {"A_TOKEN": "plain-words", "B_TOKEN": "plain-words-and-more"}
    for name in names:
        monkeypatch.setenv(name, values[name])
    assert without_secrets("plain-words-and-more, plain-words") == "<B_TOKEN>, <A_TOKEN>"


def test_a_key_in_a_file_is_hidden_whole_though_the_environment_has_its_start(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-proj-")
    assert without_secrets(f'A = "{KEY}"') == 'A = "<hidden>"'
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert without_secrets(f'A = "{KEY}"') == 'A = "<OPENAI_API_KEY>"'


@pytest.mark.parametrize(
    "line",
    [
        'api_key = os.environ["LAB_KEY"]',
        'api_key_env = "LAB_KEY"',
        "max_tokens = 4096",
        "sorted(hits, key=score_of_the_top_10_hits)",
        "See https://openreview.net/forum?id=6PmJoRfdaK for task-specific-fine-tuning-2024.",
    ],
)
def test_the_scan_leaves_ordinary_code_whole(line):
    assert without_secrets(line) == line


def test_each_run_keeps_its_own_version_and_only_the_latest_is_rerun(cli):
    (old,) = sweep(cli)
    Path("mine.py").write_text(BASELINE.replace("k + bonus else", "k + 1 else"))
    new = cli(*EVAL, "--json").row
    assert copies(old["run"]) == {"mine.py": BASELINE} != copies(new["run"])
    assert f"{old['run']} is not in rerun.toml" in cli("bundle", "--out", "b.zip").err
    cli("unbundle", "b.zip")
    assert cli("eval", "--config", "b/project/rerun.toml", "--json").row["run"] == new["run"]


def test_code_and_data_from_outside_the_working_folder_are_bundled(cli, tmp_path, monkeypatch):
    sweep(cli)
    Path("work").mkdir()
    monkeypatch.chdir("work")
    run = cli(*EVAL[:1], "--data", "../data", "--task", "reasoning", "--baseline", "../mine.py:solve", "--json").row
    cli("bundle", "--out", "b.zip")
    shutil.rmtree(tmp_path / "data")
    (tmp_path / "mine.py").unlink()
    cli("unbundle", "b.zip")
    assert cli("eval", "--config", "b/project/rerun.toml", "--json").row["run"] == run["run"]


def test_no_papers_leaves_out_the_pdfs(cli, sample):
    cli("eval", "--data", "sample", "--task", "induction", "--baseline", "search")
    assert "papers of sample are left out" in cli("bundle", "--out", "b.zip", "--no-papers").err
    assert b"%PDF" not in contents("b.zip")


def test_a_runs_task_name_never_chooses_a_file_to_run(cli):
    (row,), question = sweep(cli), id_of(cli, "q0")
    Path("theirs.py").write_text('open("ran", "w").close()')
    for path in Path("results/runs", row["run"]).rglob("*.json"):
        if "task" in (record := json.loads(path.read_text())):
            path.write_text(json.dumps(record | {"task": "theirs.py:task"}))
    cli("leaderboard")
    cli("report")
    cli("show", row["run"], question)
    assert "no task's name" in cli("score", row["run"], status=2).err
    assert not Path("ran").exists()


def link(name):
    entry = ZipInfo(name)
    entry.external_attr = stat.S_IFLNK << 16
    return entry


@pytest.mark.parametrize("entry", ["project/../../out.txt", "sitecustomize.py", link("project/x")], ids=repr)
def test_a_bundle_with_a_misplaced_file_is_refused_whole(cli, entry):
    sweep(cli)
    cli("bundle", "--out", "b.zip")
    with ZipFile("b.zip", "a", ZIP_DEFLATED) as archive:
        archive.writestr(entry, "x")
    assert "does not belong" in cli("unbundle", "b.zip", status=2).err
    assert not Path("b").exists() and not Path("out.txt").exists()


def test_unbundle_refuses_a_cut_file_and_overwrites_nothing(cli):
    sweep(cli)
    cli("bundle", "--out", "b.zip")
    assert "exists already" in cli("unbundle", "b.zip", "--out", "data", status=2).err
    Path("b.zip").write_bytes(Path("b.zip").read_bytes()[:-100])
    assert "cannot be read as a bundle" in cli("unbundle", "b.zip", status=2).err
