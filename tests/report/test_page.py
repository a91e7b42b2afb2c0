"""The page in a browser. All tests share one results folder, with a run of every kind."""

import json
import re
import shutil
from contextlib import ExitStack

import pytest
from boards import HOSTILE, VERDICT
from browsers import chromium, eventually, firefox, tab, viewing
from helpers import calling, fault, model_server, numbered_questions, prompt_of, read_rows, write_rows
from playwright.sync_api import expect

from paperscope.cli import main
from paperscope.demo import SAMPLE

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

AGENT, RAG, THRICE = "agent, openai/m", "rag, openai/m", "closed-book, openai/m"
SAMPLED, FLAKY, CAPPED = f"{AGENT} [sample of 1 question]", "closed-book, openai/flaky", "closed-book, openai/capped"
SHRINK, EVICT = "Three papers shrink", "In the algorithm that evicts"
GOLD = {SHRINK: "Fold", "One paper splits": "8.5", EVICT: "256", "On which benchmark": "HarborQA"}
FULLEST = "papers, corpus_1, no judge"
SIEVE = "Sieve: Evicting Cache Entries by Attention Age"
RICH = f"""## Working

It is **clear** that $a_1 * b_2 * c$ costs $5 to $10, as the quokka says. ![x](http://127.0.0.1:9/x.png)

\\[ \\frac{{1}}{{N}} \\text{{<img src=x onerror=alert(1)>}} \\]

| Method | Norm |
|---|--:|
| Fold | $|x|$ |

{HOSTILE} [link](javascript:alert(1))

{"A long paragraph. " * 1500}The very end.
<answer>7</answer>"""


def model(request):
    """The agent is always right. The others are right only on the first question."""
    prompt = prompt_of(request)
    start, gold = next(
        ((start, gold) for start, gold in GOLD.items() if start in prompt), (None, "All three stay near.")
    )
    if request["model"] == "flaky" and start == EVICT:
        return fault(400, f"Cannot take: {EVICT}")
    if "tools" not in request:
        return f"See [{SIEVE}, p. 1]. <answer>{gold if start in (SHRINK, None) else 'no idea'}</answer>"
    if not any(message["role"] == "tool" for message in request["messages"]):
        return calling(("read", {"paper": "sieve", "pages": "1"}), ("view", {"paper": "sieve", "page": 2}))
    return f"Read [sieve, p. 1], viewed [sieve, p. 2] and guessed [fold, p. 2]. <answer>{gold}</answer>"


def run(*arguments, status=0):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    assert (stop.value.code or 0) == status


def make_runs(folder):
    data = shutil.copytree(SAMPLE, folder / "papers")
    rows = read_rows(data / "reasoning_corpus_1.jsonl")
    rows[0]["evidence"] = [{"paper": "sieve", "page": 2}, {"paper": "fold", "page": 2}]
    write_rows(data / "reasoning_corpus_1.jsonl", rows)
    with model_server(model) as server, model_server(VERDICT) as judge:

        def evaluate(baseline, *flags, name="m", status=0):
            named = ("--model", f"openai/{name}", "--api-base", server.url, "--price", "100,100", "--vision")
            run("eval", "--data", data, "--baseline", baseline, *named, *flags, status=status)

        reasoning = ("--task", "reasoning")
        evaluate("rag", "--baseline", "agent", *reasoning, "--task", "summary")
        evaluate("agent", *reasoning, "--limit", 1)
        evaluate("closed-book", *reasoning, "--rollouts", 3)
        evaluate("closed-book", *reasoning, name="flaky", status=1)
        cap = ("--max-cost", 0.04, "--max-tokens", 10, "--concurrency", 1)
        evaluate("closed-book", *reasoning, *cap, name="capped", status=1)
        run("eval", "--data", data, "--task", "induction", "--baseline", "search")
        evaluate("rag", "--task", "summary", *judge.judge)

    numbers = numbered_questions(folder / "numbers", 120)
    write_rows(folder / "blind/reasoning_corpus_1.jsonl", [{"question": f"q{n}"} for n in range(120)])
    replies = [{"question": f"q{n}", "prediction": RICH if n == 7 else str(n)} for n in range(120)]
    for dataset, name in ((numbers, HOSTILE), (folder / "blind", "guess")):
        run("score", write_rows(folder / "replies.jsonl", replies), "--data", dataset, "--name", name)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, indexed_home):
    folder = tmp_path_factory.mktemp("page")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAPERSCOPE_HOME", str(shutil.copytree(indexed_home, folder / "home")))
        patch.setenv("PAPERSCOPE_OFFLINE", "1")
        patch.setenv("OPENAI_API_KEY", "test")
        patch.chdir(folder)
        make_runs(folder)
        run("report", "--published")
        run("report", "--no-questions", "--out", "bare.html")
    return folder


