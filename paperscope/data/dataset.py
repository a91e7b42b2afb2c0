"""A folder in the published layout: corpus lists, task files and, perhaps, PDFs or parsed papers."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from paperscope.clutter import files_in
from paperscope.data.audit import Audit, audit
from paperscope.data.catalog import Catalog, id_for_title
from paperscope.data.downloads import BENCHMARK
from paperscope.data.fields import as_id, as_text
from paperscope.data.items import Item, borrowed_items, read_items, with_one_spelling_of_subtasks
from paperscope.data.jsonl import bad_row, read_rows
from paperscope.data.pages import with_existing_pages
from paperscope.data.question_file import Rows, namer, read_questions, reader_of, with_names_of
from paperscope.data.row_fields import Scalar, paper_fields, row_fields
from paperscope.data.task import Task, known_task, load_task, load_tasks, task_names
from paperscope.errors import PaperScopeError
from paperscope.records import Paper
from paperscope.settings import Flag, Settings
from paperscope.terminal import say, warn
from paperscope.text import tidy, valid_unicode

DEFAULT_CORPUS = "corpus_1"
REPAIRED_MARKER = "repaired.json"
"""In a copy whose gold was written anew. Its name must tell it from the original, whatever its folder is called."""


class Dataset:
    pdf_folder: Path | None = None
    """Where the papers are a folder of PDFs, and no corpus list."""

    def __init__(
        self,
        folder: Path,
        corpus: str = DEFAULT_CORPUS,
        name: str | None = None,
        revision: str | None = None,
        *,
        questions: Path | None = None,
        seed: int = 0,
    ) -> None:
        """`folder` may also be the one file of a task that has a layout of its own.

        `questions` is a file that takes the place of the folder's task files. `seed` is for the tasks that shuffle.
        """
        self.questions, self.seed = questions, seed
        self.folder = folder
        self.revision = revision
        self.corpus = corpus.casefold().removesuffix(".jsonl")
        self.name = name or valid_unicode((questions or folder).resolve().name)
        if not (name or questions) and (folder / REPAIRED_MARKER).is_file():
            self.name += " (repaired)"
        self._items: dict[str, list[Item]] = {}
        self._task_files: dict[str, Path | None] = {}

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for two datasets that read the same files in the same way."""
        paths = (self.folder, self.questions, self.pdf_folder)
        return *(path and path.resolve() for path in paths), self.corpus, self.seed

    @property
    def has_corpus_list(self) -> bool:
        return bool(self._file(self.corpus))

    def task_file(self, name: str) -> Path | None:
        if self.questions:
            return self.questions
        if name not in self._task_files:
            path = self._file(f"{name}_{DEFAULT_CORPUS if self._borrows_questions else self.corpus}")
            if not path and (task := known_task(name)) and task.files:
                path = task.files.find(self.folder)
            self._task_files[name] = path
        return self._task_files[name]

    def tasks(self) -> list[Task]:
        """The tasks that have a file here."""
        if self.questions:
            return [reader_of(self.questions, self._question_rows)]
        return [load_task(name) for name in task_names() if self.task_file(name)]

    def chosen_tasks(self, names: Sequence[str]) -> list[Task]:
        """The named tasks. `all` passes over those that have no file here, if any other has."""
        tasks = load_tasks(names)
        named = load_tasks([name for name in names if name.casefold() != "all"])
        kept = [task for task in tasks if task in named or self.task_file(task.name)] or tasks
        if absent := [task.name for task in tasks if task not in kept]:
            warn(f"{self.folder} has no file for {', '.join(absent)}, so `all` means the other tasks.")
        return kept

    def audit(self, task: Task) -> Audit:
        return audit(task.name, self.items(task), self._citable, self.lacking(self.items(task)))

    def lacking(self, items: Iterable[Item]) -> dict[str, str]:
        """The papers that a file of questions names and the user has not brought, with the remedy."""
        remedy = f"{self.pdf_folder or 'the corpus'} has no such paper, by file name, title or DOI"
        named = (paper.id for item in items for paper in item.papers) if self.questions else ()
        return {id: f"{remedy}; `paperscope audit` lists them all" for id in named if id not in self.catalog.by_id}

    def report_exclusions(self, task: Task) -> None:
        """Print the audit's summary."""
        found = self.audit(task)
        hint = " `paperscope audit` lists them." if found.problems else ""
        say(found.summary + hint + ("" if found.usable else " A blind row has no `answer` key at all."))

    def items(self, task: Task) -> list[Item]:
        if task.name not in self._items and self.questions:
            self._items[task.name] = self._with_fields_of_papers(self._items_of_file(task, self.questions))
        if task.name not in self._items:
            path = self.task_file(task.name)
            if not path and task.rows_of:
                path = self.task_file(task.rows_of)
                if lender := known_task(task.rows_of):
                    task = replace(task, subtasks=task.subtasks or lender.subtasks)
            if not path:
                present = ", ".join(task.name for task in self.tasks()) or "none"
                wanted = f"{task.rows_of or task.name}_{self.corpus}.jsonl"
                raise PaperScopeError(f"{self.folder} has no {wanted}. Tasks with a file there: {present}.")
            if task.files:
                say(task.files.terms)
            rows = task.files.rows(path) if task.files else read_rows(path)
            rows = with_names_of(task, rows) if task.columns else rows
            self._items[task.name] = self._with_fields_of_papers(read_items(path, rows, task, self._citable, self.seed))
        return self._items[task.name]

    def _with_fields_of_papers(self, items: list[Item]) -> list[Item]:
        def completed(item: Item) -> Item:
            of_papers = paper_fields([self._fields_by_paper.get(paper.id, {}) for paper in item.papers])
            return replace(item, fields=tuple((dict(item.fields) | of_papers).items())) if of_papers else item

        return [completed(item) if item.papers else item for item in items]

    @cached_property
    def _fields_by_paper(self) -> dict[str, dict[str, Scalar]]:
        path = self._file(self.corpus)
        rows = (row for _, row in read_rows(path)) if path else ()
        return {as_id(row.get("id")) or id_for_title(as_text(row.get("title"))): dict(row_fields(row)) for row in rows}

    def _items_of_file(self, task: Task, path: Path) -> list[Item]:
        if task.rows_of and not task.columns:
            items = with_existing_pages(self.items(self.tasks()[0]), self.pdfs())
            return borrowed_items(path, items, task, self._citable)
        rows = with_names_of(task, self._question_rows)
        name_of = namer(task.columns)
        filled = dict.fromkeys(key for _, row in rows for key, cell in row.items() if cell not in (None, ""))
        if task.columns and (unused := [key or "(no name)" for key in filled if name_of(key) != key]):
            say(f"{path.name}: these columns are not used: {', '.join(unused)}.")
        return with_one_spelling_of_subtasks(read_items(path, rows, task, self._citable, self.seed))

    @cached_property
    def _question_rows(self) -> Rows:
        return read_questions(self.questions) if self.questions else []

    @cached_property
    def catalog(self) -> Catalog:
        """The corpus. One that borrows its questions gains the papers that they cite."""
        if not self._borrows_questions:
            return self._citable
        cited = {paper.id for task in self.tasks() for item in self.items(task) for paper in item.cited}
        return Catalog([paper for paper in self._citable.by_id.values() if paper.id in cited] + self._own_papers)

    def require_corpus(self) -> None:
        if self.questions and not self.has_corpus_list:
            raise PaperScopeError(f"The papers of {self.questions.name} are needed. Name their folder with --pdfs DIR.")
        if not self.has_corpus_list:
            raise PaperScopeError(
                f"{self.folder} has no {self.corpus}.jsonl. Check --data and --corpus; "
                'a corpus file has a row like {"id": …, "title": …} for each paper.'
            )

    def pdfs(self) -> dict[str, Path]:
        return self._files_of_papers("pdfs", ".pdf")

    def documents(self) -> dict[str, Path]:
        """The papers that the user has parsed. A file for no paper is pointed out, or an ablation would miss it."""
        found = self._files_of_papers("documents", ".json")
        if strays := sorted(set(self._files_in("documents", ".json")) - set(found.values())):
            name = f"{strays[0].parent.name}/{strays[0].name}"
            warn(
                f"{len(strays)} parsed papers are not used (first: {name}). Name each by its id in {self.corpus}.jsonl."
            )
        return found

    def _files_of_papers(self, folder: str, suffix: str) -> dict[str, Path]:
        """The files by paper. They are found by listing the folder, so that an id can never be used as a path."""
        files = self._files_in(folder, suffix)
        return {tidy(file.stem): file for file in files if tidy(file.stem) in self.catalog.by_id and file.is_file()}

    def _files_in(self, name: str, suffix: str) -> list[Path]:
        folders = [folder for folder in self.folder.glob("*") if folder.name.casefold() == name and folder.is_dir()]
        return [file for folder in folders for file in files_in(folder, "*") if file.suffix.casefold() == suffix]

    @cached_property
    def _own_papers(self) -> list[Paper]:
        path = self._file(self.corpus)
        if not path and self.corpus != DEFAULT_CORPUS:
            self.require_corpus()
        return read_corpus(path) if path else []

    @cached_property
    def _citable(self) -> Catalog:
        lender = self._file(DEFAULT_CORPUS) if self._borrows_questions else None
        return Catalog((read_corpus(lender) if lender else []) + self._own_papers, self._dois)

    @cached_property
    def _dois(self) -> dict[str, str]:
        path = self._file(self.corpus) if self.questions else None
        return {as_id(row.get("id")): as_text(row["doi"]) for _, row in read_rows(path) if "doi" in row} if path else {}

    @cached_property
    def _borrows_questions(self) -> bool:
        if self.questions:
            return False
        return self.corpus != DEFAULT_CORPUS and not any(self._file(f"{name}_{self.corpus}") for name in task_names())

    def _file(self, stem: str) -> Path | None:
        for folder in (self.folder, self.folder / "data" / "camera_data"):
            found = [path for path in sorted(folder.glob("*")) if path.name.casefold() == f"{stem}.jsonl".casefold()]
            if len(found) > 1:
                raise PaperScopeError(f"{found[0]} and {found[1].name} differ only in letter case. Keep one.")
            if found:
                return found[0]
        return None


