"""The migration of a run from format 1 to format 2. It runs once, when the run is first opened.

Each file is replaced whole, and `run.json` last. Each step leaves alone what an interrupted try has done already.
"""

import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from paperscope.clutter import files_in
from paperscope.data.predictions import FAILED, UNKNOWN_FAILURE
from paperscope.errors import PaperScopeError
from paperscope.key_values import HIDDEN, recorded
from paperscope.runs.store.lock import is_read_only, locked
from paperscope.runs.store.logs import Line
from paperscope.runs.store.manifest import SUBMISSION
from paperscope.runs.store.records import FORMAT, AttemptKey, now
from paperscope.runs.store.traces import (
    SELF_REPORTED,
    CallToSort,
    Conversation,
    Trace,
    share_kept,
    sorted_into_conversations,
    stored_parts,
)
from paperscope.runs.store.upgrade_evidence import evidence_as_sent
from paperscope.storage import Log, read_json, write_json

# The first release identified a built-in baseline by a hash of its source. All of those are version 1.
_FIRST_HASHES = {
    "closed-book": "259b32203bf1d52c",
    "direct": "285312173d39b83d",
    "rag": "fe0d93008a8260bc",
    "reviewer": "37504820ad1fe7dd",
    "search": "a475806ef818a11f",
}
# These four also hashed whatever was installed beside them, so their prompts tell them from a user's namesake.
_FIRST_PROMPTS = {
    "agent": b"do arithmetic with the calculator. Make independent calls in the same turn.",
    "committee": b"You are the area chair for a paper that was submitted to a selective",
    "deep-research": b"You research one part of a larger question in scientific papers",
    "react": b"as often as you need, and think between searches.",
}
_BUILT_IN_VERSION = re.compile(r"v[\d.]+")
_scratch_folders: list[TemporaryDirectory[str]] = []


def upgraded(folder: Path) -> Path:
    """The folder with the run in the current format. A run that cannot be written to is upgraded in a copy."""
    if is_read_only(folder):
        return _upgraded_copy(folder.resolve())
    with locked(folder):
        try:
            _upgrade(folder)
        except (KeyError, TypeError, IndexError, AttributeError) as error:
            raise PaperScopeError(f"{folder} is damaged ({error!r}). Restore it, or move it away.") from None
    return folder


@cache
def _upgraded_copy(folder: Path) -> Path:
    _scratch_folders.append(TemporaryDirectory(prefix="paperscope-upgraded-"))  # removed when Python ends
    copy = Path(_scratch_folders[-1].name, folder.name)
    shutil.copytree(folder, copy, symlinks=True, copy_function=shutil.copyfile)
    for inner, _, _ in os.walk(copy):
        Path(inner).chmod(0o700)
    return upgraded(copy)


def _upgrade(folder: Path) -> None:
    manifest = read_json(folder / "run.json", FORMAT)
    if manifest["format"] == FORMAT:  # another process has just done it
        return
    system = manifest["system"]
    _split_off_traces(folder, is_of_predictions=system["baseline"] == "predictions")
    for log in files_in(folder / "scores", "*.jsonl"):
        _rewrite(log, _score_line)
    _upgrade_overrides(folder)
    _upgrade_copies(folder)
    _upgrade_summaries(folder)
    system["options"] = _without_typed_keys(system["options"])
    if "option" in manifest.get("config", {}) and HIDDEN in json.dumps(system["options"]):
        manifest["config"]["option"] = [f"{name}={json.dumps(value)}" for name, value in system["options"].items()]
    if _is_first_version_of_a_built_in(manifest, folder):
        system["baseline_source"] = "v1"
    parts = filter(None, (system.get("retriever"), *system.get("tools", ())))
    sources = [system.get("baseline_source") or "v1", *(part["source"] for part in parts)]
    is_users = [not _BUILT_IN_VERSION.fullmatch(source) and SUBMISSION not in system["options"] for source in sources]
    new_fields = {"format": FORMAT, "runs_users_code": is_users[0], "code_is_unverified": any(is_users)}
    write_json(folder / "run.json", manifest | new_fields)


def _without_typed_keys(options: Line) -> Line:
    """A key in an outside program's command was stored as it was typed."""
    command = options.get("run")
    return options | {"run": recorded(command)} if isinstance(command, str) and HIDDEN not in command else options


def _is_first_version_of_a_built_in(manifest: Line, folder: Path) -> bool:
    name, source = manifest["system"]["baseline"], manifest["system"].get("baseline_source") or ""
    if not re.fullmatch("[0-9a-f]{16}", source) or manifest["versions"].get("prompt_layout"):
        return False
    if name in _FIRST_PROMPTS and (folder / "traces.jsonl").exists():
        with (folder / "traces.jsonl").open("rb") as traces:
            return any(_FIRST_PROMPTS[name] in line for line in traces)
    return source == _FIRST_HASHES.get(name)


def _split_off_traces(folder: Path, *, is_of_predictions: bool) -> None:
    answers = Log(folder / "answers.jsonl")
    if "finished" in next(iter(answers), {"finished": None}):  # it has no line, or is in the new format
        return

    def trace_lines() -> Iterator[Line]:
        for number, line in enumerate(answers):
            if "messages" in line:
                place = {"trace": f"{number:016x}", "id": line["id"], "rollout": line.get("rollout", 0)}
                yield place | stored_parts(_trace_of(line))[1]

    def answer_lines() -> Iterator[Line]:
        for number, line in enumerate(answers):
            small = stored_parts(_trace_of(line))[0] | {"trace": f"{number:016x}"} if "messages" in line else {}
            record = {name: value for name, value in line.items() if name not in ("messages", "retrieved")}
            if is_of_predictions and (line["answer"] or {}).get("text") == FAILED:  # stored as an answer at first
                record |= {"answer": None, "error": UNKNOWN_FAILURE}
            yield {"rollout": 0} | record | small | {"finished": None, "share_kept": share_kept(line.get("cuts", []))}

    _replace(folder / "traces.jsonl", trace_lines())
    _replace(answers.path, answer_lines())


