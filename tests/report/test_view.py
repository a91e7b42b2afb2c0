import json
import os
import queue
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest
from boards import amend_answers, embedded, scored
from browsers import chromium, tab, viewing
from helpers import answer_rightly, fault, numbered_questions
from playwright.sync_api import expect

import paperscope
from paperscope.data.dataset import DataSettings
from paperscope.report.web.progress import progress_of
from paperscope.report.web.runs import ResultsFolder
from paperscope.runs.store.run import Run

IMAGE = "0123456789abcdef.png"


def ask(url, path, method="GET", host=None):
    address = urlsplit(url)
    connection = HTTPConnection(address.netloc)
    try:
        connection.request(method, address.path.rstrip("/") + path, headers={"Host": host} if host is not None else {})
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")
    finally:
        connection.close()


@pytest.fixture
def run(cli, tmp_path):
    return tmp_path / "results/runs" / scored(cli, numbered_questions(tmp_path / "data", 3), "mine", range(2))


@pytest.mark.slow
def test_the_page_follows_a_run_from_before_its_start_to_its_rank(serve, tmp_path):
    expect.set_options(timeout=30_000)
    replies = queue.Queue()
    server = serve(lambda request: replies.get(timeout=120)(request))
    settings = {"model": "openai/m", "api_base": server.url, "price": "100,100", "concurrency": 1}
    settings |= {"data": numbered_questions(tmp_path / "data", 4), "task": "reasoning", "baseline": "closed-book"}

    with viewing(tmp_path / "results") as view, chromium() as browser, tab(browser, view.url) as page:
        expect(page.locator("#about")).to_contain_text("no runs yet")
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        with ThreadPoolExecutor() as pool:
            running = pool.submit(paperscope.evaluate, **settings)
            for reply in (answer_rightly, lambda _: fault(400, "Too rude.")):
                replies.put(reply)
            row = page.locator("#running tbody tr")
            expect(row.locator(".done, .failures, .spent")).to_have_text(["1 of 4", "1", "$0.0110"])
            expect(row).to_contain_text("Too rude.")
            assert not any("/trace/" in url for url in asked)

            row.locator("th a").click()
            badges = page.locator("#questions .badge")
            expect(badges.filter(has_text="Not answered")).to_have_count(2)
            badges.filter(has_text="Right").click()
            page.locator(".step", has_text="Prompt").locator("summary").click()
            replies.put(lambda _: "<answer>none</answer>")
            expect(badges.filter(has_text="Wrong")).to_have_count(1)
            expect(page.locator(".step[open]")).to_contain_text("Question: q")
            replies.put(answer_rightly)
            running.exception()

        expect(page.locator(".answer h2")).to_have_text("Aclosed-book, openai/m")
        expect(page.locator("#notice")).to_be_hidden()
        page.click("#to-leaderboard")
        expect(page.locator(".leaderboard .score")).to_contain_text("66.7")
        expect(page.locator("#unranked .state")).to_contain_text("Partly failed")
        expect(row).to_have_count(0)
        assert len({url for url in asked if "/trace/" in url}) <= 2


def test_it_refuses_other_hosts_and_writes_nothing(run, tmp_path):
    def files():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "results").rglob("*")}

    before = files()
    with viewing(tmp_path / "results") as view:
        address, port = view.server_address
        assert address == "127.0.0.1"
        assert [ask(view.url, "/", host=f"{name}:{port}")[0] for name in ("127.0.0.1", "LocalHost")] == [200, 200]
        for host in (f"evil.test:{port}", f"localhost.evil.test:{port}", "localhost:1", ""):
            status, text = ask(view.url, f"/questions/{run.name}", host=host)
            assert status == 403 and "q0" not in text and view.token not in text
        assert {ask(view.url, "/changes", method)[0] for method in ("POST", "PUT", "DELETE")} == {405}
        assert "q0" in ask(view.url, f"/questions/{run.name}")[1]
    assert files() == before


def test_it_serves_nothing_without_the_token_of_its_address(run, tmp_path):
    with viewing(tmp_path / "results") as earlier, viewing(tmp_path / "results") as view:
        root = f"http://127.0.0.1:{view.server_port}/"
        for url in (root, root + earlier.token, root + view.token[:-1], root + "%C3%A9"):
            for path in ("/", "/changes", "/boards", f"/questions/{run.name}"):
                status, text = ask(url, path)
                assert status == 403 and "whole address" in text and view.token not in text
        with urlopen(view.url.removesuffix("/")) as response:
            assert response.url == view.url and b"66.7" in response.read()


