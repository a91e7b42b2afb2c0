"""Matching the name that a model gives a row or a column to the words that a table prints."""

import re
from collections.abc import Mapping

from rapidfuzz.distance import OSA

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+")
_SHORTEST_WITH_A_TYPO = 5
_SHORTEST_CONTRACTION = 3
_LEAST_LIKENESS = 0.5
"""The share of the name's words, or of the heading's, that the other must have in some form."""
_ABBREVIATED = 0.75
"""What a word counts for if it is shortened or misspelt."""
_SHORT_FORMS = {"ppl": "perplexity", "mean": "average", "params": "parameters"}


def has_words(text: str, name: str) -> bool:
    """A word may be part of a longer one, and spelt with other signs. A number must be whole."""

    def squeezed(words: str) -> str:
        return re.sub(r"[^\w.]|_", "", words.casefold())

    numbers, letters = _NUMBER.findall(text), squeezed(text)
    return all(word in numbers if _NUMBER.fullmatch(word) else squeezed(word) in letters for word in name.split())


def nearest(name: str, headings: Mapping[int, str]) -> list[int]:
    """The places of the headings that are most like the name, if any is much like it."""
    wanted = _words(name)
    scores = {at: _likeness(wanted, _words(heading)) for at, heading in headings.items()}
    best = max(scores.values(), default=0)
    return [at for at, score in scores.items() if score == best] if best else []


def _words(text: str) -> list[str]:
    return [_SHORT_FORMS.get(word, word) for word in dict.fromkeys(_WORD.findall(text.casefold()))]


def _likeness(name: list[str], heading: list[str]) -> float:
    """How many of the name's words the heading has. It is 0 if that is too few, or if their numbers conflict."""
    numbers = [set(filter(_NUMBER.fullmatch, words)) for words in (name, heading)]
    if not name or not heading or (numbers[0] - numbers[1] and numbers[1] - numbers[0]):
        return 0
    as_initials = _spelt_by_initials(name, heading) | _spelt_by_initials(heading, name)
    found = [max(_ABBREVIATED * (word in as_initials), *(_alike(word, other) for other in heading)) for word in name]
    of_words = [score for word, score in zip(name, found, strict=True) if score and word.isalpha()]
    is_alike = of_words and sum(found) > _LEAST_LIKENESS * min(len(name), len(heading)) * _ABBREVIATED
    has_a_real_word = any(score == 1 for score in found) or as_initials or _shares_a_long_word(name, heading)
    return sum(found) if is_alike and has_a_real_word else 0


def _shares_a_long_word(name: list[str], heading: list[str]) -> bool:
    """A single letter stands for too many words to be a match by itself."""
    return any(min(len(word), len(other)) > 1 and _alike(word, other) for word in name for other in heading)


def _spelt_by_initials(words: list[str], others: list[str]) -> set[str]:
    """`exact`, `match` and `em`, where the others have `em`."""
    initials, spelt = "".join(word[0] for word in words), set()
    for other in others:
        if len(other) > 1 and other.isalpha() and (start := initials.find(other)) >= 0:
            spelt |= {other, *words[start : start + len(other)]}
    return spelt


def _alike(word: str, other: str) -> float:
    if word == other:
        return 1
    if not (word + other).isalpha() or word[0] != other[0]:
        return 0
    short, long = sorted((word, other), key=len)
    letters = iter(long)
    is_contraction = _SHORTEST_CONTRACTION <= len(short) < len(long) - 1 and all(one in letters for one in short)
    is_typo = len(short) >= _SHORTEST_WITH_A_TYPO and OSA.distance(short, long) == 1
    return _ABBREVIATED * (long.startswith(short) or is_contraction or is_typo)
