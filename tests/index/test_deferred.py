"""What is embedded when, and that results never depend on it."""

import asyncio
import itertools
import shutil
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from index_helpers import notes, opened, parsed, text

from paperscope.demo import SAMPLE
from paperscope.index import ahead, build
from paperscope.index.encoder import QuantizedEncoder
from paperscope.index.images import ImageEncoder
from paperscope.tools.corpus_state import CorpusState

TOPICS = ["wool", "robots", "caches", "proteins", "comets", "ledgers", "violins", "glaciers", "bees", "compilers"]
NOTES = {f"n{n:02}": f"On {TOPICS[n % 10]} and {TOPICS[n // 10]}, in {n} cases of {TOPICS[n % 7]}." for n in range(80)}
QUERIES = [
    "robots that knit wool",
    "One paper studies bees near glaciers in winter; another tunes compilers for caches",
]


def stored(tmp_path, suffix):
    return len(list((tmp_path / "home" / "shards").glob(f"*/*.{suffix}")))


def test_only_the_papers_that_a_search_reads_have_their_passages_embedded(tmp_path):
    index = notes(tmp_path, NOTES)
    index.search_papers("robots", 10)
    assert (stored(tmp_path, "terms"), stored(tmp_path, "some-vectors")) == (80, 0)
    index.search("robots", 2)
    assert stored(tmp_path, "some-vectors") == index.params.papers_read


@pytest.fixture
def embedded(monkeypatch):
    """The passages that have been embedded."""
    texts, passages = [], QuantizedEncoder.passages
    monkeypatch.setattr(QuantizedEncoder, "passages", lambda self, given: texts.extend(given) or passages(self, given))
    return texts


def long_paper(folder):
    pages = [text(n + 1, note) for n, note in enumerate(NOTES.values())]
    return parsed(folder, {"long": pages})


def test_a_search_embeds_only_its_likeliest_passages_and_each_of_those_once(tmp_path, embedded):
    index = long_paper(tmp_path)
    embedded.clear()
    hits = index.search("robots", 5)
    assert len(embedded) == index.params.passages_embedded < len(NOTES)
    assert opened(tmp_path).search("robots", 5) == hits
    index.search("violins", 5)
    assert len(embedded) == len(set(embedded)) > index.params.passages_embedded
    index.papers.build_all(with_figures=())
    assert opened(tmp_path).search("robots", 5) == hits


@pytest.fixture
def cpu_time(monkeypatch):
    """A pause takes no time, and the process uses no CPU time unless a test gives it some."""
    clock = SimpleNamespace(process_time=lambda: 0)
    monkeypatch.setattr(ahead, "QUIET_SECONDS", 0)
    monkeypatch.setattr(ahead, "time", clock)
    return clock


@pytest.mark.slow
@pytest.mark.parametrize(("for_a_tool", "expected"), [(True, len(NOTES)), (False, 0)])
def test_a_paper_that_a_tool_found_is_embedded_during_a_pause(tmp_path, cpu_time, embedded, for_a_tool, expected):
    index = long_paper(tmp_path)
    corpus = CorpusState(library=index.papers.library, index=index)
    embedded.clear()

    async def search_and_pause():
        await corpus.search("robots", 1, of_papers=True, for_a_tool=for_a_tool)
        await asyncio.sleep(0.01)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    asyncio.run(search_and_pause())
    assert len(embedded) == expected
    hits = index.search("violins", 5)
    assert len(embedded) == (expected or index.params.passages_embedded)
    shutil.rmtree(tmp_path / "home" / "shards")
    assert opened(tmp_path).search("violins", 5) == hits


def test_nothing_is_embedded_ahead_while_another_search_is_under_way(tmp_path, monkeypatch, cpu_time, embedded):
    index = long_paper(tmp_path)
    found, under_way, may_end = index.search_papers("robots", 1), threading.Event(), threading.Event()
    monkeypatch.setattr(index, "_best_passages", lambda *_: under_way.set() or may_end.wait(10))
    embedded.clear()

    async def pause_during_a_search():
        search = asyncio.get_running_loop().run_in_executor(None, index.search, "violins", 5)
        under_way.wait(10)
        index.embed_ahead(found)
        await asyncio.sleep(0.01)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        may_end.set()
        await search

    asyncio.run(pause_during_a_search())
    assert not embedded


