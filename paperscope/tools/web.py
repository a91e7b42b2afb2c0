"""Web search in place of the corpus, through LiteLLM's search API and the same client as a model."""

import asyncio
import json
import re
from typing import Any

from paperscope.data.catalog import Catalog
from paperscope.errors import unknown
from paperscope.models.backends.faults import classified
from paperscope.models.backends.library import load_litellm
from paperscope.models.reply import Backend, Call, Rates, Reply, TransientError, Usage
from paperscope.models.settings import ModelSettings
from paperscope.models.transcript import Transcript
from paperscope.records import Hit, Paper
from paperscope.text import valid_unicode

_DRY_RUN_PAGE = {"url": "https://example.org", "title": "A page", "snippet": "word " * 150}


class SearchBackend(Backend):
    context_window, reply_room, image_tokens = 4096, 1, 0
    longest_reply: int | None = 1
    vision = calls_tools = False
    concurrent = True

    def __init__(self, settings: ModelSettings) -> None:
        self._litellm = load_litellm()
        self._provider, self._timeout = settings.name.removesuffix("/search"), settings.timeout
        providers = sorted(provider.value for provider in self._litellm.types.utils.SearchProviders)
        if self._provider not in providers:
            raise unknown("search provider", self._provider, providers)
        known = self._litellm.model_cost.get(settings.name, {})
        prices = [tier.get("input_cost_per_query") for tier in (known, *known.get("tiered_pricing", ()))]
        prices = [price for price in prices if price is not None]
        self.rates = Rates(call=min(prices)) if prices else None
        self.top_rates = Rates(call=max(prices)) if prices else None
        self.identity: dict[str, Any] = {"name": settings.name}

    def count(self, text: str) -> int:
        return 0

    async def complete(self, call: Call, limit: int | None) -> Reply:
        name, query = f"Web search with {self._provider}", call.messages[0]["content"]
        try:
            async with asyncio.timeout(self._timeout):
                found = await self._litellm.asearch(query=query, search_provider=self._provider, **call.parameters)
        except TimeoutError:
            raise TransientError(f"{name} took longer than {self._timeout:g} s. See --timeout.") from None
        except Exception as error:  # LiteLLM's errors have no common base
            raise classified(error, name) from None
        pages = [page.model_dump(include={"url", "title", "snippet"}) for page in found.results]
        cost = found._hidden_params.get("response_cost") or (self.rates.call if self.rates else None)
        return Reply(message={"role": "assistant", "content": json.dumps(pages)}, usage=Usage(cost=cost))

    async def close(self) -> None:
        await self._litellm.close_litellm_async_clients()


class Web:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript

    async def search(self, query: str, k: int) -> list[Hit]:
        """Pages as hits, each with its address for an id. A query is cut to the 400 characters that providers take."""
        dry_run_reply = {"role": "assistant", "content": json.dumps([_DRY_RUN_PAGE] * k)}
        message = {"role": "user", "content": query[:400]}
        call = Call([message], {"max_results": k}, dry_run_reply=dry_run_reply)
        reply = await self._transcript.call(call)
        pages = valid_unicode(json.loads(reply.text)[:k])
        return [
            Hit(paper=page["url"], title=page["title"], page=1, kind="text", text=page["snippet"], score=-place)
            for place, page in enumerate(pages)
        ]

    @staticmethod
    def paper(url: str, title: str, catalog: Catalog) -> Paper | None:
        """The corpus paper that a page is, by the id in its address or by its title without the site's trimmings."""
        bare = re.sub(r"^\[[^\]]*\]\s*|\s+[|–-]\s+[^|–-]{1,30}$", "", title)
        return catalog.by_id.get(url.rpartition("id=")[2]) or catalog.resolve(title) or catalog.resolve(bare)