@pytest.fixture(scope="module")
def browser(folder):
    """After the folder, since no run can be made while Playwright has the event loop."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, folder):
    with tab(browser, (folder / "report.html").as_uri(), offline=True) as page:
        choose_board(page, FULLEST)
        yield page


@pytest.fixture(params=["report", "view"])
def either_page(request, browser, folder):
    with ExitStack() as stack:
        is_served = request.param == "view"
        url = stack.enter_context(viewing(folder / "results")).url if is_served else (folder / "report.html").as_uri()
        page = stack.enter_context(tab(browser, url))
        choose_board(page, FULLEST)
        yield page


def browse(page, a, b=None, question=None):
    page.click("#to-questions")
    page.select_option("#a", label=a)
    if b:
        page.select_option("#b", label=b)
    if question:
        page.locator("#questions a", has_text=question).click()
        expect(page.locator(".question")).to_contain_text(question)


def choose_board(page, words):
    page.select_option("#board", page.locator("#board option", has_text=words).get_attribute("value"))


def test_two_systems_stand_side_by_side_under_every_systems_outcome(page):
    browse(page, RAG, AGENT, EVICT)
    panes = page.locator(".answer")
    expect(panes.locator("h2")).to_have_text([f"A{RAG}", f"B{AGENT}"])
    expect(panes.locator(".given .body")).to_have_text(["no idea", "256"])
    expect(panes.last.locator(".step[open]")).to_contain_text(['read {"paper": "sieve"', "view {"])
    expect(panes.first.locator(".step b")).to_have_text(["Retrieved", "Prompt", "Reply"])
    left, right = (pane.bounding_box() for pane in panes.all())
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    everyone = page.locator(".everyone li")
    expect(everyone).to_have_count(6)
    for name, outcome in ((RAG, "Wrong"), (THRICE, "Wrong"), (FLAKY, "Failed")):
        expect(everyone.filter(has_text=name).locator(".badge")).to_have_text(outcome)
    everyone.filter(has_text=THRICE).get_by_text("Compare").click()
    expect(panes.last.locator(".attempt > h3")).to_have_text(["Rollout 1", "Rollout 2", "Rollout 3"])


def test_questions_are_filtered_by_both_outcomes_and_searched_by_their_answers(either_page):
    page, listed = either_page, either_page.locator("#questions li")
    browse(page, RAG, AGENT)
    page.select_option("#outcome", label="A wrong, B right (3)")
    expect(listed.locator(".badges")).to_have_text(["A: WrongB: Right"] * 3)
    page.select_option("#outcome", label="Both right (1)")
    expect(page.locator(".question")).to_contain_text(SHRINK)
    page.select_option("#outcome", "")
    page.fill("#words", "NO idea")
    expect(page.locator("#count")).to_have_text("3 of 5 questions")
    page.fill("#words", "idea evicts")
    expect(listed).to_contain_text([EVICT])
    expect(listed).to_have_count(1)


def test_changing_the_system_keeps_the_question(page):
    browse(page, RAG, question=EVICT)
    page.select_option("#outcome", "wrong")
    page.select_option("#a", label=AGENT)
    expect(page.locator(".answer h2")).to_have_text(f"A{AGENT}")
    expect(page.locator(".verdict .badge")).to_have_text("Right")
    expect(page.locator("#detail")).to_contain_text("The filters leave this question out")
    page.select_option("#a", label="search")
    expect(page.locator(".answer")).to_contain_text("This system did not run this question.")
    expect(page.locator(".question")).to_contain_text(EVICT)
    page.reload()
    expect(page.locator(".gold .body")).to_have_text("256")


def choose_and_click_before_the_page_is_drawn(page, menu, label, link):
    page.locator(menu).evaluate(
        """(menu, [label, link]) => {
            [...menu.options].find((option) => option.text === label).selected = true;
            menu.dispatchEvent(new Event("change"));
            link.click();
        }""",
        [label, link.element_handle()],
    )


def test_a_link_keeps_the_system_that_was_chosen_a_moment_before(page):
    browse(page, AGENT, question=SHRINK)
    choose_and_click_before_the_page_is_drawn(page, "#b", RAG, page.locator("#questions a", has_text=EVICT))
    expect(page.locator(".question")).to_contain_text(EVICT)
    expect(page.locator(".answer h2")).to_have_text([f"A{AGENT}", f"B{RAG}"])

    compare = page.locator(".everyone li", has_text=THRICE).get_by_text("Compare")
    choose_and_click_before_the_page_is_drawn(page, "#a", FLAKY, compare)
    expect(page.locator(".answer h2")).to_have_text([f"A{FLAKY}", f"B{THRICE}"])


def test_a_search_opens_its_first_match_though_an_update_arrives_while_it_loads(page):
    browse(page, RAG, question=SHRINK)
    page.locator("#words").evaluate("""(words) => {
        words.value = "evicts";
        words.dispatchEvent(new Event("input"));
        return draw({ isUpdate: true });
    }""")
    expect(page.locator(".question")).to_contain_text(EVICT)


def test_a_board_chosen_on_the_leaderboard_opens_one_of_its_own_questions(page):
    browse(page, RAG, question=SHRINK)
    page.click("#to-leaderboard")
    choose_board(page, "numbers")
    page.click("#to-questions")
    expect(page.locator(".question .body")).to_have_text(re.compile(r"^q\d+$"))


def test_each_system_shows_which_of_the_golds_papers_and_pages_it_saw(page):
    browse(page, AGENT, THRICE, SHRINK)
    papers = page.locator(".answer").first.locator(".sources > ul > li")
    expect(papers.filter(has_text="Sieve")).to_have_text(f"{SIEVE} seenPages seen: 1, 2Needs page 2 seen")
    expect(papers.filter(has_text="Fold:").locator(".badge")).to_have_text(["never seen", "never seen"])
    expect(page.locator(".answer").last.locator(".sources .badge.right")).to_have_count(0)


def test_a_citation_opens_the_passage_or_the_figure(either_page):
    page, cited = either_page, either_page.locator("#cited")
    browse(page, AGENT, RAG, EVICT)

    def opened(citation):
        page.keyboard.press("Escape")
        page.get_by_role("button", name=citation).click()
        return cited

    expect(opened("[sieve, p. 1]").locator(".body").first).to_contain_text("evict")
    expect(cited.locator("h2")).to_have_text(SIEVE)
    expect(opened("[sieve, p. 2]").locator("h3").first).to_have_text("Page 2, Figure 1")
    eventually(lambda: cited.locator("img").evaluate("image => image.naturalWidth > 100"), True)
    expect(opened("[fold, p. 2]")).to_contain_text("The model was never shown this.")
    expect(opened(f"[{SIEVE}, p. 1]").locator(".text h3").first).to_contain_text("Page 1")


def check_links_and_history(page, url):
    """With only what both browsers' drivers can do."""

    def choose(menu, label):
        find = f"[...document.getElementById('{menu}').options].find((o) => o.text.startsWith({json.dumps(label)}))"
        eventually(lambda: page.evaluate(f"Boolean({find})"), True)
        change = "o.parentElement.dispatchEvent(new Event('change'))"
        page.evaluate(f"((o) => {{ o.selected = true; {change}; }})({find})")

    def shown():
        selectors = "#board :checked, #a :checked, #b :checked, #outcome :checked, .answer h2, .given .body"
        return page.evaluate(f"[...document.querySelectorAll('{selectors}')].map((node) => node.textContent)")

    page.goto(url)
    choose("board", FULLEST)
    page.evaluate("document.getElementById('to-questions').click()")
    choose("a", RAG)
    choose("b", AGENT)
    choose("outcome", "A wrong, B right")
    find = f"[...document.querySelectorAll('#questions a')].find((a) => a.text.includes('{EVICT}'))"
    eventually(lambda: page.evaluate("document.querySelectorAll('#questions a').length"), 3)
    page.evaluate(f"{find}.click()")
    board = "papers, corpus_1, no judge: 7 rows on reasoning, induction, summary"
    compared = [board, RAG, AGENT, "A wrong, B right (3)", f"A{RAG}", "no idea", f"B{AGENT}", "256"]
    eventually(shown, compared)
    link = page.evaluate("location.href")

    page.reload()
    eventually(shown, compared)
    choose("a", FLAKY)
    changed = [board, FLAKY, AGENT, "A wrong, B right (2)", f"A{FLAKY}", f"B{AGENT}", "256"]
    eventually(shown, changed)
    for step, expected in (("back", compared), ("forward", changed)):
        page.evaluate(f"history.{step}()")
        eventually(shown, expected)

    page.goto("about:blank")
    page.evaluate("setTimeout(() => history.back(), 50)")
    eventually(lambda: has_left_blank(page), True)
    eventually(shown, changed)
    page.goto("about:blank")
    page.goto(link)
    eventually(shown, compared)
    choose("board", "numbers")
    eventually(lambda: shown()[0], "numbers, corpus_1, no judge: 1 row on reasoning")
    page.evaluate("history.back()")
    eventually(shown, compared)


