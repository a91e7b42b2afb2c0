"""Your own questions, from a spreadsheet or JSON: short answers, numbers, lists, choices and long answers."""

import re
from collections.abc import Mapping
from itertools import chain
from string import ascii_uppercase
from typing import Any
from unicodedata import normalize

from paperscope import (
    Answer,
    Example,
    Gold,
    Grader,
    Question,
    Task,
    as_list,
    as_text,
    chosen_options,
    exact_match,
    list_match,
    near_miss,
    number_match,
    without_remark,
)

INSTRUCTIONS = """Work the answer out, then end with it inside <answer></answer> tags. Where the question has lettered \
choices, put only the letter there. Where it asks for a value, a name or a list, put only that, with semicolons \
between the items. Where it asks for an explanation, put all of it there, in sentences."""

Row = Mapping[str, Any]
_RIGHT = "(gold|correct|right|expected|reference|true|ideal|final|short)"
_PAPER = "(source|file|pdf|paper|doc|document)"
_NUMBERED_ANSWERS = [f"answer_{n}" for n in range(1, 11)]
_CHOICES = [f"choice_{letter}" for letter in "abcdefghij"]
_OF_CHOICES = frozenset(("choices", *_CHOICES))
_OF_MORE_GOLDS = frozenset(("answers", "alternatives", *_NUMBERED_ANSWERS))
COLUMNS = {
    "id": ("(question|q)_?(id|no|number)", "uid"),
    "question": ("q|questions|query|prompt|question_?text|input|user_input",),
    "answer": (
        f"{_RIGHT}_?(answer|output|response|option|choice)",
        "gold|ideal|correct|expected|target|ground_?truth",
        "answer_(text|key)",
    ),
    "answers": (f"{_RIGHT}_?answers|golds|ground_?truths",),
    "alternatives": ("(answer_)?aliases|(alt|alternative|alternate|other|accepted|acceptable)_?answers?",),
    "answer_type": ("answer_?(type|format|kind)|format",),
    "tolerance": ("tol|margin",),
    "tolerance_percent": (),
    "choices": ("(answer_)?(options|choices)",),
    "sources": (f"({_PAPER}_?){{1,2}}(_?(name|id|path|title))?s?", "dois?|answer_docs"),
    "pages": ("((evidence|source|gold)_?)?page(_?(number|no))?s?",),
    "evidence": (),
    "scope": (),
    "category": ("categories|sub_?task|topic|subject|type|question_?type|tag",),
    **{name: (name.replace("_", ""),) for name in _NUMBERED_ANSWERS},
    **{
        f"choice_{letter}": (letter, f"(choice|option)_?({letter}|{n})", f"answer_?{letter}")
        for n, letter in enumerate("abcdefghij", 1)
    },
}
TYPES = {
    "short": "short|text|str|string|none|extractive|yes.?no|bool|boolean",
    "number": "number|numeric|int|integer|float",
    "list": "list|set",
    "choice": "choice|mcq?|multiple.choice",
    "long": "long|open|open.ended|free.?form|free.text|abstractive",
}
LONGEST_SHORT = 12
"""Words in a gold, or in an item of a list. A longer one needs a judge."""
_IN_ORDER = re.compile(r"\b(respectively|order|rank(ed|ing)?|sort(ed)?|sequence)\b", re.IGNORECASE)
_BETWEEN_GOLDS = re.compile(r"\s\|\s(?![^()]*\))")
_LABEL = re.compile(r"(?:^|(?<=[\s;,|]))\(?([A-Za-z])[.):]\s+")
_PAGES = re.compile(
    r"(?:(?P<paper>.+?)\s*(?::|#page=|,? (?=pp?\.|pages? ))\s*)?(?:pp?\.?|pages?)?\s*(?P<pages>\d[-–\d\s,.&]*)",
    re.IGNORECASE,
)
_MISSING = ("NA", "NaN", "nan", "NULL", "#N/A")
"""What R, pandas and databases write into an empty cell."""
_NOTHING = ("-", "–", "—", "n/a", "#n/a", "na", "nan", "none", "null")
"""That, and what people write there. In a gold or a choice, each of these is text."""
_OF_DETAILS = ("answer_type", "tolerance", "tolerance_percent", "choices", "sources", "pages", "scope")
_MAY_BE_MARKED = frozenset(("category", *_OF_DETAILS))
_YES_AND_NO = {"true": "yes", "false": "no"}
_LAST_PAGE = 2000


