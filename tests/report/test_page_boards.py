"""In a browser: a crowded board, and what the reader keeps while runs go on."""

import queue
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import pytest
from boards import VERDICT
from browsers import chromium, eventually, tab, viewing
from helpers import answer_rightly, model_server, numbered_questions, read_rows, write_rows
from playwright.sync_api import expect

import paperscope

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)
CONTRAST = """(node) => {
    const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
    const luminance = (colour) => {
        canvas.fillStyle = colour;
        canvas.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((n) => ((n / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const both = [getComputedStyle(node).color, getComputedStyle(node.closest("td")).backgroundColor].map(luminance);
    return Math.max(...both) / Math.min(...both);
}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Seventeen systems with the same score, at nearly the same cost."""
    folder = tmp_path_factory.mktemp("boards")
    path = numbered_questions(folder / "data", 3) / "reasoning_corpus_1.jsonl"
    write_rows(path, [row | {"sub_task": f"Kind {n % 2}"} for n, row in enumerate(read_rows(path))])
    with pytest.MonkeyPatch.context() as patch, model_server(answer_rightly) as server:
        patch.setenv("PAPERSCOPE_HOME", str(folder / "home"))
        patch.setenv("OPENAI_API_KEY", "test")
        for n in range(17):
            evaluate(folder, server, f"m{n}", results=folder / "results", price=f"{100 + 5 * n},100")
    return folder


def evaluate(folder, server, model, **settings):
    settings |= {"data": folder / "data", "api_base": server.url}
    paperscope.evaluate(task="reasoning", baseline="closed-book", model=f"openai/{model}", **settings)


@pytest.fixture(scope="module")
def browser(folder):
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def url(folder):
    with viewing(folder / "results") as view:
        yield view.url


@pytest.fixture
def own_results(folder, tmp_path):
    """A copy that a test may add runs to."""
    return shutil.copytree(folder / "results", tmp_path / "results")


@pytest.fixture
def own_url(own_results):
    with viewing(own_results) as view:
        yield view.url


def test_the_charts_letters_cover_neither_each_other_nor_a_point(browser, url):
    with tab(browser, url) as page:
        for width in (320, 390, 800, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            letters, points = (
                page.locator(f".point {tag}").evaluate_all("all => all.map((one) => one.getBoundingClientRect())")
                for tag in ("text", "circle")
            )
            assert len(letters) == 17 and all(0 <= box["left"] < box["right"] <= width for box in letters)
            for a, b in [*combinations(letters, 2), *((letter, point) for letter in letters for point in points)]:
                across = min(a["right"], b["right"]) - max(a["left"], b["left"])
                assert across <= 0 or min(a["bottom"], b["bottom"]) - max(a["top"], b["top"]) <= 1


def test_the_hottest_cells_are_legible_in_both_themes(browser, url):
    with tab(browser, url) as page:
        for _ in range(2):
            cell = page.locator(".heat td[style='--heat:100.0']").first
            assert min(node.evaluate(CONTRAST) for node in (cell, *cell.locator("*").all())) >= 4.5
            page.click("#theme")


def test_the_page_is_not_drawn_again_while_nothing_changes(browser, url):
    with tab(browser, url) as page:
        assert page.evaluate("takeChanges().then(() => drawings)") == 1


def test_updates_leave_scroll_and_focus_alone_and_a_run_that_moves_to_another_board_says_so(
    browser, own_url, own_results, folder, serve
):
    replies = queue.Queue()
    server, judge = serve(lambda request: replies.get(timeout=60)(request)), serve(VERDICT)
    judging = {"judge": "openai/j", "judge_api_base": judge.url, "concurrency": 1}
    phone = {"viewport": {"width": 390, "height": 600}}
    scrolls = "() => all('.scroll').slice(0, 2).map((frame) => frame.scrollLeft)"
    with ThreadPoolExecutor() as pool, tab(browser, own_url, **phone) as page, tab(browser, own_url, **phone) as reader:
        running = pool.submit(evaluate, folder, server, "late", results=own_results, **judging)
        replies.put(answer_rightly)
        expect(page.locator("#running .done")).to_have_text("1 of 3")
        page.locator("#running th a").focus()
        page.evaluate("all('.scroll').slice(0, 2).forEach((frame) => (frame.scrollLeft = 40))")

        reader.locator("#running th a").click()
        reader.locator("#questions .right").click()
        prompt = reader.locator(".step[data-kind=Prompt] summary")
        prompt.click()
        reader.evaluate("scrollTo(0, document.body.scrollHeight)")

        replies.put(answer_rightly)
        expect(page.locator("#running .done")).to_have_text("2 of 3")
        expect(page.locator("#running th a")).to_be_focused()
        assert page.evaluate(scrolls) == [40, 40]
        top = prompt.bounding_box()["y"]
        expect(reader.locator("#questions .right")).to_have_count(2)
        assert prompt.bounding_box()["y"] == pytest.approx(top, abs=1)

        replies.put(answer_rightly)
        running.result()
        expect(reader.locator("#notice")).to_contain_text("has moved to this board")
        expect(reader.locator(".answer h2")).to_have_text("Aclosed-book, openai/late")
        expect(reader.locator(".step[open] summary")).to_be_focused()
        expect(page.locator("#notice")).to_contain_text("openai/late has ended, and is on another board")
        eventually(lambda: page.evaluate(scrolls)[0], 40)
        page.locator("#notice a").click()
        expect(page.locator(".leaderboard:visible tbody th")).to_contain_text(["openai/late"])
