"""Retrieve, then answer with one call of the model."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import chain, zip_longest

from paperscope import Answer, Context, Corpus, Hit, PaperScopeError, Question, Source, title_key

VERSION = 3

PROMPT = """Use the excerpts from scientific papers above.

Question: {question}

{instructions}"""

SHORT_HIT = 500
"""In characters. Enough hits are asked for to fill the prompt with ones of this length."""
USUAL_HIT = 1000
CHARACTERS_FOR_A_TOKEN = 2
"""Of the model's window, so that tables of digits and the reply fit too."""
MOST_IMAGES = 6
PAPERS_SURVEYED = 12
PAPERS_FOLLOWED, HITS_FOLLOWED = 4, 12
LEADING_HITS = 8
"""So many of the best hits are taken to be from the papers that the question is about."""
SHORTEST_TITLE = 20
"""In letters. A list of references may hold a shorter one by chance."""

SURVEY = re.compile(
    r"\b(?:which|what|how many|all|every|any|across|among|list)\s+(?:[\w-]+\s+){0,5}?(?:papers|works|studies)\b"
    r"|\b(?:each|every|any) (?:paper|work|study)\b|\b(?:the|this|our) (?:collection|literature)\b"
    r"|\b(?:any|every)(?:one|body)\b|\bwho (?:reports|evaluates|else)\b"
    r"|\b(?:in|across) (?:the|this|our) (?:whole )?corpus\b|\b(?:highest|best|lowest) (?:reported|published)\b",
    re.I,
)
"""A question about all the papers that report something."""
CHAIN = re.compile(
    r"\b(?:own|original|source|earlier|cited|that|latter|its|their|whose) (?:paper|work|publication|authors|creators)\b"
    r"|\boriginally\b|\b(?:that|which|who|first) (?:introduc|propos)|\b(?:paper|work) (?:behind|introducing|proposing)"
    r"|\bthat (?:[\w-]+ )?(?:baseline|method|model|system|dataset|benchmark|metric)\b"
    r"|\b(?:best|strongest|weakest|which) (?:[\w-]+ )?baseline\b|\b(?:rival|competitor|runner-up)\b",
    re.I,
)
"""A question that goes on from one paper to another that it names."""
NAME = re.compile(r"[\w.@+-]*(?:\d|\w[A-Z])[\w.@+-]*|(?<=[\w,] )[A-Z][\w-]+")
"""A word with a digit, or with a capital that does not begin a sentence."""
CAPITALISED = re.compile(r"\b[a-z]*[A-Z][\w-]+")