def read(row: Row) -> Example:
    if "question" not in row:
        raise ValueError(f"the row has no `question`. Add one; its keys are: {', '.join(row)}.")
    if not (question := as_text(row["question"])):  # a heading, which is excluded
        return Example(question="")
    row = {**row, **{key: None for key in _MAY_BE_MARKED.intersection(row) if is_empty(key, row[key])}}
    if "choice_a" in row and not row.keys() & {"answer", "choice_b"}:  # the header is Q, A
        row["answer"] = row.pop("choice_a")
    choices = choices_of(row)
    return Example(
        question=question,
        gold=gold_of(row, question, choices),
        choices=choices,
        subtask=as_text(row.get("category")),
        scope=texts_in(row, "scope"),
        sources=texts_in(row, "sources"),
        evidence=tuple(chain.from_iterable(map(places_in, texts_in(row, "pages")))),
    )


def texts_in(row: Row, key: str) -> tuple[str, ...]:
    return tuple(map(as_text, as_list(row[key]))) if key in row else ()


def is_empty(key: str, cell: Any) -> bool:
    text = cell.strip() if isinstance(cell, str) else ""
    return (key == "category" and text in _MISSING) or (key in _OF_DETAILS and text.casefold() in _NOTHING)


def choices_of(row: Row) -> tuple[str, ...]:
    """From a column for each, or from one cell. Letters that the cell gives them are dropped."""
    if _OF_CHOICES.isdisjoint(row):
        return ()
    columns = [as_text(row.get(name)) for name in _CHOICES]
    if filled := tuple(filter(None, columns)):
        if not all(columns[: len(filled)]):
            raise ValueError("a choice is empty, and a later one is not. Close the gap, and check the answer's letter.")
        return filled
    cells = as_list(row.get("choices"))
    if len(cells) == 1 and isinstance(cells[0], dict):  # {"A": …}, or the Hub's {"label": […], "text": […]}
        cells = as_list(cells[0].get("text")) or list(cells[0].values())
    choices = [as_text(cell.get("text", cell) if isinstance(cell, dict) else cell) for cell in cells]
    if len(choices) == 1:
        choices = split_choices(choices[0])
    labels = [_LABEL.match(choice) for choice in choices]
    if all(label and label[1].upper() == letter for label, letter in zip(labels, ascii_uppercase, strict=False)):
        choices = [_LABEL.sub("", choice, count=1) for choice in choices]
    if len(choices) == 1:
        raise ValueError("`choices` holds only one. Put | between them, or give each a column: A, B, C.")
    return tuple(choices)


def split_choices(cell: str) -> list[str]:
    starts: list[int] = []
    for label in _LABEL.finditer(cell):
        if ascii_uppercase.index(label[1].upper()) == len(starts):
            starts.append(label.start())
    if len(starts) > 1 and starts[0] == 0:
        return [cell[start:end].strip(" \t\n;,|") for start, end in zip(starts, [*starts[1:], None], strict=True)]
    mark = next((mark for mark in ("\n", "|", ";", ", ", " / ") if mark in cell), ",")
    return [choice.strip() for choice in cell.split(mark) if choice.strip()]


