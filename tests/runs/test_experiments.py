"""Sweeps, experiment files and labels."""

import json
import re
import threading
from pathlib import Path

import pytest
from helpers import ROOT, answer_rightly, fault, prompt_of, write_rows
from sweeps import EVAL, id_of, row_names, sweep, write_project

import paperscope
from paperscope.runs.config.experiment import experiment_of
from paperscope.runs.config.options import Options

SHARED_SETTINGS = 'data = "data"\ntask = "reasoning"\n'
MINE = SHARED_SETTINGS + 'baseline = "mine.py:solve"\n'


@pytest.fixture
def experiment(cli):
    write_project()

    def run(text, *flags, status=0):
        Path("e.toml").write_text(text)
        return cli("eval", "--config", "e.toml", "--json", *flags, status=status)

    return run


def on_servers(*servers, shared=""):
    systems = (
        f'[[system]]\nlabel = "S{n}"\nmodel = "openai/m{n}"\napi_base = "{server.url}"\nprice = [1000, 0]\n'
        for n, server in enumerate(servers)
    )
    return f'{SHARED_SETTINGS}baseline = "closed-book"\n{shared}\n{"".join(systems)}'


def test_a_sweep_runs_every_combination_of_options(cli):
    rows = sweep(cli, "--sweep", "k=1,2", "--sweep", "bonus=0,2")
    assert [(row["sweep"], row["score"]) for row in rows] == [
        ({"k": 1, "bonus": 0}, 25),
        ({"k": 1, "bonus": 2}, 75),
        ({"k": 2, "bonus": 0}, 50),
        ({"k": 2, "bonus": 2}, 100),
    ]
    assert [row["run"] for row in rows[2:3]] == [cli(*EVAL, "--json").row["run"]]


def test_a_swept_name_that_looks_like_a_number_is_shown_as_it_was_typed(evaluate, serve):
    rows = evaluate(serve(answer_rightly), "--sweep", "model_revision=1.10,1.2", "--sweep", "temperature=0.50").rows
    assert [row["sweep"] for row in rows] == [{"model_revision": name, "temperature": 0.5} for name in ("1.10", "1.2")]
    variants = experiment_of(Options.checked({"task": ["qa"], "sweep": ["version=1.10,1.1,1.5"]})).variants
    assert [variant.swept["option.version"] for variant in variants] == ["1.10", "1.1", 1.5]


def test_a_sweep_of_flags_and_parameters_reaches_the_service(evaluate, serve):
    server = serve(answer_rightly)
    assert len(evaluate(server, "--sweep", "temperature=0.5,default", "--sweep", "param.top_p=0.1,0.9").rows) == 4
    sent = {(request.get("temperature"), request["top_p"]) for request in server.requests}
    assert sent == {(0.5, 0.1), (0.5, 0.9), (None, 0.1), (None, 0.9)}


def test_images_are_swept_on_and_off(cli, serve, sample):
    server = serve("<answer>1</answer>")
    flags = ("--data", sample, "--task", "reasoning", "--limit", 1, "--vision", "--sweep", "images=on,off")
    cli("eval", *flags, *server.model, "--label", "Ours")
    assert ["image_url" in json.dumps(request) for request in server.requests] == [True, False]
    assert row_names(cli) == {"Ours (images=on)", "Ours (images=off)"}


