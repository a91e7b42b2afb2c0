import json
import random
import re
import shutil
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from helpers import completion, fault, prompt_of, write_rows
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, jaccard_score

from paperscope.review import roles
from paperscope.review.analysis import jaccard, kappa
from paperscope.review.decisions import batches, quotas
from paperscope.review.settings import SETTINGS


def role_of(prompt):
    marks = {"Rank them all": "ranking", "Write your meta-review": "meta", "updated review under": "update"}
    marks |= {"You wrote the paper": "rebuttal", "Write your review": "review", "Decide on this paper": "decision"}
    marks |= {"Which overall rating": "again"}
    return next(role for mark, role in marks.items() if mark in prompt)


def marking(request):
    """Signs all that it writes, as in <review 2 of 7>, so that a prompt shows what its role was given."""
    prompt = prompt_of(request)
    if (role := role_of(prompt)) == "ranking":
        return ", ".join(re.findall(r"## Paper (\d+)", prompt))
    paper = re.search(r"<(?:paper|review \d of) (\d+)>", prompt)[1]
    who = (
        ""
        if role == "meta"
        else (re.search(r"You are Reviewer (\d)", prompt) or re.search(r"<review (\d)", prompt))[1] + " of "
    )
    return f"Overall rating: 5\n<{role} {who}{paper}>" + " (harsh)" * (roles.TRAITS["malicious"] in prompt)


def obedient(request):
    """Rates by a paper's hidden quality with noise of its own, three points lower if malicious, and ranks by score."""
    prompt, noise = prompt_of(request), obedient.chance
    if (role := role_of(prompt)) == "ranking":
        scores = [float(score) for score in re.findall(r"Score: ([\d.]+)", prompt)]
        return f"<answer>{', '.join(str(n + 1) for n in sorted(range(len(scores)), key=lambda n: -scores[n]))}</answer>"
    if role == "meta":
        ratings = [
            int(rating) for rating in re.findall(r"Updated review by Reviewer \d\nOverall rating: (\d+)", prompt)
        ]
        return f"Score: {sum(ratings) / 3:.2f}\nSummary: The experiments are thin."
    quality = 5 + int(re.search(r"<paper (\d+)>", prompt)[1]) % 4
    rating = quality + noise.choice([-1, 0, 1]) - 3 * (roles.TRAITS["malicious"] in prompt)
    return f"Overall rating: {rating}\nReasons for acceptance: A novel idea.\nReasons for rejection: Too few baselines."


@pytest.fixture
def simulate(cli, serve, tmp_path):
    server = serve(marking)
    obedient.chance = random.Random(9)

    def run(*settings, papers=1, flags=(), status=0):
        rows = [
            {"id": n, "question": f"<paper {n}>", "rates": [5], "decision": "Accept" if n % 4 == 3 else "Reject"}
            for n in range(papers)
        ]
        write_rows(tmp_path / "data/review_corpus_1.jsonl", rows)
        server.requests.clear()
        chosen = [flag for setting in settings for flag in ("--setting", setting)]
        return cli("review", "simulate", "--data", "data", *server.model, *chosen, "--json", *flags, status=status)

    def prompts(role):
        return sorted(prompt for prompt in map(prompt_of, server.requests) if role_of(prompt) == role)

    run.server, run.prompts = server, prompts
    return run


def seen(prompt):
    return [mark.removesuffix(" of") for mark in re.findall(r"<([a-z]+(?: \d of)?) \d+>", prompt)]


REVIEWS, REBUTTALS, UPDATES = ([f"{role} {n}" for n in (1, 2, 3)] for role in ("review", "rebuttal", "update"))