def has_left_blank(page):
    try:
        return page.evaluate("document.readyState === 'complete' && location.href !== 'about:blank'")
    except Exception:  # each driver has its own error for a page that is being replaced
        return False


def test_links_reloading_and_history_in_chromium(browser, folder):
    url = (folder / "report.html").as_uri()
    with tab(browser, url) as page:
        check_links_and_history(page, url)


def test_links_reloading_and_history_in_firefox(folder, tmp_path):
    with firefox(tmp_path / "profile") as page:
        check_links_and_history(page, (folder / "report.html").as_uri())


def test_answers_that_arrive_just_after_back_leave_the_restored_address_alone(page):
    page.click("#to-questions")
    expect(page.locator(".answer h2")).to_be_visible()
    before = page.evaluate("location.href")
    page.evaluate("""async () => {
        const other = contents.boards.find(({ title }) => title.startsWith("numbers"));
        await questionsOf(other.systems, false);
        const next = (event) => new Promise((resolve) => addEventListener(event, resolve));
        const [wentBack, settled, atOnce] = [next("popstate"), next("hashchange"), loadList];
        loadList = (...wanted) => wentBack.then(() => atOnce(...wanted));
        go({ board: other.key }, { refilter: true });
        history.back();
        await settled;
    }""")
    assert page.evaluate("location.href") == before