def test_values_with_commas_are_a_json_list_and_a_repeated_value_is_one_run(cli):
    rows = sweep(cli, "--sweep", 'style=["a, b", "007"]', "--sweep", "k=1,1")
    assert [row["options"]["style"] for row in rows] == ["a, b", "007"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--sweep k", "k=5,10,20"),
        ("--sweep k=1,,2", "empty value"),
        ("--sweep kk=1,2", "kk"),
        ("--sweep temprature=0,1", "such as temperature"),
        ("--sweep temperature=0,warm", "temperature"),
        ("--sweep images=on,maybe", "on and off"),
        ("--sweep judge=a,b", "score --all"),
        ("--sweep concurrency=1,2", "cannot be swept"),
        ("--sweep k=1,2 --option k=3", "both set and swept"),
        (f"--sweep k={','.join(map(str, range(1001)))}", "limit of 1,000"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_sweep_is_refused_before_any_run(cli, flags, message):
    write_project()
    assert message in cli(*EVAL, *flags.split(), status=2).err
    assert not Path("results").exists()


def test_a_repeated_option_keeps_its_last_value_and_points_to_sweep(cli):
    write_project()
    outcome = cli(*EVAL, "--option", "k=1", "--option", "k=3", "--json")
    assert outcome.row["score"] == 75 and outcome.err.count("--sweep k=") == 1


def test_defaults_are_recorded_and_shown_but_are_no_part_of_the_identity(cli):
    (plain,) = sweep(cli)
    assert plain["options"] == {"k": 2, "bonus": 0, "style": "plain"}
    assert cli(*EVAL, "--option", "k=2", "--json").row["run"] == plain["run"]
    cli(*EVAL, "--option", "k=3")
    assert row_names(cli) == {"mine.py:solve (k=2)", "mine.py:solve (k=3)"}


def test_systems_take_only_the_shared_settings_that_fit_them(experiment, serve):
    server = serve(answer_rightly)
    systems = f"""
        [sweep]
        k = [1, 3]
        [[system]]
        label = "Top {{k}}"
        [[system]]
        label = "Fixed"
        option.k = 4
        sweep.bonus = [-4, -2]
        [[system]]
        label = "Closed"
        baseline = "closed-book"
        model = "openai/m"
        api_base = "{server.url}"
    """
    rows = experiment(MINE + systems).rows
    expected = [("Top 1", 25), ("Top 3", 75), ("Fixed", 0), ("Fixed", 50), ("Closed", 100)]
    assert [(row["label"], row["score"]) for row in rows] == expected


def test_a_flag_overrides_the_file_but_not_what_a_label_stands_for(experiment):
    text = MINE + '[[system]]\nlabel = "Four"\noption.k = 4\n'
    assert experiment(text, "--limit", 2).row["total"] == 2
    assert "'Four' its own k" in experiment(text, "--option", "k=1", status=2).err


def test_paths_are_taken_from_the_files_folder_and_python_takes_the_same_file():
    write_project(Path("paper"))
    Path("paper/e.toml").write_text(MINE + 'results = "out"\n')
    rows = paperscope.evaluate(config="paper/e.toml", sweep={"k": [1, 4]}, label="Ours")
    assert [row["score"] for row in rows] == [25, 100]
    assert {row["label"] for row in paperscope.load_results("paper/out")} == {"Ours"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_runs(cli, encoding):
    write_project()
    text = MINE + 'Max-Cost = 5\n\n[[System]]\nLabel = "Müller"\n'
    Path("E.TOML").write_text(text, encoding=encoding, newline="\r\n")
    assert cli("eval", "--config", "E.TOML", "--json").row["label"] == "Müller"


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("model = gpt-5", 4, "not valid TOML"),
        ('modle = "x"', 4, "model"),
        ('[system]\nlabel = "A"', 4, "double brackets"),
        ('[[system]]\nlimit = 2\n[[system]]\nlimit = "all"', 7, "limit"),
        ("[[system]]\nmax_cost = 1", 5, "whole experiment"),
        ("[sweep]\nk = 5", 4, "list of values"),
    ],
)
def test_a_fault_in_the_file_is_named_with_its_line(experiment, text, line, message):
    error = experiment(MINE + text, status=2).err
    assert f"e.toml, line {line}" in error and message in error


def test_a_key_written_in_the_file_is_refused_and_not_shown(experiment):
    error = experiment(MINE + 'api_key = "sk-0123456789abcdefghij"', status=2).err
    assert "line 4" in error and "0123456789" not in error


def test_each_system_has_its_own_endpoint_and_key_and_services_work_at_the_same_time(experiment, serve, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "the-labs-own-key")
    both_at_work = threading.Barrier(2, timeout=60)

    def wait_for_the_other(request):
        both_at_work.wait()
        return answer_rightly(request)

    servers = serve(wait_for_the_other), serve(wait_for_the_other)
    outcome = experiment(on_servers(*servers, shared="concurrency = 1") + 'api_key_env = "LAB_KEY"')
    assert [row["score"] for row in outcome.rows] == [100, 100]
    assert [server.headers["Authorization"] for server in servers] == ["Bearer test", "Bearer the-labs-own-key"]
    assert "[1/2] reasoning, S0" in outcome.err and "[2/2] reasoning, S1" in outcome.err
    assert not [path for path in Path("results").rglob("*.*") if b"the-labs-own-key" in path.read_bytes()]


def test_runs_that_share_a_judge_at_the_same_time_each_pay_for_their_own_verdicts(experiment, serve):
    judge = serve('{"score": 0}')
    servers = serve("<answer>no idea</answer>"), serve("<answer>0</answer>")
    rows = experiment(on_servers(*servers), *judge.judge, "--judge-price", "1000,0").rows
    assert [row["new_judge_cost"] for row in rows] == pytest.approx([0.4, 0.3])


def test_a_service_that_fails_stops_no_other_and_is_continued_alone(experiment, serve):
    broke, sound = serve(fault(402, "no credit")), serve(answer_rightly)
    text = on_servers(broke, sound, shared="sweep.temperature = [0.1, 0.2]")
    rows = experiment(text, status=1).rows
    assert [row["score"] for row in rows if row["label"] == "S1"] == [100, 100]
    broke.script = answer_rightly
    assert [row["score"] for row in experiment(text).rows] == [100] * 4
    assert len(sound.requests) == 8


def test_one_estimate_and_one_cap_cover_all_the_systems(experiment, serve):
    servers = serve(answer_rightly), serve(answer_rightly)
    text = on_servers(*servers)
    estimates = experiment(text, "--dry-run").rows
    assert [(row["label"], row["calls"]) for row in estimates] == [("S0", 4), ("S1", 4)]
    assert not any(server.requests for server in servers) and not Path("results").exists()
    assert "--max-cost" in experiment(text, "--max-cost", 0.55, status=1).err
    assert 1 <= sum(len(server.requests) for server in servers) <= 5  # at ten cents each
    assert [row["cost"] for row in experiment(text, "--max-cost", 5).rows] == pytest.approx([0.4, 0.4])
    assert [len(server.requests) for server in servers] == [4, 4]


def test_the_documented_file_makes_nine_runs(cli, sample, serve, monkeypatch):
    def block(page, language):
        return re.search(f"```{language}\n(.*?)```", (ROOT / "docs" / "guide" / page).read_text("utf-8"), re.DOTALL)[1]

    monkeypatch.setenv("LAB_KEY", "the-labs-own-key")
    Path("rewrite.py").write_text(block("tutorial.md", "python"))
    Path("e.toml").write_text(block("experiments.md", "toml").replace("http://localhost:8000/v1", serve("").url))
    rows = cli("eval", "--config", "e.toml", "--data", sample, "--limit", 1, "--dry-run", "--json").rows
    assert len({row["run"] for row in rows}) == 9


def test_a_label_is_changed_afterwards_with_no_new_run(cli):
    runs = [row["run"] for row in sweep(cli, "--sweep", "k=1,2", "--label", "Ours")]
    assert row_names(cli) == {"Ours (k=1)", "Ours (k=2)"}
    cli("label", "ours", "Final")
    assert row_names(cli) == {"Final (k=1)", "Final (k=2)"}
    cli("label", "Final (k=1)", "Small")
    assert [row["run"] for row in cli(*EVAL, "--sweep", "k=1,2", "--json").rows] == runs
    assert row_names(cli) == {"Small", "Final"}
    assert "'Final' is now labelled 'Last'" in cli(*EVAL, "--label", "Last").err
    cli("label", runs[0], "--remove")
    assert row_names(cli) == {"mine.py:solve (k=1)", "Last"}


def test_a_label_names_the_row_in_every_table(cli):
    sweep(cli, "--label", "Baseline B")
    cli(*EVAL, "--option", "k=4", "--label", "Method M")
    shown = [cli("leaderboard", "--format", form).out for form in ("table", "markdown", "latex", "csv", "json")]
    cli("report")
    shown += [Path("report.html").read_text("utf-8"), cli("compare", "Baseline B", "Method M").out, cli("show").out]
    assert all("Baseline B" in text and "Method M" in text for text in shown)


def test_id_asks_only_those_questions_and_leaves_the_whole_run_alone(cli, evaluate, serve):
    server = serve(answer_rightly)
    whole = evaluate(server, "--limit", 3).row["run"]
    server.requests.clear()
    ids = ("--id", id_of(cli, "q1"), "--id", id_of(cli, "q3"))
    again = cli("eval", "--config", f"results/runs/{whole}", *ids, "--no-cache", "--json").row
    assert (again["total"], again["partial"]) == (2, True) and again["run"] != whole
    assert sorted(re.findall(r"q\d", " ".join(map(prompt_of, server.requests)))) == ["q1", "q3"]
    assert "paperscope questions" in evaluate(server, "--id", "nothing", status=2).err


def test_id_needs_no_task_and_refuses_a_broken_row(cli):
    write_project()
    rows = [{"id": 7, "question": "q1", "answer": "1"}, {"id": 8, "question": "q2", "answer": ""}]
    write_rows(Path("data/reasoning_corpus_1.jsonl"), rows)
    command = ("eval", "--data", "data", "--baseline", "mine.py:solve", "--json", "--id")
    assert cli(*command, id_of(cli, "q1")).row["score"] == 100
    assert "cannot be asked" in cli(*command, 8, status=2).err


def test_score_takes_many_runs_or_all(cli, serve):
    runs = [row["run"] for row in sweep(cli, "--sweep", "k=1,2,3", "--label", "Ours")]
    judge = serve('{"score": 1}')
    assert [row["run"] for row in cli("score", *runs[:2], runs[0], "--json").rows] == runs[:2]
    printed = cli("score", "--all", *judge.judge).out
    assert all(f"reasoning, Ours (k={k}): judged_accuracy 100.0" in printed for k in (1, 2, 3))
    assert "--all" in cli("score", status=2).err


def test_scoring_all_skips_a_run_whose_dataset_is_gone(cli):
    (kept,) = sweep(cli)
    write_rows(Path("other/reasoning_corpus_1.jsonl"), [{"question": "q9", "answer": "9"}])
    gone = cli(*EVAL, "--data", "other", "--json").row["run"]
    Path("other").rename("moved")
    outcome = cli("score", "--all", "--json", status=1)
    assert outcome.row["run"] == kept["run"] and f"{gone} is not scored" in outcome.err
