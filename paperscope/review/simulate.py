"""Running the five phases over a review set, once for each setting."""

from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from paperscope.data.selection import select
from paperscope.data.task import load_task
from paperscope.errors import PaperScopeError, ServiceError
from paperscope.models.backends.local import PREFIX
from paperscope.models.client import Client
from paperscope.models.model import LAYOUT_VERSION, Model
from paperscope.models.reply import TransientError, Usage, total
from paperscope.models.reply_scope import ResultsScope
from paperscope.models.spending.ledger import Ledger
from paperscope.models.transcript import Transcript
from paperscope.review import decisions, roles
from paperscope.review.files import TASK
from paperscope.review.phases import Discussion, discuss, recommend, restate
from paperscope.review.settings import Setting
from paperscope.review.simulation import Decision, Simulation, read_discussions, simulated_models
from paperscope.runs.config.options import Options
from paperscope.runs.runner import Runner
from paperscope.storage import Log, fingerprint, slug, write_json
from paperscope.terminal import say, warn

LOCAL_TEMPERATURE = 0.7  # a local model is otherwise greedy, and another seed would change nothing


async def run_simulations(
    options: Options, settings: Mapping[str, Setting], seed: int, rate: float, only_study: str | None = None
) -> AsyncIterator[Simulation]:
    """The seed decides the model's draws, the batches and whose authors are known, but not which papers are sampled.

    With `only_study`, nothing is simulated unless the papers, the model and the prompts are still that study's.
    """
    dataset, task = options.dataset(), load_task(TASK)
    dataset.report_exclusions(task)
    items = [item for item in select(dataset.items(task), options.limit) if not item.problem]
    if not items:
        raise PaperScopeError(f"{dataset.task_file(TASK)} has no usable paper. `paperscope audit` says why.")
    papers = dict(sorted((item.question.id, item.question.text) for item in items))
    real = {item.question.id: item.gold.extra["accepted"] for item in items if item.gold}
    (model,) = options.models()
    if model.name.startswith(PREFIX) and model.temperature is None:
        model = model.model_copy(update={"temperature": LOCAL_TEMPERATURE})
    earlier_models = simulated_models(options.results)
    scope = ResultsScope(options.results / "simulations", lambda: earlier_models)
    async with Runner(options, scope=scope) as runner:
        client = await runner.connect(model, "model")
        study = fingerprint(papers, client.identity, (roles.VERSION, LAYOUT_VERSION), rate)
        if only_study not in (None, study):
            warn(
                f"A study of {model.name} on {dataset.name} is not simulated again: the prompts, the papers or the "
                "model have changed since, so the results could not be compared."
            )
            return
        simulators = []
        for name, rules in settings.items():
            identity = fingerprint(study, rules.model_dump())[:10]
            record = Simulation(
                name=f"{slug(name)}_{slug(model.name.rpartition('/')[2])}_seed-{seed}_{identity}",
                setting=name,
                rules=rules,
                seed=seed,
                model=model.name,
                study=study,
                dataset=dataset.name,
                config=options.config(revision=dataset.revision) | {"acceptance_rate": rate},
                papers=len(papers),
                real=real,
            )
            folder = options.results / "simulations" / record.name
            _say_if_starting_anew(folder)
            simulators.append(_Simulator(folder, record, client, runner))
        for simulator in simulators:
            yield await simulator.run(papers, rate)


def _say_if_starting_anew(folder: Path) -> None:
    """A user who repeats a command expects it to continue, so say when it will not."""
    namesakes = sorted(folder.parent.glob(f"{folder.name.rpartition('_')[0]}_*"))
    if namesakes and folder not in namesakes:
        say(f"Starting a new simulation. {namesakes[0].name} is kept, but it has other prompts, papers or settings.")


