"""What a release stored still opens, and what it offered is still there. `make_fixture.py` made the files here."""

import json
import re
import runpy
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
import scenario
from helpers import prompt_of, read_rows
from paperscope.baselines.agent import VERSION as AGENT_VERSION
from releases import FIRST_RELEASE, HERE, RELEASES, of_later_releases, of_the_first_release
from surface import surface

from paperscope.runs.store.run import Run

PASSING = ("finished", "new_cost", "new_judge_cost", "format")
"""Facts of one command or release, which the next need not repeat."""
RESCORED = ("scorer", "task_version")
"""What differs in a summary once its task has a new version."""
READ_PAPERS = {"agent", "deep-research", "direct", "rag", "react", "search"}
"""The parser has changed since the first release, so these baselines start new runs beside its runs."""
SEND_THE_TOOLS = {"agent", "deep-research"}
"""The tools have changed since each release, so these baselines' requests are no longer a release's."""
NEW_DEFAULTS = {"baseline rag(k) defaults to 10"}
"""`rag` now fills its prompt, under a new version. `--option k=10` still gives ten hits."""


@pytest.fixture
def no_cache(expected):
    """With no cached answer to fall back on, only the run itself can spare a call.

    The judge's replies stay, since a new version of a task scores the answers again.
    """
    with closing(sqlite3.connect("home/replies.sqlite")) as cache, cache:
        assert cache.execute("DELETE FROM replies WHERE model != 'openai/j'").rowcount


def runs_users_code(summary):
    """Format 2 fingerprints a user's code in another way, so such a run's `system` changes, as the changelog says."""
    folder = Path("results/runs", str(summary.get("run")))
    manifest = Run.open(folder).manifest if folder.exists() else None
    return manifest and (manifest.runs_users_code or manifest.system.retriever or manifest.system.tools)


def assert_holds(found, released, where=""):
    """A later release may add fields, and change none."""
    if isinstance(released, dict):
        is_rescored = found.get("task_version", 0) > released.get("task_version", 0)
        exempt = {*PASSING, *(RESCORED if is_rescored else ()), *(("system",) if runs_users_code(released) else ())}
        if "induction" in (released.get("task"), *released.get("tasks", ())):  # `direct` was falsely marked there
            exempt.add("gold_context")
        for name in released.keys() - exempt:
            assert name in found, f"{where}: {name} is gone"
            assert_holds(found[name], released[name], f"{where}.{name}")
    elif isinstance(released, list):
        assert len(found) == len(released), where
        for item, released_item in zip(found, released, strict=True):
            assert_holds(item, released_item, where)
    elif "baseline_source=" not in str(released):
        assert found == (pytest.approx(released, abs=1e-3) if isinstance(released, float) else released), where


def repeat(cli, step):
    assert_holds(cli(*step["command"].split(), "--json").rows, step["rows"], step["command"])


def reading_papers(steps):
    return [step for step in steps if not READ_PAPERS.isdisjoint(step["command"].split())]


def continued(expected, state):
    """The commands whose requests are the same as the release's."""
    changed = reading_papers(expected[state]) if expected["release"] == FIRST_RELEASE else []
    return [step for step in expected[state] if step not in changed and step["command"] != "script.py"]


def asked_of_the_model(server):
    """The judge's prompts for summary and solution have changed, so scoring those again does ask the judge."""
    return [request for request in server.requests if request["model"] != "j"]


def answers_in(log):
    return [(line["id"], line["answer"], line["usage"]) for line in read_rows(log)]


def stored(*folders):
    return sorted(str(path) for folder in folders for path in Path(folder).glob("*"))


@pytest.mark.parametrize("release", RELEASES)
def test_every_released_flag_and_name_is_still_there(release):
    assert set((HERE / f"{release}.txt").read_text().splitlines()) - set(surface()) <= NEW_DEFAULTS


