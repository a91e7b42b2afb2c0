"""What the tools share: looking things up in a paper, and fitting results to the size budget."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate

from paperscope.errors import PaperScopeError
from paperscope.models.fit import even_shares
from paperscope.parse.document import Document
from paperscope.parse.labels import NUMBER, PREFIX, label_of
from paperscope.records import Element, Hit, Kind, Paper
from paperscope.tools.briefs import within
from paperscope.tools.corpus import Corpus, state_of
from paperscope.tools.corpus_state import CorpusState
from paperscope.tools.excerpts import opening
from paperscope.tools.handouts import Entry
from paperscope.tools.support import Support

_LABEL = re.compile(
    rf"\W*({PREFIX})?\s*(fig|tab|alg|eq|form|exhibit)(?:ure|le|orithm|uation|ula|n|o)?s?\W*({NUMBER}|[a-z]\b)([a-z]\b)?",
    re.IGNORECASE,
)
_ADVICE = re.compile(r"\n?\(Before you rely on this .*")
_LONGEST_SECTION = 50
_LEAST_TEXT = 70


@dataclass
class ToolContext:
    corpus: Corpus
    images: bool
    budget: int
    """The characters in one result."""
    support: Support = field(default_factory=Support)
    passages: list[Entry] = field(default_factory=list)
    """What this one call's result holds of the papers."""

    @property
    def state(self) -> CorpusState:
        return state_of(self.corpus)

    def with_less_room(self, characters: int) -> "ToolContext":
        """For the rest of a result that has begun. It adds to the same records."""
        return replace(self, budget=self.budget - characters)

    def paper(self, name: str) -> Paper:
        if paper := self.state.find_paper(name.strip("[] ")):
            return paper
        raise PaperScopeError(f"There is no paper {name[:100]!r}. Use an id from the results of search or find_papers.")

    async def open(self, name: str) -> tuple[Paper, Document]:
        paper = self.paper(name)
        return paper, await self.state.document(paper.id)

    async def search(
        self, query: str, k: int, kinds: Collection[Kind] = (), papers: Collection[str] = (), *, of_papers: bool = False
    ) -> list[Hit]:
        return await self.state.search(query, k, kinds, papers, of_papers=of_papers, for_a_tool=True)

    def show(self, paper: str, title: str, element: Element, text: str, kind: str | None = None) -> None:
        """Record that the result has this text of the element."""
        self.support.texts[paper, element.page] += f"\n{text}"
        if not self.state.web:
            self.support.titles[paper] = title
        if not (from_the_paper := _ADVICE.sub("", text).strip("\n")):
            return
        place = {"paper": paper, "title": title, "page": element.page, "kind": kind or element.kind}
        last = self.passages[-1] if self.passages else {}
        if not (isinstance(element, Hit) or element.label or last.get("label")) and place.items() <= last.items():
            last["text"] += f"\n{from_the_paper}"  # the next paragraph of what is being read
        else:
            self.passages.append(place | {"label": element.label, "text": from_the_paper})

    async def picture(self, paper: str, element: Element) -> bytes:
        png = await self.corpus.view(paper, element.page, element.bbox)
        self.support.pictured[paper, element.page].append(element)
        return png

    def can_view(self, paper: str) -> bool:
        return self.images and self.corpus.has_pdf(paper)

    def with_advice(self, paper: str, element: Element, text: str) -> str:
        """A table or formula that may have been misread comes with the way to check it, where the model can see."""
        if not (element.doubt and self.can_view(paper)):
            return text
        caption, _, rest = text.partition("\n")
        which = f'label="{element.label}" and ' if element.label else ""
        return (
            f"{caption}\n(Before you rely on this {element.kind}, call view with {which}page={element.page}.)\n{rest}"
        )

    def room_for(self, hits: Sequence[Hit]) -> int:
        """How many of them, from the first, one result can list. A third of it is kept for the closing note."""
        used = accumulate(len(head) + _LEAST_TEXT for head in _headings(hits))
        return max(1, sum(length <= self.budget * 2 // 3 for length in used))

    def listed(self, hits: Sequence[Hit]) -> list[int]:
        """The ranks of those that one result has room for."""
        kept = list(range(len(hits)))
        while self.room_for([hits[at] for at in kept]) < len(kept):
            kept.remove(most_dispensable(hits, kept))
        return kept

    def listing(self, hits: Sequence[Hit], brief: Callable[[int, int], str], more: str) -> str:
        """Every hit under its place. `brief` gives the text of the hit at a rank, in about so many characters."""
        if not hits:
            return "Nothing was found. Try other words, or fewer filters."
        kept = self.listed(hits)
        if len(kept) < len(hits):
            more = f"{len(hits) - len(kept)} more results did not fit: ask more narrowly. {more}"
        heads = [opening(head, self.budget // 2) for head in _headings([hits[at] for at in kept])]
        more = opening(more, self.budget // 3)
        room = self.budget - len(more) - sum(len(head) + 3 for head in heads)
        texts = [self._text_of(hits[at], partial(brief, at, room)) for at in kept]
        blocks = []
        for at, head, text, share in zip(kept, heads, texts, even_shares(list(map(len, texts)), room), strict=True):
            hit = hits[at]
            if len(text) > share:
                text = _fitted(hit, self._text_of(hit, partial(brief, at, share // 2)), share)
            self.show(hit.paper, hit.title, hit, text)
            blocks.append(f"{head}\n{text}")
        return "\n\n".join([*blocks, more]).strip()

    def _text_of(self, hit: Hit, brief: Callable[[], str]) -> str:
        """A hit that cannot be shortened costs its own paper, and the others are still listed."""
        if self.state.web or self.state.retriever:  # their hits do not come from the paper's parse
            return self.with_advice(hit.paper, hit, brief())
        try:
            with self.state.working_on(hit.paper):
                return self.with_advice(hit.paper, hit, brief())
        except PaperScopeError:
            return "(This paper cannot be read.)"

    def paged(
        self, paper: Paper, pieces: Sequence[tuple[Element, str]], offset: int, more: str = "", kind: str | None = None
    ) -> str:
        """The pieces, each an element and its text, from `offset` characters on, under a heading for each page."""
        length = sum(len(text) + 1 for _, text in pieces)
        if offset >= length:
            raise PaperScopeError(f"The offset must be below {length}, the length of this text.")
        room, position, page, blocks = self.budget - len(more) - 100, 0, None, list[str]()
        for element, text in pieces:
            number, start, position = element.page, position, position + len(text) + 1
            if position <= offset:
                continue
            head = f"\n{heading(paper.id, '' if blocks else paper.title, number)}\n" if number != page else ""
            rest = f"{text}\n"[offset - start :]
            taken = rest[: max(room - len(head), 0 if blocks else 50)]
            if taken != rest:  # end between rows or words, so that no number is cut in two
                taken = taken[: taken.rfind("\n") + 1 or taken.rfind(" ") + 1] or ("" if blocks else taken)
            if taken:
                blocks.append(head + taken)
                self.show(paper.id, paper.title, element, taken, kind)
                room, offset, page = room - len(blocks[-1]), offset + len(taken), number
            if taken != rest:
                blocks.append(f"\n({length - offset} more characters: repeat this call with offset={offset}.)")
                break
        return f"{''.join(blocks).strip()}\n{more}".strip()


def heading(paper: str, title: str, page: int, label: str | None = None) -> str:
    return f"[{paper}, p. {page}] {' | '.join(filter(None, (title, label)))}".strip()


def most_dispensable(hits: Sequence[Hit], among: Sequence[int]) -> int:
    """Which hit to drop first: the last one whose paper has another hit, or else the very last."""
    counts = Counter(hits[at].paper for at in among)
    return next((at for at in reversed(among) if counts[hits[at].paper] > 1), among[-1])


def _headings(hits: Sequence[Hit]) -> list[str]:
    """A heading for each hit. Only a paper's first hit gives its title."""
    heads, named = [], set()
    for hit in hits:
        section = hit.section and f"§ {opening(hit.section, _LONGEST_SECTION)}"
        where = " | ".join(filter(None, (hit.label, section)))
        heads.append(heading(hit.paper, "" if hit.paper in named else hit.title, hit.page, where))
        named.add(hit.paper)
    return heads


def _fitted(hit: Hit, text: str, length: int) -> str:
    """A table's warning stands above its cells, so it is never cut off while they stay."""
    return within(text, length) if hit.kind in ("table", "algorithm") else opening(text, length)


def labelled(document: Document, label: str, page: int | None = None) -> list[Element]:
    """The figure, table, algorithm or equation with this label, however it is abbreviated; all its parts."""
    keys = [(element, _label_key(element.label)) for element in document.elements if element.label]
    name, number, panel = _label_key(label)
    # "Figure 2b" is a panel of Figure 2, unless the paper has a float of that very label.
    found = [e for e, key in keys if key == (name, number, panel)] or [
        e for e, key in keys if key == (name, number, "")
    ]
    if not found:
        labels = list(dict.fromkeys(e.label for e in document.elements if e.label))
        alike = [other for other in labels if _label_key(other)[0] == _label_key(label)[0]] or labels
        present = ", ".join(alike) or "no labelled elements"
        raise PaperScopeError(f"This paper has no {label[:40]!r}. It has: {present}.")
    return [element for element in found if element.page == page] or found


def _label_key(label: str) -> tuple[str, str, str]:
    """Its full name, its number and the letter after that."""
    if match := _LABEL.match(label.lower()):
        return label_of(match[1], match[2], ""), match[3], match[4] or ""
    return "", label.strip().lower(), ""