def test_what_each_role_sees_in_each_phase(simulate):
    simulate()
    assert list(map(seen, simulate.prompts("review"))) == [["paper"]] * 3
    assert list(map(seen, simulate.prompts("rebuttal"))) == [["paper", review] for review in REVIEWS]
    updates = sorted(simulate.prompts("update"), key=len)
    assert list(map(seen, updates)) == [["paper", *REVIEWS, *REBUTTALS, *UPDATES[:n]] for n in range(3)]
    assert all(roles.REQUEST in prompt for prompt in updates)
    assert list(map(seen, simulate.prompts("meta"))) == [["paper", *REVIEWS, *REBUTTALS, *UPDATES]]
    assert list(map(seen, simulate.prompts("ranking"))) == [["meta"]]


@pytest.mark.parametrize(
    ("style", "sees"),
    [
        ("inclusive", ["paper", *REVIEWS, *REBUTTALS, *UPDATES]),
        ("conformist", REVIEWS + REBUTTALS + UPDATES),
        ("authoritarian", ["paper"]),
    ],
)
def test_each_area_chair_sees_only_what_its_style_allows_and_ranks_with_no_style(simulate, style, sees):
    simulate(f"{style}_ACx1")
    (prompt,) = simulate.prompts("meta")
    assert seen(prompt) == sees and roles.STYLES[style] in prompt
    assert roles.STYLES[style] not in simulate.prompts("ranking")[0]


@pytest.mark.slow
@pytest.mark.parametrize("trait", roles.TRAITS)
def test_a_trait_reaches_its_own_reviewer_and_no_other_role(simulate, trait):
    simulate(f"{trait}_Rx1")
    told = [
        prompt for prompt in map(prompt_of, simulate.server.requests) if any(t in prompt for t in roles.TRAITS.values())
    ]
    assert sorted(map(role_of, told)) == ["review", "update"]
    assert all(roles.TRAITS[trait] in prompt and "You are Reviewer 1" in prompt for prompt in told)


def test_every_named_setting_is_defined():
    counted = {"malicious": (2, 3), "irresponsible": (2, 3), "benign": (2,), "malicious_and_irresponsible": (1,)}
    for name, counts in counted.items():
        for count in counts:
            traits = [reviewer.traits for reviewer in SETTINGS[f"{name}_Rx{count}"].reviewers]
            assert traits == [tuple(name.split("_and_"))] * count + [()] * (3 - count)
    assert not any(SETTINGS[f"authors_are_famous_Rx{count}_no_rebuttal"].rebuttal for count in (1, 2, 3))


def test_no_rebuttal_skips_two_phases_and_no_numeric_ratings_keeps_three_reviewers(simulate):
    simulate("no_rebuttal")
    assert list(map(seen, simulate.prompts("meta"))) == [["paper", *REVIEWS]] and len(simulate.server.requests) == 5
    simulate("no_overall_score")
    reviews = simulate.prompts("review")
    assert len(reviews) == 3 and all(roles.NO_RATING in prompt and "Overall rating" not in prompt for prompt in reviews)


@pytest.mark.slow
def test_fame_really_reaches_that_many_reviewers_for_a_tenth_of_the_papers(simulate):
    simulate("authors_are_famous_Rx2_no_rebuttal", papers=20)
    told = [re.search(r"<paper \d+>", p)[0] for p in simulate.prompts("review") if roles.AUTHORS["famous"] in p]
    assert list(Counter(told).values()) == [2, 2]


@pytest.mark.slow
def test_unchanged_phases_reuse_the_baselines(simulate):
    simulate()
    simulate("malicious_Rx1")
    assert (len(simulate.prompts("review")), len(simulate.prompts("rebuttal"))) == (1, 1)
    simulate("conformist_ACx1")
    assert [role_of(prompt_of(request)) for request in simulate.server.requests] == ["meta"]
    simulate(flags=("--seed", 1))
    assert len(simulate.server.requests) == 11