def test_an_address_that_names_what_is_not_here_says_so(page):
    page.goto(page.url.partition("#")[0] + "#view=questions&a=gone&outcome=nonsense&q=reasoning/gone")
    expect(page.locator("#notice")).to_contain_text("system is not on this board")
    expect(page.locator("#detail")).to_contain_text("No system on this board has the question")


def test_a_predictions_whole_reply_is_rendered_safely_with_its_source_a_click_away(page, folder):
    choose_board(page, "numbers")
    page.click("#to-questions")
    page.fill("#words", "quokka")
    reply = page.locator(".reply")
    expect(reply.locator("h2, strong")).to_have_text(["Working", "clear"])
    expect(reply.locator("math")).to_have_count(4)
    expect(reply.locator("math[display=block] mfrac")).to_be_visible()
    expect(reply.locator("td")).to_have_text(["Fold", "|x|"])
    expect(reply.locator("img, script, em, a[href^=javascript]")).to_have_count(0)
    for text in ("costs $5 to $10", "<script>alert(1)</script>", "The very end."):
        expect(reply).to_contain_text(text)
    expect(page.locator(".answer h2").first).to_contain_text("<script>alert(1)</script>")

    assert reply.bounding_box()["height"] < 400
    reply.get_by_text("Show all").click()
    assert reply.bounding_box()["height"] > 2000
    reply.get_by_text("Source").click()
    expect(reply.locator(".source")).to_contain_text("It is **clear** that $a_1 * b_2 * c$")
    assert str(folder) not in (folder / "report.html").read_text(encoding="utf-8")


