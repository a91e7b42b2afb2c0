"""From one system's runs to a package that holds no gold, key or local path."""

import hashlib
import io
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from paperscope.data.task import known_task
from paperscope.errors import PaperScopeError, first_problem
from paperscope.models.reply import total
from paperscope.records import AnswerKind
from paperscope.report.privacy import Scrubber, public_setting
from paperscope.report.tables.table import line
from paperscope.runs.store.answered import Answered
from paperscope.runs.store.costs import usages_of
from paperscope.runs.store.images import image_names
from paperscope.runs.store.manifest import Coverage, System
from paperscope.runs.store.run import Run
from paperscope.runs.store.systems import are_of_one_system
from paperscope.scoring.extract import final_answer
from paperscope.storage import write_bytes
from paperscope.submit.archive import MAX_ARCHIVE, parse_package, zipped
from paperscope.submit.package import COVER, MANIFEST, Prediction, Submission, TaskRecord, predictions_file
from paperscope.terminal import warn
from paperscope.text import applicable, dollars, valid_unicode
from paperscope.zips import MIB

_COVER = """# PaperScope submission

Dear authors of PaperScope,

Please score the attached predictions against your private gold.

```text
{facts}
```

`predictions/` has a JSON Lines file for each task and rollout. Its rows are shaped like your runner's, with an `id`
added and `answer` left empty. {traces}

`manifest.json` gives the system's settings, the papers that it lacked, its cost, and each file's SHA-256.

Any scorer can read those files. With the PaperScope harness that made them, this checks and scores the package, and
prints aggregates only:

    paperscope submit score PACKAGE.zip --data YOUR_DATASET --judge YOUR_JUDGE
"""


def pack(runs: Sequence[Run], out: Path, *, name: str | None, traces: bool, allow_partial: bool) -> Submission:
    runs = sorted({run.folder.resolve(): run for run in runs}.values(), key=lambda run: run.manifest.task)
    _require_one_system(runs)
    files: dict[str, bytes] = {}
    first = runs[0].manifest
    system = System.model_validate(public_setting(first.system.model_dump()))
    try:
        manifest = Submission(
            name=(name or "").strip() or system.model_name or system.baseline,
            system=system,
            corpus=first.dataset.corpus,
            papers=first.dataset.papers,
            tasks={run.manifest.task: _add(run, files, traces, allow_partial) for run in runs},
            traces=traces,
            checksums={},
        )
        files[COVER] = _cover(manifest).encode()
        checksums = {path: hashlib.sha256(content).hexdigest() for path, content in sorted(files.items())}
        manifest = manifest.model_copy(update={"checksums": checksums})
        files[MANIFEST] = json.dumps(manifest.model_dump(), indent=2, sort_keys=True).encode() + b"\n"
        content = zipped(files)
        if len(content) > MAX_ARCHIVE:
            raise ValueError(f"it is larger than the limit of {MAX_ARCHIVE // MIB} MiB")
        parse_package(io.BytesIO(content), len(content))
    except ValidationError as error:
        field, problem = first_problem(error)
        raise PaperScopeError(f"The package would be refused for its `{field}`: {problem}.") from None
    except ValueError as error:
        remedy = " Leave out --traces." if traces else ""
        raise PaperScopeError(f"The package would be refused: {error}.{remedy}") from None
    write_bytes(out, content)
    return manifest


def _require_one_system(runs: Sequence[Run]) -> None:
    def corpus(run: Run) -> tuple[str, str]:
        return run.manifest.dataset.corpus, run.manifest.dataset.papers

    for run in runs:
        if run.manifest.shard:
            raise PaperScopeError(f"{run.name} is a shard. Join the shards with `paperscope merge`, and pack that run.")
        if corpus(run) != corpus(runs[0]) or not all(are_of_one_system(run, other) for other in runs):
            raise PaperScopeError(
                f"{runs[0].name} and {run.name} differ in model, baseline, settings or corpus. "
                "A package is one system's, so pack them apart."
            )
    for task, count in Counter(run.manifest.task for run in runs).items():
        if count > 1:
            raise PaperScopeError(f"{count} of the runs are of the {task} task. Name one run for each task.")


