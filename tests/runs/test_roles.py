"""Several models in one run."""

import json
from pathlib import Path

import pytest
from helpers import calling, completion, numbered_questions, prompt_of, read_answers

import paperscope

TWO_MODELS = """from paperscope import uses

@uses("model", roles=["reader"])
async def solve(question, context):
    notes = [await context.models["reader"].ask(f"Read {part} of {question.text}") for part in "ab"]
    return await context.model.ask(" ".join(notes))
"""


@pytest.fixture
def two(cli, serve):
    """The command, the planner's server and the reader's."""
    numbered_questions(Path("data"), 3)
    Path("mine.py").write_text(TWO_MODELS)
    planner, reader = serve(lambda request: prompt_of(request)[-1]), serve(prompt_of)
    command = ("eval", "--data", "data", "--task", "reasoning", "--baseline", "mine.py:solve", "--json")
    return (
        lambda *flags, status=0: cli(*command, *planner.model, "--price", "10,20", *flags, status=status),
        planner,
        reader,
    )


def reading(server, price="1,2"):
    return (
        "--role",
        "reader=openai/small",
        "--role",
        f"reader.api_base={server.url}",
        "--role",
        f"reader.price={price}",
    )


def test_tokens_and_cost_equal_the_servers_counts_by_role_and_no_setting_is_inherited(cli, two):
    run, planner, reader = two
    row = run(*reading(reader), "--temperature", 0.3, "--role", "reader.param.top_p=0.5").row
    assert (len(planner.requests), len(reader.requests), row["score"]) == (3, 6, 100)
    counted = {"model": "openai/small", "calls": 6, "input_tokens": 600, "output_tokens": 60}
    assert row["roles"] == {"reader": counted | {"cost": pytest.approx(720e-6)}}
    assert (row["input_tokens"], row["cost"]) == (900, pytest.approx(720e-6 + 3600e-6))
    assert [(r.get("temperature"), r.get("top_p")) for r in (planner.requests[0], reader.requests[0])] == [
        (0.3, None),
        (None, 0.5),
    ]
    assert [talk["role"] for talk in read_answers(row["run"])[0]["conversations"]] == ["reader", "reader", "model"]
    assert "role.reader=openai/small" in cli("leaderboard", "--json").row["name"]
    exported = paperscope.load_results()[0]
    assert (exported["role.reader"], exported["role.reader.calls"]) == ("openai/small", 2)
    again = cli("eval", "--config", Path("results/runs", row["run"]), "--json")
    assert again.row["run"] == row["run"] and "not replayed" not in again.err and len(reader.requests) == 6


def test_a_role_that_is_not_given_is_played_by_the_model_and_a_sweep_makes_a_run_for_each(two):
    run, planner, reader = two
    alone = run().row
    assert (alone["roles"]["reader"]["model"], len(planner.requests)) == ("openai/m", 9)
    swept = run("--role", f"reader.api_base={reader.url}", "--sweep", "role.reader=openai/a,openai/b").rows
    assert [row["roles"]["reader"]["model"] for row in swept] == ["openai/a", "openai/b"]
    assert len({row["system"] for row in (alone, *swept)}) == 3 and swept[0]["cost"] is None


def test_an_experiment_file_sets_a_role_and_a_dry_run_and_the_cap_count_it(two):
    run, _, reader = two
    lines = [
        'role.reader.model = "openai/small"',
        f'role.reader.api_base = "{reader.url}"',
        "role.reader.price = [1000, 0]",
    ]
    Path("roles.toml").write_text("\n".join([*lines, "role.reader.max_tokens = 10"]))
    assert run("--config", "roles.toml", "--dry-run").row["calls"] == 9 and not reader.requests
    capped = run("--config", "roles.toml", "--max-cost", 0.35, "--max-tokens", 10, "--concurrency", 1, status=1).row
    assert capped["pending"] and 0 < capped["new_cost"] <= 0.35


@pytest.mark.parametrize(
    ("flag", "said"),
    [("reeder=openai/a", "reader"), ("reader.temperature=1", "no model"), ("judge=openai/a", "cannot be a role")],
)
def test_a_role_that_cannot_be_used_is_refused(two, flag, said):
    run, planner, _ = two
    assert said in run("--role", flag, status=2).err and not planner.requests


SUB_AGENT = '''from paperscope import Context, run_agent

async def consult(context: Context, topic: str) -> str:
    """Have a reader look a topic up."""
    reader = context.models["reader"]
    return (await run_agent(reader, context.toolbox(["read"], reader), "Read.", topic)).text
'''


def call_once(tool, arguments, answer):
    return lambda request: answer if request["messages"][-1]["role"] == "tool" else calling((tool, arguments))


def test_a_tool_can_be_a_sub_agent(cli, serve, sample):
    Path("tools.py").write_text(SUB_AGENT)
    main, reader = (
        serve(call_once("consult", {"topic": "Fold"}, "Fold")),
        serve(call_once("read", {"paper": "fold"}, "72.6")),
    )
    flags = ("--task", "reasoning", "--limit", 1, "--baseline", "agent", "--tool", "tools.py:consult", "--json")
    (answer,) = read_answers(cli("eval", "--data", sample, *flags, *main.model, *reading(reader)).row["run"])
    assert [(talk["role"], len(talk["messages"])) for talk in answer["conversations"]] == [("model", 5), ("reader", 5)]
    assert main.requests[-1]["messages"][-1]["content"] == "72.6" and answer["seen"] == ["fold"]


def test_an_agent_answers_before_it_passes_its_dollars_for_a_question(cli, serve, sample):
    def endless(request):
        is_last, size = "no more tools" in prompt_of(request), len(json.dumps(request)) // 4
        body = completion("Fold") if is_last else calling(("calculate", {"expression": f"1 + {size}"}))
        return body | {"usage": {"prompt_tokens": size, "completion_tokens": 10}}

    flags = ("--task", "reasoning", "--limit", 1, "--baseline", "agent", "--option", "max_dollars=0.1", "--json")
    row = cli("eval", "--data", sample, *flags, *serve(endless).model, "--price", "10,10").row
    assert row["stops"] == {"cost limit": 1} and 0.05 < row["cost"] <= 0.1