def test_the_score_and_the_judges_reasoning_come_before_the_answer(page):
    choose_board(page, "judged by")
    browse(page, RAG, question="Compare the results")
    expect(page.locator(".judge .body")).to_have_text("It names the right methods.")
    tops = [page.locator(part).bounding_box()["y"] for part in (".verdict", ".judge", ".given", ".trace")]
    assert tops == sorted(tops)
    expect(page.locator(".reasons")).to_contain_text("Scored judged_score 80")


def test_arrow_keys_move_through_the_list_and_past_its_first_hundred(page):
    choose_board(page, "numbers")
    page.click("#to-questions")
    listed, question = page.locator("#questions .excerpt"), page.locator(".question .body")
    expect(listed).to_have_count(100)
    listed.nth(98).click()
    for key, place in (("ArrowDown", 99), ("ArrowRight", 100), ("ArrowUp", 99), ("ArrowLeft", 98)):
        page.keyboard.press(key)
        expect(question).to_have_text(listed.nth(place).inner_text())
        expect(page.locator("#questions [aria-current]")).to_be_in_viewport()
    page.click("#more")
    expect(listed).to_have_count(120)


def test_at_390_pixels_the_chart_is_legible_and_tables_keep_their_names(browser, folder):
    with tab(browser, (folder / "report.html").as_uri(), viewport={"width": 390, "height": 800}) as page:
        choose_board(page, FULLEST)
        texts = page.locator(".chart:visible text:visible").all()
        assert len(texts) > 5 and min(text.bounding_box()["height"] for text in texts) >= 11
        for table in (".leaderboard:visible", ".heat:visible"):
            scrolled = page.locator(table).evaluate(
                "t => (t.parentElement.scrollLeft = 999, t.parentElement.scrollLeft)"
            )
            assert scrolled > 50 and page.locator(f"{table} tbody th").first.bounding_box()["x"] >= 0
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        browse(page, RAG, AGENT, EVICT)
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_stand_in_is_marked_in_the_chart_and_is_never_called_right(page):
    chart = page.locator(".chart:visible")
    expect(chart).not_to_contain_text("stand-in")
    page.locator("[aria-label='Score to plot']:visible").select_option("Summary")
    expect(chart.locator(".axis").first).to_contain_text("stand-in: word overlap, not the judged score")
    browse(page, RAG)
    page.select_option("#task", "summary")
    expect(page.locator("#questions .badge, .verdict .badge")).to_have_text([re.compile(r"^Overlap [\d.]+$")] * 2)


def test_the_chart_explains_each_cost_that_is_not_the_tables(page):
    captions, rows = page.locator(".chart:visible .system"), page.locator(".leaderboard:visible tr")
    # A call costs $0.011, and there are four reasoning questions and one summary.
    expect(rows.filter(has_text="for 3 rollouts").locator(".cost")).to_contain_text("$0.13")
    for name, remark in ((THRICE, "one of its 3 rollouts"), (RAG, "reasoning alone")):
        expect(captions.filter(has_text=name)).to_contain_text("25.0 for $0.0440")
        expect(captions.filter(has_text=name)).to_contain_text(f"That is for {remark}. The leaderboard gives its total")


