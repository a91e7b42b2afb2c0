"""Verifying downloads: only a readable PDF of the right paper is kept."""

from collections.abc import Iterable

import httpx

from paperscope.fetch.front_page import FrontPage, Titles, read_front_page
from paperscope.fetch.host import BadReply, Gone, Host, Reply, Unavailable
from paperscope.fetch.store import Origin, PaperStore
from paperscope.parse.document import UnreadablePdf
from paperscope.records import Paper

MAX_PDF = 200 * 2**20


class Verifier:
    def __init__(self, store: PaperStore, corpus: Iterable[Paper]) -> None:
        self.store = store
        self.titles = Titles(corpus)

    def read_draft(self, sender: str) -> FrontPage:
        try:
            return read_front_page(self.store.draft)
        except UnreadablePdf as error:
            raise BadReply(f"{sender} sent no usable PDF ({str(error).partition(';')[0]})") from None

    def accept(self, page: FrontPage, paper: Paper, origin: Origin, sender: str, abstract: str = "") -> None:
        """Store the download as this paper, or raise `Gone`."""
        if not self.titles.confirms(page, paper, abstract):
            found = f"of another paper, {page.headings[0][:100]!r}" if page.headings else "with no title on page one"
            raise Gone(f"{sender} sent a PDF {found}")
        self.store.keep(paper, origin)

    def download(self, host: Host, paper: Paper, origin: Origin) -> None:
        pages = []

        def check(reply: Reply) -> None:
            if reply.status == 200:
                pages.append(self.read_draft(host.name))

        require_ok(host, host.request(httpx.URL(origin.url), check, into=self.store.draft, limit=MAX_PDF))
        self.accept(pages[-1], paper, origin, host.name)


def require_ok(host: Host, reply: Reply) -> Reply:
    if reply.status in (404, 410):
        raise Gone(f"{host.name} does not have it")
    if reply.status != 200:
        raise Unavailable(f"{host.name} refuses it with status {reply.status}")
    return reply