class DataSettings(Settings):
    data: Path | None = Flag(
        "A dataset's folder, or a review set's file. The published one by default.", "DIR", "Data"
    ).default(None)
    corpus: str = Flag("The corpus file's name. A run or package knows its own.", panel="Data").default(DEFAULT_CORPUS)
    revision: str | None = Flag("Pin the published dataset to this commit.", "COMMIT", "Data").default(None)

    def open(self, tasks: Sequence[str] = (), default_corpus: str = DEFAULT_CORPUS) -> Dataset:
        return open_dataset(self.data, self.given().get("corpus", default_corpus), self.revision, tasks)


def open_dataset(
    folder: Path | None, corpus: str = DEFAULT_CORPUS, revision: str | None = None, tasks: Sequence[str] = ()
) -> Dataset:
    """The dataset in `folder`, or the published one for these tasks, which is downloaded if it is not here yet."""
    task_files = {name: task.files for name in tasks if (task := known_task(name)) and task.files}
    all_have_files = bool(task_files) and len(task_files) == len(set(tasks))
    if folder is None:
        downloads = {task_files[name].download if name in task_files else BENCHMARK for name in tasks} or {BENCHMARK}
        if len(downloads) > 1:
            raise PaperScopeError(
                f"The {min(task_files)} task has a dataset of its own. Run it in a command of its own."
            )
        (download,) = downloads
        folder = download.folder(revision)
        return Dataset(folder, corpus, download.repository, revision=folder.name)
    if revision:
        raise PaperScopeError("--revision pins the published dataset, so it does not go with --data. Leave one out.")
    folder = folder.expanduser()
    if not (folder.is_dir() or (folder.is_file() and all_have_files)):
        raise PaperScopeError(f"{folder} is not a folder. --data takes the folder that holds corpus_1.jsonl.")
    return Dataset(folder, corpus)


def read_corpus(path: Path) -> list[Paper]:
    papers: dict[str, tuple[int, Paper]] = {}
    for line, row in read_rows(path):
        if not row:
            continue
        try:
            title = tidy(as_text(row.get("title")))
            if not title:
                raise ValueError(f"the paper has no `title`. Add one; its keys are: {', '.join(row)}.")
            abstract = tidy(as_text(row.get("abstract"))) or None
            paper = Paper(id=as_id(row.get("id")) or id_for_title(title), title=title, abstract=abstract)
        except (ValueError, RecursionError) as error:
            raise bad_row(path, line, str(error)) from None
        first_line, first = papers.setdefault(paper.id, (line, paper))
        if first != paper:
            raise bad_row(path, line, f"the id {paper.id!r} names another paper on line {first_line}. Keep one.")
    if not papers:
        raise PaperScopeError(f'{path} lists no papers. Write a row like {{"id": …, "title": …}} for each.')
    return [paper for _, paper in papers.values()]