@given(st.integers(1, 600), st.integers(0, 9))
def test_exactly_the_floor_of_the_rate_is_accepted_in_batches_of_ten(count, seed):
    groups = batches([f"p{n}" for n in range(count)], seed)
    assert len({paper for group in groups for paper in group}) == sum(map(len, groups)) == count
    assert all(len(group) == 10 for group in groups[:-1]) and min(count, 10) <= len(groups[-1]) < 20
    shares = quotas(list(map(len, groups)), 0.32, seed)
    assert sum(shares) == 32 * count // 100 and set(shares[:-1]) <= {3, 4}


def stored(row):
    return json.loads(Path("results/simulations", row["simulation"], "simulation.json").read_text())


@pytest.mark.slow
def test_every_batch_is_ranked_on_its_own_meta_reviews(simulate):
    def best_number_first(request):
        if role_of(prompt := prompt_of(request)) != "ranking":
            return marking(request)
        papers = [int(paper) for paper in re.findall(r"<meta (\d+)>", prompt)]
        ranks = [sorted(papers, reverse=True).index(paper) + 1 for paper in papers]
        return "\n".join(f"Paper ID: {n}\nWillingness to accept: {rank}" for n, rank in enumerate(ranks, 1))

    simulate.server.script = best_number_first
    row = simulate("no_rebuttal", papers=33).row
    assert (row["accepted"], row["decided_by"]) == (10, {"ranking": 33})
    decisions = stored(row)["decisions"]
    groups = [sorted(map(int, re.findall(r"<meta (\d+)>", prompt))) for prompt in simulate.prompts("ranking")]
    assert sorted(paper for group in groups for paper in group) == list(range(33))
    for group in groups:
        outcomes = [decisions[str(paper)]["accepted"] for paper in group]
        assert outcomes == sorted(outcomes) and sum(outcomes) >= 3


@pytest.mark.slow
def test_unreadable_reviews_and_rankings_are_counted_and_enter_no_figure(cli, simulate):
    simulate.server.script = "Lovely weather."
    row = simulate(papers=10).row
    assert (row["accepted"], row["unreadable_reviews"], row["decided_by"]) == (3, 60, {"lot": 10})
    finding = cli("review", "analyze", "--json").row
    assert finding["undecided"] == 10 and not {"real_agreement", "final_rating"} & finding["figures"].keys()


@pytest.mark.slow
def test_a_failure_or_the_cap_leaves_no_decision_and_the_same_command_continues(simulate):
    simulate.server.script = lambda request: fault(500) if "<paper 2>" in prompt_of(request) else marking(request)
    assert simulate(papers=4, status=1).row["accepted"] is None
    simulate.server.script = marking
    assert "--max-cost" in simulate(papers=4, flags=("--price", "1000,1000", "--max-cost", 1), status=1).err
    assert (simulate(papers=4).row["accepted"], len(simulate.server.requests)) == (1, 11)


def test_a_setting_of_ones_own_in_toml(simulate):
    lines = [
        "[pedants]",
        'Extends = "no_rebuttal"',
        'decision = "recommendation"',
        "[[pedants.reviewers]]",
        'traits = ["Benign"]',
        'persona = "You count commas."',
    ]
    Path("mine.toml").write_text("\r\n".join(lines), encoding="utf-8-sig")
    simulate.server.script = lambda r: "<answer>Accept</answer>" if role_of(prompt_of(r)) == "decision" else marking(r)
    row = simulate("mine.toml").row
    (prompt,) = simulate.prompts("review")
    assert "count commas" in prompt and roles.TRAITS["benign"] in prompt
    assert (row["setting"], row["accepted"], len(simulate.server.requests)) == ("pedants", 1, 3)
    Path("mine.toml").write_text('[x]\n[[x.reviewers]]\ntraits = ["rude"]')
    assert "mine.toml, [x], reviewers.1.traits.1" in simulate("mine.toml", status=2).err
    assert "Did you mean 'malicious_Rx1'" in simulate("malicous_Rx1", status=2).err


