"""Python text is parsed in any thread, and up to Python 3.11.7 two parses at once can break each other."""

import ast
import gc
import threading

import pytest

from paperscope.collector import collector_paused
from paperscope.data.fields import unpacked
from paperscope.plugins.sources import with_imports
from paperscope.tools.calculator import calculate
from paperscope.tools.python import _printing_last_value


@pytest.fixture
def parses_at_each_collection():
    """A finalizer lets another thread run in the middle of a parse. This stands in for what that thread does."""

    def parse(phase, _):
        ast.parse("1")

    thresholds = gc.get_threshold()
    gc.callbacks.append(parse)
    gc.set_threshold(50)
    yield
    gc.set_threshold(*thresholds)
    gc.callbacks.remove(parse)


def test_the_imports_of_a_script_are_found(parses_at_each_collection, tmp_path):
    sources = {tmp_path / "agent.py": b"x = 1\n" * 200 + b"from . import prompts", tmp_path / "prompts.py": b""}
    for file, source in sources.items():
        file.write_bytes(source)
    assert with_imports([tmp_path / "agent.py"], lambda name: None, sources.get) == sources


def test_a_list_in_an_answer_is_read(parses_at_each_collection):
    assert unpacked(repr(["BERT"] * 200)) == ["BERT"] * 200


def test_a_sum_is_worked_out(parses_at_each_collection):
    assert calculate(f"sum({[1] * 200})") == "200"


def test_the_last_value_of_a_models_code_is_printed(parses_at_each_collection):
    assert _printing_last_value("x = 1\n" * 200 + "x").endswith("_ = x\nif _ is not None: print(_)")


@pytest.mark.parametrize("was_collecting", [True, False])
def test_the_collector_is_as_before_once_the_last_of_two_overlapping_pauses_ends(was_collecting):
    has_begun, may_end = threading.Event(), threading.Event()

    def pause():
        with collector_paused():
            has_begun.set()
            may_end.wait()

    other = threading.Thread(target=pause, daemon=True)
    (gc.enable if was_collecting else gc.disable)()
    try:
        with collector_paused():
            other.start()
            has_begun.wait()
        between = gc.isenabled()
        may_end.set()
        other.join()
        assert (between, gc.isenabled()) == (False, was_collecting)
    finally:
        gc.enable()
