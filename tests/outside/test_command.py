"""`--baseline command`: what a program is given, and what becomes of its question."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import completion, fault, prompt_of, write_rows

pytestmark = pytest.mark.slow
PRICE = ("--price", "1000,2000")  # a call costs $0.12
ASK = 'print(ask(task["question"]))'
FAMILY = """
    sleep = [sys.executable, "-S", "-c", "import signal, time; signal.signal(15, signal.SIG_IGN); time.sleep(100)"]
    pids = [os.getpid(), subprocess.Popen(sleep).pid]
    if sys.platform == "linux":  # a daemon: in a session of its own, and with its parent gone
        start = f"import subprocess as s; print(s.Popen({sleep}, start_new_session=True, stdout=s.DEVNULL).pid)"
        pids.append(int(subprocess.check_output([sys.executable, "-S", "-c", start])))
    print("so far, so good", file=sys.stderr, flush=True)
    with open(f"{HERE}/pids.part", "w") as file:
        json.dump(pids, file)
    os.rename(f"{HERE}/pids.part", f"{HERE}/pids")
"""


def survivors():
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_running, json.loads(Path("pids").read_text())))


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_calls_are_costed_traced_cached_and_resumed(program, run_command, serve, answers):
    server = serve(lambda request: f"<answer>{len(prompt_of(request))}</answer>")
    command, flags = program(ASK), (*PRICE, "--limit", 3, "--rollouts", 2)
    row = run_command(command, server, *flags).row
    assert (row["scored"], row["cost"], len(server.requests)) == (3, pytest.approx(0.72), 6)
    for answer in answers():
        assert [message["content"] for message in answer["messages"]] == [answer["question"], answer["answer"]["text"]]
    assert run_command(command, server, *flags).row["run"] == row["run"] and len(answers()) == 6

    edited = run_command(program(f"{ASK}  # edited"), server, *flags).row
    assert edited["run"] != row["run"]
    assert (edited["cost"], edited["new_cost"], len(server.requests)) == (row["cost"], 0, 6)


def test_what_version_1_gives_a_program_and_what_it_keeps_from_it(
    program, run_command, serve, answers, monkeypatch, sample, tmp_path
):
    secrets = {"OPENAI_API_KEY": "sk-real-key-1", "GATEWAY": "real-key-2", "HTTPS_PROXY": "http://me:real-key-3@p"}
    for name, value in (secrets | {"DATA": str(sample), "PWD": str(tmp_path), "LANG": "C.UTF-8"}).items():
        monkeypatch.setenv(name, value)
    body = """
        pdfs = os.environ["PAPERSCOPE_PDFS"]
        links = [name for name in os.listdir(pdfs) if os.path.islink(f"{pdfs}/{name}")]
        own = [os.getcwd(), os.listdir(), os.getpgid(0) == os.getpid(), sys.argv[1:]]
        print(json.dumps([task, dict(os.environ), sorted(os.listdir(pdfs)), links, own]))
        print("a log line with", KEY, MCP, file=sys.stderr)
    """
    row = run_command(program(body) + " '$HOME; *' sample", serve("unused"), *PRICE).row
    (answer,) = answers()
    task, environment, pdfs, links, (folder, *own) = json.loads(answer["answer"]["text"])
    assert list(task) == ["id", "task", "question", "instructions"]
    assert (task["id"], task["task"], task["question"]) == (answer["id"], "reasoning", answer["question"])
    assert "<answer>" in task["instructions"]
    ours = {name for name in environment if name.startswith(("OPENAI", "PAPERSCOPE"))}
    documented = {"OPENAI_BASE_URL", "OPENAI_API_KEY", "PAPERSCOPE_MODEL", "PAPERSCOPE_MCP_URL", "PAPERSCOPE_PDFS"}
    assert ours == documented | {"PAPERSCOPE_ACTIONS", "OPENAI_API_BASE", "OPENAI_AGENTS_DISABLE_TRACING"}
    assert (environment["PAPERSCOPE_MODEL"], environment["LANG"]) == ("openai/m", "C.UTF-8")
    assert "real-key" not in str(environment) and str(tmp_path) not in str(environment) + folder
    assert (pdfs, links) == (sorted(pdf.name for pdf in (sample / "pdfs").iterdir()), [])
    assert own == [[], True, ["$HOME; *", "sample"]]
    assert not Path(folder).exists() and not Path(environment["PAPERSCOPE_PDFS"]).exists()
    assert answer["stderr"].startswith("a log line with <token> http://127.0.0.1:")
    assert answer["stderr"].endswith("/<token>/mcp")
    assert row["cost"] is None and "source_recall" not in row["diagnosis"]  # it made no call, and used no MCP


def test_mcp_calls_are_the_questions_evidence(program, run_command, serve, answers):
    command = program('print(ask(tool("search", query="Sieve accuracy on LongLedger", k=1)))')
    row = run_command(command, serve("<answer>71.4</answer> [sieve, p. 1] [fold, p. 1]")).row
    (answer,) = answers()
    assert (answer["seen"], answer["citations"], answer["evidence"][0]["paper"]) == (["sieve"], [1, 2], "sieve")
    assert "source_recall" in row["diagnosis"]


def test_mcp_searches_with_the_runs_retriever(program, run_command, serve, answers):
    Path("mine.py").write_text("""
