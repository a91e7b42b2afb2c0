"""The checking page never loses a person's work, whatever is reloaded or applied meanwhile."""

import json
import random
from pathlib import Path

import pytest
from browsers import chromium, tab
from helpers import write_rows
from playwright.sync_api import expect

from paperscope.builder.output.built import read_built
from paperscope.builder.output.checking import write_page
from paperscope.builder.output.verdicts import applied_history, take_back

pytestmark = pytest.mark.slow
BUILT = Path("built")
QUESTION, ANSWER = "Which?", "1"
READ_ROWS = """storageIsReady.then(() => rows.map((row) =>
    [row.dataset.state, ...[...row.querySelectorAll("textarea, input")].map((box) => box.value.trim())]))"""
# The browser withholds its answer until `answer()`. Both reading the storage and listening to it open it.
WATCH_STORAGE = """
    window.uses = new Set();
    navigator.storage.persisted = () => new Promise((resolve) => { window.answer = resolve; });
    const [storage, listen] = [localStorage, addEventListener];
    Object.defineProperty(window, "localStorage", { get: () => uses.add("read") && storage });
    window.addEventListener = (type, listener) => {
        if (type === "storage") uses.add("listen");
        listen(type, listener);
    };
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


class Checker:
    """A person with the page open. Rows go by their place on it."""

    def __init__(self, page):
        self.page, self.rows, self.downloads = page, page.locator("article"), []
        self.keys = self.rows.evaluate_all("rows => rows.map((row) => row.dataset.key)")
        self.questions = [question for _, question, *_ in self.shown()]

    def press(self, at, name):
        self.rows.nth(at).get_by_role("button", name=name).dispatch_event("click")

    def type(self, at, box, text):
        self.rows.nth(at).locator(f"[name={box}]").fill(text)

    def shown(self):
        return self.page.evaluate(READ_ROWS)

    def reloaded(self):
        self.page.reload()
        return self.shown()

    def download(self):
        with self.page.expect_download() as download:
            self.page.locator("#download").dispatch_event("click")
        self.downloads.append(Path(f"verdicts ({len(self.downloads)}).jsonl"))
        download.value.save_as(self.downloads[-1])
        return self.downloads[-1]

    def in_dataset(self):
        rows = {one.key: one.row for one in read_built(BUILT)}
        return [
            [row.get("checked", "unchecked"), row["question"], row["answer"], row.get("note", "")]
            for row in map(rows.get, self.keys)
        ]


@pytest.fixture
def checker(browser):
    write_rows(BUILT / "corpus_1.jsonl", [{"id": "paper", "title": "A Paper"}])
    rows = [{"question": f"{QUESTION} {n}", "answer": ANSWER, "labels": "computed"} for n in range(3)]
    write_rows(BUILT / "reasoning_corpus_1.jsonl", rows)
    report = {"format": 1, "model": None, "seed": 0, "papers": 1, "sets": 1, "dropped": {}, "failed": 0}
    (BUILT / "build.json").write_text(json.dumps(report))
    with tab(browser, write_page(BUILT)[0].resolve().as_uri(), viewport={"width": 1000, "height": 400}) as page:
        yield Checker(page)


def apply(*paths):
    take_back(BUILT, paths)
    write_page(BUILT)


def apply_anothers(key, verdict, **more):
    apply(write_rows(Path("theirs.jsonl"), [{"key": key, "verdict": verdict} | more]))


def test_a_verdict_given_in_a_tab_that_stayed_open_outlasts_an_apply(checker):
    checker.press(0, "Accept")
    apply(checker.download())
    checker.type(0, "note", "Too easy.")
    checker.press(0, "Reject")
    checker.press(1, "Accept")
    apply_anothers(checker.keys[1], "reject", note="It's <b>wrong</b>.")
    first, second, _ = checker.reloaded()
    assert (first[0], first[3], second[0]) == ("rejected", "Too easy.", "accepted")
    expect(checker.rows.nth(1).locator(".others")).to_have_text("Applied before: rejected. Note: It's <b>wrong</b>.")


def test_typing_keeps_a_rejection_and_unfinished_work_outlasts_a_reload(checker):
    checker.type(0, "note", "Too easy.")
    checker.press(0, "Reject")
    checker.type(0, "answer", f"{ANSWER} ")
    checker.type(1, "note", "Ask later.")
    checker.type(2, "question", "Rewritten?")
    checker.type(2, "answer", "")
    assert checker.reloaded() == [
        ["rejected", checker.questions[0], ANSWER, "Too easy."],
        ["unchecked", checker.questions[1], ANSWER, "Ask later."],
        ["unfinished", "Rewritten?", "", ""],
    ]
    expect(checker.page.locator("#progress")).to_have_text(
        "1 of 3 checked: 0 accepted, 0 edited, 1 rejected. 1 unfinished"
    )


def test_a_double_click_or_a_held_key_judges_one_row_and_a_row_can_be_unchecked_again(checker):
    page = checker.page
    checker.rows.first.evaluate("row => row.scrollIntoView()")
    checker.rows.first.get_by_role("button", name="Accept").dblclick()
    assert [state for state, *_ in checker.shown()] == ["accepted", "unchecked", "unchecked"]
    for _ in range(3):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    apply(checker.download())
    assert [state for state, *_ in checker.reloaded()] == ["accepted", "accepted", "unchecked"]
    checker.press(0, "Set to unchecked")
    apply(checker.download())
    assert "checked" not in next(one.row for one in read_built(BUILT) if one.key == checker.keys[0])
    assert "2 rows are unchecked" in (BUILT / "README.md").read_text("utf-8")


def test_what_an_earlier_release_left_in_the_browser_still_opens(checker):
    stored = [
        {"verdict": "edited", "answer": "2", "note": "Misread.", "over": json.dumps(["", QUESTION, ANSWER, ""])},
        {"verdict": "accepted", "over": "[]"},
    ]
    for key, entry in zip(checker.keys, stored, strict=False):
        item = [f"paperscope-check-{key}", json.dumps({"key": key} | entry)]
        checker.page.evaluate("item => localStorage.setItem(...item)", item)
    expected = [["edited", checker.questions[0], "2", "Misread."], ["accepted", checker.questions[1], ANSWER, ""]]
    assert checker.reloaded()[:2] == expected
    apply(checker.download())
    assert checker.in_dataset()[:2] == checker.reloaded()[:2] == expected
    expect(checker.page.locator("#download")).to_be_disabled()


def test_verdicts_can_be_downloaded_when_the_browser_stores_nothing(checker):
    checker.page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('Full.'); }; }")
    checker.press(0, "Reject")
    expect(checker.page.locator("#unsaved")).to_be_visible()
    apply(checker.download())
    assert checker.in_dataset()[0][0] == "rejected"


def test_the_storage_is_not_opened_before_the_browser_has_answered(checker):
    checker.page.add_init_script(WATCH_STORAGE)
    checker.page.reload()
    assert checker.page.evaluate("[...uses]") == []
    assert checker.page.evaluate("answer(), storageIsReady.then(() => [...uses].sort())") == ["listen", "read"]


def test_a_verdict_given_in_another_tab_shows_at_once(checker):
    with checker.page.expect_popup() as opened:
        checker.page.evaluate("void open(location.href)")
    opened.value.wait_for_load_state()
    Checker(opened.value).press(0, "Reject")
    expect(checker.rows.first).to_have_attribute("data-state", "rejected")


def work_on_a_row(checker, chance, step):
    """One random act. The result is the row's place and what the page then shows of it, or None if it did nothing."""
    at, act = chance.randrange(3), chance.choice(["Accept", "Reject", "Set to unchecked", "question", "answer", "note"])
    before = checker.shown()[at]
    if act[0].isupper():
        if act == "Set to unchecked" and before[0] == "unchecked":
            return None
        checker.press(at, act)
        assert checker.shown()[at][1:] == before[1:]
        return at, checker.shown()[at]
    place = ["question", "answer", "note"].index(act) + 1
    text = chance.choice([f"Text {step}", f"Text {step}", "", f"{before[place]} "])
    checker.type(at, act, text)
    after = checker.shown()[at]
    assert after[1:] == [*before[1:place], text.strip(), *before[place + 1 :]]
    if before[0] == "rejected" or act == "note" or after[1:] == before[1:]:
        assert after[0] == before[0]
    return (at, after) if after != before else None


