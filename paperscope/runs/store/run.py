"""One run's folder. `docs/reference/run-folder.md` describes its files."""

import os
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from paperscope.clutter import files_in
from paperscope.environment import redact
from paperscope.errors import PaperScopeError
from paperscope.models.reply import Usage, total
from paperscope.models.spending.ledger import Ledger
from paperscope.records import Hit
from paperscope.runs.store.answered import Answered
from paperscope.runs.store.copies import Copies, is_file_name
from paperscope.runs.store.images import IMAGE_NAME, with_images_named
from paperscope.runs.store.lock import Lock, living_holder
from paperscope.runs.store.logs import AttemptLog, Tail, TraceLog, checked
from paperscope.runs.store.manifest import Manifest
from paperscope.runs.store.records import FORMAT, AttemptKey, Dependency, Labelled, Status, now
from paperscope.runs.store.scored import Override, Points, Scored, ScorerSummary
from paperscope.runs.store.scorer_files import without_edited_scorers
from paperscope.runs.store.summary import Summary
from paperscope.runs.store.traces import Trace, stored_parts, trace_from
from paperscope.runs.store.upgrade import upgraded
from paperscope.storage import Log, read_json, write_bytes, write_json
from paperscope.terminal import warn

_POINTS = TypeAdapter(list[Points])


