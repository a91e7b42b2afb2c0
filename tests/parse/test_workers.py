import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from paperscope.demo import SAMPLE
from paperscope.parse import store, workers
from paperscope.parse.document import UnreadablePdf
from paperscope.parse.workers import Workers


def swell():
    held = b"x" * 2**28
    time.sleep(len(held))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "call", "cause"),
    [
        ({"MAX_SECONDS": 0.3}, (time.sleep, 1000), "over 0.3 seconds"),
        ({"MAX_MEMORY": 2**28}, (swell,), "GiB of memory"),
        ({}, (os._exit, 11), "crashed"),
        ({}, (int, "x"), "ValueError"),
    ],
)
def test_a_call_that_goes_wrong_costs_only_itself(monkeypatch, limit, call, cause):
    with Workers() as pool:
        with monkeypatch.context() as patch, pytest.raises(UnreadablePdf, match=cause):
            for name, value in limit.items():
                patch.setattr(workers, name, value)
            pool.call(*call)
        assert pool.call(print, "noise on standard output") is None
        assert pool.call(abs, -3) == 3


def test_a_fault_of_the_machine_is_not_blamed_on_the_pdf(tmp_path):
    with Workers() as pool, pytest.raises(IsADirectoryError):
        pool.call(open, tmp_path, "w")


@pytest.mark.slow
def test_a_worker_that_was_killed_while_idle_is_replaced():
    with Workers() as pool:
        worker = psutil.Process(pool.call(os.getpid))
        worker.kill()
        worker.wait()
        assert pool.call(abs, -3) == 3


def test_a_pdf_over_a_limit_is_tried_again_only_when_asked(monkeypatch):
    parses, pdfs = store.ParseStore(), {"hash": SAMPLE / "pdfs" / "sieve.pdf"}
    with monkeypatch.context() as patch:
        patch.setattr(workers, "MAX_SECONDS", 0.0)
        assert "seconds" in parses.fill(pdfs)["hash"]
    assert "seconds" in parses.fill(pdfs)["hash"]
    parses.forget_failures()
    assert parses.fill(pdfs) == {} and parses.load("hash").pages == 2


@pytest.mark.slow
def test_a_script_without_a_main_guard_runs_once_and_a_stray_module_is_not_imported(tmp_path):
    (tmp_path / "pymupdf.py").write_text("raise SystemExit")
    (script := tmp_path / "scripts" / "mine.py").parent.mkdir()
    script.write_text(
        "from paperscope.demo import SAMPLE\n"
        "from paperscope.parse.store import ParseStore\n"
        "print('started', ParseStore().fill({'hash': SAMPLE / 'pdfs' / 'sieve.pdf'}))\n"
    )
    assert subprocess.run([sys.executable, script], capture_output=True, text=True).stdout == "started {}\n"


def test_a_call_that_is_cut_off_by_stopping_is_not_blamed_on_its_pdf():
    with ThreadPoolExecutor(1) as thread:
        with Workers() as pool:
            call = thread.submit(pool.call, time.sleep, 1000)
            time.sleep(0.2)
        assert isinstance(call.exception(), RuntimeError)


def work_in_steps(steps):
    for _ in range(steps):
        workers.allow_more_time(30)
        time.sleep(0.4)
    return "done"


@pytest.mark.slow
def test_work_that_makes_progress_may_take_longer(monkeypatch):
    with Workers() as pool:
        pool.call(work_in_steps, 0)  # neither the start of the worker nor its import of this file is timed
        monkeypatch.setattr(workers, "MAX_SECONDS", 1.0)
        assert pool.call(work_in_steps, 4) == "done"
