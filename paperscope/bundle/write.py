"""Putting runs, their dataset and the user's files into a bundle."""

import json
import shutil
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from paperscope import plugins
from paperscope.bundle.layout import CONTENTS, GUIDE, PROJECT, RERUN, RESULTS, Contents
from paperscope.clutter import files_in
from paperscope.data.dataset import DEFAULT_CORPUS, REPAIRED_MARKER, Dataset, DataSettings
from paperscope.data.task import known_task
from paperscope.environment import without_keys
from paperscope.errors import PaperScopeError
from paperscope.key_values import HIDDEN
from paperscope.report.ranking.naming import system_labels
from paperscope.runs.scores.datasets import dataset_of
from paperscope.runs.store.copies import MOST_FILES, SCORING
from paperscope.runs.store.manifest import Manifest
from paperscope.runs.store.run import Run
from paperscope.runs.store.sharing import files_to_share, texts_to_share

_FROM_A_RUN = f"../../../{PROJECT}"
_CODE = ("task", "baseline", "retriever", "tool")


def write_bundle(runs: Sequence[Run], out: Path, given: DataSettings, *, papers: bool) -> Contents:
    """Without `papers`, a dataset's PDFs and parsed papers are left out."""
    runs = sorted(runs, key=lambda run: run.manifest.created)
    out.parent.mkdir(parents=True, exist_ok=True)
    draft = out.with_name(f".{out.name}.tmp")
    try:
        with TemporaryFile(dir=out.parent) as unnamed:  # a kill leaves nothing of such a file
            with ZipFile(unnamed, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
                contents = _Writer(archive, runs, given, papers).write()
            unnamed.seek(0)
            with draft.open("wb") as file:
                shutil.copyfileobj(unnamed, file)
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)
    return contents


