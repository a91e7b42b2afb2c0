import base64
import errno
import io
import os
import pkgutil
import sys

import pytest
from boards import embedded, scored
from helpers import answer_rightly, numbered_questions, write_rows
from PIL import Image

from paperscope.report.score_against_cost import frontier
from paperscope.report.web.forks import job_results
from paperscope.runs.store.run import Run
from paperscope.runs.store.traces import Conversation, Trace


def test_a_report_of_only_a_blind_run_shows_its_answers(cli, tmp_path):
    write_rows(tmp_path / "blind/reasoning_corpus_1.jsonl", [{"id": "a/b é", "question": "q0"}])
    run = scored(cli, tmp_path / "blind", "mine", [0])
    cli("report")
    answer = embedded(tmp_path / "report.html", f"answer/{run}/blind/a%2Fb%20%C3%A9")
    (attempt,) = answer["attempts"]
    assert (attempt["outcome"], attempt["answer"]["source"], answer["gold"]) == ("unscored", "0", None)


def test_the_golds_papers_come_from_a_dataset_that_has_moved(cli, tmp_path):
    rows = [{"id": "a", "question": "q0", "answer": "0", "answer_docs": ["p"]}]
    write_rows(tmp_path / "data/reasoning_corpus_1.jsonl", rows)
    write_rows(tmp_path / "data/corpus_1.jsonl", [{"id": "p", "title": "A Paper"}])
    run = scored(cli, tmp_path / "data", "mine", [0])
    scorer = next(tmp_path.glob("results/runs/*/scores/*.json")).stem
    (tmp_path / "data").rename("moved")
    for flags, titles in (((), []), (("--data", "moved"), ["A Paper"])):
        assert ("--data DIR" in cli("report", *flags).err) == (not titles)
        answer = embedded(tmp_path / "report.html", f"answer/{run}/{scorer}/a")
        assert (answer["attempts"][0]["unknown_sources"], answer["gold"]["source"]) == (titles, "0")
    assert "does not exist" in cli("report", "--data", "data", status=2).err


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_report_is_the_same_on_several_cores_even_where_it_has_no_room_for_an_image(cli, tmp_path, monkeypatch):
    name = scored(cli, numbered_questions(tmp_path / "data", 4), "mine", range(4))
    run = Run.open(tmp_path / "results/runs" / name)
    with run.locked():
        for number, answered in enumerate(list(run.answers().values())):
            Image.new("L", (9, 9), number).save(png := io.BytesIO(), "PNG")
            url = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
            content = [{"type": "text", "text": "\ud83d"}, {"type": "image_url", "image_url": {"url": url}}]
            run.add_answer(answered, Trace([Conversation(messages=[{"role": "user", "content": content}])]))
    monkeypatch.setattr("paperscope.report.web.embedded._IMAGE_BYTES", 1)
    monkeypatch.setattr("paperscope.report.web.embedded._BATCH", 1)
    cli("report", "--out", "one.html")
    monkeypatch.setattr("paperscope.report.web.embedded._FEWEST_FOR_FORKS", 1)
    monkeypatch.setattr("paperscope.report.web.forks.cores", lambda: 2)
    assert cli("report").err.count("are left out") == 1
    assert (tmp_path / "report.html").read_bytes() == (tmp_path / "one.html").read_bytes()
    traces = [embedded(tmp_path / "report.html", f"trace/{name}/{id}")["0"] for id in run.manifest.questions]
    parts = [trace["conversations"][0]["turns"][0]["steps"][0]["parts"] for trace in traces]
    assert [bool(shown["image"]) for _, shown in parts] == [True, False, False, False]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("scarce", ["os.fork", "_multiprocessing.SemLock"])
def test_a_machine_that_refuses_a_second_fork_or_lock_packs_in_one_process(monkeypatch, scarce):
    import multiprocessing.synchronize  # it looks at the real locks when it is imported

    allowed, before = [pkgutil.resolve_name(scarce)], multiprocessing.active_children()

    def only_once(*arguments):
        if not allowed:
            raise OSError(errno.EAGAIN, "Resource temporarily unavailable")
        return allowed.pop()(*arguments)

    monkeypatch.setattr(scarce, only_once)
    monkeypatch.setattr("paperscope.report.web.forks.cores", lambda: 2)
    with job_results([os.getpid] * 2, in_forks=True) as results:
        assert list(results) == [os.getpid()] * 2
    assert multiprocessing.active_children() == before


def test_the_chart_marks_the_frontier(cli, serve, tmp_path):
    command = ("eval", "--data", numbered_questions(tmp_path / "data", 2), "--task", "reasoning")
    for script, price in (("0", "1,1"), (answer_rightly, "50,50"), ("0", "900,900")):
        cli(*command, "--baseline", "closed-book", *serve(script).model, "--price", price)
    cli("report")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "100.0 for $0.0110, on the frontier" in page and "50.0 for $0.0002, on the frontier" in page
    assert "50.0 for $0.20<" in page and "127.0.0.1" not in page


def test_equal_points_share_the_frontier():
    assert frontier([(1, 10), (1, 10), (1, 9), (2, 10), (3, 11)]) == [True, True, False, False, True]


def test_a_report_of_nothing_is_refused(cli):
    assert "holds no scored run" in cli("report", status=2).err
