"""What a scorer works with: a task's grader, and the record of the answer."""

from collections.abc import Callable
from functools import cached_property

from paperscope.data.catalog import Catalog
from paperscope.data.items import Item
from paperscope.models.transcript import Transcript
from paperscope.parse.library import Library
from paperscope.plugins.watching import unwatched
from paperscope.records import Hit
from paperscope.runs.answers.sources import GoldPaper, gold_sources
from paperscope.runs.store.answered import Answered
from paperscope.runs.store.run import Run
from paperscope.runs.store.traces import Trace
from paperscope.scoring.grader import Grader
from paperscope.tools.corpus import Corpus
from paperscope.tools.corpus_state import CorpusState


class ScorerGrader(Grader):
    """The papers and the trace are read only when they are asked for. They are no inputs of the scorer's own."""

    def __init__(
        self,
        catalog: Catalog,
        judge: Transcript | None,
        *,
        library: Callable[[], Library],
        run: Run,
        item: Item,
        answered: Answered,
        score: float | None,
    ) -> None:
        super().__init__(catalog, judge, self._hits)
        self._library, self._run, self._item, self._answered, self._score = library, run, item, answered, score
        self.score_was_read = False
        self.reply = answered.answer.text if answered.answer else ""
        """The whole reply, of which `answer.text` is the extracted part."""
        self.refused = bool(answered.refusal)
        self.truncated = answered.truncated
        """A reply stopped at the token limit."""

    @property
    def score(self) -> float | None:
        """The task's own score for the answer, with any override."""
        self.score_was_read = True
        return self._score

    @cached_property
    def corpus(self) -> Corpus:
        """For reading and viewing the papers. It has no search."""
        with unwatched():
            return Corpus(CorpusState(library=self._library()))

    @cached_property
    def trace(self) -> Trace:
        with unwatched():
            return self._run.trace(self._answered.key)

    @property
    def sources(self) -> list[GoldPaper] | None:
        """What the model was shown of each of the gold's papers and pages. None where the run cannot know."""
        return gold_sources(self._item, self._answered, self.trace, self._run.manifest.system)

    def _hits(self) -> list[Hit] | None:
        with unwatched():
            return self._run.hits(self._answered.key)