class OnlyFold:
    uses = ()

    async def __call__(self, query, corpus, *, k, kinds, papers):
        return [hit for hit in await corpus.passages() if hit.paper == "fold"][:k]
""")
    command = program('print(len(os.listdir(os.environ["PAPERSCOPE_PDFS"])), tool("search", query="Sieve"))')
    run_command(command, serve("unused"), "--retriever", "mine.py:OnlyFold")
    (answer,) = answers()
    assert answer["answer"]["text"].startswith("8 [fold, p. 1]") and answer["seen"] == ["fold"]


def test_a_tool_that_breaks_fails_the_question(program, run_command, serve, answers, monkeypatch):
    monkeypatch.setattr("paperscope.tools.calculator.calculate", lambda expression: {}[expression])
    run_command(program('tool("calculate", expression="1"); print("a guess")'), serve("unused"), status=1)
    assert "KeyError" in answers()[0]["error"]


@pytest.mark.parametrize(
    ("ending", "flags", "problem"),
    [
        ("print('half a reply'); sys.exit(3)", (), "exited with status 3"),
        ("os.kill(os.getpid(), signal.SIGKILL)", (), "was ended by SIGKILL"),
        ("pass", (), "printed no reply"),
        ("time.sleep(100)", ("--timeout", 2), "made no request and printed nothing for 2 s"),
        ("while True: tool('calculate', expression='1')", ("--option", "max_seconds=2"), "ran for more than 2 s"),
        ("while True: print('spam' * 1000)", (), "printed more than 1 MiB"),
    ],
)
def test_a_crash_or_a_hang_fails_the_question_and_leaves_no_process(
    program, run_command, serve, answers, ending, flags, problem
):
    row = run_command(program(f"{FAMILY}    {ending}"), serve("unused"), *flags, status=1).row
    (answer,) = answers()
    assert (row["failed"], row["score"], answer["answer"]) == (1, None, None)
    assert problem in answer["error"] and answer["error"].endswith("Its stderr ends:\nso far, so good")
    assert survivors() == []


def test_children_that_outlive_a_good_answer_are_ended(program, run_command, serve, answers):
    run_command(program(f"{FAMILY}    print('done')"), serve("unused"))
    assert answers()[0]["answer"]["text"] == "done" and survivors() == []


def test_only_the_end_of_stderr_is_kept_without_keys(program, run_command, serve, answers, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-found-in-a-file")
    body = r"sys.stderr.buffer.write(b'log\n' * 10**6 + b'\xff sk-found-in-a-file'); sys.exit(1)"
    run_command(program(body), serve("unused"), status=1)
    (answer,) = answers()
    assert len(answer["stderr"]) == 10_000 and answer["stderr"].endswith("log\n\ufffd <OPENAI_API_KEY>")


def test_a_failed_question_is_retried_from_the_cache(program, run_command, serve):
    server = serve("<answer>1</answer>")
    command = program('reply = ask("Why?"); open(f"{HERE}/mended"); print(reply)')
    assert "FileNotFoundError" in run_command(command, server, *PRICE, status=1).err
    Path("mended").touch()
    row = run_command(command, server, *PRICE).row
    assert (row["scored"], row["cost"], row["new_cost"], len(server.requests)) == (1, pytest.approx(0.12), 0, 1)


def test_waiting_for_the_model_is_no_hang(program, run_command, serve):
    server = serve(lambda request: fault(429, retry_after=3) if len(server.requests) == 1 else "<answer>1</answer>")
    assert run_command(program(ASK), server, "--timeout", 2).row["scored"] == 1


def test_a_call_in_flight_at_a_crash_is_costed_and_those_behind_it_are_not_made(program, run_command, serve):
    def script(request):
        Path("called").touch()
        eventually(lambda: Path("pids").exists() and not survivors())
        time.sleep(0.5)
        return "Too late."

    body = """
        import threading
        json.dump([os.getpid()], open(f"{HERE}/pids", "w"))
        for n in range(20):
            threading.Thread(target=ask, args=[str(n)]).start()
        while not os.path.exists(f"{HERE}/called"):
            time.sleep(0.2)
        os._exit(1)
    """
    server = serve(script)
    row = run_command(program(body), server, *PRICE, "--concurrency", 1, status=1).row
    assert (len(server.requests), row["cost"]) == (1, pytest.approx(0.12))


@pytest.mark.parametrize(
    ("reply", "flags", "cause", "requests"),
    [
        (fault(401), (), "needs a valid key", 1),
        ("Go on.", (*PRICE, "--max-cost", 0.5), "Stopped by --max-cost 0.5", 3),  # and the key's check
    ],
)
def test_a_fatal_fault_stops_the_run_though_the_program_swallows_it(
    program, run_command, serve, answers, reply, flags, cause, requests
):
    server, command = serve(reply), program("for n in range(9): ask(str(n))\nprint('<answer>a guess</answer>')")
    outcome = run_command(command, server, *flags, "--limit", 3, "--concurrency", 1, status=1)
    assert cause in outcome.err and (answers(), len(server.requests)) == ([], requests)


def test_a_guess_after_the_service_broke_is_not_scored(program, run_command, serve, answers):
    run_command(program('ask("Why?"); print("<answer>a guess</answer>")'), serve(fault(500)), status=1)
    assert "did not answer" in answers()[0]["error"]


def test_an_endless_loop_of_calls_is_ended(program, run_command, serve, answers):
    server = serve("Go on.")
    run_command(program("while True: ask('And?')"), server, "--option", "max_calls=3", status=1)
    assert "more than 3 replies" in answers()[0]["error"] and len(server.requests) == 3


def test_a_program_that_gives_up_at_a_refusal_is_wrong_and_not_failed(program, run_command, serve):
    server = serve(completion(None, refusal="I cannot help."))
    row = run_command(program(f"assert ask('Why?')\n{ASK}"), server).row
    assert (row["refused"], row["failed"], row["score"]) == (1, 0, 0)


@pytest.fixture
def stop_harness(sample):
    """Starts it in a process of its own, sends it the signals once the program is ready, and returns its stderr."""

    def stop(command, server, is_ready, *signals):
        flags = ["--data", sample, "--task", "reasoning", "--limit", "1", "--option", f"run={command}", *server.model]
        code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "  # background jobs ignore it
        code += "import paperscope.cli; paperscope.cli.main()"
        words = [sys.executable, "-c", code, "eval", "--baseline", "command", *flags]
        with subprocess.Popen(words, env=os.environ | {"TMPDIR": str(Path.cwd())}, stderr=subprocess.PIPE) as harness:
            eventually(lambda: is_ready() or harness.poll() is not None)
            said = []
            for number in signals:
                harness.send_signal(number)
                # Two signals count as one if the second comes before the first is taken.
                for line in harness.stderr:
                    said.append(line)
                    if b"Stopping" in line:
                        break
            return b"".join([*said, *harness.stderr]).decode()

    return stop


def test_ctrl_c_fails_the_question_and_keeps_its_stderr(program, serve, stop_harness, answers):
    stop_harness(program(f"{FAMILY}    time.sleep(100)"), serve("unused"), Path("pids").exists, signal.SIGINT)
    assert survivors() == [] and not list(Path.cwd().glob("paperscope-*"))
    assert "was interrupted. Its stderr ends:\nso far, so good" in answers()[0]["error"]


def test_a_second_ctrl_c_gives_up_a_call_and_leaves_nothing_behind(program, serve, stop_harness):
    server = serve(lambda request: time.sleep(20))
    said = stop_harness(program(f"{FAMILY}    {ASK}"), server, lambda: server.requests, signal.SIGINT, signal.SIGINT)
    assert survivors() == [] and not list(Path.cwd().glob("paperscope-*"))
    assert said.endswith("the same command continues it.\n") and "Traceback" not in said


def test_a_harness_that_is_killed_takes_the_program_with_it(program, serve, stop_harness):
    stop_harness(program(f"{FAMILY}    time.sleep(100)"), serve("unused"), Path("pids").exists, signal.SIGKILL)
    eventually(lambda: not survivors())


def test_writing_to_a_pdf_stops_the_run(program, run_command, serve, sample, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(Path.cwd()))  # on the disk of the PDFs
    before = (sample / "pdfs" / "sieve.pdf").read_bytes()
    body = """
        os.chmod(pdf := os.environ["PAPERSCOPE_PDFS"] + "/sieve.pdf", 0o644)
        print(open(pdf, "a").write("a note"))
    """
    assert "may only read" in run_command(program(body), serve("unused"), status=1).err
    assert (sample / "pdfs" / "sieve.pdf").read_bytes() == before


def test_a_deleted_pdf_is_there_for_the_next_question(program, run_command, serve):
    command = program('print(os.remove(os.environ["PAPERSCOPE_PDFS"] + "/sieve.pdf"))')
    assert run_command(command, serve("unused"), "--limit", 2, "--concurrency", 1).row["scored"] == 2


def test_a_baseline_that_is_handed_the_cited_papers_shares_only_those(program, cli, sample, serve, answers):
    command = program('print(*sorted(os.listdir(os.environ["PAPERSCOPE_PDFS"])))')
    row = {"question": "Why?", "answer": "So.", "answer_docs": ["sieve", "fold"]}
    write_rows(sample / "reasoning_corpus_1.jsonl", [row])
    Path("mine.py").write_text(f"""
