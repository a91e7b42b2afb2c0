"""Downloading each paper from its source, cited papers first, and recording why any is missing."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from paperscope.fetch.aaai import Aaai
from paperscope.fetch.attachments import Attachments, Batch, finish_unpacking
from paperscope.fetch.host import Blocked, Gone, Unavailable
from paperscope.fetch.login import CHALLENGE, NO_LOGIN
from paperscope.fetch.openreview import OpenReview, PerhapsGone
from paperscope.fetch.routes import route
from paperscope.fetch.store import PaperStore
from paperscope.fetch.title_search import TitleSearch
from paperscope.fetch.verify import Verifier
from paperscope.records import Paper
from paperscope.terminal import progress, say

LOGIN_NEEDED = """{count} of the {wanted} papers to fetch are on OpenReview, which turns guests away.
  With an account (free, at openreview.net/signup): set OPENREVIEW_USERNAME and OPENREVIEW_PASSWORD, or log in when a \
terminal asks.
  Without one: {others} papers come from other sources. `paperscope fetch --preprints` searches for preprints of the \
rest, and `paperscope fetch --from DIR` imports PDFs that you have."""
_IMPORT = "save its PDF as <id>.pdf and run `paperscope fetch --from DIR`"
_REMEDIES = {
    NO_LOGIN: "set OPENREVIEW_USERNAME and OPENREVIEW_PASSWORD, or run `paperscope fetch --preprints`",
    CHALLENGE: "check in a browser that your account is active and try again, or run `paperscope fetch --preprints`",
}


def download(
    store: PaperStore,
    corpus: Iterable[Paper],
    papers: Sequence[Paper],
    cited: Collection[str],
    preprints: bool = False,
) -> None:
    """Fetch the `papers` that are missing or provisional. With `preprints`, title search replaces OpenReview."""
    with store.locked(), OpenReview() as session:
        verifier = Verifier(store, corpus)
        finish_unpacking(verifier)

        def is_wanted(paper: Paper) -> bool:
            origin = store.origin(paper)
            can_improve = not preprints and (session.login.has_credentials or route(paper.id) != "openreview")
            return not origin or (origin.provisional and can_improve)

        papers = sorted(filter(is_wanted, papers), key=lambda paper: paper.id not in cited)
        aaai = Aaai(verifier)
        with closing(aaai.host), closing(TitleSearch(verifier, aaai)) as search:
            if not preprints:
                _log_in(session, papers)
            _Downloader(store, Attachments(session, verifier), aaai, search, cited, preprints).run(papers)


def _log_in(session: OpenReview, papers: Sequence[Paper]) -> None:
    """Before anything slow, so that nobody comes back to a prompt or a mistyped password."""
    if count := sum(route(paper.id) == "openreview" for paper in papers):
        if not session.login.has_credentials:
            say(LOGIN_NEEDED.format(count=count, wanted=len(papers), others=len(papers) - count))
        try:
            session.login.token()
        except Unavailable as error:
            session.apis[2].blocked = str(error)


@dataclass
class _Downloader:
    store: PaperStore
    attachments: Attachments
    aaai: Aaai
    search: TitleSearch
    cited: Collection[str]
    preprints: bool

    def __post_init__(self) -> None:
        self._urgent, self._later = deque[Callable[[], None]](), deque[Callable[[], None]]()
        self._announced = {NO_LOGIN}

    def run(self, papers: Sequence[Paper]) -> None:
        with progress("Fetching papers", len(papers), "paper") as self._bar:
            on_openreview = []
            for paper in papers:
                if route(paper.id) == "aaai":
                    self._queue([paper], partial(self._from_aaai, paper))
                elif route(paper.id) == "openreview" and not self.preprints:
                    on_openreview.append(paper)
                else:
                    self._queue([paper], partial(self._by_title, paper, None))
            # These come last, since only they can bring an hour's wait.
            batches, failures = self.attachments.plan(on_openreview)
            for paper, error in failures:
                self._handle_result(paper, error)
            for batch in batches:
                self._queue([one.paper for one in batch], partial(self._from_openreview, batch))
            while queue := self._urgent or self._later:
                step = queue.popleft()
                step()

    def _queue(self, papers: Sequence[Paper], step: Callable[[], None]) -> None:
        queue = self._urgent if any(paper.id in self.cited for paper in papers) else self._later
        queue.append(step)

    def _from_openreview(self, batch: Batch) -> None:
        for paper, error in self.attachments.fetch(batch):
            self._handle_result(paper, error)

    def _from_aaai(self, paper: Paper) -> None:
        try:
            self.aaai.fetch(paper)
        except Unavailable as error:
            self._handle_result(paper, error)
        else:
            self._handle_result(paper, None)

    def _handle_result(self, paper: Paper, error: Unavailable | None) -> None:
        """Fall back on title search only if the source lacks the paper, or the user chose preprints."""
        if not error or self.store.origin(paper):
            self._bar.update()
        elif isinstance(error, Gone | PerhapsGone) or self.preprints:
            self._queue([paper], partial(self._by_title, paper, error))
        else:
            if isinstance(error, Blocked) and str(error) not in self._announced:
                self._announced.add(str(error))
                say(f"{error}, so its papers are left for another time.")
            self._give_up(paper, [error])

    def _by_title(self, paper: Paper, earlier: Unavailable | None) -> None:
        provisional = route(paper.id) in ("openreview", "aaai") and not isinstance(earlier, Gone)
        try:
            self.search.fetch(paper, provisional)
        except Unavailable as error:
            self._give_up(paper, [earlier, error] if earlier else [error])
        else:
            self._bar.update()

    def _give_up(self, paper: Paper, errors: Sequence[Unavailable]) -> None:
        cause = ", and ".join(map(str, errors))
        settled = all(isinstance(error, Gone) for error in errors)
        remedy = _REMEDIES.get(cause, _IMPORT if settled else f"try again, or {_IMPORT}")
        if settled and len(errors) == 1 and route(paper.id) == "openreview":
            remedy = f"run `paperscope fetch` with an OpenReview login, or {remedy}"
        self.store.note_absent(paper, f"{cause}; {remedy}", settled)
        self._bar.update()
