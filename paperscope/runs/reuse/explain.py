"""Saying why a command that has a run already starts a new one."""

from collections.abc import Sequence

from paperscope.runs.reuse.choice import Choice
from paperscope.runs.reuse.dependencies import first_changed
from paperscope.runs.store.manifest import Manifest, System
from paperscope.runs.store.run import Run
from paperscope.terminal import say
from paperscope.text import applicable


def explain_new_runs(choices: Sequence[Choice], stored: Sequence[Run]) -> None:
    latest = {run.manifest.command: run for run in sorted(stored, key=lambda run: run.manifest.created)}
    for choice in choices:
        earlier = None if choice.run.exists else latest.get(choice.manifest.command)
        if earlier and (changes := _changes(earlier.manifest, choice.manifest) + _changed_files(earlier, choice)):
            say(
                f"This starts a new run, because {' and '.join(changes)} since {earlier.name}. "
                "That run is kept, and can still be scored and compared."
            )


def _changed_files(earlier: Run, choice: Choice) -> list[str]:
    changed = (first_changed(earlier.dependencies(), plugin) for plugin in choice.known)
    return [f"{read} has changed" for read in changed if read]


def _changes(before: Manifest, now: Manifest) -> list[str]:
    old, new = before.system, now.system
    old_index, new_index = old.index or {}, new.index or {}
    in_index = {name for name in old_index | new_index if old_index.get(name) != new_index.get(name)}
    papers_changed = old.corpus != new.corpus or "documents" in in_index
    models_changed = (old.model, old.roles) != (new.model, new.roles)
    weights_changed = _weights(old) != _weights(new)
    return applicable(
        {
            "the PDF parser has changed": "parser" in in_index,
            "the built-in search has changed": in_index - {"parser", "documents"},
            "the papers have changed": papers_changed,
            "the baseline has changed": old.baseline_source != new.baseline_source,
            "the retriever has changed": old.retriever != new.retriever,
            "a tool has changed": old.tools != new.tools,
            "the weights on the server have changed": weights_changed,
            "the model's settings have changed": models_changed and not weights_changed,
            "the questions or what they are given have changed": before.inputs != now.inputs and not papers_changed,
        }
    )


def _weights(system: System) -> list[str | None]:
    return [model.get("weights") for model in (system.model or {}, *system.roles.values())]