class _Simulator:
    def __init__(self, folder: Path, record: Simulation, client: Client, runner: Runner) -> None:
        self._folder, self._record, self._client, self._runner = folder, record, client, runner
        self._ledger = Ledger(Log(folder / "spend.jsonl"))
        self._papers, self._batches = Log(folder / "papers.jsonl"), Log(folder / "decisions.jsonl")
        self._failures: list[ServiceError] = []
        runner.resume(folder, self._ledger, [client])

    async def run(self, papers: Mapping[str, str], rate: float) -> Simulation:
        discussions = await self._discuss(papers)
        # Decisions wait while a retry may still add a paper, since that would change the batches and the decisions.
        is_final = not any(isinstance(failure, TransientError) for failure in self._failures)
        decided = await self._decide(discussions, rate) if discussions and is_final else {}
        unreadable = sum(discussion.unreadable_ratings for discussion in discussions.values())
        usage = total(Usage(**line["usage"]) for log in (self._papers, self._batches) for line in log)
        outcome = {
            "failed": len(self._failures),
            "shortened": len({line["id"] for line in self._papers if line["cuts"]}),
            "truncated": len({line["id"] for line in self._papers if line["truncated"]}),
            "unreadable_reviews": unreadable if self._record.rules.ratings else 0,
            "decisions": decided if len(decided) == len(discussions) else {},
            "usage": self._client.priced(usage),
            "new_cost": self._ledger.new_cost,
        }
        record = self._record.model_copy(update=outcome)
        write_json(self._folder / "simulation.json", record.model_dump())
        return record

    async def _discuss(self, papers: Mapping[str, str]) -> dict[str, Discussion]:
        done, rules, seed = read_discussions(self._folder), self._record.rules, self._record.seed
        by_lot = sorted(papers, key=lambda paper: fingerprint(seed, paper))
        known = set(by_lot[: max(1, round(rules.known_share * len(papers)))])

        async def step(paper: str) -> None:
            transcript, setting = (
                Transcript(self._client, self._ledger, seed),
                rules if paper in known else rules.anonymous(),
            )
            model = Model(transcript)
            discussion = done.get(paper) or await discuss(model, papers[paper], setting, roles.RATING_LINE)
            done[paper] = await restate(model, discussion) if rules.ratings else discussion
            self._papers.append({"id": paper, "discussion": done[paper].model_dump(), **_facts(transcript)})

        def left() -> list[str]:
            return [paper for paper in papers if paper not in done or (rules.ratings and done[paper].to_restate)]

        self._failures += await self._runner.map(self._record.setting, "paper", left(), step, self._ledger)
        if self._failures:
            warn(f"The first that failed is paper {left()[0]}.")
        return done

    async def _decide(self, discussions: Mapping[str, Discussion], rate: float) -> dict[str, Decision]:
        among = fingerprint(sorted(discussions))
        lines = [line for line in self._batches if line["among"] == among]
        done = {paper: Decision(**fields) for line in lines for paper, fields in line["decisions"].items()}
        seed, alone = self._record.seed, self._record.rules.decision == "recommendation"
        batches = [[paper] for paper in sorted(discussions)] if alone else decisions.batches(list(discussions), seed)
        quotas = decisions.quotas([len(batch) for batch in batches], rate, seed)

        async def step(work: tuple[list[str], int]) -> None:
            (batch, quota), transcript = work, Transcript(self._client, self._ledger, seed)
            model = Model(transcript)
            if alone:
                accepted = await recommend(model, discussions[batch[0]].meta_review)
                decided = {batch[0]: Decision(accepted=accepted, basis="recommendation")}
            else:
                order, basis = await decisions.rank(model, {paper: discussions[paper] for paper in batch})
                decided = {paper: Decision(accepted=place < quota, basis=basis) for place, paper in enumerate(order)}
            stored = {paper: decision.model_dump() for paper, decision in decided.items()}
            self._batches.append({"among": among, "decisions": stored, **_facts(transcript)})
            done.update(decided)

        left = [(batch, quota) for batch, quota in zip(batches, quotas, strict=True) if batch[0] not in done]
        self._failures += await self._runner.map(self._record.setting, "decision", left, step, self._ledger)
        return dict(sorted(done.items()))


def _facts(transcript: Transcript) -> dict[str, object]:
    facts = {"truncated": transcript.truncated, "cuts": transcript.cuts, "dropped": transcript.dropped}
    return {"usage": transcript.usage.model_dump(), **facts}
