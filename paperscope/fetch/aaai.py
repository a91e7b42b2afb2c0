"""Papers with an `article-N` id, from AAAI's proceedings site."""

import httpx
from bs4 import BeautifulSoup

from paperscope.fetch.host import BadReply, Gone, Host, Reply, base_url
from paperscope.fetch.store import Origin
from paperscope.fetch.verify import Verifier, require_ok
from paperscope.records import Paper

DOMAIN = "ojs.aaai.org"


class Aaai:
    def __init__(self, verifier: Verifier) -> None:
        self.host = Host("AAAI", base_url("PAPERSCOPE_AAAI_URL", f"https://{DOMAIN}"), pause=0.5)
        self._verifier = verifier

    def fetch(self, paper: Paper) -> None:
        """The file's number cannot be derived from the article's, so the article's page is read first."""

        def check(reply: Reply) -> None:
            if reply.status == 200:
                _pdf_link(reply.body)

        article = self.host.url(f"/index.php/AAAI/article/view/{paper.id.removeprefix('article-')}")
        reply = require_ok(self.host, self.host.request(article, check))
        url = self.rebase(self.host.link(_pdf_link(reply.body), reply.url))
        self._verifier.download(self.host, paper, Origin(source="aaai", url=str(url)))

    def rebase(self, url: httpx.URL) -> httpx.URL:
        """Point a link at the configured host, since a mirror's pages still link to AAAI itself."""
        return self.host.url(url.raw_path.decode()) if url.host == DOMAIN else url


def _pdf_link(html: bytes) -> str:
    page = BeautifulSoup(html, "html.parser")
    if meta := page.select_one("meta[name=citation_pdf_url][content]"):
        return str(meta["content"])
    if anchor := page.select_one("a.obj_galley_link.pdf[href]"):
        return str(anchor["href"]).replace("/article/view/", "/article/download/")
    if page.select_one("meta[name=citation_title]"):
        raise Gone("AAAI's page for it offers no PDF")
    raise BadReply("AAAI sent a page that is not the article's")