def test_failed_capped_and_blind_runs_are_listed_and_can_be_read(either_page):
    page, runs = either_page, either_page.locator("#unranked tbody tr")
    expect(runs.locator(".state")).to_contain_text(["Stopped early", "Partly failed", "Blind"])
    expect(runs.filter(has_text=FLAKY)).to_contain_text("Cannot take")
    runs.filter(has_text=FLAKY).locator(".failures a").click()
    expect(page.locator("#questions li")).to_have_count(1)
    expect(page.locator(".reasons")).to_contain_text("Cannot take")

    page.select_option("#a", label=CAPPED)
    page.select_option("#outcome", "unanswered")
    expect(page.locator(".answer")).to_contain_text("This run has not answered this question.")
    expect(page.locator("#questions li").first).to_contain_text(re.compile("|".join(GOLD)))

    page.click("#to-leaderboard")
    runs.filter(has_text="Blind").locator("th a").click()
    page.fill("#words", "q119")
    expect(page.locator(".given .body")).to_have_text("119")
    expect(page.locator(".answer")).to_contain_text("Blind: this run is not on the leaderboard.")


def test_it_opens_on_a_judged_board_before_one_of_stand_ins_and_says_what_sets_the_others_apart(page):
    expect(page.locator("#about")).to_have_text("It cannot be ranked with the first board: it differs in its judge.")
    expect(page.locator(".leaderboard:visible tbody tr")).to_have_count(7)
    page.goto(page.url.partition("#")[0])
    expect(page.locator("#board :checked")).to_contain_text("judged by openai/j: 2 rows on induction, summary")
    expect(page.locator(".leaderboard:visible tbody tr")).to_have_count(2)


def test_samples_and_failed_runs_sort_last_have_no_heat_and_their_own_names(page):
    board = page.locator(".leaderboard:visible")
    rows = board.locator("tbody tr")

    def names():
        return rows.locator("th").evaluate_all("cells => cells.map((cell) => cell.dataset.value)")

    assert len(set(names())) == 7 and SAMPLED in names()
    for column, first in (("Reasoning", AGENT), ("Reasoning", THRICE), ("Cost", RAG)):
        board.get_by_role("button", name=column).click()
        assert names()[0] == first and set(names()[3:]) > {SAMPLED, FLAKY, CAPPED}
    # `search` costs nothing, but did other tasks.
    covered = ["for reasoning, summary only"] * 2 + ["for reasoning only", "for induction only"]
    assert rows.locator(".cost .extent").all_inner_texts()[:4] == covered
    heat = page.locator(".heat:visible tbody tr")
    expect(heat.filter(has=page.locator("td[style]"))).to_have_count(3)
    expect(heat.filter(has=page.locator(".caveat")).locator("td[style]")).to_have_count(0)


def test_bold_and_every_caveat_are_explained_in_words(page):
    section = page.locator("section:visible", has=page.locator(".leaderboard"))
    assert set(section.locator("td .caveat").all_inner_texts()) == {"stand-in", "sample", "incomplete"}
    for start in ("Bold, marked “top”: the best score", "Stand-in: ", "Sample: ", "Incomplete: "):
        expect(section.locator(".notes")).to_contain_text(start)
    assert not re.search(r"[~≈?!*^+†]", section.inner_text())
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.click("#theme")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    page.reload()
    expect(page.locator("body")).not_to_have_css("background-color", light)


def test_no_questions_leaves_out_all_that_could_reveal_them(browser, folder):
    whole, bare = ((folder / name).read_text(encoding="utf-8") for name in ("report.html", "bare.html"))
    ids = [
        name for path in folder.glob("results/runs/*/run.json") for name in json.loads(path.read_text())["questions"]
    ]
    for secret in (*GOLD, *ids, "Cannot take", 'id="blob-'):
        assert secret in whole and secret not in bare
    assert "HarborQA" not in bare and SIEVE not in bare
    with tab(browser, (folder / "bare.html").as_uri() + "#view=questions") as page:
        choose_board(page, FULLEST)
        expect(page.locator(".leaderboard:visible")).to_contain_text("agent")
        expect(page.locator("#unranked")).to_contain_text("Partly failed")
        expect(page.locator("nav:visible, a[href*=questions]")).to_have_count(0)
