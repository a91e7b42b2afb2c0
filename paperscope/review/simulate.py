"""Running the five phases over a review set, once for each setting."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from paperscope.data.dataset import open_dataset
from paperscope.data.selection import select
from paperscope.errors import FatalServiceError, PaperScopeError, ServiceError
from paperscope.models.client import Client
from paperscope.models.local import PREFIX
from paperscope.models.model import Model, Transcript
from paperscope.models.money import Ledger
from paperscope.models.reply import TransientError, Usage, total
from paperscope.plugins import load_task
from paperscope.review import decisions, roles
from paperscope.review.files import TASK
from paperscope.review.phases import Discussion, discuss, recommend
from paperscope.review.settings import Setting
from paperscope.review.simulation import Decision, Simulation, read_discussions
from paperscope.runs.folder import locked
from paperscope.runs.options import Options
from paperscope.runs.runner import for_each
from paperscope.runs.services import Services
from paperscope.storage import Log, fingerprint, slug, write_json
from paperscope.terminal import progress, warn

LOCAL_TEMPERATURE = 0.7  # a local model is otherwise greedy, and another seed would change nothing
_PROMPTS = fingerprint({name: text for name, text in vars(roles).items() if name.isupper()})


async def simulate(
    options: Options, settings: Mapping[str, Setting], seed: int, rate: float
) -> AsyncIterator[Simulation]:
    """The seed decides the model's draws, the batches and whose authors are known, but not which papers are sampled."""
    dataset, task = open_dataset(options.data, revision=options.revision, tasks=[TASK]), load_task(TASK)
    dataset.report_exclusions(task)
    items = [item for item in select(dataset.items(task), options.limit) if not item.problem]
    if not items:
        raise PaperScopeError(f"{dataset.task_file(TASK)} has no usable paper. `paperscope audit` says why.")
    papers = dict(sorted((item.question.id, item.question.text) for item in items))
    real = {item.question.id: item.gold.extra["accepted"] for item in items if item.gold}
    (model,) = options.models()
    if model.name.startswith(PREFIX) and model.temperature is None:
        model = model.model_copy(update={"temperature": LOCAL_TEMPERATURE})
    async with Services(options.spending()) as services:
        client = await services.connect(model, "model")
        study = fingerprint(papers, client.identity, _PROMPTS, rate)
        with ExitStack() as locks:
            trials = []
            for name, rules in settings.items():
                label = (
                    slug(name),
                    slug(model.name.rpartition("/")[2]),
                    f"seed-{seed}",
                    fingerprint(study, rules.model_dump())[:10],
                )
                record = Simulation(
                    name="_".join(label),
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
                trials.append(trial := _Trial(options.results / "simulations" / record.name, record, client, services))
                locks.enter_context(locked(trial.folder))
                services.count_earlier(trial.ledger, [client])
            for trial in trials:
                yield await trial.run(papers, rate)


class _Trial:
    def __init__(self, folder: Path, record: Simulation, client: Client, services: Services) -> None:
        self.folder, self._record, self._client, self._services = folder, record, client, services
        self.ledger = Ledger(Log(folder / "spend.jsonl"))
        self._papers, self._batches = Log(folder / "papers.jsonl"), Log(folder / "decisions.jsonl")
        self._errors: dict[str, list[str]] = defaultdict(list)
        self._may_mend = False

    async def run(self, papers: Mapping[str, str], rate: float) -> Simulation:
        self._services.charge_to(self.ledger)
        try:
            discussions = await self._discuss(papers)
            # A paper that another try may yet bring would change the batches, and so the fate of the others.
            decided = await self._decide(discussions, rate) if discussions and not self._may_mend else {}
        except FatalServiceError as error:
            raise FatalServiceError(f"{error}\nFinished work is kept, and the same command continues it.") from None
        for cause, places in list(self._errors.items())[:3]:
            warn(f"{len(places)} steps failed (first: {places[0]}): {cause}")
        rated = [rating for d in discussions.values() for rating in d.first_ratings + d.final_ratings * bool(d.updates)]
        outcome = {
            "failed": sum(map(len, self._errors.values())),
            "shortened": sum(bool(line["cuts"]) for line in self._papers),
            "truncated": sum(line["truncated"] for line in self._papers),
            "unreadable_reviews": rated.count(None) * self._record.rules.ratings,
            "decisions": decided if len(decided) == len(discussions) else {},
            "usage": self._client.priced(
                total(Usage(**line["usage"]) for log in (self._papers, self._batches) for line in log)
            ),
            "new_cost": self.ledger.new["model"].cost,
        }
        record = self._record.model_copy(update=outcome)
        write_json(self.folder / "simulation.json", record.model_dump())
        return record

    async def _discuss(self, papers: Mapping[str, str]) -> dict[str, Discussion]:
        done, rules, seed = read_discussions(self.folder), self._record.rules, self._record.seed
        by_lot = sorted(papers, key=lambda paper: fingerprint(seed, paper))
        known = set(by_lot[: max(1, round(rules.known_share * len(papers)))])

        async def step(paper: str) -> None:
            transcript = Transcript(seed)
            with self._counted(f"paper {paper}"):
                done[paper] = await discuss(
                    Model(self._client, transcript), papers[paper], rules if paper in known else rules.anonymous()
                )
                self._papers.append({"id": paper, "discussion": done[paper].model_dump(), **_facts(transcript)})
            bar.update()

        with progress(self._record.setting, len(papers), "paper", len(done)) as bar:
            await for_each([paper for paper in papers if paper not in done], step, self._services)
        return done

    async def _decide(self, discussions: Mapping[str, Discussion], rate: float) -> dict[str, Decision]:
        among = fingerprint(sorted(discussions))
        lines = [line for line in self._batches if line["among"] == among]
        done = {paper: Decision(**own) for line in lines for paper, own in line["decisions"].items()}
        seed, alone = self._record.seed, self._record.rules.decision == "recommendation"
        batches = [[paper] for paper in sorted(discussions)] if alone else decisions.batches(list(discussions), seed)
        quotas = decisions.quotas([len(batch) for batch in batches], rate, seed)

        async def step(work: tuple[list[str], int]) -> None:
            (batch, quota), transcript = work, Transcript(seed)
            model = Model(self._client, transcript)
            with self._counted(f"the decision on {batch[0]}"):
                if alone:
                    accepted = await recommend(model, discussions[batch[0]].meta_review)
                    own = {batch[0]: Decision(accepted=accepted, basis="recommendation")}
                else:
                    order, basis = await decisions.rank(model, {paper: discussions[paper] for paper in batch})
                    own = {paper: Decision(accepted=place < quota, basis=basis) for place, paper in enumerate(order)}
                self._batches.append(
                    {
                        "among": among,
                        "decisions": {paper: d.model_dump() for paper, d in own.items()},
                        **_facts(transcript),
                    }
                )
                done.update(own)

        await for_each(
            [work for work in zip(batches, quotas, strict=True) if work[0][0] not in done], step, self._services
        )
        return dict(sorted(done.items()))

    @contextmanager
    def _counted(self, place: str) -> Iterator[None]:
        try:
            yield
        except FatalServiceError:
            raise
        except ServiceError as error:
            self._errors[str(error)].append(place)
            self._may_mend |= isinstance(error, TransientError)


def _facts(transcript: Transcript) -> dict[str, object]:
    truncated = any(call["truncated"] for call in transcript.calls)
    return {
        "usage": transcript.usage.model_dump(),
        "truncated": truncated,
        "cuts": transcript.cuts,
        "dropped": transcript.dropped,
    }
