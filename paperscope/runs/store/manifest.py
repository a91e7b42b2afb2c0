"""What a run is: its system, its dataset and its questions."""

from typing import Any

from pydantic import Field

from paperscope.records import Record
from paperscope.runs.store.records import FORMAT, is_unset
from paperscope.storage import fingerprint

SUBMISSION = "submission"
"""The option that marks a system as having come in a package."""


class PartIdentity(Record):
    """A retriever or a tool."""

    name: str
    source: str
    """A built-in's version, or a fingerprint of a user's code."""
    options: dict[str, Any] = {}


class System(Record):
    """What answers the questions. Runs of one system on the four tasks make one leaderboard row."""

    baseline: str
    baseline_source: str | None = None
    """A built-in's version, or a fingerprint of a user's code."""
    options: dict[str, Any] = {}
    """The baseline's keyword arguments."""
    model: dict[str, Any] | None = None
    rollouts: int = 1
    web_search: str | None = None
    gold_context: bool = False
    """The baseline is handed the papers that a row cites."""
    corpus: str | None = None
    """A fingerprint of the corpus list and of what each paper says."""
    index: dict[str, Any] | None = None
    retriever: PartIdentity | None = None
    """None for the built-in search."""
    tools: tuple[PartIdentity, ...] = ()
    """Those that `--tool` added."""
    # These three are written only if they are set, so that the key of a system of built-in parts never changes.
    roles: dict[str, dict[str, Any]] = Field(default={}, exclude_if=is_unset)
    """The further models, each as `model` is."""
    files_read: str | None = Field(default=None, exclude_if=is_unset)
    """A fingerprint of the files that the user's code read in this run. `dependencies.jsonl` lists them."""
    restarts: int = Field(default=0, exclude_if=is_unset)
    """Tells apart the systems that `--if-changed restart` found to differ, with the same code and files."""

    @property
    def key(self) -> str:
        return fingerprint(self.model_dump())

    def before_reading(self) -> "System":
        """All that is known of it before it has answered a question."""
        return self.model_copy(update={"files_read": None})

    @property
    def model_name(self) -> str | None:
        return self.model["name"] if self.model else None

    @property
    def retriever_name(self) -> str | None:
        return self.retriever.name if self.retriever else None


class Origin(Record):
    """Where the questions came from."""

    name: str
    folder: str
    corpus: str
    revision: str | None = None
    """The Hub commit, where the dataset is the published one."""
    papers: str
    """A fingerprint of the corpus list."""
    questions: str | None = None
    """The file that took the place of the folder's task files."""
    pdfs: str | None = None
    """The folder that took the place of its corpus list."""
    seed: int = 0


class Coverage(Record):
    total: int
    abstract_only: int
    missing: dict[str, str]
    """The papers that the run lacked, with the cause."""
    preprints: list[str] = []
    """The papers for which a preprint stood in."""


class Manifest(Record):
    """`run.json`."""

    format: int = FORMAT
    task: str
    system: System
    inputs: str
    """A fingerprint of all that the system is given: questions, instructions and any cited papers."""
    dataset: Origin
    questions: dict[str, str]
    """The id and a fingerprint of the text of each question in the run."""
    available: int
    """How many rows the task file has."""
    shard: tuple[int, int] | None = None
    """Which part of how many. `inputs` is that of the whole run, and `questions` only this part's."""
    coverage: Coverage | None = None
    config: dict[str, Any] = {}
    """The flags that repeat the run, for `--config`. Like `dataset.folder`, they may hold local paths."""
    defaults: dict[str, Any] = {}
    """Of the baseline's options. `system` has only the options that differ from them, and it alone is identity."""
    retriever_defaults: dict[str, Any] = {}
    created: str
    versions: dict[str, str]
    runs_users_code: bool = False
    """The baseline is the user's own, or a program, so it may have costs that the harness does not see."""
    name_is_provisional: bool = False
    """A run of a user's code gets its lasting name with its first scores, once the files that it reads are known."""
    code_is_unverified: bool = False
    """It was upgraded from format 1, whose fingerprints of a user's code cannot be compared with today's."""
    variables: dict[str, str] = {}
    """A fingerprint of each environment variable that the user's code names, unless it was found not to matter."""
    predictions_file: str | None = None
    """A fingerprint of the path of the file that its answers came from."""
    skips_replay: bool = False
    """The user has settled with `--if-changed continue` that its answers stand, though a replay differs."""

    @property
    def options(self) -> dict[str, Any]:
        return self.defaults | self.system.options

    @property
    def retriever_options(self) -> dict[str, Any]:
        return self.retriever_defaults | (self.system.retriever.options if self.system.retriever else {})

    @property
    def command(self) -> str:
        """A fingerprint of its flags, without those that change no answer."""
        flags = {
            name: value for name, value in self.config.items() if not name.startswith("judge") and "price" not in name
        }
        return fingerprint(self.task, self.shard, flags)

    @property
    def identity(self) -> str:
        return fingerprint(self.task, self.system.model_dump(exclude_defaults=True), self.inputs)