async def rag(question: Question, context: Context, *, k: int | None = None, characters: int = 40_000) -> Answer:
    """The best `k` hits, or else as many as make a prompt of up to `characters`."""
    corpus = context.corpus
    search = corpus.search_papers if question.answer_kind == "papers" else corpus.search
    prompt = PROMPT.format(question=question.text, instructions=question.instructions)
    if k is None:
        room = min(characters, CHARACTERS_FOR_A_TOKEN * context.model.context_window) - len(prompt)
        hits = await search(question.text, k=max(1, room // SHORT_HIT))
        if question.answer_kind == "long":
            hits = spread(hits, [(hit.paper, section_of(hit)) for hit in hits])
        elif question.answer_kind != "papers" and hits and has_papers(corpus):
            hits = await with_further_papers(question.text, hits, corpus)
        hits = fitting(hits, room)
    else:
        hits = await search(question.text, k=k)
    viewable = [hit for hit in hits if (hit.kind == "figure" or hit.doubt) and corpus.has_pdf(hit.paper)]
    shown = most_needed(viewable, hits)[: MOST_IMAGES if k is None else k] if context.model.vision else []
    return Answer(text=await context.model.ask(prompt, await as_sources(hits, shown, context)))


def section_of(hit: Hit) -> str | None:
    """Each kind of float counts as one section."""
    return hit.section if hit.kind in ("text", "formula") else hit.kind


def spread(hits: list[Hit], groups: Sequence[Hashable]) -> list[Hit]:
    """For breadth: each further hit of a group moves back."""
    seen, places = Counter[Hashable](), []
    for rank, group in enumerate(groups, 1):
        seen[group] += 1
        places.append(rank * seen[group])
    return in_order(hits, places)


def in_order(hits: list[Hit], places: Sequence[float]) -> list[Hit]:
    return [hits[at] for at in sorted(range(len(hits)), key=lambda at: places[at])]


def in_turn(lists: list[list[Hit]]) -> list[Hit]:
    """The first hit of each list, then the second of each, and so on. No passage comes twice."""
    hits = filter(None, chain.from_iterable(zip_longest(*lists)))
    return list({(hit.paper, hit.page, hit.text): hit for hit in hits}.values())


def has_papers(corpus: Corpus) -> bool:
    """With `--web-search` there are none."""
    try:
        return bool(corpus.papers)
    except PaperScopeError:
        return False


def on_topic_first(hits: list[Hit]) -> list[Hit]:
    """A hit moves back if its paper has few good hits, or if it would take much of the room."""
    support = defaultdict[str, float](float)
    for rank, hit in enumerate(hits, 1):
        support[hit.paper] += 1 / (rank + 3)
    places = [rank**2 * max(len(hit.text), USUAL_HIT) / support[hit.paper] for rank, hit in enumerate(hits, 1)]
    return in_order(hits, places)


async def with_further_papers(question: str, hits: list[Hit], corpus: Corpus) -> list[Hit]:
    """Some questions need papers that they do not describe."""
    lists = [on_topic_first(hits)]
    if SURVEY.search(question):
        lists.append(await tables_of_all_papers(question, corpus))
    if CHAIN.search(question) and (papers := await papers_named_in(hits[:LEADING_HITS], corpus)):
        lists.append(await corpus.search(question, k=HITS_FOLLOWED, papers=papers))
    return in_turn(lists)


async def tables_of_all_papers(question: str, corpus: Corpus) -> list[Hit]:
    """The tables that hold the question's names, such as a benchmark's. Every paper's best comes before any second."""
    names = NAME.findall(question)
    found = await corpus.search_papers(" ".join(names) or question, k=PAPERS_SURVEYED, kinds=["table"])
    if not found:
        return []
    tables = await corpus.search(question, k=4 * len(found), kinds=["table"], papers=[hit.paper for hit in found])
    keys = list(map(title_key, names))
    tables = [table for table in tables if holds_any(table, keys)] or tables
    papers = dict.fromkeys(table.paper for table in tables)
    return in_turn([[table for table in tables if table.paper == paper] for paper in papers])


def holds_any(table: Hit, keys: list[str]) -> bool:
    text = title_key(table.text)
    return any(key in text for key in keys)


async def papers_named_in(hits: list[Hit], corpus: Corpus) -> list[str]:
    """The papers behind the names in the best paper's tables: those whose titles bear a name, or that it cites."""
    first = hits[0].paper
    headings = [cell for hit in hits if hit.paper == first for row in hit.rows or [] for cell in row[:2]]
    names = list(dict.fromkeys(word for cell in headings for word in CAPITALISED.findall(cell)))
    keys = set(map(title_key, names))
    references = title_key(" ".join(one.text for one in await corpus.read(first) if one.kind == "reference"))
    candidates = []
    for paper in corpus.papers:
        name, title = name_and_title(paper.title)
        if paper.id != first and (name in keys or (len(title) >= SHORTEST_TITLE and title in references)):
            candidates.append(paper.id)
    if len(candidates) <= PAPERS_FOLLOWED:
        return candidates
    query = " ".join(names) or hits[0].text
    return [hit.paper for hit in await corpus.search_papers(query, k=PAPERS_FOLLOWED, papers=candidates)]


@lru_cache(2**16)
def name_and_title(title: str) -> tuple[str, str]:
    """The keys of what stands before a title's colon, and of all of it."""
    return title_key(title.partition(":")[0]), title_key(title)


def most_needed(viewable: list[Hit], hits: list[Hit]) -> list[Hit]:
    """The question's own papers, which the best hits are from, take turns. Other papers get what is left."""
    leading = {hit.paper for hit in hits[:LEADING_HITS]}
    of_leading = [hit for hit in viewable if hit.paper in leading]
    return spread(of_leading, [hit.paper for hit in of_leading]) + [hit for hit in viewable if hit.paper not in leading]


def fitting(hits: list[Hit], room: int) -> list[Hit]:
    """Whole hits, the best first. One that is too long is passed over, unless it is the very best."""
    chosen: list[Hit] = []
    for hit in hits:
        heading = "" if any(hit.paper == other.paper for other in chosen) else f"\n## {hit.title}\n"
        framing = len(f"{heading}{place(hit)}\n{label(hit)}:\n")
        if not chosen and framing + len(hit.text) > room:
            hit = hit.model_copy(update={"text": hit.text[: max(room - framing, SHORT_HIT)]})
        if not chosen or framing + len(hit.text) <= room:
            chosen.append(hit)
            room -= framing + len(hit.text)
    return chosen


async def as_sources(hits: list[Hit], shown: list[Hit], context: Context) -> list[Source]:
    """Paper by paper under its title, the best paper first, and page by page."""
    sources = []
    for paper in dict.fromkeys(hit.paper for hit in hits):
        paper_hits = sorted((hit for hit in hits if hit.paper == paper), key=lambda hit: hit.page)
        for hit in paper_hits:
            images = {label(hit): await context.corpus.view(paper, hit.page, hit.bbox)} if hit in shown else {}
            sources.append(
                Source(heading=hit.title if hit is paper_hits[0] else "", text=place(hit) + hit.text, images=images)
            )
    return sources


def place(hit: Hit) -> str:
    return f"(page {hit.page}) "


def label(hit: Hit) -> str:
    return hit.label or hit.kind.title()
