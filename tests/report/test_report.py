import io
import shutil

import pytest
from boards import HOSTILE, VERDICT, amend_answers, scored
from helpers import answer_rightly, fault, number_asked, numbered_questions, write_rows
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from paperscope.report.chart import frontier
from paperscope.storage import write_bytes


@pytest.fixture
def browse(tmp_path):
    """Opens the report, and fails if it errs, opens a dialog or asks for anything but itself."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    troubles = []
    with sync_playwright() as playwright:

        def open_report():
            page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
            for event in ("pageerror", "dialog", "console"):
                page.on(event, lambda trouble: troubles.append(str(trouble)))
            page.on("request", lambda r: r.url.startswith(("file:", "data:")) or troubles.append(r.url))
            page.goto((tmp_path / "report.html").as_uri())
            return page

        yield open_report
    assert troubles == []


@pytest.fixture
def reported(cli, serve, tmp_path):
    """Three systems on 120 questions. The one with a model has an agent's trace, and fails on q0."""
    data = numbered_questions(tmp_path / "data", 120)
    judge = serve(VERDICT).judge
    for name, count in (("strong", 100), (HOSTILE, 9)):
        cli("score", scored(cli, data, name, range(count)), *judge)

    def script(request):
        number = number_asked(request)
        return fault(400) if not number else f"<answer>{HOSTILE}</answer>" if number == 77 else answer_rightly(request)

    command = ("eval", "--data", data, "--task", "reasoning", "--baseline", "closed-book", "--json")
    run = tmp_path / "results/runs" / cli(*command, *serve(script).model, *judge, status=1).row["run"]
    png = io.BytesIO()
    Image.new("RGB", (1500, 300), "teal").save(png, "PNG")
    write_bytes(run / "images/0123456789abcdef.png", png.getvalue())
    images = [{"type": "image_url", "image_url": {"url": url}} for url in ("images/0123456789abcdef.png", "../x.png")]
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": '{"query": "cache"}'}}
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": f"</script><img src=x onerror=alert(1)> {tmp_path}/a.pdf"},
        {"role": "assistant", "content": 'Look closer. <tool_call>{"name": "view"}</tool_call>'},
        {"role": "user", "content": "<tool_response>Figure 2</tool_response>"},
        {"role": "user", "content": images},
    ]
    amend_answers(run, messages=messages)
    cli("report", "--published")


@pytest.mark.slow
def test_chromium_sorts_filters_and_opens_a_trace(reported, browse, tmp_path):
    page = browse()
    scores = page.locator(".leaderboard:visible td.score")
    expect(scores).to_contain_text(["83.3", "7.5", "!99.2"])
    heading = page.locator(".leaderboard:visible").get_by_role("button", name="Reasoning")
    heading.click()
    expect(scores).to_contain_text(["!99.2", "83.3", "7.5"])
    heading.click()
    expect(scores).to_contain_text(["7.5", "83.3", "!99.2"])
    expect(page.locator(".leaderboard:visible")).to_contain_text("<script>alert(1)</script>")

    questions = page.locator("#questions li")
    expect(questions).to_have_count(100)
    page.click("#more")
    expect(questions).to_have_count(120)
    page.select_option("#outcome", "wrong")
    expect(questions).to_have_count(20)
    page.fill("#words", "Q11")
    expect(questions).to_have_count(10)
    questions.get_by_text("q115").click()
    expect(page.locator("#detail .pair")).to_have_text("Answer(empty)Gold115")

    page.fill("#words", "")
    page.select_option("#system", label="closed-book, openai/m")
    expect(questions).to_have_text(["0q77"])
    detail = page.locator("#detail")
    for text in ("<script>alert(1)</script>", "It names the right methods.", 'search {"query": "cache"}'):
        expect(detail).to_contain_text(text)
    kinds = ["Tool call", "Tool result", "Reply", "Tool call", "Tool result", "Prompt"]
    expect(detail.locator(".step summary b")).to_have_text(kinds)
    detail.get_by_text("Tool result").first.click()
    expect(detail.locator(".step[open] p").nth(1)).to_have_text("</script><img src=x onerror=alert(1)> <local>/a.pdf")
    expect(detail.locator("img")).to_have_js_property("naturalWidth", 1000)
    page.select_option("#outcome", "failed")
    expect(detail.locator(".error")).to_contain_text("broken")

    page.select_option("#board", index=1)
    expect(scores).to_have_count(2)
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.click("#theme")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    assert str(tmp_path) not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_flag_leaves_out_questions_and_gold(cli, tmp_path):
    rows = [{"id": "own-id", "question": "Which secret?", "answer": "zebra", "sub_task": "Paper analysis"}]
    write_rows(tmp_path / "data/reasoning_corpus_1.jsonl", rows)
    cli("score", write_rows(tmp_path / "p.jsonl", [{"id": "own-id", "prediction": "zebra"}]), "--data", "data")
    cli("report", "--out", "whole.html")
    cli("report", "--out", "bare.html", "--no-questions")
    whole, bare = ((tmp_path / name).read_text(encoding="utf-8") for name in ("whole.html", "bare.html"))
    for text in ("Which secret?", "own-id", 'id="blob-'):
        assert text in whole and text not in bare
    assert "zebra" not in bare and "Paper analysis" in bare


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
