import json
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from helpers import answer_rightly, completion, fault, number_asked, numbered_questions, read_rows

from paperscope.storage import Log


@pytest.mark.slow
def test_all_workers_wait_out_a_retry_after(evaluate, serve, tmp_path):
    numbered_questions(tmp_path / "data", 12)
    arrivals, all_in = [], threading.Barrier(3, timeout=20)

    def script(request):
        arrivals.append(time.monotonic())
        if len(arrivals) <= 3:
            if all_in.wait() == 0:
                return fault(429, retry_after=2)
            time.sleep(1)
        return answer_rightly(request)

    assert evaluate(serve(script), "--concurrency", 3).row["score"] == 100
    assert min(arrivals[3:]) >= arrivals[2] + 2


def test_a_very_long_retry_after_stops_the_run_resumably(evaluate, serve):
    server = serve(fault(429, retry_after=7200))
    assert "120 minutes" in evaluate(server, "--concurrency", 1, status=1).err
    server.script = answer_rightly
    assert evaluate(server).row["score"] == 100


@pytest.mark.slow
def test_concurrency_shrinks_to_what_the_service_takes(evaluate, serve, tmp_path):
    numbered_questions(tmp_path / "data", 120)
    places = threading.Semaphore(4)

    def script(request):
        if not places.acquire(blocking=False):
            return fault(429)
        time.sleep(0.1)
        places.release()
        return answer_rightly(request)

    server = serve(script)
    assert evaluate(server, "--concurrency", 32).row["score"] == 100
    assert len(server.requests) < 240


def test_spent_credit_stops_the_run_and_it_resumes_where_it_was(evaluate, serve):
    server = serve(lambda r: answer_rightly(r) if len(server.requests) <= 2 else fault(429, "insufficient_quota"))
    assert evaluate(server, "--concurrency", 1, status=1).row["scored"] == 2
    server.script = answer_rightly
    assert (evaluate(server).row["scored"], len(server.requests)) == (4, 5)


@pytest.mark.slow
def test_a_service_that_is_down_stops_the_run_early(evaluate, serve, tmp_path):
    numbered_questions(tmp_path / "data", 200)
    server = serve(fault(500))
    assert "in a row" in evaluate(server, status=1).err
    assert len(server.requests) < 200


@pytest.mark.slow
def test_a_call_that_hangs_is_given_up_and_tried_again(evaluate, serve):
    release = threading.Event()
    server = serve(lambda r: (len(server.requests) == 1 and release.wait(30), answer_rightly(r))[1])
    assert evaluate(server, "--timeout", 1, "--concurrency", 1).row["score"] == 100
    assert len(server.requests) >= 5
    release.set()


@pytest.mark.parametrize("role", ["model", "judge"])
def test_a_wrong_key_is_found_before_the_index_is_built(cli, serve, tmp_path, role):
    from paperscope.demo import SAMPLE

    servers = {"model": serve("x"), "judge": serve("x")}
    servers[role].probe_reply = fault(401)
    flags = (*servers["model"].model, *servers["judge"].judge)
    assert "valid key" in cli("eval", "--data", SAMPLE, "--task", "reasoning", *flags, status=1).err
    assert {path.name for path in (tmp_path / "home").glob("*")} <= {"replies", "servers", "litellm"}
    assert not servers["model"].requests


@pytest.mark.parametrize(
    ("flag", "said"),
    [
        ("--temperature", "Unsupported value: 'temperature' does not support 2 with this model."),
        ("--temperature", "temperature: range: 0..1"),
        ("--max-tokens", "Unsupported parameters: max_tokens, max_completion_tokens."),
    ],
)
def test_a_refused_temperature_or_token_limit_stops_the_run(evaluate, serve, flag, said):
    names = {"temperature", "max_tokens", "max_completion_tokens"}
    server = serve(lambda request: fault(400, said) if names & request.keys() else answer_rightly(request))
    outcome = evaluate(server, flag, 2, "--concurrency", 1, status=1)
    assert outcome.row["scored"] == 0 and "refuses your setting" in outcome.err