class _Writer:
    def __init__(self, archive: ZipFile, runs: Sequence[Run], given: DataSettings, papers: bool) -> None:
        self._archive, self._runs, self._given, self._papers = archive, runs, given, papers
        self._labels = system_labels(runs)
        self._written: set[str] = set()
        self._datasets: dict[Path, str] = {}
        """Where each lies in the project's folder."""
        self._own_files: dict[object, str] = {}
        self._notes: list[str] = []
        self._latest = {name: file for run in runs for name, file in _copied(run).items()}

    def write(self) -> Contents:
        self._latest.pop(RERUN, None)
        for name, path in self._latest.items():
            self._add(path, f"{PROJECT}/{name}")
        configs = [self._add_run(run) for run in self._runs]
        repeatable = [config for run, config in zip(self._runs, configs, strict=True) if self._can_repeat(run, config)]
        if repeatable:
            self._archive.writestr(f"{PROJECT}/{RERUN}", _experiment_file(repeatable))
        notes = list(dict.fromkeys(self._notes))
        names = [run.name for run in self._runs]
        contents = Contents(version=version("paperscope"), runs=names, code=sorted(self._latest), notes=notes)
        listed = "\nLacking for a rerun:\n\n```text\n{}\n```\n".format("\n".join(notes)) if notes else ""
        self._archive.writestr("README.md", GUIDE.format(runs=len(names), version=contents.version, notes=listed))
        self._archive.writestr(CONTENTS, json.dumps(contents.model_dump(), indent=2))
        return contents

    def _add_run(self, run: Run) -> dict[str, Any]:
        """Its paths become relative. Returns the settings that repeat it, from the project's folder."""
        place = f"{RESULTS}/runs/{run.name}"
        manifest = run.manifest.model_dump()
        config = manifest["config"] = _with_relative_code(manifest["config"], run)
        if run.manifest.dataset.questions or run.manifest.dataset.pdfs:
            paths = self._add_own_files(run)
            within = {name: path and f"{_FROM_A_RUN}/{path}" for name, path in paths.items()}
            manifest["dataset"] |= {"folder": within["data"], "questions": within["questions"], "pdfs": None}
            if config:
                config.pop("pdfs", None)
                config |= {name: path for name, path in paths.items() if path}
        elif data := self._add_dataset(run):
            manifest["dataset"]["folder"] = f"{_FROM_A_RUN}/{data}"
            config |= {"data": data} if config else {}
        elif run.manifest.dataset.revision:
            manifest["dataset"]["folder"] = run.manifest.dataset.name
        for name, lines in texts_to_share(run, Manifest.model_validate(manifest)):
            self._add_text(f"{place}/{name}", lines)
        for name, path in files_to_share(run):
            self._add(path, f"{place}/{name}")
        return config | {"label": self._labels[run.manifest.system.key]}

    def _add_dataset(self, run: Run) -> str | None:
        """None for the published one, which the run pins by its revision."""
        if run.manifest.dataset.revision and not self._given.data:
            return None
        dataset = dataset_of(run, self._given)
        source = dataset.folder.resolve()
        if source not in self._datasets:
            is_within = source.is_relative_to(Path.cwd()) and source != Path.cwd()
            name = source.relative_to(Path.cwd()).as_posix() if is_within else f"datasets/{source.name}"
            if name in self._datasets.values():
                name = f"datasets/{len(self._datasets)}/{source.name}"
            self._datasets[source] = name
        for path in _files_of(dataset, run.manifest.task, papers=self._papers):
            within = path.relative_to(dataset.folder).parts
            self._add(path, "/".join((PROJECT, self._datasets[source], *within)))
        if not self._papers and run.manifest.system.index and (dataset.pdfs() or dataset.documents()):
            self._notes.append(f"The papers of {self._datasets[source]} are left out.")
        return self._datasets[source]

    def _add_own_files(self, run: Run) -> dict[str, str | None]:
        """A folder of PDFs gets a corpus list, so that the run can be scored without them. Returns the flags' paths."""
        dataset = dataset_of(run, self._given)
        data = self._own_files.setdefault(dataset.key[:-1], f"datasets/own-{len(self._own_files) + 1}")
        files = {dataset.questions.name: dataset.questions} if dataset.questions else {}
        if not files:
            listed = _files_of(dataset, run.manifest.task, papers=False)
            files = {path.name: path for path in listed if path.name.casefold() != f"{dataset.corpus}.jsonl"}
        papers = {f"pdfs/{id}.pdf": path for id, path in dataset.pdfs().items()}
        papers |= {f"documents/{id}.json": path for id, path in dataset.documents().items()}
        for name, path in (files | papers if self._papers else files).items():
            self._add(path, f"{PROJECT}/{data}/{name}")
        if catalog := dataset.catalog.by_id:
            rows = (paper.model_dump() | {"doi": dataset.catalog.dois.get(id)} for id, paper in catalog.items())
            self._add_text(f"{PROJECT}/{data}/{dataset.corpus}.jsonl", [json.dumps(row) + "\n" for row in rows])
        if papers and not self._papers and run.manifest.system.index:
            self._notes.append(f"The papers of {data} are left out.")
        return {"data": data, "questions": f"{data}/{dataset.questions.name}" if dataset.questions else None}

    def _note_what_is_lacking(self, run: Run) -> None:
        for name, copy in run.copies.listed.items():
            if copy.left_out and name not in self._latest:
                self._notes.append(f"{name} is left out, since {copy.left_out}.")
            if copy.hidden_lines:
                self._notes.append(f"{name} has a secret hidden on line {copy.hidden_lines[0]}. Put yours there.")
            if copy.remark and not copy.left_out:
                self._notes.append(f"{name} is included, but {copy.remark}.")
        if run.copies.is_incomplete:
            self._notes.append(f"{run.name} kept only {MOST_FILES} of the files that its dependencies.jsonl lists.")

    def _can_repeat(self, run: Run, config: dict[str, Any]) -> bool:
        self._note_what_is_lacking(run)
        copied = _copied(run)
        made_the_answers = (name for name in copied if run.copies.listed[name].role == "answers")
        outdated = [name for name in made_the_answers if copied[name].read_bytes() != self._latest[name].read_bytes()]
        named = [spec.rpartition(":")[0] for kind in _CODE for spec in _specs(config, kind) if ".py:" in spec]
        uncopied = [name for name in named if name not in copied]
        handed_over = [spec for kind in _CODE for spec in _specs(config, kind) if _is_handed_over(spec, kind)]
        problem = None
        if "baseline" not in config:
            problem = "its answers were made elsewhere"
        elif outdated or uncopied:
            problem = f"it used an earlier {outdated[0]}" if outdated else f"it kept no copy of {uncopied[0]}"
        elif handed_over:
            problem = f"a script handed it {handed_over[0]}"
        elif HIDDEN in json.dumps(config):
            problem = "one of its settings was a secret"
        if problem:
            self._notes.append(f"{run.name} is not in {RERUN}, since {problem}.")
        return not problem

    def _add(self, path: Path, name: str) -> None:
        if name not in self._written:
            self._written.add(name)
            self._archive.write(path, name)

    def _add_text(self, name: str, lines: Iterable[str]) -> None:
        """A baseline may have put a key into a prompt."""
        if name not in self._written:
            self._written.add(name)
            with self._archive.open(name, "w", force_zip64=True) as file:
                for line in lines:
                    file.write((shown := without_keys(line)).encode())
                    if shown != line:
                        self._notes.append(f"{name} held the value of a secret variable, which is hidden there.")