def _add(run: Run, files: dict[str, bytes], traces: bool, allow_partial: bool) -> TaskRecord:
    """Put the run's files among the package's."""
    manifest, scrub = run.manifest, Scrubber(run)
    if not (task := known_task(manifest.task)):
        raise PaperScopeError(f"{run.name} is of the task {manifest.task!r}, which is not installed. Install it.")
    if task.files:
        warn(f"The package holds the text of every {task.name} question. {task.files.terms}")
    kind = task.answer_kind
    saw_gold = manifest.system.gold_context and kind != "papers"
    if traces and saw_gold:
        raise PaperScopeError(f"The traces of {run.name} hold the cited papers, which are gold. Leave out --traces.")
    answers = [answered for answered in run.answers().values() if answered.answer]
    done = _answered_in_every_rollout(run, answers)
    unanswered = _count_unanswered(run, len(done), allow_partial)
    lines: list[dict[str, bytes]] = [{} for _ in range(manifest.system.rollouts)]
    for answered in (answered for answered in answers if answered.id in done):
        messages = run.trace(answered.key).messages if traces else []
        lines[answered.rollout][answered.id] = _prediction_line(answered, messages, kind, scrub)
        images = {name: run.image_file(name) for message in messages for name in image_names(message)}
        files |= {name: file.read_bytes() for name, file in images.items() if file}
    for rollout, by_id in enumerate(lines):
        files[predictions_file(manifest.task, rollout)] = b"".join(by_id[name] for name in sorted(by_id))
    usage = total(usages_of(manifest, answers).values())
    return TaskRecord(
        answered=len(done),
        unanswered=unanswered,
        coverage=None if saw_gold or not manifest.coverage else _without_causes(manifest.coverage),
        cost=usage.cost,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        versions=manifest.versions,
    )


def _prediction(reply: str, kind: AnswerKind) -> str:
    """The final answer, as in the official rows; or the whole reply, if the answer alone would be read differently."""
    answer = final_answer(reply, kind).text
    return answer if final_answer(answer, kind).text == answer else reply


def _answered_in_every_rollout(run: Run, answers: list[Answered]) -> set[str]:
    if run.manifest.system.baseline == "predictions":  # there, an empty answer stands for a row that the file lacked
        answers = [answered for answered in answers if answered.answer and answered.answer.text]
    counts = Counter(answered.id for answered in answers)
    return {name for name, count in counts.items() if count == run.manifest.system.rollouts}


def _count_unanswered(run: Run, done: int, allow_partial: bool) -> int:
    excluded = min((summary.excluded for summary in run.summaries()), default=0)
    unanswered = max(0, run.manifest.available - excluded - done)
    if not done or (unanswered and not allow_partial):
        otherwise = ", or pass --allow-partial and they are scored as wrong" if done else ""
        raise PaperScopeError(
            f"{run.name} has no answer for {unanswered} of its task's {done + unanswered} questions. Finish it "
            f"with `paperscope eval`{otherwise}."
        )
    return unanswered


def _prediction_line(answered: Answered, messages: list[dict[str, Any]], kind: AnswerKind, scrub: Scrubber) -> bytes:
    assert answered.answer
    original = valid_unicode(answered.answer.text)  # an earlier release may have stored half of a surrogate pair
    text = _prediction(scrub(original), kind)
    if text != _prediction(original, kind):
        warn(
            f"The answer to {answered.id} held a key or a local path, and is packed as {text[:200]!r}. "
            "It may now score differently. If that value is no secret, unset its variable and pack again."
        )
    prediction = Prediction(
        id=answered.id,
        question=answered.question,
        prediction=text,
        messages=scrub(messages),
        termination=scrub.error(answered.answer.stopped or "answer")[:300],
        papers=answered.answer.papers,
    )
    return json.dumps(prediction.model_dump(exclude=None if prediction.papers else {"papers"})).encode() + b"\n"


def _without_causes(coverage: Coverage) -> Coverage:
    """Why a paper was missing may name any folder or server."""
    return coverage.model_copy(update={"missing": dict.fromkeys(sorted(coverage.missing), "not available")})


def describe(manifest: Submission) -> list[str]:
    system = manifest.system
    baseline = f"{system.baseline}, with {system.model_name}" if system.model_name else system.baseline
    conditions = {
        "It was given the papers that each question cites.": system.gold_context,
        f"It searched the web with {system.web_search}.": system.web_search,
        f"It searched with the retriever {system.retriever_name}.": system.retriever,
        f"Its own tools: {', '.join(tool.name for tool in system.tools)}": system.tools,
        f"Rollouts: {system.rollouts}": system.rollouts > 1,
    }
    facts = [f"System: {manifest.name}", f"Baseline: {baseline}", f"Corpus: {manifest.corpus}", *applicable(conditions)]
    for task, record in manifest.tasks.items():
        facts.append(f"{task}: {record.answered} answered, {record.unanswered} unanswered, cost {dollars(record.cost)}")
        if (covered := record.coverage) and (covered.missing or covered.abstract_only):
            facts[-1] += f"; of {covered.total} papers, {len(covered.missing)} missing"
            facts[-1] += f" and {covered.abstract_only} abstract-only" if covered.abstract_only else ""
    return list(map(line, facts))


def _cover(manifest: Submission) -> str:
    traces = "`messages` holds each trace, and `images/` its figures." if manifest.traces else "Traces are left out."
    return _COVER.format(facts="\n".join(describe(manifest)), traces=traces)
