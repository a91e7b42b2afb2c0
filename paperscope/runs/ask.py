"""One question of the user's own, put to a baseline. It has no gold, and makes no run."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from paperscope.data.catalog import Catalog
from paperscope.data.dataset import Dataset
from paperscope.data.items import Item
from paperscope.data.task import Task, known_tasks
from paperscope.errors import PaperScopeError, ServiceError
from paperscope.models.client import Client
from paperscope.models.reply import Call, Message, Reply, total
from paperscope.models.spending.ledger import Ledger
from paperscope.models.transcript import Transcript
from paperscope.records import Answer, Paper, Question, Record
from paperscope.runs.answers.evidence import Evidence, pages_in
from paperscope.runs.code.baseline import Uses, load_baseline
from paperscope.runs.command_plan import require_use_of_every_setting
from paperscope.runs.config.experiment import Experiment, Variant
from paperscope.runs.config.options import Options
from paperscope.runs.plan import Planner, RunPlan
from paperscope.runs.prepare import prepare_runs
from paperscope.runs.runner import Runner
from paperscope.runs.store.answered import Answered
from paperscope.scoring.extract import final_answer
from paperscope.tools.citations import Citation, by_any_name, citations, was_seen
from paperscope.tools.handouts import Entry

INSTRUCTIONS = """Answer in a few sentences, and say so if the papers do not settle the question. After each fact, \
cite its paper and page in square brackets, as in [paper-id, p. 3]. If you are shown no id, give the paper's title."""


class PaperPages(Record):
    paper: str
    title: str | None
    """None for a citation of something that is not in the corpus."""
    pages: list[int]
    seen: bool | None = True
    """Whether the model was shown it. None where that is not known."""


class Asked(Record):
    question: str
    baseline: str
    model: str | None
    answer: str
    refusal: str | None
    stopped: str | None
    truncated: bool
    citations: list[PaperPages]
    shown: list[PaperPages]
    """All that the model was sent of the papers."""
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    new_cost: float | None


class _FollowedTranscript(Transcript):
    """Tells of each search's hits and each message as soon as there is one."""

    def __init__(
        self,
        client: Client | None,
        ledger: Ledger,
        evidence: Sequence[Entry],
        on_hits: Callable[[Evidence], None],
        on_message: Callable[[Message], None],
    ) -> None:
        super().__init__(client, ledger)
        self._evidence, self._on_hits, self._on_message = evidence, on_hits, on_message
        self._told: list[Message] = []
        self._hits_told = 0

    async def call(self, call: Call) -> Reply:
        self.tell_of_hits()
        self._tell(call.messages)
        reply = await super().call(call)
        self._tell([reply.message])
        return reply

    def tell_of_hits(self) -> None:
        if new := list(self._evidence[self._hits_told :]):
            self._hits_told = len(self._evidence)
            self._on_hits(new)

    def _tell(self, messages: Sequence[Message]) -> None:
        for message in messages:
            if message not in self._told:
                self._told.append(message)
                self._on_message(message)


async def ask(
    text: str,
    experiment: Experiment,
    papers: Sequence[str],
    on_hits: Callable[[Evidence], None],
    on_message: Callable[[Message], None],
) -> Asked:
    """`papers` are for a baseline that is handed its papers."""
    plan, ledger = _plan(text, experiment, papers), Ledger()
    async with Runner(plan.settings) as runner:
        (prepared,) = await prepare_runs([plan], runner)
        runner.charge_setup(prepared.clients, ledger)
        answerer = prepared.answerer
        state = answerer.new_state(plan.items[0].question, 0, ledger)
        transcript = _FollowedTranscript(answerer.client, ledger, state.corpus.handouts.hits, on_hits, on_message)
        answered, trace = await answerer.answer(replace(state, transcript=transcript))
        transcript.tell_of_hits()
    if not answered.answer:
        raise ServiceError(f"The {plan.baseline.plugin.spec} baseline failed: {answered.error}")
    return Asked(
        question=text,
        baseline=plan.baseline.name,
        model=plan.model.name if plan.model else None,
        refusal=answered.refusal,
        stopped=answered.answer.stopped,
        truncated=answered.truncated,
        **_answer_and_sources(answered.answer, trace.evidence or [], plan, is_known=not transcript.reads_unseen),
        **_costs(answered, ledger),
    )


