"""Reading a query: its clauses, the kinds of evidence that it asks for, and the floats and pages that it names."""

import re
import unicodedata
import zlib
from collections.abc import Iterator
from itertools import pairwise

from paperscope.index.terms import terms
from paperscope.parse.labels import NUMBER, PREFIX, label_of

LONGEST_QUERY = 10_000
"""In characters. The rest is ignored."""
_CLAUSE_END = re.compile(
    r"(?<=[.?!])\s+(?=[A-Z(])|[;:]\s|,\s+(?:and|including|while|but|whereas)\s|,\s+(?=\w{1,20}ing\s)"
    r"|\s(?=(?:the|a|one|another) (?:[\w-]{1,30} ){0,3}(?:paper|work|study|method)s? "
    r"(?:that|on|whose|which|where|in which|\w{1,20}ing)\b)"
)
_REQUEST = re.compile(
    r"^(?:(?:is|are) there(?: an?| any)?|(?:which|what|(?:can|could) you|help me|please|find|i am looking|i'm looking)"
    r"(?=(?: \w+){0,4} (?:papers?|works?|stud(?:y|ies)|research|articles?)\b))"
    r"(?:(?: \w+){0,4}? (?:papers?|works?|stud(?:y|ies)|research|articles?)\b)?"
    r"(?: (?:that|which|on|about|first|has|have|propose[sd]?|present(?:s|ed)?|introduce[sd]?|to)\b)*\s*",
    re.I,
)
"""The words with which a request for papers begins. They say nothing about which papers."""
_SHORTEST_CLAUSE = 4
"""In terms."""
_MOST_CLAUSES = 12
_WITHIN_A_NAME = re.compile(r"\d|.[A-Z_]")
CUES = {
    "figure": re.compile(
        r"\b(plot|chart|curve|bars?\b|figure|graph|legend|axis|diagram|heat ?map|panel|visuali)", re.I
    ),
    "algorithm": re.compile(r"algorithm|pseudo|procedure|\bloops?\b|\brun\b|executed", re.I),
    "formula": re.compile(
        r"formula|equation|\bloss\b|objective|function|\bcomput|evaluate|bound|\bappl(y|ied)|\brule\b|defin|reward",
        re.I,
    ),
    "table": re.compile(r"report|score|accura|result|table|benchmark|lists?\b|baseline|points|perplexit", re.I),
}
"""Words by which a query asks for each kind of evidence."""
LOOKS = re.compile(
    r"\b(red|green|blue|yellow|orange|purple|violet|pink|brown|gr[ae]y|black|white|teal|cyan|magenta|colou?r\w*|pastel"
    r"|dashed|dotted|hatched|shaded|striped|rounded|stacked|highlight\w*|circles?|triangles?|rectangles?|boxes|arrows?"
    r"|dots|stars?|bubbles?|icons?|rings?|bars?|curves?|lines|grid|panels?|scatter\w*|heat ?maps?|histograms?|pie|radar"
    r"|violin|flow ?charts?|charts?|diagrams?|photo\w*|pictures?|cartoons?|drawings?|screenshots?|looks? like)\b"
    r"(?![- ](?:box|team|noise))",
    re.I,
)
"""Words by which a query describes what a picture looks like."""
_AND = r"(?:\s*,\s*(?:and\s+)?|\s+(?:and|&|or|to)\s+|\s*–\s*)"
_LABELS = re.compile(
    rf"\b(?:({PREFIX}) )?(fig|tab|alg|eq|formula|exhibit)(?:ure|le|orithm|uation|n|o)?s?\.? ?\(?"
    rf"((?:{NUMBER})[a-z]?\b(?:{_AND}(?:{NUMBER})\b){{0,20}})",
    re.I,
)
_PAGES = re.compile(rf"\b(?:pages?|pp?\.) ?(\d{{1,4}}(?:(?:{_AND}|\s*-\s*)\d{{1,4}}){{0,20}})\b", re.I)
_RANGE = re.compile(r"(?<![\d.])(\d{1,4})(?:\s*[-–]\s*|\s+to\s+)(\d{1,4})\b")
_LONGEST_RANGE = 20


def text_and_clauses(query: str) -> list[str]:
    """The query, and then its clauses if it has several, each of which may describe another paper."""
    text = unicodedata.normalize("NFKC", query[:LONGEST_QUERY])
    text = _REQUEST.sub("", text) or text
    clauses = [part for part in _CLAUSE_END.split(text) if len(terms(part)) >= _SHORTEST_CLAUSE]
    return [text, *clauses[:_MOST_CLAUSES]] if len(clauses) > 1 else [text]


def names_in(text: str) -> list[str]:
    """The names and numbers: words with a digit, or with a capital that does not begin a sentence."""
    words = text.split()
    return [
        word
        for before, word in pairwise([".", *words])
        if _WITHIN_A_NAME.search(word) or (word[0].isupper() and not before.endswith((".", "?", "!", ":")))
    ]


def label_key(label: str | None) -> int:
    """The hash that the index keeps of a label, or 0 for no label."""
    return zlib.crc32((label or "").casefold().encode())


def named_labels(text: str) -> list[int]:
    """The `label_key` of each float that the text may name.

    Every reading is included: "Figures 1-3" may be three figures or one, and "Figure 2b" a figure or a panel.
    """
    keys = []
    for prefix, name, listed in _LABELS.findall(text):
        numbers = [*re.findall(rf"\b(?:{NUMBER})", listed, re.I), *re.split(_AND, listed), *_ranges(listed)]
        keys += [label_key(label_of(prefix, name, str(number))) for number in numbers]
    return keys


def named_pages(text: str) -> list[int]:
    return [
        page for listed in _PAGES.findall(text) for page in (*map(int, re.findall(r"\d+", listed)), *_ranges(listed))
    ]


def _ranges(listed: str) -> Iterator[int]:
    for first, last in _RANGE.findall(listed):
        if int(last) - int(first) <= _LONGEST_RANGE:
            yield from range(int(first), int(last) + 1)
