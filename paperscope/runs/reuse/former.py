"""Continuing runs whose model an earlier release recorded otherwise.

It made the service tier a part of a run, and asked a user's own server neither for its window nor for its weights.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from paperscope.models.client import Client
from paperscope.runs.manifest import manifest_of
from paperscope.runs.prepare import PreparedRun
from paperscope.runs.store.manifest import Manifest
from paperscope.runs.store.run import Run
from paperscope.terminal import say


def keep_former_identities(prepared_runs: Sequence[PreparedRun], stored: Sequence[Run]) -> None:
    """All the command's runs of a model are treated alike, so that they keep one row of the leaderboard."""
    by_client: dict[Client, list[PreparedRun]] = defaultdict(list)
    for prepared in prepared_runs:
        if (client := prepared.answerer.client) and client.former_identities():
            by_client[client].append(prepared)
    for client, runs in by_client.items():
        manifests = list(map(manifest_of, runs))
        alike = [run for run in stored if any(_is_alike(run.manifest, manifest) for manifest in manifests)]
        if not any(run.manifest.system.model == client.identity for run in alike):
            _continue_one(client, alike)


def _continue_one(client: Client, alike: Sequence[Run]) -> None:
    window = client.backend.context_window
    for changes, run in product(client.former_identities(), alike):
        has_nothing_to_keep = "weights" in changes and not any(one.answer for one in run.answers().values())
        if has_nothing_to_keep:
            continue
        if run.manifest.system.model == client.identity_with(changes) and _stands(run, window):
            client.take_former_identity(changes)
            if window != client.backend.context_window:
                say(
                    f"{run.name} continues with its context window of {client.backend.context_window:,}. For a new "
                    f"run with the server's, add --context-window {window}."
                )
            return


def _is_alike(stored: Manifest, planned: Manifest) -> bool:
    """Apart from the model, and from what is known only once a user's code has run."""
    open_fields = {"model", "files_read", "restarts"}
    if stored.code_is_unverified:
        open_fields |= {"baseline_source", "retriever", "tools"}
    if (stored.task, stored.inputs) != (planned.task, planned.inputs):
        return False
    return stored.system.model_dump(exclude=open_fields) == planned.system.model_dump(exclude=open_fields)


def _stands(run: Run, window: int) -> bool:
    """Unless its window was chosen by hand, or made it shorten what the model was given."""
    if (run.manifest.system.model or {}).get("context_window") == window:
        return True
    answers = [answered for answered in run.answers().values() if answered.answer]
    is_shortened = any(answered.shortened for answered in answers)
    return bool(answers) and not is_shortened and "context_window" not in run.manifest.config
