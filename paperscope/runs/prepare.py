"""From plans to runs that are ready to start: models reached, papers at hand, index built."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from paperscope.data.dataset import Dataset
from paperscope.errors import PaperScopeError
from paperscope.fetch.supply import open_library
from paperscope.models.client import Client
from paperscope.models.settings import ModelSettings
from paperscope.parse.library import Library
from paperscope.records import Paper
from paperscope.runs.answers.answerer import Answerer
from paperscope.runs.config.agent_options import functions_of
from paperscope.runs.config.options import SearchSettings
from paperscope.runs.papers.coverage import questions_that_need_papers, require_coverage
from paperscope.runs.papers.first_use import outlook_for
from paperscope.runs.papers.search import Search, connect_encoder, open_searches, warn_of_missing
from paperscope.runs.plan import RunPlan
from paperscope.runs.runner import Runner
from paperscope.storage import fingerprint
from paperscope.terminal import interruptible, say, warn
from paperscope.tools.web import SearchBackend

_OF_AN_INDEX = sorted(SearchSettings.model_fields.keys() - {"retriever", "retriever_option"})


@dataclass(frozen=True, eq=False)
class PreparedRun:
    """All that it takes to answer and judge the plan's questions. It has no folder."""

    plan: RunPlan
    answerer: Answerer
    judge: Client | None

    @property
    def clients(self) -> list[Client]:
        answerer = self.answerer
        clients = (answerer.client, *answerer.roles.values(), self.judge, answerer.encoder_client, answerer.web)
        return list(filter(None, clients))


async def prepare_runs(
    plans: Sequence[RunPlan], runner: Runner, *, check_keys: bool = True, results: Path | None = None
) -> list[PreparedRun]:
    """A wrong flag or key is found first, since the work on papers can take an hour. `results` will hold the runs."""
    _explain_batches(plans)
    models = {plan: await _connect_model(plan, runner) for plan in plans}
    roles = {plan: await _connect_roles(plan, runner) for plan in plans}
    judges = {plan: await _connect_judge(plan, runner) for plan in plans}
    webs = {plan: await _connect_web_search(plan, runner) for plan in plans}
    by_index = defaultdict(list)
    for plan in plans:
        by_index[_index_key(plan)].append(plan)
    encoders = {key: await connect_encoder(group[0].settings, runner) for key, group in by_index.items()}
    if results:
        for encoder in filter(None, encoders.values()):
            encoder.client.backend.compare_weights(results)
    _warn_of_unknown_vision([models[plan] for plan in plans if plan.reads_papers])
    if check_keys:
        for client in filter(None, (models[plan] for plan in plans if plan.reads_papers and not runner.is_dry_run)):
            client.backend.expect_calls()
        of_roles = (client for clients in roles.values() for client in clients.values())
        await _check_keys(plans, [*models.values(), *of_roles, *judges.values()], runner)

    libraries = {}
    for dataset in dict.fromkeys(plan.dataset for plan in plans if plan.reads_papers):
        with interruptible():
            libraries[dataset] = _library(dataset, [plan for plan in plans if plan.dataset is dataset])
    searches: dict[object, Search] = {}
    for key, group in by_index.items():
        if choices := {_search_key(plan): plan.retriever for plan in group if plan.searches_corpus}:
            library = libraries[group[0].dataset]
            opened = await open_searches(library, group[0].settings, list(choices.values()), encoders[key], runner)
            searches |= zip(choices, opened, strict=True)
            require_coverage(library, group)
            warn_of_missing(library)

    def prepared(plan: RunPlan) -> PreparedRun:
        library = libraries[plan.dataset] if plan.reads_papers else None
        answerer = Answerer(
            baseline=plan.baseline,
            options=plan.options | functions_of(plan.tools),
            watched=plan.watched_plugins,
            client=models[plan],
            roles=roles[plan],
            catalog=plan.dataset.catalog,
            library=library,
            search=searches[_search_key(plan)] if plan.searches_corpus else None,
            web=webs[plan],
            cited=_cited_papers(plan, library),
            program_variables=plan.settings.handed_variables(),
        )
        return PreparedRun(plan, answerer, judges[plan])

    return list(map(prepared, plans))


