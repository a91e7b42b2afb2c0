"""The checks that a draft must pass to become a row. Each raises `Dropped`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal

from rapidfuzz import fuzz, process

from paperscope.builder.drafts import Draft, Dropped
from paperscope.builder.mentions import name_key
from paperscope.builder.reading import PaperContent
from paperscope.data.catalog import title_words
from paperscope.errors import PaperScopeError
from paperscope.records import Element, Paper
from paperscope.tools.calculator import calculate

GATES = {
    "no material": "The set's papers lack the tables, figures, formulas or algorithms that the subtask needs",
    "failed generation": "Two replies in a row were malformed, cut short, empty or a refusal",
    "quoted value": "A value is not in the element or the papers that the row cites",
    "one paper": "The evidence comes from fewer than two papers",
    "arithmetic": "The answer does not follow from the quoted values",
    "title leak": "The question gives a cited paper's title or name",
    "answer leak": "The question gives the answer",
    "near-duplicate": "An earlier row asks nearly the same",
    "closed-book": "The model answered with no paper",
    "single paper": "The model answered from one of the papers",
}
_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:[eE][-+]?\d{1,3}(?!\d))?"
_NUMBER = re.compile(rf"(?:(?<![\w)%])-)?(?<![\d.]){_DIGITS}")
_QUANTITY = re.compile(rf"[~≈$+]?\s*(-?{_DIGITS})(?:\s*[%×x])?\.?")
_WHOLE = re.compile(r"(?:nearest|to an?|as an?) (?:whole|integer)|\b(?:no|zero|0) decimal", re.IGNORECASE)
_CONSTANTS = frozenset(map(Decimal, (0, 1, 2, 3, 4, 5, 100)))
_TITLE_NGRAM, _ANSWER_NGRAM = 6, 8
_DUPLICATE_SCORE = 92


def check(draft: Draft, contents: Mapping[str, PaperContent]) -> None:
    """The gates that need no model and no other row."""
    check_gold(draft, contents)
    if draft.task == "reasoning" and len({quote.paper for quote in draft.quotes}) < 2:
        raise Dropped("one paper", f"all values are from {draft.quotes[0].paper}")
    for paper in draft.papers:
        if leaked := title_leak(draft.question, paper):
            raise Dropped("title leak", leaked)
    if draft.answer and _gives_answer(draft):
        raise Dropped("answer leak", draft.answer[:100])


def check_gold(draft: Draft, contents: Mapping[str, PaperContent]) -> None:
    if draft.task == "reasoning":
        for _, element, value in draft.quotes:
            if not _occurs(value, _full_text(element)):
                raise Dropped("quoted value", f"{value!r} is not in {element.label or f'page {element.page}'}")
        _recompute(draft)
    elif draft.answer:
        knowledge = json.dumps(draft.extra.get("extracted_solutions", ""), ensure_ascii=False)
        known = _magnitudes(f"{paper.title} {contents[paper.id].text}" for paper in draft.papers)
        # A problem may state its own numbers. So may the question of a repaired row, which has no subtask.
        if draft.task == "solution" or not draft.subtask:
            known |= _magnitudes([draft.question])
        for number in sorted(_magnitudes([draft.answer, knowledge]) - known):
            if number > 10 or number != int(number):  # small whole numbers may be counts, as in "3 papers"
                raise Dropped("quoted value", f"{number} is in none of the papers")


class Deduplicator:
    """Drops duplicate rows. A set's three summaries are meant to be alike, so each subtask is compared apart."""

    def __init__(self) -> None:
        self._questions: dict[str, list[str]] = defaultdict(list)
        self._exact: set[object] = set()

    def admit(self, draft: Draft) -> None:
        earlier = self._questions[draft.subtask if draft.task == "summary" else draft.task]
        words = " ".join(sorted(name_key(draft.question).split()))
        keys: set[object] = {(draft.task, words)}
        if draft.quotes:
            keys.add((name_key(draft.answer), frozenset((q.paper, q.element.label, q.value) for q in draft.quotes)))
        # Computed rows share their wording by design, and differ in their cells.
        compared = [] if draft.labels == "computed" else earlier
        if keys & self._exact or process.extractOne(words, compared, scorer=fuzz.ratio, score_cutoff=_DUPLICATE_SCORE):
            raise Dropped("near-duplicate", "an earlier row asks the same")
        earlier.append(words)
        self._exact |= keys


