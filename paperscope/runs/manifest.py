"""Describing a run before it starts."""

import json
import platform
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from paperscope.data.dataset import Dataset
from paperscope.data.items import Item
from paperscope.data.task import Task, plugin_of
from paperscope.key_values import recorded, recorded_apart
from paperscope.models.model import LAYOUT_VERSION
from paperscope.runs.config.roles import flags_of
from paperscope.runs.papers.coverage import coverage_of
from paperscope.runs.prepare import PreparedRun
from paperscope.runs.store.keys import papers_key, text_key
from paperscope.runs.store.manifest import Coverage, Manifest, Origin, PartIdentity, System
from paperscope.runs.store.records import now
from paperscope.storage import fingerprint_in_pieces

_PACKAGES = ("paperscope", "litellm", "pymupdf", "sentence-transformers", "transformers", "torch", "faiss-cpu")


def describe(
    dataset: Dataset, task: Task, items: Sequence[Item], system: System, given: object, coverage: Coverage | None = None
) -> Manifest:
    """`given` is whatever else, besides the questions, decides the answers."""
    questions = dict(sorted((item.question.id, text_key(item)) for item in items))
    papers = papers_key(dataset)
    return Manifest(
        task=task.name,
        system=system,
        inputs=fingerprint_in_pieces(questions, dataset.corpus, papers, given),
        dataset=Origin(
            name=dataset.name,
            folder=str(dataset.folder.resolve()),
            corpus=dataset.corpus,
            revision=dataset.revision,
            papers=papers,
            questions=str(dataset.questions.resolve()) if dataset.questions else None,
            pdfs=str(dataset.pdf_folder.resolve()) if dataset.pdf_folder else None,
            seed=dataset.seed,
        ),
        questions=questions,
        available=len(dataset.items(task)),
        coverage=coverage,
        created=now(),
        versions=_versions(),
    )


def manifest_of(prepared: PreparedRun) -> Manifest:
    """It follows from the plan, the model and the papers alone, and not from any stored run."""
    plan, library = prepared.plan, prepared.answerer.library
    system, cited, coverage = _system(prepared), {}, None
    if library:
        cited = {name: list(map(library.content_key, papers)) for name, papers in prepared.answerer.cited.items()}
        coverage = coverage_of(plan, library)
    given = (plan.task.instructions, cited)
    manifest = describe(plan.dataset, plan.task, plan.items_of_all_shards, system, given, coverage)
    return manifest.model_copy(
        update={
            "shard": plan.settings.part(),
            "questions": {item.question.id: manifest.questions[item.question.id] for item in plan.items},
            "config": _config(prepared, system),
            "defaults": plan.defaults,
            "retriever_defaults": plan.retriever.defaults if plan.retriever else {},
            "runs_users_code": plan.baseline.plugin.is_watched,
        }
    )


def _system(prepared: PreparedRun) -> System:
    plan, answerer = prepared.plan, prepared.answerer
    library, search, retriever = answerer.library, answerer.search, None
    if choice := plan.retriever:
        options = recorded_apart(choice.options)
        retriever = PartIdentity(name=choice.plugin.name, source=choice.plugin.version, options=options)
    # A question's own documents are no gold.
    gets_gold = "cited" in plan.needs and any(item.handed_is_gold for item in plan.dataset.items(plan.task))
    return System(
        baseline=plan.baseline.name,
        baseline_source=plan.baseline.code_version,
        options=recorded(plan.options),
        model=answerer.client.identity if answerer.client else None,
        roles={role: client.identity for role, client in answerer.roles.items()},
        rollouts=plan.settings.rollouts,
        web_search=plan.settings.web_search if plan.searches_web else None,
        gold_context=gets_gold,
        corpus=library.fingerprint if library and search else None,
        index=search.identity if search else library.parser_identity if library else None,
        retriever=retriever,
        tools=tuple(PartIdentity(name=tool.name, source=tool.version) for tool in plan.tools),
    )


def _config(prepared: PreparedRun, system: System) -> dict[str, Any]:
    """The flags that repeat this one run."""
    plan, client = prepared.plan, prepared.answerer.client
    settings, questions = plan.settings, [item.question for item in plan.items_of_all_shards]
    roles = {
        name: one.settings.model_copy(update={"price": one.price}) for name, one in prepared.answerer.roles.items()
    }
    return settings.config(
        task=plugin_of(plan.task).spec,
        baseline=plan.baseline.plugin.spec,
        model=system.model_name,
        role=flags_of(roles) or None,
        option=_as_flags(system.options),
        retriever=plan.retriever and plan.retriever.plugin.spec,
        retriever_option=system.retriever and _as_flags(system.retriever.options),
        tool=[tool.spec for tool in plan.tools],
        revision=plan.dataset.revision,
        price=client and client.price,
        web_search=system.web_search,
        subtask=sorted({question.subtask or "" for question in questions}) if settings.subtask else None,
        id=[question.id for question in questions] if settings.id else None,
    )


def _as_flags(options: dict[str, Any]) -> list[str]:
    return [f"{name}={json.dumps(value)}" for name, value in options.items()]


@cache
def _versions() -> dict[str, str]:
    packages = {package: version(package) for package in _PACKAGES}
    return {"python": platform.python_version(), "prompt_layout": str(LAYOUT_VERSION)} | packages