class Run:
    """Anyone may read it. All that writes to it, but for `set_label`, needs its lock."""

    def __init__(self, folder: Path, manifest: Manifest, files: Path | None = None) -> None:
        """The folder need not exist yet. `files` is where its files are read from, if not from the folder."""
        self.manifest = manifest
        self._lock: Lock | None = None
        self._point_at(folder, files or folder)
        self.ledger = Ledger(self._spending.log)

    @classmethod
    def open(cls, folder: Path) -> Self:
        manifest = read_json(folder / "run.json", FORMAT)
        files = folder
        if manifest["format"] < FORMAT:
            files = upgraded(folder)
            manifest = read_json(files / "run.json", FORMAT)
        return cls(folder, checked(Manifest, manifest, folder / "run.json"), files)

    def _point_at(self, folder: Path, files: Path) -> None:
        self.folder, self.name, self.files = folder, folder.name, files
        self.copies = Copies(files)
        self._spending, self._spent = Tail(Log(files / "spend.jsonl")), Usage()
        self._overrides = AttemptLog(files / "overrides.jsonl", Override)
        self._dependency_log = Log(files / "dependencies.jsonl")
        self.forget_answers()

    def forget_answers(self) -> None:
        """Free what has been read of its logs, since a command may go through a thousand runs."""
        self._answers = AttemptLog(self.files / "answers.jsonl", Answered)
        self._traces = TraceLog(self.files / "traces.jsonl")
        self._scores: dict[str, AttemptLog[Scored]] = {}

    # Reading

    @property
    def exists(self) -> bool:
        return (self.files / "run.json").exists()

    def answers(self) -> Mapping[AttemptKey, Answered]:
        """The last for each question and rollout."""
        return self._answers.records()

    def trace(self, key: AttemptKey) -> Trace:
        line = self._answers.whole_line(key)
        try:
            return trace_from(line, (line.get("trace") and self._traces.line(line["trace"])) or {})
        except TypeError as error:
            raise PaperScopeError(f"{self._traces.log.path} is damaged ({error}). Restore it.") from None

    def hits(self, key: AttemptKey) -> list[Hit] | None:
        """All that an answer's searches returned. None if it made no search that the harness could see."""
        answered = self.answers().get(key)
        return hits_in(self.trace(key)) if answered and answered.seen is not None else None

    def image_file(self, name: str) -> Path | None:
        """None unless it is a file within the run's own folder."""
        path = self.files / name
        is_inside = (
            IMAGE_NAME.fullmatch(name) and path.is_file() and path.resolve().is_relative_to(self.files.resolve())
        )
        return path if is_inside else None

    def scores(self, scorer: str) -> Mapping[AttemptKey, Scored]:
        return self._score_log(scorer).records()

    def points(self, summary: Summary) -> dict[AttemptKey, Points]:
        """The scores that a summary adds up, with its overrides. It is quicker than `scores`, for tables."""
        path = self._score_log(summary.scorer).log.path
        try:
            found = _POINTS.validate_json(b"[%s]" % b",".join(path.read_bytes().splitlines()))
        except (FileNotFoundError, ValidationError):  # reading line by line skips a cut one, and names a damaged one
            found = _POINTS.validate_python([scored.model_dump() for scored in self.scores(summary.scorer).values()])
        if not found and summary.score is not None:
            raise PaperScopeError(f"{path} is lost. Run `paperscope score` again.")
        points = {(scored.id, scored.rollout): scored for scored in found}
        for question, rollout, corrected in summary.overrides:
            if (scored := points.get((question, rollout))) and scored.metrics:
                scored.metrics[summary.metric] = corrected
        for scored in points.values() if summary.scorers else ():
            if scored.metrics is not None:
                scored.metrics |= scored.added_metrics(summary.scorers)
        return points

    def summaries(self) -> list[Summary]:
        summaries = []
        for path in files_in(self.files / "scores", "*.json"):
            summary = checked(Summary, read_json(path, FORMAT), path)
            if not is_file_name(summary.scorer):
                raise PaperScopeError(f"{path} is damaged (scorer: it is no file's name). Restore it, or move it away.")
            summary = without_edited_scorers(summary, self.folder)
            summaries.append(summary.model_copy(update={"label": self.labelled.label}))
        return summaries

    def scorers(self, method: str, besides: Collection[str]) -> dict[str, ScorerSummary]:
        """The unedited scorers of this method's summary. A summary that is lost or damaged has none."""
        path = self.files / "scores" / f"{method}.json"
        with suppress(FileNotFoundError, PaperScopeError):
            summary = checked(Summary, read_json(path, FORMAT), path)
            for name in summary.scorers.keys() & besides:
                summary = summary.without_scorer(name)
            return without_edited_scorers(summary, self.folder).scorers
        return {}

    def overrides(self) -> Mapping[AttemptKey, Override]:
        """The last for each question and rollout, which may be one that undoes the others."""
        return self._overrides.records()

    def dependencies(self) -> list[Dependency]:
        """The last for each file."""
        found = (checked(Dependency, line, self._dependency_log.path) for line in self._dependency_log)
        return list({dependency.place: dependency for dependency in found}.values())

    def spent(self) -> Usage | None:
        """On every call that has been paid for, the judge's too. None if the run has no record of spending."""
        usages = (Usage(**line["usage"]) for _, line in self._spending.new_lines() if "usage" in line)
        self._spent = total((self._spent, *usages))
        return self._spent if self._spending.log.path.exists() else None

    @cached_property
    def labelled(self) -> Labelled:
        if (path := self.files / "label.json").exists():
            try:
                return checked(Labelled, read_json(path, FORMAT), path)
            except PaperScopeError:
                warn(f"{path} cannot be read, so the run has no label. Give it one with `paperscope label`.")
        return Labelled(label=None, changed="")

    @property
    def status(self) -> Status | None:
        """None if no command has begun to answer or score."""
        path = self.files / "status.json"
        with suppress(FileNotFoundError, PaperScopeError):
            return checked(Status, read_json(path, FORMAT), path)
        return None

    @property
    def is_alive(self) -> bool:
        """Whether a living process holds it."""
        return living_holder(self.folder) is not None

    # Writing

    def lock(self) -> None:
        self._lock = Lock(self.folder)

    def unlock(self) -> None:
        if self._lock:
            self._lock.release()
        self._lock = None
        self.forget_answers()

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.lock()
        try:
            yield
        finally:
            self.unlock()

    def require_lock(self) -> None:
        assert self._lock, f"{self.name} is written without its lock"
        self._lock.require_held()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Mark it as running, and record why it stops if that is not because the work is done."""
        self.set_status("running")
        try:
            yield
        except BaseException as error:
            with suppress(OSError, PaperScopeError):  # the error at hand is the one to report
                if isinstance(error, Exception):
                    self.set_status("stopped", redact(str(error)).partition("\n")[0])
                else:
                    self.set_status("interrupted", "It was ended by Ctrl-C or SIGTERM.")
            raise
        self.set_status("finished")

    def set_status(self, state: Any, reason: str | None = None) -> None:
        self.require_lock()
        write_json(self.folder / "status.json", Status(state=state, reason=reason, changed=now()).model_dump())

    def save_manifest(self, manifest: Manifest) -> None:
        self.require_lock()
        write_json(self.folder / "run.json", manifest.model_dump())
        self.manifest = manifest

    def rename(self, name: str) -> None:
        """It keeps its name if another run has that one, or if the system refuses, as Windows may."""
        self.require_lock()
        target = self.folder.with_name(name)
        with suppress(OSError):
            if self._lock and not os.path.lexists(target):
                self._lock.folder = self.folder.rename(target)
                self._point_at(target, target)
                self.ledger.move_to(self._spending.log)

    def add_answer(self, answered: Answered, trace: Trace) -> None:
        """The trace is written first, so that a kill leaves no answer without one."""
        self.require_lock()
        small, large = stored_parts(trace.with_messages(lambda message: with_images_named(message, self.add_image)))
        if trace.conversations or trace.retrieved:
            small["trace"] = uuid.uuid4().hex[:16]
            self._traces.log.append({"trace": small["trace"], "id": answered.id, "rollout": answered.rollout} | large)
        self._answers.log.append(answered.model_dump() | small)

    def add_image(self, name: str, png: bytes) -> None:
        if not (self.folder / name).exists():
            write_bytes(self.folder / name, png)

    def add_score(self, scorer: str, scored: Scored) -> None:
        self.require_lock()
        self._score_log(scorer).log.append(scored.model_dump())

    def save_summary(self, summary: Summary) -> None:
        self.require_lock()
        write_json(self.folder / "scores" / f"{summary.scorer}.json", summary.model_dump())

    def add_override(self, override: Override) -> None:
        self.require_lock()
        self._overrides.log.append(override.model_dump())

    def add_dependencies(self, dependencies: Iterable[Dependency]) -> None:
        self.require_lock()
        for dependency in dependencies:
            self._dependency_log.append(dependency.model_dump())

    def add_spending_of(self, runs: Iterable["Run"]) -> None:
        self.require_lock()
        for run in runs:
            for line in run._spending.log:
                self._spending.log.append(line)

    def set_label(self, label: str | None) -> None:
        """A label is a file of its own, which is replaced whole. So a run can be labelled while it goes on."""
        self.labelled = Labelled(label=label, changed=now())
        write_json(self.folder / "label.json", self.labelled.model_dump())

    def _score_log(self, scorer: str) -> AttemptLog[Scored]:
        if scorer not in self._scores:
            self._scores[scorer] = AttemptLog(self.files / "scores" / f"{scorer}.jsonl", Scored)
        return self._scores[scorer]


def hits_in(trace: Trace) -> list[Hit]:
    found = (trace.evidence or []) if trace.retrieved is None else trace.retrieved
    return [Hit.model_validate(shown) for shown in found if "score" in shown]