def title_leak(text: str, paper: Paper) -> str | None:
    """The whole title, six consecutive words of it, or the name before its colon."""
    words, title = title_words(text), title_words(paper.title)
    length = min(len(title), _TITLE_NGRAM)
    if length and (shared := _ngrams(title, length) & _ngrams(words, length)):
        return " ".join(min(shared))
    name, colon, _ = paper.title.partition(":")
    parts = re.findall(r"[^\W_]+", name)
    # A name like Fold is also an ordinary word, so its case must match.
    flags = re.NOFLAG if name.istitle() and len(parts) == 1 else re.IGNORECASE
    found = colon and parts and re.search(rf"(?<![^\W_]){'[-_ ]?'.join(parts)}(?![^\W_])", text, flags)
    return found[0] if found else None


def numbers(text: str) -> list[Decimal]:
    return [Decimal(found.replace(",", "")) for found in _NUMBER.findall(text.replace("−", "-"))]


def _magnitudes(texts: Iterable[str]) -> set[Decimal]:
    return {number.copy_abs() for text in texts for number in numbers(text)}


def _full_text(element: Element) -> str:
    return " | ".join([element.text, *(cell for row in element.rows or () for cell in row)])


def _quantity(text: str) -> Decimal | None:
    found = _QUANTITY.fullmatch(text.strip().replace("−", "-"))
    return Decimal(found[1].replace(",", "")) if found else None


def _occurs(value: str, text: str) -> bool:
    """A word beside a number must be printed with it, since 7M is not 7B."""
    if not set(numbers(value)) <= set(numbers(text)):
        return False
    return _quantity(value) is not None or (bool(name_key(value)) and f" {name_key(value)} " in f" {name_key(text)} ")


def _parts(answer: str) -> list[str]:
    return [part.strip() for part in answer.split(";") if part.strip()]


def _arithmetic(calculation: str) -> str:
    """`gap = |71.3% - 68.1%| = 3.2` becomes `abs(71.3 - 68.1)`."""
    expression = re.sub(r"^\s*[^\W\d][\w ]*=", "", calculation).partition("=")[0]
    return re.sub(r"\|([^|]+)\|", r"abs(\1)", re.sub(r"(?<=\d)%(?!\s*[\d(])", "", expression))


def _recompute(draft: Draft) -> None:
    """Each number of the answer must be quoted or calculated, and each name be in the evidence or the question."""
    quoted = [number for quote in draft.quotes for number in numbers(quote.value)]
    given = _magnitudes([draft.question, *(quote.value for quote in draft.quotes)])
    results: list[Decimal] = []
    for expression in map(_arithmetic, draft.calculations):
        operands = _magnitudes([re.sub(r"[^\W\d]\w+\(", "(", expression.replace(",", ", "))])
        if unquoted := operands - given - _CONSTANTS:
            raise Dropped("arithmetic", f"{min(unquoted)} in {expression!r} is not a quoted value")
        if not operands & given:
            raise Dropped("arithmetic", f"{expression!r} uses no quoted value")
        try:
            results.append(Decimal(calculate(expression)))
        except PaperScopeError:
            raise Dropped("arithmetic", f"{expression!r} cannot be worked out") from None
        given.add(results[-1].copy_abs())
    stated = [quantity for part in _parts(draft.answer) if (quantity := _quantity(part)) is not None]
    rounds = bool(_WHOLE.search(draft.question))
    for number in stated:
        if number not in quoted and not any(_agrees(number, result, rounds) for result in results):
            raise Dropped("arithmetic", f"{number} is neither quoted nor the result of a calculation")
    if stated and results and not any(_agrees(number, results[-1], rounds) for number in stated):
        raise Dropped("arithmetic", f"the calculation gives {results[-1]}")
    evidence = " | ".join(["yes | no", draft.question, *(_full_text(quote.element) for quote in draft.quotes)])
    for part in _parts(draft.answer):
        if _quantity(part) is None and not _occurs(part, evidence):
            raise Dropped("quoted value", f"the answer {part!r} is not in the evidence")


def _agrees(stated: Decimal, result: Decimal, rounds: bool) -> bool:
    last_place = int(stated.as_tuple().exponent)
    tolerance = Decimal(5).scaleb(last_place - 1) if last_place < 0 or rounds else 0
    return abs(stated - result) <= tolerance


def _gives_answer(draft: Draft) -> bool:
    if draft.task == "reasoning":
        return all(_occurs(part, draft.question) for part in _parts(draft.answer))
    ngrams = _ngrams(name_key(draft.answer).split(), _ANSWER_NGRAM)
    return len(ngrams & _ngrams(name_key(draft.question).split(), _ANSWER_NGRAM)) > 0.3 * len(ngrams)


def _ngrams(words: list[str], length: int) -> set[tuple[str, ...]]:
    return {tuple(words[at : at + length]) for at in range(len(words) - length + 1)}