@pytest.mark.parametrize(
    ("code", "message", "remedy"),
    [
        ("credit_balance_exhausted", "You have none left.", "out of credit"),
        ("project_spend_limit_exceeded", "The project has reached its limit.", "spending limit"),
        (None, "You have no credits remaining.", "out of credit"),
        ("rate_limit_exceeded", "Slow down, or raise your spend limit.", None),
    ],
)
def test_an_errors_code_tells_an_empty_account_from_a_rate_limit(evaluate, serve, code, message, remedy):
    error = 429, {"error": {"message": message, "code": code}}, {}
    server = serve(lambda request: error if len(server.requests) == 1 else answer_rightly(request))
    outcome = evaluate(server, "--concurrency", 1, "--limit", 1, status=1 if remedy else 0)
    assert len(server.requests) == (1 if remedy else 2) and (remedy or "") in outcome.err


def test_a_parameter_that_litellm_refuses_is_dropped_for_the_judge_too(evaluate, serve):
    judge = serve('{"score": 1}')
    result = evaluate(serve("x"), "--judge", "openai/gpt-5", "--judge-api-base", judge.url).row
    assert (result["score"], result["judge_dropped"]) == (100, ["temperature"])


def test_a_token_limit_is_sent_under_the_name_that_the_model_takes(evaluate, serve):
    refusal = fault(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    server = serve(lambda request: refusal if "max_tokens" in request else answer_rightly(request))
    assert evaluate(server, "--max-tokens", 50).row["dropped"] == []
    assert server.requests[-1]["max_completion_tokens"] == 50


def test_a_full_disk_stops_the_run_and_nothing_is_paid_for_twice(evaluate, serve, monkeypatch):
    server, append = serve(answer_rightly), Log.append

    def full(log, row):
        if log.path.name == "answers.jsonl" and len(server.requests) == 3:
            with log.path.open("a") as file:
                file.write(json.dumps(row)[:30])
            raise OSError(28, "No space left on device")
        append(log, row)

    with monkeypatch.context() as patch:
        patch.setattr(Log, "append", full)
        assert "No space left" in evaluate(server, "--concurrency", 1, status=1).err
    assert (evaluate(server).row["score"], len(server.requests)) == (100, 4)


def test_a_key_in_the_environment_or_the_address_is_in_no_file(cli, serve, sample, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "planted-in-the-environment")
    server = serve(
        lambda request: (
            fault(400, f"You sent {server.headers['Authorization'].split()[1]}") if len(server.requests) % 2 else "x"
        )
    )
    command = ("eval", "--data", sample, "--task", "reasoning", *server.model, *server.judge, "--concurrency", 1)
    outcome = cli(*command, "--image-encoder", "none", status=1)
    refusal = cli(*command, "--api-base", server.url.replace("//", "//user:planted-in-the-address@"), status=2)
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"You sent" in written
    assert b"planted" not in written + (outcome.out + outcome.err + refusal.err).encode()


def start(server, *flags):
    """The command in a process of its own, with short waits between tries."""
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "  # a background job ignores it
    code += "import paperscope.models.client as c, paperscope.cli as cli; c.FIRST_BACKOFF = 0.002; cli.main()"
    command = ["eval", "--data", "data", "--task", "reasoning", "--baseline", "closed-book", "--json", *server.model]
    return subprocess.Popen(
        [sys.executable, "-c", code, *command, *map(str, flags)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interruption_lets_the_calls_in_flight_finish(evaluate, serve, name):
    asked, release = threading.Barrier(3, timeout=120), threading.Event()
    server = serve(lambda request: (asked.wait(), release.wait(60), answer_rightly(request))[2])
    process = start(server, "--concurrency", 2)
    asked.wait()
    process.send_signal(getattr(signal, name))
    next(line for line in process.stderr if "Stopping" in line)
    release.set()
    assert "same command" in process.communicate()[1] and process.returncode == 1
    server.script = answer_rightly
    assert (evaluate(server).row["score"], len(server.requests)) == (100, 4)


@pytest.mark.slow
def test_faults_and_kills_change_no_answer_and_repeat_only_calls_in_flight(evaluate, serve, tmp_path):
    count, concurrency, chance = 1000, 16, random.Random(6)
    numbered_questions(tmp_path / "data", count)
    kills = sorted(chance.sample(range(20, count - 100), 5))
    tries, delivered, empty, lock, process = Counter(), [], [], threading.Lock(), None
    faults = [fault(429), fault(500), fault(503), "hang", None, (200, b"\x00<garbage", {}), completion(None)]

    def answer(request):
        return f"<answer>{number_asked(request) // 3 * 3}</answer>"

    def faulty(request):
        number = number_asked(request)
        with lock:
            tries[number] += 1
            draw = random.Random(f"{number} {tries[number]}")
        if draw.random() < 0.2:
            reply = draw.choice(faults)
            if reply is faults[-1]:
                empty.append(number)
            return time.sleep(3) if reply == "hang" else reply
        with lock:
            delivered.append(number)
            if kills and len(set(delivered)) >= kills[0]:
                kills.pop(0)
                process.kill()
        return answer(request)

    def outcome(result, results):
        answers = {row["id"]: row["answer"] for row in read_rows(Path(results, "runs", result["run"], "answers.jsonl"))}
        return answers, [result[name] for name in ("score", "metrics", "scored", "failed")]

    clean = outcome(evaluate(serve(answer), "--price", "1,1", "--results", "clean").row, "clean")
    server, statuses = serve(faulty), []
    while 0 not in statuses and len(statuses) < 8:
        process = start(server, "--price", "1,1", "--concurrency", concurrency, "--timeout", 1)
        out = process.communicate()[0]
        statuses.append(process.returncode)
    assert statuses.count(-signal.SIGKILL) == 5
    result = json.loads(out)
    assert outcome(result, "results") == clean
    assert result["score"] == pytest.approx(33.4)
    assert sum(tries.values()) - len(delivered) > 150
    assert len(delivered) - count <= 5 * concurrency
    paid = [line for line in read_rows(Path("results/runs", result["run"], "spend.jsonl")) if line["usage"]["cost"]]
    assert count < len(paid) <= count + len(empty)  # a reply without content is billed too
    assert count * 110e-6 < result["cost"] <= (count + len(empty)) * 110e-6 + 1e-9


def test_an_endpoint_in_the_environment_is_part_of_the_run(cli, serve, tmp_path, monkeypatch):
    command = ("eval", "--data", numbered_questions(tmp_path / "data", 2), "--task", "reasoning", "--json")
    for script, score in ((answer_rightly, 100), ("wrong", 0)):
        monkeypatch.setenv("OPENAI_BASE_URL", serve(script).url)
        assert cli(*command, "--baseline", "closed-book", "--model", "openai/m").row["score"] == score


@pytest.mark.parametrize("bad", [completion("<answer>", finish_reason="error"), completion(None)])
def test_a_reply_that_broke_off_is_paid_for_and_asked_for_again(evaluate, serve, bad):
    server = serve(lambda request: bad if len(server.requests) == 1 else answer_rightly(request))
    result = evaluate(server, "--price", "1,0", "--concurrency", 1).row
    assert (result["score"], result["cost"], result["new_cost"]) == (100, pytest.approx(5e-4), pytest.approx(5e-4))


@pytest.mark.parametrize("bad", [fault(402), fault(500)])
def test_a_guess_made_after_catching_a_fault_is_not_scored(cli, serve, tmp_path, bad):
    code = "try: return await c.model.ask(q.text)\n except Exception: return '0'"
    Path("mine.py").write_text(f"import paperscope\n@paperscope.uses('model')\nasync def solve(q, c):\n {code}")
    command = ("eval", "--data", numbered_questions(tmp_path / "data", 2), "--task", "reasoning", "--json")
    row = cli(*command, "--baseline", "mine.py:solve", *serve(bad).model, status=1).row
    assert (row["scored"], row["failed"] + row["pending"]) == (0, 2)