def _plan(text: str, experiment: Experiment, papers: Sequence[str]) -> RunPlan:
    options = experiment.shared
    if any(len(given) > 1 for given in (experiment.variants, options.model, options.baseline, options.retriever)):
        raise PaperScopeError("`ask` takes one system: one --model, --baseline and --retriever, and no sweep.")
    spec = next(iter(options.baseline), "rag")
    uses = load_baseline(spec).uses
    dataset = options.open() if _needs_corpus(uses, options) else Dataset(Path(os.devnull))
    cited = tuple(_paper(name, dataset.catalog) for name in papers)
    if bool(cited) != ("cited" in uses.needs):
        raise PaperScopeError(
            f"The {spec} baseline finds its own papers, so leave out --paper, or use --baseline direct."
            if cited
            else f"The {spec} baseline answers from the papers that it is given. Name them with --paper ID."
        )
    task = _task_for(uses.fits)
    question = Question(
        id="ask", task=task.name, text=text, instructions=task.instructions, answer_kind=task.answer_kind
    )
    # A run's config may name a shard and a judge, which mean nothing here.
    unjudged = {name: Options.model_fields[name].default for name in options.given() if name.startswith("judge")}
    variant = Variant(options.model_copy(update=unjudged | {"shard": None, "baseline": [spec]}))
    plans = Planner().plans_for(variant, dataset, {task: [Item(question, None, cited, 1)]})
    require_use_of_every_setting([plans])
    return plans[0]


def _needs_corpus(uses: Uses, options: Options) -> bool:
    searches = ("index" in uses.needs and not options.web_search) or options.option.get(uses.index_if or "")
    return bool(options.data or options.pdfs or searches) or "cited" in uses.needs


def _answer_and_sources(given: Answer, evidence: Evidence, plan: RunPlan, *, is_known: bool) -> dict[str, Any]:
    answer, catalog = final_answer(given.text, plan.task.answer_kind).text, plan.dataset.catalog
    pages = pages_in(evidence)
    titles = {hit["paper"]: hit["title"] for hit in evidence}
    cited = dict.fromkeys(citations(answer, by_any_name(catalog)))
    return {
        "answer": answer,
        "citations": [_cited_paper(citation, catalog, titles, pages if is_known else None) for citation in cited],
        "shown": [PaperPages(paper=id, title=titles[id], pages=sorted(filter(None, pages[id]))) for id in pages],
    }


def _costs(answered: Answered, ledger: Ledger) -> dict[str, Any]:
    usage = total((answered.usage, answered.embedded.model_copy(update={"calls": 0, "input_tokens": 0})))
    pays_elsewhere = answered.used_other_service or answered.part_used_other_service
    is_known = answered.reported_cost is not None or not pays_elsewhere

    def with_reported(cost: float | None) -> float | None:
        return cost + (answered.reported_cost or 0) if is_known and cost is not None else None

    tokens = usage.model_dump(include={"calls", "input_tokens", "output_tokens"})
    return tokens | {"cost": with_reported(usage.cost), "new_cost": with_reported(ledger.new_cost)}


def _task_for(fits: Callable[[Task], bool]) -> Task:
    """An open question, unless the baseline can give only one task's kind of answer."""

    async def unscored(*_: object) -> dict[str, float]:
        return {}

    open_question = Task(name="ask", version=1, instructions=INSTRUCTIONS, score=unscored, metric="none")
    tasks = [open_question, *known_tasks()]
    return next(filter(fits, tasks), open_question)


def _paper(name: str, catalog: Catalog) -> Paper:
    if not (paper := catalog.named(name)):
        raise PaperScopeError(f"The corpus has no paper {name!r}. `paperscope search --papers` finds ids and titles.")
    return paper


def _cited_paper(
    cited: Citation, catalog: Catalog, titles: dict[str, str], shown: dict[str, set[int | None]] | None
) -> PaperPages:
    paper = catalog.by_id.get(cited.paper)
    return PaperPages(
        paper=cited.paper,
        title=paper.title if paper else titles.get(cited.paper),
        pages=sorted(cited.pages),
        seen=None if shown is None else was_seen(cited, shown),
    )
