import pytest
from hypothesis import given
from hypothesis import strategies as st

from paperscope.scoring.extract import final_answer
from paperscope.scoring.match import exact_match


@pytest.mark.parametrize(
    ("gold", "answer"),
    [
        ("55.8; Adam", "55.80, ADAM"),
        ("Llama-2; 5", "llama 2; 5"),
        ("A", "a."),
        ("A", "(A)"),
        ("4824840", "4,824,840"),
        ("372; 4824840", "372, 4,824,840"),
        ("28; 110", "28,110"),
        ("15; 6", "15 and 6"),
        ("0.5", ".5"),
        ("-0.7", "−0.70"),
        ("1.4", "+1.4"),
        ("34.1", "34.1%"),
        ("34.1", r"$34.1\%$"),
        ("0.0001", "1e-4"),
        ("0.0003", r"$3 \times 10^{-4}$"),
        ("100", "10²"),
        ("3B; 21.7", "**3b**; 21.70"),
        ("Schrödinger", "schrodinger"),
        ("RTE; 7.54", "RTE (7.54)"),
        ("2x", "2×"),
        ("1/2", r"\dfrac{1}{2}"),
        ("(a+b)/2", r"$\frac{a+b}{2}$"),
        ("RTE; 7.54", r"\texttt{RTE}; $\boxed{7.54}$"),
        ("-0.7", "− 0.7"),
        ("131072", r"131\,072"),
        ("✓", "✓"),
    ],
)
def test_the_same_answer_in_another_spelling_matches(gold, answer):
    assert exact_match(answer, gold)


@pytest.mark.parametrize(
    ("gold", "answer"),
    [
        ("A", ""),
        ("A", "the"),
        ("and", ""),
        ("?", ""),
        ("Adam", "dm"),
        ("Adam", "AdamW"),
        ("55.8; Adam", "-55.8; Adam"),
        ("55.8; Adam", "558; Adam"),
        ("55.8; Adam", "55.8"),
        ("Llama-2; 5", "5; Llama-2"),
        ("3; 5", "3; -5"),
        ("3; 5", "3.5"),
        ("5", "5 or 6"),
        ("100", "1"),
        ("102", "10²"),
        ("5", ">5"),
        ("C", "C++"),
        ("x", "-x"),
        ("12", r"\dfrac{1}{2}"),
        ("0.7", "− 0.7"),
        ("(a+b)/2", "-(a+b)/2"),
        ("1; 24", "1,024"),
        ("a = b", "a ≠ b"),
        ("(a+b)*c", "a+b*c"),
        ("12345678901234567890123456789012", "12345678901234567890123456789013"),
        ("✓", "✗"),
    ],
)
def test_another_answer_does_not_match(gold, answer):
    assert not exact_match(answer, gold)


@given(st.text(min_size=1).filter(str.strip))
def test_any_gold_matches_itself_and_not_an_empty_answer(gold):
    assert exact_match(gold, gold)
    assert not exact_match("", gold)


@pytest.mark.parametrize(
    ("reply", "text", "rule"),
    [
        ("maybe <answer>3</answer></think><answer>5</answer>", "5", "answer tag"),
        ("<think><answer>3</answer></think> 5", "5", "whole reply"),
        ("<answer>5</answer><think>or <answer>3</answer></think>", "5", "answer tag"),
        ("<think>it may be <answer>3</answer> or", "", "whole reply"),
        ("<answer>3</answer> no: <ANSWER> 5 </ANSWER>", "5", "answer tag"),
        ("I will use <answer> tags. <answer>5</answer>", "5", "answer tag"),
        ("<answer>5</answer> as <answer>…</answer> asks", "5", "answer tag"),
        ("<answer>5</answer> is in <answer></answer> tags", "5", "answer tag"),
        ("So <answer>5; Adam", "5; Adam", "unclosed answer tag"),
        (r"So \boxed{\frac{1}{2}}.", r"\frac{1}{2}", "boxed"),
        ("Some work.\n**Final answer:** 5", "5", "answer line"),
        ("Hence the answer is 5.", "5.", "answer line"),
        ("5", "5", "whole reply"),
    ],
)
def test_the_final_answer_is_found_and_its_rule_named(reply, text, rule):
    assert final_answer(reply, "short") == (text, rule)


def test_a_long_answer_is_not_cut_at_the_word_answer():
    reply = "Three papers differ.\nAnswer: they trade speed for memory.\nMore follows."
    assert final_answer(reply, "long").text == reply


@pytest.mark.parametrize(
    "summary",
    [
        "One paper reasons inside <think> before acting. Another does not.",
        "One stops at </think> and then acts. Another does not.",
        "One puts results in <answer> tags, or between <answer> and </answer>. Another uses `</answer>`.",
        "The format is:\n<think>steps</think>\nAnother differs.",
    ],
)
def test_an_answer_may_speak_of_the_tags(summary):
    assert final_answer(f"<think>Plan.</think>\n<answer>{summary}</answer>", "long") == (summary, "answer tag")