def _copied(run: Run) -> dict[str, Path]:
    """Its copies, by their paths in the project."""
    files = {name: run.copies.file(name) for name in run.copies.listed if not name.startswith(f"{SCORING}/")}
    return {name: file for name, file in files.items() if file}


def _files_of(dataset: Dataset, task: str, *, papers: bool) -> list[Path]:
    """Only what the task needs, since the folder may hold the gold of other tasks, and anything else."""
    if dataset.folder.is_file():
        return [dataset.folder]
    names = (f"{dataset.corpus}.jsonl", f"{DEFAULT_CORPUS}.jsonl", REPAIRED_MARKER)
    listed = (path for pattern in ("*", "data/camera_data/*") for path in files_in(dataset.folder, pattern))
    found = [path for path in listed if path.name.casefold() in names]
    lender = known.rows_of if (known := known_task(task)) else None
    if rows := dataset.task_file(task) or (lender and dataset.task_file(lender)):
        found += [rows] if rows.is_file() else files_in(rows, "**/*.json*")
    if not found:
        raise PaperScopeError(f"{dataset.folder} holds no dataset. Name the runs' own with --data.")
    return found + ([*dataset.pdfs().values(), *dataset.documents().values()] if papers else [])


def _specs(config: dict[str, Any], kind: str) -> list[str]:
    return [value] if isinstance(value := config.get(kind, []), str) else list(value)


def _is_handed_over(spec: str, kind: str) -> bool:
    return not plugins.is_code(spec) and spec not in plugins.installed(kind).names


def _with_relative_code(config: dict[str, Any], run: Run) -> dict[str, Any]:
    def relative(path: str) -> str:
        wanted = Path(path).expanduser()
        parts = tuple(part for part in wanted.parts if part != "..")
        found = [name for name, copy in run.copies.listed.items() if Path(copy.original).parts[-len(parts) :] == parts]
        return path if path in run.copies.listed or not found else min(found, key=len)

    def moved(spec: str) -> str:
        file, _, name = spec.rpartition(":")
        return f"{relative(file)}:{name}" if file.casefold().endswith(".py") else spec

    config = dict(config)
    for kind in config.keys() & set(_CODE):
        config[kind] = moved(config[kind]) if isinstance(config[kind], str) else list(map(moved, config[kind]))
    return config


def _experiment_file(configs: list[dict[str, Any]]) -> str:
    """A system for each run, with what they all share at the top."""
    systems = list({json.dumps(lines := _toml_lines(config)): lines for config in configs}.values())
    shared = [line for line in systems[0] if all(line in system for system in systems)]
    tables = [["", "[[system]]", *(line for line in system if line not in shared)] for system in systems]
    head = ["# Repeats the bundle's runs. Run it from this folder.", f'results = "../{RESULTS}"', *shared]
    return "\n".join([*head, *(line for table in tables for line in table), ""])


def _toml_lines(config: dict[str, Any]) -> list[str]:
    """JSON's strings, numbers and lists are TOML's too. Its objects become lists of KEY=VALUE."""
    lines = []
    for name, value in sorted(config.items(), key=lambda item: item[0] != "label"):
        if isinstance(value, dict):
            value = [f"{key}={json.dumps(inner)}" for key, inner in value.items()]
        if value is not None:
            lines.append(f"{name} = {json.dumps(value, ensure_ascii=False)}".replace("\x7f", "\\u007f"))
    return lines
