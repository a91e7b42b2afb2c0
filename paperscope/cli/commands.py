"""The commands. Only the one that is run is imported, so that it and `--help` start quickly."""

from collections.abc import Collection
from pkgutil import resolve_name
from typing import Annotated

import typer

_COMMANDS = {
    "Start here": {
        "demo": (
            "demo:demo",
            "Compare three retrievers on eight fictional papers, and write a report. Needs no key or dataset.",
        ),
        "eval": (
            "evaluate:evaluate",
            "Answer a task's questions with a baseline, and score the answers. The same command continues its run.",
        ),
        "leaderboard": (
            "leaderboard:leaderboard",
            "Rank the scored runs, with intervals and costs. Or set one setting against another, in a table or a plot.",
        ),
        "show": (
            "show:show",
            "List the runs, or one run's questions with their outcomes, or show why one answer scored as it did.",
        ),
        "view": ("report:view", "Serve the report's page to this machine's browser, and follow the runs as they go."),
    },
    "Try a model or a judge": {
        "check": ("check:check", "Try text, an image and a tool loop on a model, for a few cents, and say what works."),
        "ask": (
            "ask:ask",
            "Answer one question of your own from the corpus, with any baseline. It is not scored, and no run is made.",
        ),
        "judge": ("judge:app", "Test a judge before you trust its scores."),
    },
    "Questions": {
        "tasks": ("data:tasks", "List the installed tasks, with the source, licence and citation of their data."),
        "questions": ("data:questions", "List the questions with their ids, and nothing of the gold."),
        "audit": (
            "data:audit",
            "List the faults of each task file by line, and what its questions rest on. Needs no paper or model.",
        ),
        "build": ("build:app", "Build a benchmark from your own papers."),
    },
    "Papers and search": {
        "fetch": (
            "data:fetch",
            "Get the dataset and its papers. No account is needed, but OpenReview is used if you have a login.",
        ),
        "parse": ("papers:parse", "Show the text, figures, tables, algorithms and formulas of one PDF."),
        "index": (
            "papers:index",
            "Build the corpus's search index. Other commands do this by themselves when they need it.",
        ),
        "search": ("papers:search", "Search the corpus as the baselines do."),
        "serve": ("papers:serve", "Offer the agents' tools to any MCP client. No gold is served."),
    },
    "Score and manage runs": {
        "score": ("score:score", "Score runs again, or score predictions files. No question is answered anew."),
        "compare": ("compare:compare", "Test whether two runs' systems differ, and list the questions that changed."),
        "override": (
            "runs:override",
            "Correct one verdict by hand. Every table counts and marks it, and it outlasts scoring again.",
        ),
        "label": (
            "runs:label",
            "Rename a system in every table. Its runs on all tasks get the label, and none is run again.",
        ),
        "merge": ("score:merge", "Join the parts of runs that were made with --shard."),
    },
    "Export and share": {
        "report": (
            "report:report",
            "Write the leaderboard, its charts and every answer into one HTML file that works offline.",
        ),
        "export": (
            "runs:export",
            "Write a flat row for each run, question and rollout, with its score, cost and settings.",
        ),
        "trec": ("score:trec", "Write a retrieval run as a TREC run file."),
        "bundle": (
            "bundle:bundle",
            "Put runs, their dataset and your own files into one ZIP, for a colleague to view, score and rerun.",
        ),
        "unbundle": ("bundle:unbundle", "Unpack a bundle, and run none of its code."),
        "submit": ("submit:app", "Hand in answers to questions without gold, or score what others hand in."),
    },
    "Peer review": {
        "review": ("review:app", "Simulate peer review, and analyse it."),
    },
    "Disk space": {
        "cache": ("cache:app", "Show the cached model replies, or prune them. Also shows and cancels batches."),
        "home": ("home:app", "Show what the cache folder holds, or prune the parses and indexes that nothing uses."),
    },
}
"""Under each heading of `--help`: where a command's code is in this package, and what it does."""
NAMES = [name for commands in _COMMANDS.values() for name in commands]


def build_app(runnable: Collection[str] = NAMES) -> typer.Typer:
    """The other commands are only listed."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    for heading, commands in _COMMANDS.items():
        for name, (place, job) in commands.items():
            command = resolve_name(f"paperscope.cli.{place}") if name in runnable else lambda: None
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, help=job, rich_help_panel=heading)
            else:
                app.command(name, help=job, rich_help_panel=heading)(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"paperscope {version('paperscope')}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")


def _root(_: Annotated[bool, _VERSION] = False) -> None:
    """Benchmark deep-research agents on scientific papers. Start with `paperscope demo`."""