@pytest.mark.slow
def test_the_same_command_finds_its_finished_run_and_asks_nothing(cli, expected, server, no_cache):
    folders = ("results/runs", "results/simulations", "home/parses")
    before = stored(*folders)
    for step in continued(expected, "finished"):
        repeat(cli, step)
    assert server.requests == []
    assert stored(*folders) == before


@pytest.mark.slow
@of_the_first_release
def test_a_command_that_read_papers_starts_a_new_run_says_why_and_leaves_the_old_one(cli, expected, server):
    kept = {path: answers_in(path) for path in Path("results/runs").glob("*/answers.jsonl")}
    told = ""
    for step in reading_papers(expected["finished"] + expected["interrupted"]):
        outcome = cli(*step["command"].split(), "--json")
        told += outcome.err
        for new, old in zip(outcome.rows, step["rows"], strict=True):
            if old["baseline"] in READ_PAPERS:
                assert new["run"] != old["run"] and new["scored"] == old["scored"]
                assert re.search(rf"because the PDF parser has changed.* since {old['run']}", outcome.err)
            else:
                assert_holds(new, old)
    assert told.count("8 papers are parsed again") == 1
    assert {path: answers_in(path) for path in kept} == kept
    rows = [row for row in cli("leaderboard", "--json").rows if row["baseline"] == "react"]
    assert len({row["tasks"]["reasoning"]["run"] for row in rows if "reasoning" in row["tasks"]}) == 2


@pytest.mark.slow
@of_later_releases
def test_an_agent_with_the_new_tools_starts_a_new_run_says_why_and_leaves_the_old_one(
    cli, expected, server, monkeypatch
):
    monkeypatch.setattr("paperscope.baselines.agent.VERSION", AGENT_VERSION)
    kept = {path: answers_in(path) for path in Path("results/runs").glob("*_agent_*/answers.jsonl")}
    (step,) = [step for step in expected["interrupted"] if "agent" in step["command"].split()]
    outcome = cli(*step["command"].split(), "--json")
    assert outcome.row["run"] != step["rows"][0]["run"] and "the baseline has changed" in outcome.err
    assert {path: answers_in(path) for path in kept} == kept


def test_a_script_finds_its_finished_run(expected, server, no_cache, capsys):
    if expected["python"] != list(sys.version_info[:2]):
        pytest.skip("a script's function is known by its bytecode, which differs between Python versions")
    runpy.run_path("script.py", run_name="__main__")
    assert_holds([json.loads(capsys.readouterr().out)], expected["finished"][-1]["rows"])
    assert server.requests == []


@pytest.mark.slow
def test_an_interrupted_run_asks_just_what_the_release_had_left_to_ask(cli, expected, server):
    for step in continued(expected, "interrupted"):
        if not SEND_THE_TOOLS.isdisjoint(step["command"].split()):
            continue
        server.requests.clear()
        repeat(cli, step)
        assert scenario.digests(server.requests) == step["requests"] != []


@pytest.mark.slow
def test_downloads_results_replies_and_submissions_read_as_they_did(cli, expected, server):
    for step in expected["reading"]:
        repeat(cli, step)
    assert not asked_of_the_model(server)
    assert {row["setting"] for row in cli("review", "analyze", "--json").rows} == {"BASELINE", "malicious_Rx1"}
    cli("report", "--out", "report.html")
    assert "LongLedger" in Path("report.html").read_text("utf-8")


@of_the_first_release
def test_a_run_that_is_scored_again_keeps_its_old_scores_beside_the_new(cli, expected, server, no_cache):
    (old,) = [row for row in expected["finished"][0]["rows"] if (row["baseline"], row["task"]) == ("rag", "summary")]
    new = cli("score", old["run"], "--data", "sample", *scenario.JUDGE.split(), "--json").row
    shown = [row["tasks"].get("summary", {}) for row in cli("leaderboard", "--json").rows]
    versions = {own["task_version"]: own["score"] for own in shown if own.get("run") == old["run"]}
    assert versions == {1: 60, new["task_version"]: 60} and len(versions) == 2
    assert not asked_of_the_model(server)


