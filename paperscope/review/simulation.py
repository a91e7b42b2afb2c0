"""A simulation on disk."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from paperscope.errors import PaperScopeError
from paperscope.models.reply import Usage
from paperscope.records import Record
from paperscope.review.decisions import Basis
from paperscope.review.phases import Discussion
from paperscope.review.settings import Setting
from paperscope.storage import Log, read_json
from paperscope.terminal import warn

FORMAT = 1


class Decision(Record):
    accepted: bool | None
    basis: Basis
    """`scores` and `lot` mean that the area chair's ranking could not be read."""


class Simulation(Record):
    """`simulation.json`. The discussions are beside it, in `papers.jsonl`."""

    format: int = FORMAT
    name: str
    setting: str
    rules: Setting
    seed: int
    model: str
    study: str
    """A fingerprint of the papers, the model, the prompts and the acceptance rate: all but setting and seed."""
    dataset: str
    config: dict[str, Any] = {}
    """The flags that repeat it."""
    papers: int
    failed: int = 0
    unreadable_reviews: int = 0
    """Reviews and updates that were asked for a rating and gave none."""
    shortened: int = 0
    """Papers for which some prompt was cut to fit the context window."""
    truncated: int = 0
    """Papers for which some reply stopped at the token limit."""
    real: dict[str, bool] = {}
    """The real decisions, where they are known."""
    decisions: dict[str, Decision] = {}
    """Empty until every paper has been discussed, or refused by the service."""
    usage: Usage = Usage()
    new_cost: float | None = 0


LoadedSimulation = tuple[Simulation, dict[str, Discussion]]


def read_discussions(folder: Path) -> dict[str, Discussion]:
    return {line["id"]: Discussion(**line["discussion"]) for line in Log(folder / "papers.jsonl")}


def simulated_models(results: Path) -> set[str]:
    """Of the unfinished ones too."""
    names = set()
    for path in results.glob("simulations/*/simulation.json"):
        with suppress(PaperScopeError, KeyError):
            names.add(read_json(path, FORMAT)["model"])
    return names


def load_simulations(results: Path) -> list[LoadedSimulation]:
    """The finished ones."""
    found = []
    for path in sorted(results.glob("simulations/*/simulation.json")):
        try:
            simulation = Simulation.model_validate(read_json(path, FORMAT))
            if simulation.decisions:
                found.append((simulation, read_discussions(path.parent)))
            else:
                warn(f"{simulation.name} is unfinished and left out. Its command continues it.")
        except (PaperScopeError, ValidationError, KeyError) as error:
            warn(f"{path.parent} is left out: {str(error).splitlines()[0]}")
    return found
