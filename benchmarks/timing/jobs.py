"""What speed.py times. The jobs of a group run in order, in one folder, so each may use what the earlier ones made."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from timing import inputs

MODEL = "--model gpt-4o-mini --api-base {url}"
JUDGE = "--judge gpt-4o --judge-api-base {url}"
CLOSED_BOOK = f"eval --task reasoning --data data --baseline closed-book {MODEL}"
GUESS = "eval --task reasoning --data data --baseline guess.py:solve"
TEXT_ONLY = "--image-encoder none"
AGENT = f"eval --task reasoning --data agent --baseline agent {MODEL} {TEXT_ONLY} --no-cache"
PROGRAM = f"eval --task reasoning --data agent --baseline command --option run='echo 42' {MODEL} {TEXT_ONLY}"
RECIPE = "recipe"


class Job(NamedTuple):
    name: str | None
    """None for a step that only prepares for the next."""
    command: str
    """What follows `paperscope`. After `call`, a job of calls.py. After `python`, code. `{a}` and `{b}` are runs."""
    is_repeatable: bool = False
    """It changes nothing, so the best of three tries counts."""
    may_fail: bool = False
    """It tests the model, and the scripted one does not pass."""


class Group(NamedTuple):
    unit: str
    small: int
    large: int
    make: Callable[[Path, int, Path], None]
    jobs: list[Job]


def _repeatable(*commands: str) -> list[Job]:
    return [Job(f"`{command.split(' --')[0]}`", command, is_repeatable=True) for command in commands]


START = [
    Job("`import paperscope`", "python import paperscope", is_repeatable=True),
    *_repeatable("--help", "tasks", "parse a.pdf"),
    Job("`eval --help`", "eval --help", is_repeatable=True),
    Job("`show`, with no runs", "show", is_repeatable=True),
    Job("`check`", f"check {MODEL}", may_fail=True),
    Job("`demo`", "demo"),
]
QUESTIONS = [
    Job("`questions`, from CSV", "questions --task qa --questions questions.csv --json"),
    Job("`questions`, from Excel", "questions --task qa --questions questions.xlsx --json"),
    Job("`audit`, of JSON Lines", "audit --data data --task reasoning"),
]
RUNS = [
    Job("`eval --dry-run`", f"{CLOSED_BOOK} --results asked --dry-run"),
    Job("`eval`, closed-book", f"{CLOSED_BOOK} --results asked"),
    Job("`eval`, repeated", f"{CLOSED_BOOK} --results asked", is_repeatable=True),
    Job("`evaluate()`, repeated", "call evaluate {url}", is_repeatable=True),
    Job("`eval`, from the cache", f"{CLOSED_BOOK} --results again"),
    *_repeatable("cache", "cache cancel"),
    Job("`cache prune`", "cache prune --older-than 0"),
    Job("`eval`, five runs of one's own code", f"{GUESS} --sweep skill=0,1,2,3,4"),
    *_repeatable("show", "leaderboard"),
    Job("`show RUN`", "show {a}", is_repeatable=True),
    Job("`show RUN ID`", "show {a} q1", is_repeatable=True),
    Job("`compare`", "compare {a} {b}", is_repeatable=True),
    Job("`report`", "report --out report.html"),
    Job("The report, in Chromium", "call open_report"),
    Job("`view`", "call view"),
    Job("`export`", "export --out rows.csv"),
    Job("`load_results()`", "call load_results"),
    Job("`label`", "label {a} Ours"),
    Job("`override`", "override {a} q1 --score 100 --reason checked"),
    Job("`score`", "score {a}"),
    Job("`score`, with a judge", f"score {{b}} {JUDGE}"),
    Job(None, f"score {{b}} {JUDGE.replace('gpt-4o', 'gpt-4.1')}"),
    Job("`judge agree`", "judge agree gpt-4o gpt-4.1"),
    Job("`judge sample`", "judge sample {b} --out labels.csv"),
    Job("`judge check`", f"judge check --data data --task reasoning {JUDGE}", may_fail=True),
    Job("`bundle`", "bundle --out bundle.zip"),
    Job("`unbundle`", "unbundle bundle.zip --out unbundled"),
    Job(None, f"{GUESS} --results shards --shard 1/2"),
    Job(None, f"{GUESS} --results shards --shard 2/2"),
    Job("`merge`", "merge shards/runs/* --results shards"),
    Job("`submit blind`", "submit blind --data data --out blind"),
    Job(None, f"{GUESS.replace('--data data', '--data blind')} --results entry"),
    Job("`submit pack`", "submit pack entry/runs/* --out entry.zip --name Ours"),
    Job("`submit check`", "submit check entry.zip --data blind"),
    Job("`submit score`", "submit score entry.zip --data data --results entries"),
    Job("The scoring functions", "call scoring {size}"),
    Job("`overlap_metrics()`, on a tenth as many", "call overlap {size}"),
    Job("The functions on citations", "call checking_citations {size}"),
]
PAPERS = [
    Job("The first score", f"eval --task reasoning --data data --limit 20 {MODEL}"),
    Job("The stock recipe", RECIPE),
    Job("`eval`, repeated", f"eval --task reasoning --data data --limit 20 {MODEL}", is_repeatable=True),
    Job(None, f"ask accuracy --data data {MODEL}"),
    Job("`ask`", f"ask accuracy --data data {MODEL} --no-cache", is_repeatable=True),
    Job("`search`", "search accuracy --data data", is_repeatable=True),
    *_repeatable("fetch --data data", "serve --data data", "home"),
    Job("`home prune`", "home prune --dry-run", is_repeatable=True),
    Job("`eval --task retrieval`", "eval --task retrieval --data data --limit 20 --results ranked"),
    Job("`trec`", "trec ranked/runs/* --out run.trec --results ranked"),
]
AGENTS = [
    Job(None, f"{AGENT} --limit {{episodes}} --results warm"),
    Job("`eval`, an agent's six calls on one paper", f"{AGENT} --limit 1 --results one"),
    Job("The same on each of an eighth of the papers", f"{AGENT} --limit {{episodes}} --results agent"),
    Job("`eval`, an outside program on each of those", f"{PROGRAM} --limit {{episodes}} --results program"),
    Job(None, "call toolbox {episodes} warm"),
    Job("`Toolbox`, seven calls on each of those", "call toolbox {episodes} tools"),
    Job("`Environment`, the same calls", "call environment {episodes}"),
    Job("`open_corpus()`", "call open_corpus"),
]
BUILDING = [
    Job("Parsing them, for a `search` by keywords", "search accuracy --data data --retriever bm25"),
    Job("`index`, with every passage's vector", f"index --data data {TEXT_ONLY}"),
    Job("`build corpus`", "build corpus --pdfs data/pdfs --out corpus"),
    Job("`build graph`", "build graph --data corpus --out graph"),
    Job("`build tasks`, with no model", "build tasks --data corpus --graph graph --out mine --no-scores"),
    Job("`build check`", "build check ./mine"),
    Job("`build repair --dry-run`", f"build repair --data broken --out repaired {MODEL} --dry-run"),
]
REVIEWS = [
    Job("`review stats`", "review stats --data reviews.jsonl"),
    Job("`review simulate`", f"review simulate --data reviews.jsonl {MODEL}"),
    Job("`review analyze`", "review analyze"),
]
GROUPS = {
    "start": Group("", 1, 1, inputs.nothing, START),
    "questions": Group("questions", 1000, 100_000, inputs.question_files, QUESTIONS),
    "runs": Group("questions in a run", 240, 2400, inputs.questions, RUNS),
    "papers": Group("PDFs", 50, 500, inputs.corpus, PAPERS + AGENTS),
    "building": Group("PDFs", 20, 200, inputs.corpus, BUILDING),
    "reviews": Group("submissions", 20, 200, inputs.reviews, REVIEWS),
}
