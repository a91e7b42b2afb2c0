"""An override follows its question into a later run, where the answer and the gold are the same."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from paperscope.errors import PaperScopeError
from paperscope.runs.store.records import AttemptKey
from paperscope.runs.store.run import Run
from paperscope.runs.store.scored import Override, Scored


class HandMadeOverrides:
    """The overrides that people made in these runs, the latest for each answer to each question."""

    def __init__(self, runs: Iterable[Run]) -> None:
        found = []
        for run in runs:
            with suppress(PaperScopeError):  # a damaged log is reported when its own run is read
                found += [(run, override) for override in run.overrides().values() if not override.inherited_from]
        self._latest = {
            _verdict_key(run, override.id, override.answer, override.papers, override.gold): (run.name, override)
            for run, override in sorted(found, key=lambda pair: pair[1].made)
        }

    def hand_down_to(self, run: Run, scores: Mapping[AttemptKey, Scored]) -> None:
        """One that was made in the run itself stays. An inherited one follows later changes to its source."""
        answers, held = run.answers(), dict(run.overrides())
        for key, scored in scores.items() if self._latest else ():
            answer = answers[key].answer
            source = self._latest.get(
                _verdict_key(run, scored.id, scored.extracted, answer.papers if answer else (), scored.gold)
            )
            if source and _is_due(source[1], held.get(key), run):
                run.add_override(source[1].model_copy(update={"rollout": scored.rollout, "inherited_from": source[0]}))


def _is_due(override: Override, held: Override | None, run: Run) -> bool:
    if held:
        return bool(held.inherited_from) and held.made < override.made
    return override.score is not None and override.made < run.manifest.created


def _verdict_key(run: Run, question: str, answer: str | None, papers: tuple[str, ...], gold: str | None) -> object:
    return run.manifest.task, question, run.manifest.questions.get(question), answer, papers, gold