def gold_of(row: Row, question: str, choices: tuple[str, ...]) -> Gold | None:
    """An empty cell leaves the question unscored. Each gold is kept as a list of its items."""
    cells = gold_cells(row)
    if not (golds := [gold for cell in cells for gold in golds_in(cell)]):
        return None
    kind = declared_type(row)
    if choices:
        right = [right_choices(gold, choices) for gold in golds]
        return Gold(answer=shown_choices(right[0], choices), extra={"choices": choices, "right": right})
    if kind == "list":
        golds = [re.split(r",\s+", gold[0]) if len(gold) == 1 else gold for gold in golds]
    is_long = all(map(is_a_long_gold, golds))
    has_several_numbers = len(golds[0]) > 1 and sum(number_match(item, item) for item in golds[0]) > 1
    is_a_set = kind == "list" or not has_several_numbers or is_a_list(cells[0])
    extra = {
        "golds": golds,
        "long": kind == "long" or (is_long and not kind),
        "ordered": bool(_IN_ORDER.search(question)) or not is_a_set,
        "tolerance": tolerance_of(row),
    }
    return Gold(answer=text_of(golds[0]), extra=extra)


def is_a_long_gold(gold: list[str]) -> bool:
    return len(max(gold, key=len, default="").split()) > LONGEST_SHORT


def declared_type(row: Row) -> str | None:
    if not (declared := as_text(row.get("answer_type")).casefold()):
        return None
    kind = next((name for name, spellings in TYPES.items() if re.fullmatch(spellings, declared)), None)
    if not kind:
        raise ValueError(f"`answer_type` is {declared[:30]!r}. Write {', '.join(TYPES)} or nothing.")
    return kind


def gold_cells(row: Row) -> list[Any]:
    answer = [cell for cell in [row.get("answer")] if isinstance(cell, list) or as_text(cell)]
    if _OF_MORE_GOLDS.isdisjoint(row):
        return answer
    numbered = [row[name] for name in _NUMBERED_ANSWERS if name in row and as_text(row[name])]
    answers = several(row.get("answers"))
    if answer and (answers[1:] or (numbered[1:] and "answer_1" in row)):
        raise ValueError("beside its `answer`, the row has several more. Name them `choices`, or else `alternatives`.")
    return [*answer, *answers, *numbered, *several(row.get("alternatives"))]


def several(cell: Any) -> list[Any]:
    if cell is None:
        return []
    entries = as_list(cell) if not isinstance(cell, str) or is_a_list(cell) else re.split(r"[;\n]", cell)
    return [text for entry in entries for text in (as_list(entry.get("text")) if isinstance(entry, dict) else [entry])]


def is_a_list(cell: Any) -> bool:
    return isinstance(cell, list) or (as_text(cell).startswith("[") and as_list(cell) != [cell])


def golds_in(cell: Any) -> list[list[str]]:
    """` | ` divides golds, outside brackets, and `;` divides the items of one."""
    if is_a_list(cell):
        return [[as_text(item) for item in as_list(cell)]]
    golds = _BETWEEN_GOLDS.split(as_text(cell))
    return [items for gold in golds if (items := [item.strip() for item in gold.split(";") if item.strip()])]


def text_of(gold: list[str]) -> str:
    return "; ".join(gold) or "none"


def shown_choices(places: list[int], choices: tuple[str, ...]) -> str:
    return "; ".join(f"({ascii_uppercase[place]}) {choices[place]}" for place in places)


def right_choices(gold: list[str], choices: tuple[str, ...]) -> list[int]:
    whole = chosen_options(text_of(gold), choices)
    each = [whole] if whole else [chosen_options(item, choices) for item in gold]
    if not (each and all(each)) or len(choices) > len(ascii_uppercase):
        raise ValueError(
            f"the answer {text_of(gold)[:60]!r} is none of at most 26 choices. Give its letter, or its text."
        )
    right = sorted(set().union(*each))
    if text_of(gold) in choices and right != [choices.index(text_of(gold))] and len(set(choices)) == len(choices):
        raise ValueError(f"the answer {gold[0]!r} is one choice's letter and another's text. Write both, as in (B) A.")
    return right


