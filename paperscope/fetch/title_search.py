"""Finding a paper's preprint by its title, on arXiv and then through Semantic Scholar."""

import io
import os
import re
from collections.abc import Iterator

import feedparser
import httpx

from paperscope.data.catalog import same_title
from paperscope.errors import PaperScopeError
from paperscope.fetch import aaai
from paperscope.fetch.host import BadReply, Gone, Host, Reply, Unavailable, base_url, dig
from paperscope.fetch.store import Origin
from paperscope.fetch.verify import Verifier, require_ok
from paperscope.records import Paper
from paperscope.text import encodable, tidy, without_latex

_ARXIV_ID = re.compile(r"\d{4}\.\d{4,5}(?:v\d+)?|[a-z-]+(?:\.[A-Z]{2})?/\d{7}(?:v\d+)?")
_SCHOLAR = "Semantic Scholar"


class TitleSearch:
    def __init__(self, verifier: Verifier, proceedings: aaai.Aaai) -> None:
        self._verifier, self._proceedings = verifier, proceedings
        self._arxiv = Host("arXiv", base_url("PAPERSCOPE_ARXIV_URL", "https://export.arxiv.org"), pause=3)
        address = base_url("PAPERSCOPE_SEMANTIC_SCHOLAR_URL", "https://api.semanticscholar.org")
        self._scholar = Host(_SCHOLAR, address, pause=1)
        self._pdf_hosts = {host.base.netloc: host for host in (proceedings.host, self._arxiv)}
        key = os.environ.get("SEMANTIC_SCHOLAR_API_KEY", "").strip()
        if not (key.isascii() and key.isprintable()):
            raise PaperScopeError("SEMANTIC_SCHOLAR_API_KEY holds characters that no key has. Paste it again.")
        self._key = {"x-api-key": key} if key else {}

    def close(self) -> None:
        for host in (self._scholar, *self._pdf_hosts.values()):
            host.close()

    def fetch(self, paper: Paper, provisional: bool = False) -> None:
        """Raises `Gone` only if both services answered."""
        errors: list[Unavailable] = []
        tried = set()
        for source, search in (("arxiv", self._on_arxiv), ("semantic-scholar", self._on_scholar)):
            try:
                for url in search(encodable(paper.title)):
                    if url in tried:
                        continue
                    tried.add(url)
                    origin = Origin(source=source, url=str(url), preprint=True, provisional=provisional)
                    try:
                        return self._verifier.download(self._host_of(url), paper, origin)
                    except Unavailable as error:
                        errors.append(error)
            except Unavailable as error:
                errors.append(error)
        cause = ", and ".join(dict.fromkeys(map(str, errors))) or f"neither arXiv nor {_SCHOLAR} has a PDF of its title"
        raise Gone(cause) if all(isinstance(error, Gone) for error in errors) else Unavailable(cause)

    def _on_arxiv(self, title: str) -> Iterator[httpx.URL]:
        def check(reply: Reply) -> None:
            if reply.status == 200 and b"<feed" not in reply.body[:2000]:
                raise BadReply("arXiv sent something other than search results")

        # Quotes, colons and brackets are syntax there, and a formula is spelt in too many ways to search for.
        plain = max(re.split(r"\$[^$]*\$", title), key=len)
        phrase = " ".join(re.findall(r"[^\W_]+(?:['.][^\W_]+)*", without_latex(plain).replace("’", "'")))
        if not phrase:
            return
        url = self._arxiv.url("/api/query", search_query=f'ti:"{phrase}"', max_results=20)
        reply = self._arxiv.request(url, check)
        if reply.status == 400:  # its answer to a query that it cannot parse
            return
        for entry in feedparser.parse(io.BytesIO(require_ok(self._arxiv, reply).body)).entries:
            if same_title(tidy(entry.get("title", "")), title):
                for link in entry.get("links", []):
                    if link.get("title") == "pdf":
                        yield self._rebase(self._arxiv.link(link.get("href", ""), reply.url))

    def _on_scholar(self, title: str) -> Iterator[httpx.URL]:
        def check(reply: Reply) -> None:
            if reply.status == 200 and "data" not in reply.json:
                raise BadReply(f"{_SCHOLAR} sent something other than search results")

        fields = "title,externalIds,openAccessPdf"
        url = self._scholar.url("/graph/v1/paper/search/match", query=without_latex(title), fields=fields)
        reply = self._scholar.request(url, check, credentials=self._key)
        if reply.status in (400, 404):
            return
        match = dig(require_ok(self._scholar, reply).json, "data", 0)
        if not same_title(str(dig(match, "title") or ""), title):
            return
        if _ARXIV_ID.fullmatch(number := str(dig(match, "externalIds", "ArXiv"))):
            yield self._arxiv.url(f"/pdf/{number}")
        if link := dig(match, "openAccessPdf", "url"):
            url = self._scholar.link(str(link), reply.url)
            if not _within(url, "openreview.net"):  # which would only show a guest its challenge
                yield self._rebase(url)

    def _rebase(self, url: httpx.URL) -> httpx.URL:
        """arXiv asks programs to use its export host."""
        return self._arxiv.url(url.raw_path.decode()) if _within(url, "arxiv.org") else self._proceedings.rebase(url)

    def _host_of(self, url: httpx.URL) -> Host:
        if url.netloc not in self._pdf_hosts:
            self._pdf_hosts[url.netloc] = Host(url.host, url, pause=1)
        return self._pdf_hosts[url.netloc]


def _within(url: httpx.URL, domain: str) -> bool:
    return f".{url.host}".endswith(f".{domain}")