def _trace_of(line: Line) -> Trace:
    """Format 1 kept each message once, and for each call the places of those that it sent and got."""
    messages = line["messages"]
    calls = []
    for call in line.get("calls", ()):
        facts = {name: value for name, value in call.items() if name not in ("sent", "reply")}
        calls.append(CallToSort([messages[at] for at in call["sent"]], [], messages[call["reply"]], facts))
    if calls and line.get("refusal"):
        calls[-1].facts["refusal"] = line["refusal"]
    trace = sorted_into_conversations(calls, (message for message in messages if not message.get("self_reported")))
    trace.unanswered_calls = len(trace.conversations) - len({call["conversation"] for call in trace.calls})
    if reported := [message for message in messages if message.get("self_reported")]:
        trace.conversations.append(Conversation(SELF_REPORTED, messages=reported))
    trace.evidence, trace.retrieved, trace.cuts = line.get("evidence"), line.get("retrieved"), line.get("cuts", [])
    if trace.evidence is not None:
        found = [entry for entry in trace.evidence if "score" in entry] if trace.retrieved is None else trace.retrieved
        evidence = evidence_as_sent(trace.evidence, found, [m for m in messages if not m.get("self_reported")])
        if evidence != trace.evidence:
            trace.evidence, trace.retrieved = evidence, found
    return trace


def _score_line(line: Line) -> Line:
    renamed = {"answer_and_gold_hash" if name == "basis" else name: value for name, value in line.items()}
    return {"rollout": 0} | renamed


def _last_lines(path: Path) -> dict[AttemptKey, Line]:
    return {(line["id"], line["rollout"]): line for line in Log(path)}


def _upgrade_overrides(folder: Path) -> None:
    """An override now names the answer and the gold that it was made for."""
    if not (folder / "overrides.jsonl").exists():
        return
    answers, scores = _last_lines(folder / "answers.jsonl"), dict[AttemptKey, Line]()
    for summary in sorted(_summaries(folder).values(), key=lambda summary: summary["finished"]):
        lines = _last_lines(folder / "scores" / f"{summary['scorer']}.jsonl")
        scores |= {key: line for key, line in lines.items() if "extracted" in line}

    def with_verdict(line: Line) -> Line:
        key = line["id"], line["rollout"]
        scored, answer = scores.get(key, {}), answers.get(key, {}).get("answer") or {}
        return line | {
            "answer": scored.get("extracted"),
            "papers": answer.get("papers", []),
            "gold": scored.get("gold"),
        }

    _rewrite(folder / "overrides.jsonl", with_verdict)


def _upgrade_copies(folder: Path) -> None:
    """The paths of the files that were read started from the run's folder. They now start from the working folder."""
    index = folder / "files.json"
    copies = read_json(index, FORMAT)["files"] if index.exists() else {}
    for copy in copies.values():
        if copy.pop("is_experiment", False):
            copy["role"] = "settings"
    if copies:
        write_json(index, {"format": FORMAT, "files": copies})

    def from_working_folder(line: Line) -> Line | None:
        if "base" in line:
            return line
        if line["file"] == "<objects>":
            return None
        path = Path(os.path.normpath(folder.resolve() / line["file"])).as_posix()
        name = max((name for name in copies if path.endswith(f"/{name}")), key=len, default=path)
        return {"part": "baseline"} | line | {"file": name, "base": "working"}

    _rewrite(folder / "dependencies.jsonl", from_working_folder)


def _upgrade_summaries(folder: Path) -> None:
    """A question that the run never reached was counted as failed, and the run had no status."""
    summaries, answers = _summaries(folder), _last_lines(folder / "answers.jsonl")
    for path, summary in summaries.items():
        if summary["format"] < FORMAT:
            lines = (*answers.values(), *_last_lines(path.with_suffix(".jsonl")).values())
            failed = min(summary["failed"], len({line["id"] for line in lines if line["error"]}))
            summary["options"] = _without_typed_keys(summary.get("options", {}))
            summary["gold_context"] &= summary["task"] != "induction"  # there the cited papers are the answer
            summary |= {"format": FORMAT, "failed": failed, "pending": summary["failed"] - failed}
            write_json(path, summary)
    latest = max(summaries.values(), key=lambda summary: summary["finished"], default=None)
    if latest or answers:
        state = "interrupted" if not latest else "stopped" if latest["pending"] else "finished"
        write_json(
            folder / "status.json",
            {"format": FORMAT, "state": state, "changed": latest["finished"] if latest else now()},
        )


def _summaries(folder: Path) -> dict[Path, Line]:
    return {path: read_json(path, FORMAT) for path in files_in(folder / "scores", "*.json")}


def _rewrite(path: Path, change: Callable[[Line], Line | None]) -> None:
    if path.exists():
        _replace(path, filter(None, map(change, Log(path))))


def _replace(path: Path, lines: Iterable[Any]) -> None:
    """It is on the disk before it takes the place of the only other copy."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.writelines(json.dumps(line).encode() + b"\n" for line in lines)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