def tolerance_of(row: Row) -> dict[str, float]:
    if "tolerance" not in row and "tolerance_percent" not in row:
        return {}
    percent = as_text(row.get("tolerance_percent")).removesuffix("%")
    if not (cell := normalize("NFKC", f"{percent}%" if percent else as_text(row.get("tolerance")))):
        return {}
    if not (found := re.fullmatch(r"(?:±|\+/?-)? ?(\d*[.,]?\d+(?:e-?\d\d?)?) ?(%?)", cell, re.IGNORECASE)):
        raise ValueError(
            f"`tolerance` is {cell[:30]!r}. Write a number, such as 0.5, or a share of the gold, such as 2%."
        )
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", found[1]):
        raise ValueError(f"`tolerance` is {cell}, which may be thousands or a decimal. Write it with no comma.")
    amount = float(found[1].replace(",", "."))
    return {"relative": amount / 100} if found[2] else {"tolerance": amount}


def places_in(cell: str) -> list[tuple[str, int]]:
    """From `3`, `3, 7`, `pp. 3-5` or `a.pdf: 3; b.pdf: 5`."""
    places, paper = [], ""
    for part in re.split(r"[;|\n]", re.sub(r"(?<=\d) and (?=\d)|(?<=\d), ?pp?\. ?(?=\d)", ", ", cell)):
        if part.strip().casefold() in ("", "all"):
            continue
        found = _PAGES.fullmatch(part.strip())
        spans = re.findall(r"(\d+)(?:\.0+)?(?:\s*[-–]\s*(\d+))?", found["pages"]) if found else []
        if not found or not all(1 <= int(first) <= int(last or first) <= _LAST_PAGE for first, last in spans):
            raise ValueError(f"`pages` is {cell[:40]!r}. Count from 1, and write 3, or 3-5, or a.pdf: 3; b.pdf: 5.")
        paper = found["paper"] or paper
        places += [(paper, page) for first, last in spans for page in range(int(first), int(last or first) + 1)]
    return places


def matches(answer: str, gold: Gold) -> bool:
    if "choices" in gold.extra:
        return sorted(chosen_options(answer, gold.extra["choices"])) in gold.extra["right"]

    def same(given: str, wanted: str) -> bool:
        given, wanted = (_YES_AND_NO.get(text.casefold(), text) for text in (given, wanted))
        return exact_match(given, wanted) or number_match(given, wanted, **gold.extra["tolerance"])

    return any(
        same(text, text_of(items)) or list_match(text, items, ordered=gold.extra["ordered"], same=same)
        for text in {answer, without_remark(answer)}
        for items in gold.extra["golds"]
    )


def is_near_miss(answer: str, gold: Gold) -> bool:
    return is_for_a_judge(answer, gold) and any(near_miss(answer, text) for text in gold_texts(gold))


def gold_texts(gold: Gold) -> list[str]:
    if "choices" in gold.extra:
        return [shown_choices(places, gold.extra["choices"]) for places in gold.extra["right"]]
    return [text_of(items) for items in gold.extra["golds"]]


def is_for_a_judge(answer: str, gold: Gold) -> bool:
    """A clear choice is settled by its letter, and a plain number by the tolerance that its row gives."""
    if "choices" in gold.extra:
        return not chosen_options(answer, gold.extra["choices"])
    return not (gold.extra["tolerance"] and number_match(answer, answer))


async def score(question: Question, answer: Answer, gold: Gold, grader: Grader) -> dict[str, float]:
    is_right = matches(answer.text, gold)
    if not grader.has_judge:
        return {} if gold.extra.get("long") else {"accuracy": 100 * is_right}
    if not is_right and is_for_a_judge(answer.text, gold):
        is_right = await grader.accepts(question.text, answer.text, gold_texts(gold))
    return {"judged_accuracy": 100 * is_right}


qa = Task(
    name="qa",
    title="QA",
    version=2,
    instructions=INSTRUCTIONS,
    answer_kind="short",
    read=read,
    columns=COLUMNS,
    file_names=("questions.*",),
    score=score,
    near_miss=is_near_miss,
    metric="accuracy",
    judged_metric="judged_accuracy",
    source="a file of your own, with a `question` column",
)
