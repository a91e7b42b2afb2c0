"""`--encoder api/…`, against a server whose vectors count a text's words."""

import base64
import re
import shutil
import zlib
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
from helpers import fault, read_rows, write_rows
from index_helpers import DAMAGES, without_checksums

ANIMALS = [f"animal{chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(150)]
TOKENS_IN_A_TEXT = 1000
PRICE = 0.02 / 1e6  # of text-embedding-3-small


def vector(text, size=64):
    return np.bincount([zlib.crc32(word.encode()) % size for word in re.findall(r"\w+", text.lower())], None, size)


def embeddings(request, size=64):
    """In reverse order, which the API allows."""
    vectors = [vector(text, size).astype("<f4") for text in request["input"]]
    as_base64 = request.get("encoding_format") == "base64"
    data = [
        {"object": "embedding", "index": at, "embedding": base64.b64encode(own).decode() if as_base64 else own.tolist()}
        for at, own in enumerate(vectors)
    ]
    tokens = TOKENS_IN_A_TEXT * len(data)
    return {
        "object": "list",
        "model": "m",
        "data": data[::-1],
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }


def texts_sent(server):
    return [text for request in server.requests for text in request["input"]]


def encoder(server, name="openai/text-embedding-3-small"):
    return ("--data", "data", "--encoder", f"api/{name}", "--encoder-api-base", server.url)


@pytest.fixture(autouse=True)
def abstracts(isolated):
    write_rows(
        Path("data/corpus_1.jsonl"), [{"id": name, "title": name, "abstract": f"Of {name}."} for name in ANIMALS]
    )
    rows = [{"question": name, "answer": "1", "answer_docs": [name]} for name in ANIMALS[:3]]
    write_rows(Path("data/reasoning_corpus_1.jsonl"), rows)


@pytest.mark.parametrize("retriever", ["default", "dense"])
def test_texts_go_in_batches_are_paid_for_once_and_are_costed(cli, serve, tmp_path, retriever):
    server = serve(embeddings)
    command = ("eval", "--task", "retrieval", *encoder(server), "--retriever", retriever, "--json")
    result = cli(*command).row
    assert result["metrics"]["paper_recall@10"] == 100
    assert sorted(len(request["input"]) for request in server.requests) == [1, 1, 1, 22, 64, 64]
    assert result["cost"] == pytest.approx(3 * TOKENS_IN_A_TEXT * PRICE)
    assert result["new_cost"] == pytest.approx(153 * TOKENS_IN_A_TEXT * PRICE)
    for folder in ("home/shards", "home/indexes", "home/retrievers", "results"):
        shutil.rmtree(tmp_path / folder, ignore_errors=True)
    again = cli(*command).row
    assert (len(server.requests), again["new_cost"], again["cost"], again["score"]) == (
        6,
        0,
        result["cost"],
        result["score"],
    )


def test_each_vector_belongs_to_its_own_text(cli, serve):
    hit = cli("search", ANIMALS[70], *encoder(serve(embeddings)), "--retriever", "dense", "--json").row["hits"][0]
    query, own = vector(ANIMALS[70]), vector(f"{hit['title']}. {hit['text']}")
    assert hit["score"] == pytest.approx(query @ own / np.linalg.norm(own), abs=0.002) and hit["score"] > 0.8


def test_a_new_paper_costs_only_its_own_text(cli, serve):
    server = serve(embeddings)
    cli("index", *encoder(server))
    with Path("data/corpus_1.jsonl").open("a") as file:
        file.write('{"id": "aa", "title": "New", "abstract": "Fresh."}\n')
    cli("index", *encoder(server))
    assert texts_sent(server)[150:] == ["New. Fresh."]


def test_passing_faults_and_short_replies_are_retried(cli, serve):
    short = embeddings({"input": ["one"]})
    faults = iter([fault(429), fault(500), None, short])
    server = serve(lambda request: next(faults, "") or embeddings(request))
    assert cli("index", *encoder(server), "--json").row["indexed"] == 150


def test_the_cap_stops_the_index_and_the_next_command_buys_only_the_rest(cli, serve):
    server = serve(embeddings)
    priced = (*encoder(server, "openai/mine"), "--encoder-price", 10)  # a full batch costs $0.64
    assert "--max-cost 0.65" in cli("index", *priced, "--max-cost", 0.65, "--concurrency", 1, status=1).err
    assert len(texts_sent(server)) == 64
    assert "cost $0.86" in cli("index", *priced).err
    assert len(texts_sent(server)) == 150


def test_an_unknown_price_gives_an_unknown_cost_and_cannot_be_capped(cli, serve):
    command = ("eval", "--task", "retrieval", *encoder(serve(embeddings), "openai/mine"), "--json")
    assert "--encoder-price" in cli(*command, "--max-cost", 1, status=2).err
    assert cli(*command).row["cost"] is None


@pytest.mark.parametrize("retriever", ["default", "dense"])
def test_a_dry_run_buys_nothing_and_leaves_no_made_up_vector_in_use(cli, serve, retriever):
    server = serve(embeddings)
    command = ("eval", "--task", "retrieval", *encoder(server), "--retriever", retriever, "--json")
    estimate = cli(*command, "--dry-run").row
    assert not server.requests and estimate["cost"] > 0
    assert cli(*command).row["run"] == estimate["run"]
    assert len(texts_sent(server)) == 153
    assert cli(*command, "--dry-run").row["cost"] == 0


def test_a_failed_query_fails_its_question(cli, serve):
    server = serve(lambda request: fault(500) if request["input"] == [ANIMALS[0]] else embeddings(request))
    assert cli("eval", "--task", "retrieval", *encoder(server), "--json", status=1).row["failed"] == 1


def test_a_text_that_is_too_long_for_the_model_is_cut_until_it_fits(cli, serve):
    def at_most_500(request):
        return fault(400, "maximum context length") if max(map(len, request["input"])) > 500 else embeddings(request)

    write_rows(Path("data/corpus_1.jsonl"), [{"id": n, "title": "T", "abstract": "word " * n} for n in (5, 150)])
    assert cli("index", *encoder(serve(at_most_500)), "--json").row["indexed"] == 2


def test_a_server_that_now_runs_another_model_is_noticed(cli, serve):
    server = serve(embeddings)
    cli("index", *encoder(server))
    server.script = lambda request: embeddings(request, size=32)
    assert "another length" in cli("search", "x", *encoder(server), status=1).err


def next_checkpoint(request):
    return embeddings(request | {"input": ["all alike" for _ in request["input"]]})


def test_an_encoders_next_checkpoint_gets_its_own_vectors_and_run(cli, serve):
    server = serve(embeddings)
    command = ("eval", "--task", "retrieval", *encoder(server, "hosted_vllm/mine"), "--retriever", "dense", "--json")
    first = cli(*command).row
    server.script = next_checkpoint
    second = cli(*command).row
    assert first["run"] != second["run"] and first["score"] > second["score"]

    server.script = fault(503)
    assert cli(*command).row["run"] == second["run"]
    server.script, asked = embeddings, len(server.requests)
    assert (cli(*command).row["run"], len(server.requests)) == (first["run"], asked + 1)


def test_an_encoders_checkpoints_are_told_apart_though_each_job_has_a_new_home(cli, serve, monkeypatch, tmp_path):
    server, runs = serve(None), []
    command = ("eval", "--task", "retrieval", *encoder(server, "hosted_vllm/mine"), "--retriever", "dense", "--json")
    for job, weights in enumerate((embeddings, next_checkpoint, embeddings)):
        monkeypatch.setenv("PAPERSCOPE_HOME", str(tmp_path / f"home-{job}"))
        server.script = weights
        runs.append(cli(*command).row["run"])
    assert runs[0] == runs[2] != runs[1]


def test_an_encoders_server_that_is_down_gives_no_score_to_another_folder(cli, serve):
    server = serve(embeddings)
    command = ("eval", "--task", "retrieval", *encoder(server, "hosted_vllm/mine"), "--retriever", "dense", "--json")
    cli(*command)
    server.script = fault(503)
    assert "may come from other weights" in " ".join(cli(*command).err.split())
    assert cli(*command, "--results", "new", status=1).row["score"] is None


def test_a_server_that_comes_up_late_with_other_weights_stops_the_command(cli, serve):
    server = serve(embeddings)
    flags = encoder(server, "hosted_vllm/mine")
    cli("index", *flags)
    faults = iter([fault(503)])
    server.script = lambda request: next(faults, None) or embeddings(request, size=32)
    assert "other weights" in cli("search", "x", *flags, status=1).err
    assert cli("search", ANIMALS[0], *flags, "--json").row["hits"]


def test_its_key_comes_from_the_named_variable_and_reaches_no_file(cli, serve, monkeypatch, tmp_path):
    monkeypatch.setenv("MINE", "sk-very-secret-1")
    server = serve(embeddings)
    cli("eval", "--task", "retrieval", *encoder(server), "--encoder-api-key-env", "MINE")
    assert server.headers["Authorization"] == "Bearer sk-very-secret-1"
    assert not any(b"very-secret" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_a_wrong_key_stops_at_once(cli, serve):
    assert "--encoder-api-key-env" in cli("index", *encoder(serve(fault(401))), status=1).err


def test_voyage_is_told_which_texts_are_queries(cli, serve, monkeypatch):
    monkeypatch.setenv("VOYAGE_API_KEY", "test")
    server = serve(embeddings)
    cli("search", "x", *encoder(server, "voyage/voyage-3"))
    assert [request["input_type"] for request in server.requests] == ["document"] * 3 + ["query"]


def test_its_flags_need_a_hosted_encoder(cli):
    assert "--encoder api/" in cli("index", "--data", "data", "--encoder-api-base", "http://127.0.0.1:9", status=2).err


def test_the_cap_counts_what_earlier_tries_spent_on_the_corpus(cli, serve):
    server = serve(embeddings)
    command = (
        "eval",
        "--task",
        "retrieval",
        *encoder(server, "openai/mine"),
        "--encoder-price",
        10,
        "--concurrency",
        1,
    )
    for _ in range(2):
        cli(*command, "--max-cost", 0.65, status=1)
    assert len(texts_sent(server)) == 64
    result = cli(*command, "--max-cost", 2, "--json").row
    spent = [
        line["usage"]["cost"]
        for line in read_rows(Path("results/runs", result["run"], "spend.jsonl"))
        if "usage" in line
    ]
    assert (sum(spent), result["new_cost"]) == pytest.approx((1.53, 0.89))


def test_its_price_can_be_given_or_corrected_later_and_stays_out_of_the_cache(cli, serve):
    command = ("eval", "--task", "retrieval", *encoder(serve(embeddings), "openai/mine"), "--json")
    assert [cli(*command, "--encoder-price", price).row["cost"] for price in (10, 20)] == pytest.approx([0.03, 0.06])
    assert cli(*command, "--results", "other").row["cost"] is None


def forget_replies(tmp_path):
    shutil.rmtree(tmp_path / "home" / "replies")


@pytest.mark.parametrize("retriever", ["default", "dense"])
def test_damaged_files_are_made_again_from_the_reply_cache_even_with_no_cache(cli, serve, tmp_path, retriever):
    server = serve(embeddings)
    command = ("eval", "--task", "retrieval", *encoder(server), "--retriever", retriever, "--json")
    whole, sent = cli(*command).row, len(texts_sent(server))
    files = [path for name in ("shards", "indexes", "retrievers") for path in (tmp_path / "home" / name).glob("*/*")]
    for path, damage in zip(files, cycle(DAMAGES.values())):
        damage(path)
    again = cli(*command, "--no-cache", "--results", "other")
    assert again.row["metrics"] == whole["metrics"] and "is damaged" in again.err
    assert sorted(texts_sent(server)[sent:]) == ANIMALS[:3]  # the queries


def test_vectors_without_a_checksum_are_kept_though_the_reply_cache_is_gone(cli, serve, tmp_path):
    server = serve(embeddings)
    search = ("search", ANIMALS[7], *encoder(server), "--json")
    whole = cli(*search).row
    without_checksums(tmp_path / "home")
    forget_replies(tmp_path)
    assert cli(*search).row == whole
    assert texts_sent(server)[151:] == [ANIMALS[7]]


def test_dense_keeps_its_vectors_without_a_checksum_though_the_reply_cache_is_gone(cli, serve, tmp_path):
    server = serve(embeddings)
    search = ("search", ANIMALS[7], *encoder(server), "--retriever", "dense", "--json")
    whole = cli(*search).row
    (path,) = (tmp_path / "home" / "retrievers").glob("*/*.vectors")
    path.rename(path.with_suffix(".npy")).write_bytes(path.with_suffix(".npy").read_bytes()[:-4])
    forget_replies(tmp_path)
    assert cli(*search).row == whole
    assert texts_sent(server)[151:] == [ANIMALS[7]]
    DAMAGES["end zeroed"](path.with_suffix(".npy"))
    assert cli(*search).row == whole and path.exists()


@pytest.mark.parametrize("has_checksums", [True, False])
def test_vectors_that_are_lost_are_bought_again_only_after_saying_so(cli, serve, tmp_path, has_checksums):
    server = serve(embeddings)
    cli("index", *encoder(server))
    if not has_checksums:
        without_checksums(tmp_path / "home")
    for path in sorted((tmp_path / "home" / "shards").glob("*/*.vectors"))[:3]:
        path.write_bytes(path.read_bytes()[:-128] + bytes(128))
    forget_replies(tmp_path)
    assert "Run the same command again to buy them" in cli("index", *encoder(server), status=1).err
    assert len(texts_sent(server)) == 150
    assert cli("index", *encoder(server), "--json").row["indexed"] == 150
    assert len(texts_sent(server)) == 153


def test_a_paper_that_the_service_rejects_counts_as_missing(cli, serve):
    server = serve(lambda request: fault(400) if ANIMALS[140] in str(request["input"]) else embeddings(request))
    built = cli("index", *encoder(server), "--json", status=1).row
    (failed,) = built["failed"]
    assert (built["indexed"], failed["id"]) == (149, ANIMALS[140]) and "rejected the request" in failed["reason"]


@pytest.mark.parametrize("status", [400, 500])
def test_a_service_that_fails_for_every_text_blames_no_paper(cli, serve, status):
    write_rows(Path("data/corpus_1.jsonl"), [{"id": "a", "title": "T", "abstract": "Words."}])
    stopped = cli("index", *encoder(serve(fault(status))), "--json", status=1)
    assert "Error:" in stopped.err and "counts as missing" not in stopped.err


@pytest.mark.parametrize(("most", "status"), [(32, 413), (10, 400), (1, 400)])
def test_a_service_that_takes_fewer_texts_gets_fewer_from_then_on(cli, serve, most, status):
    write_rows(
        Path("data/corpus_1.jsonl"), [{"id": f"p{n}", "title": f"T{n}", "abstract": "Of it."} for n in range(130)]
    )
    too_many = status, {"error": {"message": "The batch is too big."}}, {}
    server = serve(lambda request: too_many if len(request["input"]) > most else embeddings(request))
    cli("index", *encoder(server), "--concurrency", 1)
    taken = [text for request in server.requests if len(request["input"]) <= most for text in request["input"]]
    assert len(taken) == len(set(taken)) == 130
    assert sum(len(request["input"]) > most for request in server.requests) <= 6