@pytest.mark.parametrize("seed", range(2))
def test_no_sequence_of_edits_reloads_and_applies_loses_a_verdict(checker, seed):
    chance = random.Random(seed)
    # By a row's place, its latest work that has not been applied; the same as of each download; and others' notes.
    unapplied, in_downloads, theirs = {}, {}, []
    for step in range(70):
        act = chance.choice(["work"] * 5 + ["reload", "reload", "download", "apply", "apply", "another"])
        if act == "work" and (done := work_on_a_row(checker, chance, step)):
            unapplied[done[0]] = step, done[1]
        elif act == "reload":
            for at, (shown, applied) in enumerate(zip(checker.reloaded(), checker.in_dataset(), strict=True)):
                if at in unapplied:
                    assert shown == unapplied[at][1]
                else:
                    assert as_applied(checker, at, shown) == applied
        elif act == "download" and (done := {at: one for at, one in unapplied.items() if one[1][0] != "unfinished"}):
            in_downloads[checker.download()] = done
        elif act == "apply" and in_downloads:
            path, before = chance.choice(list(in_downloads)), checker.in_dataset()
            apply(path)
            for at, (given_at, shown) in in_downloads[path].items():
                if unapplied.get(at) == (given_at, shown):
                    del unapplied[at]
                    is_anothers_kept = shown[0] == "unchecked" and checker.in_dataset()[at] == before[at]
                    assert checker.in_dataset()[at] == as_applied(checker, at, shown) or is_anothers_kept
                elif at not in unapplied:
                    assert checker.in_dataset()[at] == before[at], "an old download undid a later verdict"
        elif act == "another":
            theirs.append(f"Theirs {step}")
            apply_anothers(chance.choice(checker.keys), chance.choice(["accept", "reject"]), note=theirs[-1])
    assert theirs and in_downloads
    assert set(theirs) <= {verdict.note for verdicts in applied_history(BUILT).values() for verdict in verdicts}


def as_applied(checker, at, shown):
    """The dataset takes edits only with the verdict "edited"."""
    return shown if shown[0] == "edited" else [shown[0], checker.questions[at], ANSWER, shown[3]]
