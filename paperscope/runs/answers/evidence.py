"""Which of the things that the corpus gave out reached the model.

The agent loop says which results of tools it sent, and an image is known by its bytes. Only for text that a baseline's
own code put into a prompt do the words have to be matched.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import groupby

from paperscope.models.reply import Message, texts_and_images
from paperscope.models.transcript import Transcript
from paperscope.records import Element, Paper, Question
from paperscope.runs.store.images import image_name, image_names, with_images_named
from paperscope.tools.handouts import TITLE, Entry, Handouts

_PHRASE = 6
"""Words in a row. So many tell a passage from others, and survive the cuts and layouts of a prompt."""
_PART_OF_A_PASSAGE = 10
"""Fewer words may also stand in another passage."""
_TELLING_TITLE = 4
"""A title of fewer words may also stand in another paper's text."""
_ESCAPE = re.compile(r"\\(?:u([0-9a-f]{4})|[nrt])")
_WORD = re.compile(r"\w+")
Evidence = list[Entry]
Phrase = tuple[str, ...]


def evidence_of(handouts: Handouts, transcript: Transcript, question: Question) -> Evidence:
    """For a baseline that called no model, it is all that the baseline got."""
    if not transcript.calls:
        read = [{"paper": paper.id, "title": paper.title, "page": None} for paper in handouts.papers]
        return [*handouts.passages, *read, *handouts.images.values()]
    places = sorted({place for call in transcript.calls for place in call.sent})
    replies = [reply.message for reply in transcript.replies]
    sent = [message for message in map(transcript.messages.__getitem__, places) if message not in replies]
    pictures = _pictures(handouts, sent)
    texts = _Prompts(sent, question, handouts).evidence(pictured={entry["paper"] for entry in pictures})
    once: dict[object, Entry] = {}
    for entry in texts:
        once.setdefault((entry["paper"], entry["page"], entry.get("text") or str(entry.get("labels"))), entry)
    return [*once.values(), *pictures]


def pages_in(evidence: Evidence) -> dict[str, set[int | None]]:
    """For each paper, the pages that were shown. None stands for the whole of it."""
    pages: dict[str, set[int | None]] = {entry["paper"]: set() for entry in evidence}
    for entry in evidence:
        if entry.get("kind") != TITLE:
            pages[entry["paper"]].add(entry.get("page"))
    return pages


def _pictures(handouts: Handouts, sent: Sequence[Message]) -> Evidence:
    if not handouts.images:
        return []
    names = {name for message in sent for name in image_names(with_images_named(message))}
    given = {image_name(sha256): entry for sha256, entry in handouts.images.items()}
    # Code that converts or resizes its images sends as many others as it was given.
    are_converted = len(names - given.keys()) >= len(given.keys() - names)
    kept = {name: entry for name, entry in given.items() if name in names or are_converted}
    return [entry | {"image": name if name in names else None} for name, entry in kept.items()]


class _Words:
    """The words of a text, without their case."""

    def __init__(self, text: str) -> None:
        self.spaced = f" {' '.join(_WORD.findall(text)).casefold()} "
        words = self.spaced.split()
        self.count, self.phrases = len(words), set(_phrases_in(words))