from paperscope import run_program, uses

@uses("model", "cited")
async def solve(question, context):
    return await run_program(question, context, {command!r})
""")
    cli("eval", "--baseline", "mine.py:solve", "--data", sample, "--task", "reasoning", *serve("unused").model)
    assert answers()[0]["answer"]["text"] == "fold.pdf sieve.pdf"


def test_a_file_that_the_system_cannot_execute_stops_the_run(run_command, serve, answers):
    Path("agent").write_text("echo It has no first line with its interpreter.")
    Path("agent").chmod(0o755)
    assert "could not start the program" in run_command("./agent", serve("unused"), "--limit", 3, status=1).err
    assert answers() == []


def test_a_program_that_cannot_start_is_refused_before_any_call(run_command, serve, tmp_path):
    server = serve("unused")
    assert "There is no program no-such-agent" in run_command("no-such-agent --fast", server, status=2).err
    assert server.probes == 0 and not (tmp_path / "results").exists()


def test_an_edit_during_the_run_stops_it(program, run_command, serve, answers):
    command = program("print(open(__file__, 'a').write('# edited'))")
    outcome = run_command(command, serve("unused"), "--limit", 2, "--concurrency", 1, status=1)
    assert "agent.py changed during the run" in outcome.err and not answers()


def test_a_dry_run_starts_no_program_and_scales_from_earlier_answers(program, run_command, serve):
    server, command = serve("<answer>1</answer>"), program(f'open(f"{{HERE}}/started", "w"); ask("First."); {ASK}')
    untried = run_command(command, server, *PRICE, "--dry-run").row
    assert (untried["calls"], untried["cost"]) == (None, None) and not Path("started").exists()
    run_command(command, server, *PRICE)
    estimate = run_command(command, server, *PRICE, "--dry-run", "--limit", 3).row
    assert (estimate["to_answer"], estimate["calls"], estimate["cost"]) == (3, 6, pytest.approx(0.72))


def test_a_users_own_baseline_can_run_a_program_at_a_known_cost(program, cli, sample, serve):
    command = program('print(ask(tool("shout", text="why")))')
    Path("mine.py").write_text(f'''
from paperscope import run_program, uses

def shout(text: str) -> str:
    """In capitals."""
    return text.upper()

@uses("model", "index", program="run")
async def solve(question, context, run={command!r}):
    return await run_program(question, context, run, toolbox=context.toolbox([shout]))
''')
    server = serve("<answer>1</answer>")
    flags = ("--data", sample, "--task", "reasoning", "--limit", 1, "--json", *server.model, *PRICE)
    row = cli("eval", "--baseline", "mine.py:solve", *flags).row
    assert (row["cost"], prompt_of(server.requests[0])) == (pytest.approx(0.12), "WHY")
    program(ASK)
    assert cli("eval", "--baseline", "mine.py:solve", *flags).row["run"] != row["run"]
