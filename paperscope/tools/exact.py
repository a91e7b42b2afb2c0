"""Finding exact text in the papers."""

import asyncio
import json
import re
import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

from paperscope.errors import PaperScopeError
from paperscope.parse.document import Document
from paperscope.parse.library import Library
from paperscope.records import Kind
from paperscope.tools.background import in_turn, lock_on
from paperscope.tools.corpus_state import CorpusState
from paperscope.tools.derived import stored_or_made

_MARKUP = r"(?:\\(?:text|math[a-z]{2,4}|operatorname|boldsymbol)(?=\{)|[\s${}*\\]|</?u>)"
"""What a parser puts between the words and signs that a reader sees."""
_HYPHENS = "-‐‑–\xad"
_HYPHEN = f"[{_HYPHENS}]"
_JOINING_HYPHEN = re.compile(rf"(?<=[^\W_]){_HYPHEN}(?=[^\W\d_])|(?<=[^\W\d_]){_HYPHEN}(?=\d)")
"""One that is part of a name. Before a lone number it is a minus, and between two numbers it makes a range."""
_BETWEEN_JOINED_WORDS = re.compile(r"(?<=[a-z]{2})(?=[A-Z][A-Za-z])")
"""As in `DailyMail` and `TriviaQA`, which are also printed with a space. `LoRA` is one word."""
_LETTER = r"[^\W\d_]"
_TOKEN = re.compile(r"\d+(?:\.\d+)*|[a-z]+|[^\s${}*\\]")
_ALIKE = ("-‐‑–—−", "'’‘", '"“”')
_SIGNS = {"×": "times", "±": "pm", "≤": "leq?", "≥": "geq?", "≈": "approx", "λ": "lambda"}
_UNSPACED_FROM = "\u0e00"
"""Later scripts may have no spaces between words."""
_MOST_BYTES_KEPT = 400 * 2**20


class PaperText(NamedTuple):
    """A paper in lower case."""

    texts: tuple[str, ...]
    kinds: tuple[Kind, ...]
    """Both have an entry for each element."""
    words: bytes
    """Each word once. They are few, so it is quick to rule the paper out."""
    words_without_hyphens: bytes

    @classmethod
    def of(cls, library: Library, paper: str) -> "PaperText":
        stored = stored_or_made(library, paper, "words", lambda: _in_lower_case(library.document(paper)))
        texts, kinds, words = json.loads(stored)
        joined = words = words.encode()
        for hyphen in _HYPHENS:
            joined = joined.replace(hyphen.encode(), b"")
        return cls(tuple(texts), tuple(kinds), words, joined)

    @property
    def size(self) -> int:
        return sum(map(sys.getsizeof, (*self.texts, self.words, self.words_without_hyphens)))


def _in_lower_case(document: Document) -> bytes:
    """As JSON: the elements' texts, their kinds, and each word once."""
    texts = [element.text.lower() for element in document.elements]
    words = b" ".join(set(" ".join(texts).encode().split())).decode()
    return json.dumps([texts, [element.kind for element in document.elements], words]).encode()


class Phrase:
    """Whole words and numbers, in any case and with or without hyphens. `k = 5` finds `$k=5$`."""

    def __init__(self, text: str) -> None:
        self.text = text
        tokens = _TOKEN.findall(_JOINING_HYPHEN.sub(" ", _BETWEEN_JOINED_WORDS.sub(" ", text).lower()))
        if not tokens:
            raise PaperScopeError("Give a word, a number or a phrase to find.")
        rest = "".join(_between(left, right) + _spellings(right) for left, right in pairwise(tokens))
        self._pattern = re.compile(_at_a_start(tokens[0]) + rest + _end(tokens))
        words = (token.encode() for token in tokens if token.isascii() and token[0].isalnum())
        self._words = sorted(words, key=len, reverse=True)

    def is_in(self, text: str) -> bool:
        return bool(self._pattern.search(text.lower()))

    def relevance(self, texts: Sequence[str]) -> list[float]:
        return [float(self.is_in(text)) for text in texts]

    def places(self, paper: PaperText) -> list[int]:
        """Which of a paper's elements have it."""
        if not all(map(paper.words_without_hyphens.__contains__, self._words)):
            return []
        # The pattern is slow, so it is tried only where a word stands that this paper never splits by a hyphen.
        unsplit = (word for word in self._words if paper.words.count(word) == paper.words_without_hyphens.count(word))
        word = next(unsplit, b"").decode()
        return [at for at, text in enumerate(paper.texts) if word in text and self._pattern.search(text)]