class _Prompts:
    """All the text that the model was sent, besides the question."""

    def __init__(self, sent: Sequence[Message], question: Question, handouts: Handouts) -> None:
        self._handouts = handouts
        self._text = " ".join(texts_and_images(sent)[0]).replace(question.text, " ")
        self._split = cache(_Words)

    def evidence(self, pictured: set[str]) -> Evidence:
        handouts = self._handouts
        unsure = [entry for entry in handouts.passages if not handouts.is_known_to_be_sent(entry)]
        titles = self._papers_sent(unsure, pictured) if unsure or handouts.papers else {}
        candidates = [entry for entry in unsure if entry["paper"] in titles]
        as_sent = dict(zip(map(id, candidates), self._as_sent(candidates), strict=True))
        found = [one if handouts.is_known_to_be_sent(one) else as_sent.get(id(one)) for one in handouts.passages]
        evidence = list(filter(None, found))
        for paper, elements in handouts.papers.items():
            evidence += self._pages_sent(paper, elements) if paper.id in titles else []
        only_named = (paper for paper in titles if paper not in pictured | {entry["paper"] for entry in evidence})
        return evidence + [{"paper": id, "title": titles[id], "page": None, "kind": TITLE} for id in only_named]

    @cached_property
    def _words(self) -> _Words:
        text = self._text
        if "\\" in text:  # a baseline may have sent the passages as JSON
            text += " " + _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text)
        return _Words(text)

    def _has(self, words: _Words) -> bool:
        if words.count >= _PHRASE:
            return words.phrases <= self._words.phrases
        return bool(words.count) and words.spaced in self._words.spaced

    def _papers_sent(self, passages: Evidence, pictured: set[str]) -> dict[str, str]:
        """The title of each paper of which a prompt has a phrase that no other has, or the title."""
        titles = {entry["paper"]: entry["title"] for entry in passages}
        texts = defaultdict(list)
        for entry in passages:
            texts[entry["paper"]].append(self._split(entry.get("text", "")))
        for paper, elements in self._handouts.papers.items():
            titles[paper.id] = paper.title
            texts[paper.id] += [self._split(element.text) for element in elements]
        phrases = {paper: _phrases_of(of_a_paper) for paper, of_a_paper in texts.items()}
        shared = _in_several(phrases.values())

        def was_sent(paper: str) -> bool:
            distinctive, title = phrases[paper] - shared, _Words(titles[paper])
            if not distinctive.isdisjoint(self._words.phrases) or paper in pictured or f"[{paper}, p. " in self._text:
                return True
            if not distinctive:
                return any(map(self._has, (title, *texts[paper])))
            return title.count >= _TELLING_TITLE and self._has(title)

        return {paper: title for paper, title in titles.items() if was_sent(paper)}

    def _as_sent(self, passages: Evidence) -> list[Entry | None]:
        """Each with as much of its text as a prompt has. What a whole passage explains is no part of another."""
        words = [self._split(entry.get("text", "")) for entry in passages]
        whole = list(filter(self._has, words))
        unexplained = self._words.phrases - _phrases_of(whole) if len(whole) < len(words) else set()

        def as_sent(entry: Entry, its_words: _Words) -> Entry | None:
            if "text" not in entry:  # a table that went to the `python` tool
                return entry if f"[{entry['paper']}, p. {entry['page']}]" in self._text else None
            text = entry["text"] if self._has(its_words) else self._part_of(entry["text"], unexplained)
            return entry | {"text": text} if text else None

        return list(map(as_sent, passages, words))

    def _part_of(self, text: str, phrases: set[Phrase]) -> str:
        """The stretches of the text that a prompt has and that start with one of these phrases, one to a line."""
        if phrases.isdisjoint(self._split(text).phrases):
            return ""
        found = list(_WORD.finditer(text))
        words, stretches, end = [word[0].casefold() for word in found], [], 0
        for start, phrase in enumerate(_phrases_in(words)):
            if start >= end and phrase in phrases:
                end = start + self._length_in_a_row(words[start:])
                stretches.append((start, end))
        if all(end - start < _PART_OF_A_PASSAGE for start, end in stretches):
            return ""
        return "\n".join(text[found[start].start() : found[end - 1].end()] for start, end in stretches)

    def _length_in_a_row(self, words: list[str]) -> int:
        """How many of the first stand together in a prompt."""

        def is_too_many(last: int) -> bool:
            return f" {' '.join(words[: last + 1])} " not in self._words.spaced

        return bisect_left(range(len(words)), True, key=is_too_many)

    def _pages_sent(self, paper: Paper, elements: Sequence[Element]) -> Iterator[Entry]:
        """Of a paper that was read whole. Its text would make the record huge, so an entry has only the labels."""
        phrases = self._words.phrases
        for page, group in groupby(sorted(elements, key=lambda element: element.page), lambda element: element.page):
            on_the_page = [(element, self._split(element.text)) for element in group]
            sent = [(e, words) for e, words in on_the_page if self._has(words) or self._part_of(e.text, phrases)]
            telling_length = min(_PHRASE, max(words.count for _, words in on_the_page))  # a heading is in any paper
            if any(words.count >= telling_length for _, words in sent):
                labels = [element.label for element, _ in sent if element.label]
                yield {"paper": paper.id, "title": paper.title, "page": page, "labels": labels}


def _phrases_in(words: list[str]) -> Iterator[Phrase]:
    return zip(*(words[at:] for at in range(_PHRASE)), strict=False)


def _phrases_of(texts: Iterable[_Words]) -> set[Phrase]:
    return set[Phrase]().union(*(words.phrases for words in texts))


def _in_several(sets: Iterable[set[Phrase]]) -> set[Phrase]:
    seen, repeated = set[Phrase](), set[Phrase]()
    for phrases in sets:
        repeated |= seen & phrases
        seen |= phrases
    return repeated