def test_it_serves_nothing_from_outside_the_folder(run, tmp_path):
    (tmp_path / "secret.jsonl").write_text('{"id": "secret", "question": "secret"}\n')
    (run / "images").mkdir()
    (run / "images" / IMAGE).symlink_to(tmp_path / "secret.jsonl")
    linked = shutil.copytree(run, run.with_name("linked"), symlinks=True)
    (linked / "answers.jsonl").unlink()
    (linked / "answers.jsonl").symlink_to(tmp_path / "secret.jsonl")
    run.with_name("elsewhere").symlink_to(shutil.copytree(run, tmp_path / "elsewhere"))
    paths = ["/../secret.jsonl", f"/runs/{run.name}/run.json", "/questions/linked", "/questions/elsewhere"]
    paths += [f"/image/{run.name}/{name}" for name in (IMAGE, "..%2Frun.json", "..%2F..%2F..%2F..%2Fsecret.jsonl")]
    paths += [f"/outcomes/{run.name}/..%2F..%2F..%2F..%2Fsecret", "/questions/..%2F..%2Felsewhere"]
    with viewing(tmp_path / "results") as view:
        assert {ask(view.url, path)[0] for path in paths} == {404}
        assert "elsewhere, linked" in ask(view.url, "/")[1]


def test_a_label_a_removal_and_a_damaged_line_are_followed(cli, run, tmp_path):
    with viewing(tmp_path / "results") as view:

        def names():
            boards = json.loads(ask(view.url, "/changes")[1])["boards"]
            return [system["name"] for board in boards for system in board["systems"]]

        cli("label", run.name, "Ours")
        assert names() == ["Ours"] and "Ours" in ask(view.url, "/boards")[1]
        with (run / "answers.jsonl").open("a") as log:
            log.write("{broken\n")
        status, text = ask(view.url, f"/questions/{run.name}")
        assert status == 500 and "line 4 is damaged" in text
        shutil.rmtree(run)
        assert names() == []


def test_a_report_cuts_a_long_trace_and_view_does_not(cli, run, tmp_path):
    amend_answers(run, messages=[{"role": "tool", "content": f"{tmp_path}/a.pdf " + "word " * 9000}])
    question = next(iter(json.loads((run / "run.json").read_text())["questions"]))
    with viewing(tmp_path / "results") as view:
        (conversation,) = json.loads(ask(view.url, f"/trace/{run.name}/{question}")[1])["0"]["conversations"]
    (text,) = conversation["turns"][0]["steps"][0]["parts"]
    assert text.startswith("<local>/a.pdf") and text.count("word") == 9000
    cli("report")
    assert "more characters" in json.dumps(embedded(tmp_path / "report.html", f"trace/{run.name}/{question}"))


def test_a_run_is_in_progress_for_as_long_as_its_process_lives_however_quiet_it_is(run, tmp_path):
    for summary in run.glob("scores/*.json"):
        summary.unlink()
    stored = Run.open(run)
    with viewing(tmp_path / "results") as view:
        with stored.locked():
            stored.set_status("running")
            for path in run.rglob("*.json*"):
                os.utime(path, (0, 0))
            assert "3 of 3" in json.loads(ask(view.url, "/changes")[1])["running"]
        changes = json.loads(ask(view.url, "/changes")[1])
    assert not changes["running"].strip() and "Interrupted" in changes["unranked"] and "killed" in changes["unranked"]


def test_a_run_that_ends_while_the_folder_is_read_is_in_progress_until_its_score_is_read_too(run, tmp_path):
    (summary,) = run.glob("scores/*.json")
    set_aside, stored = summary.rename(tmp_path / "summary"), Run.open(run)
    with stored.locked():
        stored.set_status("running")
        folder = ResultsFolder(tmp_path / "results", DataSettings())
        set_aside.rename(summary)
        stored.set_status("finished")
    assert progress_of(folder.runs[run.name], is_on_a_board=False).state == "In progress"
    folder.refresh()
    assert folder.runs[run.name].results and folder.runs[run.name].state.name == "Finished"


@pytest.mark.slow
def test_the_command_prints_its_address_and_ends_on_ctrl_c(cli, run):
    command = [sys.executable, "-m", "paperscope", "view", "--port", "0"]

    def heed_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as process:
        try:
            url = process.stdout.readline().strip()
            assert "66.7" in ask(url, "/")[1]
            assert "Choose another --port" in cli("view", "--port", urlsplit(url).port, status=2).err
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert "is a file" in cli("view", "--results", run / "run.json", status=2).err