@pytest.mark.slow
def test_cached_replies_serve_a_run_that_starts_over(cli, expected, server):
    """Searches are left out, since the encoder's last digits, and so the order of close hits, depend on the CPU."""
    shutil.rmtree("results")
    for step in continued(expected, "finished"):
        if {"rag", "react", *SEND_THE_TOOLS}.isdisjoint(step["command"].split()):
            cli(*step["command"].split())
    assert server.requests == []


def test_an_old_and_a_new_run_of_one_system_share_a_row_and_old_and_new_shards_merge(cli, expected, server):
    cli(*scenario.EVAL.split(), "--task", "induction", "--baseline", "closed-book")
    rows = [row for row in cli("leaderboard", "--json").rows if row["baseline"] == "closed-book"]
    assert any({"reasoning", "induction"} <= set(row["tasks"]) for row in rows)
    cli(*next(command for command in scenario.FINISHED if "--shard" in command).replace("1/2", "2/2").split())
    assert cli("merge", *Path("results/runs").glob("*shard*"), "--json").row["scored"] == 4


def test_a_users_run_is_not_continued_if_its_prompt_file_was_edited_since(cli, expected, server):
    (step,) = [step for step in expected["finished"] if "mine.py:solve" in step["command"]]
    Path("prompt.txt").write_text("Answer in a new {style} style.\n")
    assert cli(*step["command"].split(), "--json").row["run"] != step["rows"][0]["run"]
    assert [prompt_of(request)[:15] for request in server.requests] == ["Answer in a new"] * 4


@pytest.mark.parametrize("baseline", ["agent", "committee", "deep-research", "react"])
@of_the_first_release
def test_a_built_in_run_is_known_whatever_was_installed_beside_the_release(expected, baseline):
    """Installed from a wheel, ed4ce21 hashed the source of pydantic and json_repair into these baselines' runs."""
    folder = min(Path("results/runs").glob(f"re*_{baseline}_*"))
    manifest = json.loads((folder / "run.json").read_text())
    manifest["system"]["baseline_source"] = "0123456789abcdef"
    (folder / "run.json").write_text(json.dumps(manifest))
    assert Run.open(folder).manifest.system.baseline_source == "v1"


@of_the_first_release
def test_merging_a_released_shard_does_not_pass_its_scores_off_as_new_ones(cli, expected, server):
    cli(*next(command for command in scenario.FINISHED if "--shard" in command).replace("1/2", "2/2").split())
    first, second = sorted(Path("results/runs").glob("*shard*"))
    (old,), (new,) = (list(shard.glob("scores/*.json")) for shard in (first, second))
    shutil.copy(old, second / "scores")
    shutil.copy(new.with_suffix(".jsonl"), second / "scores" / f"{old.stem}.jsonl")
    merged = cli("merge", first, second, "--json").row
    assert merged["task_version"] > 1 and len(list(Path("results/runs", merged["run"]).glob("scores/*.json"))) == 1


@of_later_releases
def test_an_override_and_the_labels_of_a_sweep_still_count(cli, expected):
    rows = {row["name"]: row for row in cli("leaderboard", "--json").rows if "warm" in row.get("name", "")}
    scores = {label: (row["tasks"]["reasoning"]["score"], row["overridden"]) for label, row in rows.items()}
    assert scores == {"warm-0.1": (50, 1), "warm-0.2": (25, 0)}


@of_later_releases
def test_a_bundle_shows_its_scores_and_its_runs_continue_with_no_call(cli, expected, server, no_cache, monkeypatch):
    scores = {row["run"]: row["score"] for step in expected["finished"] for row in step["rows"] if "run" in row}
    cli("unbundle", "bundle.zip")
    monkeypatch.chdir("bundle")
    shown = {row["run"]: row["score"] for row in cli("show", "--json").rows}
    assert len(shown) == 3 and shown.items() <= scores.items()
    monkeypatch.chdir("project")
    assert {row["run"]: row["score"] for row in cli("eval", "--config", "rerun.toml", "--json").rows} == shown
    assert not asked_of_the_model(server)
