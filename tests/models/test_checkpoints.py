"""A name does not pin the weights on a user's own server."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import answer_rightly, fault, numbered_questions

from paperscope.models.backends.hosted import HostedBackend
from paperscope.models.settings import ModelSettings

WRONG = "<answer>none</answer>"


def load(server, root, script):
    server.pages, server.script = {"/v1/models": {"data": [{"id": "policy", "root": root}]}}, script


@pytest.fixture
def vllm(serve):
    server = serve(None)
    load(server, "/home/someone/run/checkpoint-0", WRONG)
    return server


@pytest.fixture
def run(cli):
    numbered_questions(Path("data"), 4)

    def run(server, *flags, model="hosted_vllm/policy", status=0):
        command = ("eval", "--data", "data", "--task", "reasoning", "--baseline", "closed-book", "--json")
        return cli(*command, "--model", model, "--api-base", server.url, *flags, status=status)

    return run


@pytest.mark.parametrize("results", ["results", "new"])
def test_new_weights_get_a_new_run_and_the_old_ones_return_to_theirs(run, vllm, results):
    first = run(vllm).row
    load(vllm, "/home/someone/run/checkpoint-500", answer_rightly)
    second = run(vllm, "--results", results)
    assert (first["score"], second.row["score"], second.row["from_cache"]) == (0, 100, None)
    assert ("weights on the server have changed" in " ".join(second.err.split())) == (results == "results")
    load(vllm, "/home/someone/run/checkpoint-0", answer_rightly)
    third = run(vllm, "--results", "third").row
    assert (third["run"], third["score"], third["from_cache"]["replies"], len(vllm.requests)) == (first["run"], 0, 4, 8)


def test_a_run_names_the_weights_and_not_the_folder_above_them(run, vllm):
    stored = Path("results/runs", run(vllm).row["run"], "run.json").read_text()
    assert json.loads(stored)["system"]["model"]["weights"].startswith("checkpoint-0@") and "someone" not in stored


def test_the_leaderboard_shows_revisions_whole(cli, run, vllm):
    for revision in ("step-1000", "step-1500"):
        run(vllm, "--model-revision", revision)
    shown = cli("leaderboard").out
    assert "step-1000" in shown and "step-1500" in shown


def test_ollama_is_known_by_its_digest(serve):
    server, identities = serve(fault(404)), []
    for digest in ("a1", "a1", "b2"):
        listed = [{"name": "other:latest", "digest": "c3"}, {"name": "policy:latest", "digest": digest}]
        server.pages = {"/v1/api/tags": {"models": listed}}
        identities.append(HostedBackend(ModelSettings(name="ollama_chat/policy", api_base=server.url)).identity)
    assert identities[0] == identities[1] != identities[2]


@pytest.mark.parametrize(
    ("model", "flags", "is_reused"),
    [
        ("hosted_vllm/policy", (), False),
        ("hosted_vllm/policy", ("--price", "1,2"), False),
        ("openai/policy", (), False),
        ("openai/policy", ("--price", "0,0"), False),
        ("openai/policy", ("--price", "1,2"), True),
        ("openai/gpt-4o-mini", (), True),
        ("hosted_vllm/policy", ("--model-revision", "0"), True),
    ],
)
def test_the_replies_of_unnamed_weights_stay_in_their_results_folder(run, vllm, model, flags, is_reused):
    load(vllm, "policy", WRONG)
    run(vllm, *flags, "--limit", 2, model=model)
    assert run(vllm, *flags, model=model).row["from_cache"]["replies"] == 2
    vllm.script = answer_rightly
    assert run(vllm, *flags, "--results", "new", model=model).row["score"] == (0 if is_reused else 100)


def test_replies_move_with_their_folder_and_go_with_it(run, serve):
    server = serve(WRONG)
    run(server, "--limit", 2)
    Path("results").rename("moved")
    assert run(server, "--results", "moved").row["from_cache"]["replies"] == 2
    shutil.rmtree("moved")
    server.script = answer_rightly
    assert run(server, "--results", "moved").row["score"] == 100


@pytest.mark.parametrize("prices", [((), ("--price", "1,2")), (("--price", "1,2"), ())])
def test_giving_or_dropping_a_price_loses_no_reply(run, serve, prices):
    server = serve(WRONG)
    run(server, *prices[0], "--limit", 2, model="openai/policy")
    run(server, *prices[1], model="openai/policy")
    assert len(server.requests) == 4


def test_a_dry_run_leaves_no_mark(run, serve):
    run(serve(WRONG), "--dry-run")
    assert not Path("results").exists()


def test_continuing_with_unnamed_weights_says_how_to_name_them(run, serve):
    server = serve(WRONG)
    assert "--model-revision" not in run(server).err
    assert "--model-revision" in run(server, "--label", "step 500").err


def test_shards_with_a_server_each_merge_under_one_revision(cli, run, serve):
    for shard, root in (("1/2", "/node1/ckpt"), ("2/2", "/node2/ckpt")):
        load(server := serve(None), root, answer_rightly)
        run(server, "--model-revision", "step-500", "--shard", shard)
    merged = cli("merge", *Path("results/runs").iterdir(), "--json").row
    assert (merged["scored"], merged["score"]) == (4, 100)
    other = serve(WRONG)
    assert run(other, "--model-revision", "step-500").row["run"] == merged["run"] and not other.requests
    assert run(other, "--model-revision", "step-1000").row["score"] == 0


def test_weights_that_change_during_a_run_stop_it_and_leave_no_reply(run, vllm):
    def reload_before_the_third(request):
        if len(vllm.requests) == 3:
            load(vllm, "/home/someone/run/checkpoint-500", answer_rightly)
            return answer_rightly(request)
        return WRONG

    vllm.script = reload_before_the_third
    stopped = run(vllm, "--concurrency", 1, status=1)
    assert stopped.row["scored"] == 2 and "checkpoint-500@" in stopped.err
    load(vllm, "/home/someone/run/checkpoint-0", WRONG)
    assert run(vllm).row["score"] == 0


def test_a_server_that_is_down_leaves_its_run_found_and_gives_no_score_to_another_folder(run, vllm):
    stored = run(vllm).row["run"]
    vllm.pages, vllm.script = {"/v1/models": fault(503)}, fault(503)
    assert run(vllm).row["run"] == stored
    assert run(vllm, "--results", "new", status=1).row["score"] is None


def test_a_run_with_no_record_of_its_weights_continues_only_until_they_change(run, serve):
    server = serve(WRONG)
    stored = run(server).row["run"]
    Path("results/cache-scope.json").unlink()  # an earlier release left neither of these
    shutil.rmtree("home/servers")
    load(server, "/ckpt/0", WRONG)
    assert (run(server).row["run"], len(server.requests)) == (stored, 4)
    load(server, "/ckpt/500", answer_rightly)
    assert run(server).row["score"] == 100


@pytest.mark.parametrize("forgotten", ["home/servers", "results/cache-scope.json"])
def test_a_checkpoint_that_is_served_under_its_base_models_name_gets_its_own_run(run, vllm, forgotten):
    load(vllm, "policy", WRONG)
    run(vllm)
    Path(forgotten).rename("forgotten")
    load(vllm, "/ckpt/500", answer_rightly)
    assert run(vllm).row["score"] == 100


@pytest.mark.parametrize("first_in_the_folder", [None, ("--model-revision", "0")])
def test_replies_that_were_cached_with_no_scope_stay_out_of_a_new_folder(run, serve, first_in_the_folder):
    """An earlier release cached all replies so, as a price does now."""
    server = serve(WRONG)
    run(server, "--price", "1,2", model="openai/policy")
    if first_in_the_folder:
        run(server, "--results", "new", *first_in_the_folder, model="openai/policy")
    server.script = answer_rightly
    assert run(server, "--results", "new", model="openai/policy").row["score"] == 100


@pytest.mark.parametrize("root", ["latest", "{here}/latest"])
def test_a_checkpoint_that_is_saved_over_the_last_one_gets_its_own_run(run, vllm, root):
    (weights := Path("latest/model.safetensors")).parent.mkdir()
    weights.write_text("step 0")
    load(vllm, root.format(here=Path.cwd()), WRONG)
    first = run(vllm).row["run"]
    Path("latest/notes.txt").write_text("no weights")
    assert run(vllm).row["run"] == first

    weights.write_text("step 500")
    vllm.script = answer_rightly
    second = run(vllm, "--results", "new").row
    assert second["score"] == 100
    shutil.rmtree("latest")  # the server still has them in memory
    assert run(vllm, "--results", "new").row["run"] == second["run"]


def test_saving_the_next_checkpoint_does_not_stop_a_run_on_the_loaded_one(run, vllm):
    def save_and_answer(request):
        weights.write_text("step " * len(vllm.requests))
        return answer_rightly(request)

    (weights := Path("latest/model.safetensors")).parent.mkdir()
    weights.write_text("")
    load(vllm, "latest", save_and_answer)
    assert run(vllm).row["score"] == 100


def test_a_judge_on_ones_own_server_judges_anew_with_new_weights(cli, run, serve, vllm):
    model, judge = serve(WRONG), ("--judge", "hosted_vllm/policy", "--judge-api-base", vllm.url)
    vllm.script = '{"score": 0}'
    first = run(model, *judge).row
    load(vllm, "/ckpt/500", '{"score": 1}')
    assert (first["score"], cli("score", first["run"], *judge, "--json").row["score"]) == (0, 100)


def test_a_run_says_how_old_its_cached_replies_are(cli, run, vllm):
    run(vllm, "--limit", 3)
    for file in Path("home/replies").glob("*/*.json"):
        cached = json.loads(file.read_text())
        file.write_text(json.dumps(cached | {"created": cached["created"] - 12 * 24 * 3600}))
    assert "Replies from the cache: 3, up to 12 days old" in cli("score", run(vllm).row["run"]).out