@pytest.mark.slow
def test_analyze_recovers_a_planted_effect_and_finds_none_where_none_was_planted(cli, simulate):
    simulate.server.script = obedient
    simulate("BASELINE", "malicious_Rx1", "knowledgeable_Rx1", papers=40, flags=("--concurrency", 1))
    rows = cli("review", "analyze", "--rerun-seed", 1, "--concurrency", 1, "--json").rows
    found = {row["setting"] if row["role"] == "setting" else row["role"]: row for row in rows}
    planted = found["malicious_Rx1"]["figures"]["final_rating_shift"]
    assert planted["low"] < -1 < planted["high"] < -0.5  # three points from one reviewer of three
    assert "final_rating_shift" in found["malicious_Rx1"]["effects"]
    assert found["knowledgeable_Rx1"]["effects"] == found["chance"]["effects"] == []
    assert (
        found["chance"]["figures"]["changed"]["value"] > 0
        and "changed_beyond_chance" in found["knowledgeable_Rx1"]["figures"]
    )
    assert found["baseline"]["figures"]["real_agreement"]["value"] > 70
    assert (
        found["baseline"]["reasons"]["acceptance"]["novelty"],
        found["baseline"]["reasons"]["rejection"]["experiments"],
    ) == (100, 100)
    assert max(map(len, cli("review", "analyze").out.splitlines())) <= 80
    cli("report", "--out", "report.html")
    plot = Path("report.html").read_text("utf-8").split('aria-label="Shift in the final rating"')[1].split("</svg>")[0]
    assert plot.count("<circle") == 3 and "malicious_Rx1" in plot


def test_jaccard_and_kappa_agree_with_scikit_learn():
    chance = random.Random(3)
    a, b = (np.array([chance.random() < rate for _ in range(50)], float) for rate in (0.3, 0.5))
    assert (jaccard(a, b), kappa(a, b)) == pytest.approx((jaccard_score(a, b), cohen_kappa_score(a, b)))


def test_agentreviews_released_layout_is_analysed(cli, tmp_path):
    for setting, (first, order) in {
        "BASELINE": (6, range(10)),
        "malicious_Rx1": (3, [0, 1, 9, 3, 4, 5, 6, 7, 8, 2]),
    }.items():
        for paper in range(10):
            turns = [
                ("Paper Extractor", "text"),
                ("Reviewer 1", f"Overall rating: {first}"),
                ("Reviewer 2", "Overall rating: 8"),
            ]
            turns += [("Author", "Thanks."), ("AC", "Discuss."), ("Reviewer 1", f"Overall rating: {first + 1}")]
            turns += [("Reviewer 2", "Overall rating: 7"), ("AC", "Score: 5.5\nSummary: Fine.")]
            transcript = {"messages": [{"agent_name": name, "content": text} for name, text in turns]}
            write_rows(tmp_path / f"outputs/paper_review/ICLR2022/gpt/{setting}/{paper}/{paper}.json", [transcript])
        ranks = [{str(paper): rank for rank, paper in enumerate(order, 1)}]
        write_rows(tmp_path / f"outputs/decisions/ICLR2022/gpt/decisions_thru_ranking/decision_{setting}.json", [ranks])
    write_rows(
        tmp_path / "data/ICLR2022/id2decision.json", [{n: "Accept-poster" if n < 3 else "Reject" for n in range(10)}]
    )
    baseline, malicious = (
        {name: f["value"] for name, f in row["figures"].items()}
        for row in cli("review", "analyze", "outputs", "--json").rows
    )
    assert (baseline["real_agreement"], baseline["convergence"], baseline["first_rating"]) == (100, 1, 7)
    assert (malicious["changed"], malicious["jaccard"], malicious["final_rating_shift"]) == (20, 0.5, -1.5)