def test_nothing_is_embedded_ahead_until_other_work_leaves_the_process_idle(tmp_path, cpu_time, embedded):
    index = long_paper(tmp_path)
    found = index.search_papers("robots", 1)
    embedded.clear()

    async def embedded_in_a_pause():
        for _ in range(20):
            await asyncio.sleep(0)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        return len(embedded)

    async def busy_and_then_idle():
        cpu_time.process_time = itertools.count().__next__
        index.embed_ahead(found)
        while_busy = await embedded_in_a_pause()
        cpu_time.process_time = lambda: 0
        return while_busy, await embedded_in_a_pause()

    assert asyncio.run(busy_and_then_idle()) == (0, len(NOTES))


@pytest.mark.slow
def test_a_search_finds_the_same_in_an_empty_home_as_in_a_full_one(cli, sample, tmp_path):
    searches = [("memory of the cache",), ("a blue curve", "--kind", "figure"), ("falls", "--kind", "figure")]
    stored_first = [cli("search", *search, "--data", sample, "--json").row for search in searches]
    shutil.rmtree(tmp_path / "home" / "shards")
    assert [cli("search", *search, "--data", sample, "--json").row for search in reversed(searches)] == stored_first[
        ::-1
    ]


@pytest.mark.slow
def test_figures_are_embedded_only_for_a_search_that_asks_for_one(cli, serve, tmp_path, monkeypatch):
    monkeypatch.setattr(ImageEncoder, "_encode", lambda self, inputs: np.ones((len(inputs), 4), np.float32))
    cli("eval", "--data", SAMPLE, "--task", "reasoning", *serve(lambda _: "<answer>1</answer>").model)
    for query in ("black-box attacks", "What does Figure 1 show, in blue?"):
        cli("search", query, "--data", SAMPLE)
    assert stored(tmp_path, "figures") == 0
    cli("search", "memory", "--data", SAMPLE, "--kind", "figure", "--within", "sieve")
    assert stored(tmp_path, "figures") == 1
    cli("search", "a blue curve", "--data", SAMPLE, "--kind", "figure")
    assert stored(tmp_path, "figures") == len(opened(SAMPLE).papers_with_figures) > 1


def test_the_figures_of_papers_that_are_far_behind_are_not_embedded(tmp_path, sample, monkeypatch):
    monkeypatch.setattr(ImageEncoder, "_encode", lambda self, inputs: np.ones((len(inputs), 4), np.float32))
    for path in (tmp_path / "home").glob("shards/*/*.figures"):
        path.unlink()
    index = opened(sample)
    hits = index.search(f"the blue curve in {index.papers.library.papers['sieve'].title}", 3)
    assert hits[0].paper == "sieve" and stored(tmp_path, "figures") == 1


@pytest.mark.slow
def test_a_few_new_changed_or_removed_papers_are_joined_alone_and_rank_as_in_a_new_index(tmp_path, monkeypatch):
    notes(tmp_path, NOTES)
    changed = {id: text for id, text in NOTES.items() if id != "n01"} | {"a": "Robots knit wool.", "n40": "Bees."}
    joined, join = [], build.joined
    monkeypatch.setattr(build, "joined", lambda summaries: joined.append(len(summaries)) or join(summaries))
    patched = notes(tmp_path, changed)
    assert joined == [2]
    shutil.copytree(tmp_path / "home", tmp_path / "other", ignore=shutil.ignore_patterns("indexes"))
    monkeypatch.setenv("PAPERSCOPE_HOME", str(tmp_path / "other"))
    anew = opened(tmp_path)
    assert joined == [2, 80]
    assert [patched.search(query, 10) for query in QUERIES] == [anew.search(query, 10) for query in QUERIES]
    assert patched.search_papers(QUERIES[0], 1)[0].paper == "a"
    assert {hit.paper for hit in patched.search_papers("robots", 100)} == set(changed)