def _explain_batches(plans: Sequence[RunPlan]) -> None:
    batched = [plan for plan in plans if any(model and model.batch for model in (plan.model, *plan.roles.values()))]
    if any(plan.program for plan in batched):
        raise PaperScopeError(
            "An outside program cannot wait hours for a reply, so leave out --batch. For OpenAI's half price without "
            "the wait, give --param service_tier=flex."
        )
    for baseline, rounds in dict.fromkeys((plan.baseline.name, _rounds_of(plan)) for plan in batched):
        say(f"With --batch, {baseline} takes {rounds}. A round may last up to 24 hours.")
    if any(plan.settings.judge_batch and plan.task.judged_metric for plan in plans):
        say("With --judge-batch, the verdicts take a round of their own, which may last up to 24 hours.")


def _rounds_of(plan: RunPlan) -> str:
    if isinstance(steps := (plan.defaults | plan.options).get("max_steps"), int):
        return f"a round for each turn, so up to about {steps} rounds"
    if plan.baseline.plugin.is_built_in:
        return "one round, or a few if a call needs an earlier reply"
    return "as many rounds as it makes calls in a row for one question"


async def _connect_model(plan: RunPlan, runner: Runner) -> Client | None:
    client = await runner.connect(plan.model, "model", how=plan.settings) if plan.model else None
    if client and "vision" in plan.needs and not client.backend.vision:
        raise PaperScopeError(
            f"The {plan.baseline.name} baseline shows images, and {client.settings.name} is sent none. "
            "Choose a vision model. Add --vision for one that LiteLLM does not know, and leave out --no-images."
        )
    return client


async def _connect_roles(plan: RunPlan, runner: Runner) -> dict[str, Client]:
    return {role: await runner.connect(model, role, how=plan.settings) for role, model in plan.roles.items()}


async def _connect_judge(plan: RunPlan, runner: Runner) -> Client | None:
    judge = plan.settings.for_judge()
    is_used = plan.task.judged_metric or plan.settings.scorer
    return await runner.connect(judge, "judge", how=plan.settings) if judge and is_used else None


async def _connect_web_search(plan: RunPlan, runner: Runner) -> Client | None:
    if not (plan.searches_web and plan.settings.web_search):
        return None
    engine = ModelSettings(name=f"{plan.settings.web_search.casefold()}/search")
    return await runner.connect(engine, "search", SearchBackend, how=plan.settings)


def _warn_of_unknown_vision(clients: list[Client | None]) -> None:
    for name in dict.fromkeys(
        client.settings.name for client in clients if client and client.backend.vision_is_unknown
    ):
        warn(f"{name} is sent no images, since LiteLLM does not know it. Add --vision, or --no-images.")


async def _check_keys(plans: Sequence[RunPlan], clients: list[Client | None], runner: Runner) -> None:
    """Only where there is work on papers to do. Otherwise the first question shows a wrong key as quickly."""
    if plan := next((plan for plan in plans if plan.reads_papers), None):
        cache_key = fingerprint(list(plan.dataset.catalog.by_id), plan.settings.encoder, plan.settings.image_encoder)
        for client in dict.fromkeys(filter(None, clients)):
            await client.check_connection(cache_key, runner.setup_ledgers[client])


def _index_key(plan: RunPlan) -> tuple[object, ...]:
    return plan.dataset, *(getattr(plan.settings, name) for name in _OF_AN_INDEX)


def _search_key(plan: RunPlan) -> tuple[object, ...]:
    retriever = plan.retriever
    return _index_key(plan), retriever and (id(retriever.plugin.code), repr(retriever.options))


def _library(dataset: Dataset, plans: list[RunPlan]) -> Library:
    """The papers, as far as the baselines need them."""
    searching = [plan for plan in plans if plan.searches_corpus]
    cited = list(dict.fromkeys(paper.id for item in questions_that_need_papers(plans) for paper in item.papers))
    outlook = partial(outlook_for, (searching or plans)[0].settings, [plan.retriever for plan in searching])
    library = open_library(dataset, None if searching else cited, outlook)
    require_coverage(library, plans)
    library.parse(library.papers if searching else cited)
    require_coverage(library, plans)
    return library


def _cited_papers(plan: RunPlan, library: Library | None) -> dict[str, tuple[Paper, ...]]:
    if not library or not plan.gets_cited:
        return {}
    present = {paper.id for paper in library.present}
    return {
        item.question.id: tuple(paper for paper in item.handed if paper.id in present)
        for item in plan.items_of_all_shards
        if not item.problem
    }