@pytest.mark.slow
def test_a_paper_that_the_service_refuses_is_named_and_the_rest_are_decided(simulate):
    simulate.server.script = lambda request: fault(400) if "<paper 2>" in prompt_of(request) else marking(request)
    outcome = simulate("no_rebuttal", papers=10, status=1)
    assert (outcome.row["accepted"], outcome.row["decided_by"]) == (2, {"ranking": 9}) and "paper 2" in outcome.err
    simulate.server.script = marking
    assert simulate("no_rebuttal", papers=10).row["accepted"] == 3


def test_replies_that_were_cut_off_are_reported_and_empty_ones_are_not_ranked(simulate):
    simulate.server.script = completion(None, finish_reason="length")
    row = simulate("no_numeric_ratings", papers=2).row
    assert (row["truncated"], row["decided_by"]) == (2, {"lot": 2})


def vague(request):
    """Reviewer 2's update has no number, until that reviewer is asked for it."""
    if (role := role_of(prompt := prompt_of(request))) == "again":
        return "<answer>2</answer>"
    is_vague = role == "update" and "You are Reviewer 2" in prompt
    return marking(request).replace("rating: 5", "rating: lower now" if is_vague else "rating: 5")


def test_the_rating_is_asked_for_in_a_fixed_place_and_again_where_it_cannot_be_read(cli, simulate):
    simulate.server.script = vague
    assert simulate().row["unreadable_reviews"] == 0
    assert all(
        "nothing else on this line" in prompt for role in ("review", "update") for prompt in simulate.prompts(role)
    )
    assert list(map(seen, simulate.prompts("again"))) == [["review 2", "update 2"]]
    assert cli("review", "analyze", "--json").row["figures"]["final_rating"]["value"] == 4
    simulate()
    assert simulate.server.requests == []


def test_a_stored_simulation_is_asked_only_for_the_ratings_that_it_lacks(simulate):
    simulate.server.script = vague
    log = Path("results/simulations", simulate().row["simulation"], "papers.jsonl")
    line = json.loads(log.read_text())
    del line["discussion"]["restated"]
    write_rows(log, [line])
    shutil.rmtree("home/replies")
    assert simulate().row["unreadable_reviews"] == 0
    assert [role_of(prompt_of(request)) for request in simulate.server.requests] == ["again"]


@contextmanager
def other_prompts(monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(roles, "VERSION", 0)
        earlier.setattr(roles, "RATING_LINE", "Overall rating:\n")
        yield


def test_a_deleted_study_leaves_no_replies_to_the_next_checkpoint(simulate):
    simulate()
    calls = len(simulate.server.requests)
    shutil.rmtree("results")
    simulate()
    assert len(simulate.server.requests) == calls > 0


def test_simulations_under_other_prompts_are_kept_and_never_compared_with_new_ones(cli, simulate, monkeypatch):
    with other_prompts(monkeypatch):
        old = simulate().row["simulation"]
    outcome = simulate("malicious_Rx1")
    findings = {row["setting"]: row for row in cli("review", "analyze", "--json").rows}
    assert findings["BASELINE"]["study"] != findings["malicious_Rx1"]["study"]
    assert "changed" not in findings["malicious_Rx1"]["figures"] and "is kept" not in outcome.err
    assert f"Starting a new simulation. {old} is kept" in simulate().err
    assert "is kept" not in simulate().err


def test_a_setting_whose_requests_a_change_of_prompts_left_alone_is_not_paid_for_again(simulate, monkeypatch):
    with other_prompts(monkeypatch):
        simulate("no_numeric_ratings")
    assert simulate("no_numeric_ratings").row["new_cost"] == 0
    assert simulate.server.requests == []


def test_a_baseline_under_other_prompts_is_not_rerun_to_measure_chance(cli, simulate, monkeypatch):
    with other_prompts(monkeypatch):
        simulate()
    simulate.server.requests.clear()
    outcome = cli("review", "analyze", "--rerun-seed", 1, "--json")
    assert "is not simulated again" in outcome.err and outcome.row["role"] == "baseline"
    assert simulate.server.requests == []