@dataclass(eq=False)
class _Kept:
    texts: dict[str, PaperText] = field(default_factory=dict)
    size: int = 0

    def add(self, paper: str, text: PaperText) -> None:
        if paper not in self.texts and self.size < _MOST_BYTES_KEPT:
            self.texts[paper] = text
            self.size += text.size


_KEPT: WeakKeyDictionary[Library, _Kept] = WeakKeyDictionary()
_PAPERS_BETWEEN_PAUSES = 200


class Places(NamedTuple):
    by_paper: dict[str, dict[int, Kind]]
    """For each paper that has the phrase, the number and kind of each element with it."""
    unread: int
    """How many papers could not be read."""


async def find(state: CorpusState, phrase: Phrase, papers: Sequence[str]) -> Places:
    """In these papers, or else in all."""
    library = state.visible_library()
    kept = _KEPT.setdefault(state.library or library, _Kept())
    found, unread = {}, 0
    async with lock_on(kept, bool(papers)):  # so that the papers are read once, and a look at a few need not wait
        for count, paper in enumerate(dict.fromkeys(papers or [paper.id for paper in library.present]), 1):
            try:
                library.require_readable(paper)
                if not (text := kept.texts.get(paper)):
                    kept.add(paper, text := await in_turn(PaperText.of, library, paper))
            except PaperScopeError:
                unread += 1
                continue
            if places := phrase.places(text):
                found[paper] = {at: text.kinds[at] for at in places}
            if count % _PAPERS_BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)  # other questions' calls go on meanwhile
    return Places(found, unread)


def _is_word(token: str) -> bool:
    return token.isalpha() and token < _UNSPACED_FROM


def _at_a_start(token: str) -> str:
    """The check for a word's start comes after its first character, which the engine can then scan for quickly."""
    spellings = _spellings(token)
    if token[0].isdecimal():
        return rf"{token[0]}(?<!\d.)(?<!\d\..){spellings[1:]}"
    if token.isascii() and token.isalpha():
        return rf"{token[0]}(?<!{_LETTER}.){spellings[1:]}"
    return rf"(?<!{_LETTER}){spellings}" if _is_word(token) else spellings


def _end(tokens: Sequence[str]) -> str:
    """A word may be in the plural. A number may have a unit, unless it ends a name: `GPT-4` is not `GPT-4o`."""
    if tokens[-1][0].isdigit():
        return r"(?!\.?\d)" + (rf"(?!{_LETTER})" if _is_word(tokens[0]) else "")
    return r"s?(?![a-zà-öø-ɏа-я])" if _is_word(tokens[-1]) else ""


def _between(left: str, right: str) -> str:
    if left[-1].isdigit() and right[0].isdigit():
        return f"{_MARKUP}+"
    hyphen = rf"(?:[$}}*]*{_HYPHEN})?" if left[-1].isalnum() and right[0].isalnum() else ""
    return f"{hyphen}{_MARKUP}*"


def _spellings(token: str) -> str:
    """A word may have a hyphen anywhere. A sign may be printed in several ways, or parsed as LaTeX."""
    if token.isascii() and token.isalpha():
        return f"{_HYPHEN}?".join(token)
    if alike := next((signs for signs in _ALIKE if token in signs), None):
        return f"[{alike}]"
    name = unicodedata.name(token, "") if len(token) == 1 else ""
    if latex := _SIGNS.get(token) or (name.startswith("GREEK SMALL LETTER") and name.split()[-1].lower()):
        return rf"(?:{token}|(?<=\\)(?:var)?{latex})"
    return re.escape(token)
