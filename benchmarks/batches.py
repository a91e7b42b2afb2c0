"""Does --batch give the same answers at half the price, and survive kills? Against imitations of the three services.

python benchmarks/batches.py [--questions 1000] [--agent-questions 100] [--kills 20] [--provider NAME]

A size of 0 skips its trial.
"""

import argparse
import json
import multiprocessing
import os
import random
import re
import shutil
import sys
import tempfile
import threading
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from batch_services import SERVICES, Say, owed, serving

from paperscope.cli import main as paperscope
from paperscope.demo import SAMPLE
from paperscope.models.backends.library import load_litellm
from paperscope.models.batches import tracking
from paperscope.models.client import PROBE
from paperscope.storage import fingerprint

TOOL_CALLS = {"agent": 2, "kills": 24}
QUESTIONS_FOR_KILLS = 5
EVENTS = ("create", "created", "created", "poll", "results", "time", "time", "time")
PROCESSES = multiprocessing.get_context("forkserver")
load_litellm()  # once, in the process that the commands are forked from


def script(tool_calls: int) -> Any:
    """An answer is a fingerprint of the conversation, so equal answers show equal requests."""

    def reply(body: dict[str, Any]) -> Any:
        conversation = body.get("messages") or body["contents"]
        done = len(set(re.findall(r"cache step \d+", json.dumps(conversation))))
        if "tools" in body and done < tool_calls:
            return Say(call=("search", {"query": f"cache step {done}", "k": 1}))
        return Say(f"<answer>{fingerprint(conversation)}</answer>")

    return reply


def in_a_process(folder: Path, arguments: list[str]) -> None:
    os.chdir(folder)
    os.environ["PAPERSCOPE_HOME"] = str(folder / "home")
    os.environ |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "test")
    tracking.SECONDS_TO_BE_LISTED, tracking.FIRST_POLL = 1, 0.2
    with Path("out").open("w") as sys.stdout, Path("err").open("a") as sys.stderr:
        paperscope(arguments)


class Trial:
    def __init__(self, root: Path, service: Any, baseline: str, questions: int) -> None:
        self.folder, self.service = Path(tempfile.mkdtemp(dir=root)), service
        shutil.copytree(root / "start", self.folder, dirs_exist_ok=True)
        rows = (
            json.dumps({"question": f"q{n} What is the cache's hit rate?", "answer": "1"}) for n in range(questions)
        )
        (self.folder / "data/reasoning_corpus_1.jsonl").write_text("\n".join(rows))
        self.arguments = ["eval", "--data", "data", "--task", "reasoning", "--baseline", baseline, "--json"]
        self.arguments += ["--retriever", "bm25", "--image-encoder", "none", "--no-images", *service.flags]
        service.bills.clear()
        service.batches.clear()

    def start(self, *flags: str) -> Any:
        process = PROCESSES.Process(target=in_a_process, args=(self.folder, [*self.arguments, *flags]))
        process.start()
        return process

    def finish(self, *flags: str) -> tuple[dict[str, Any], dict[str, str]]:
        """The run's summary and its answers."""
        (process := self.start(*flags)).join()
        if process.exitcode:
            sys.exit((self.folder / "err").read_text()[-3000:])
        summary = json.loads((self.folder / "out").read_text())
        lines = (self.folder / "results/runs" / summary["run"] / "answers.jsonl").read_text().splitlines()
        self.service.bills[:] = [bill for bill in self.service.bills if PROBE not in bill.request]
        return summary, {line["id"]: line["answer"]["text"] for line in map(json.loads, lines)}

    def kill_at(self, event: str, seconds: float) -> bool:
        """At one of the service's events, or for `time` so long after its next event. False if the run ended first."""
        process = self.start("--batch")
        timer = threading.Timer(seconds, process.kill)

        def on_event(happening: str) -> None:
            if event in ("time", happening):
                self.service.on_event = lambda _: None
                timer.start() if event == "time" else process.kill()

        self.service.on_event = on_event
        process.join()
        timer.cancel()
        self.service.on_event = lambda _: None
        return bool(process.exitcode < 0)


def compare(root: Path, provider: str, kind: str, questions: int, kills: int = 0) -> bool:
    baseline = "rag" if kind == "rag" else "agent"
    with serving(SERVICES[provider](script(TOOL_CALLS.get(kind, 0)))) as service:
        plain, plain_answers = Trial(root, service, baseline, questions).finish()
        trial, chance = Trial(root, service, baseline, questions), random.Random(provider)
        events = [event for event in EVENTS if (provider, event) != ("gemini", "results")]
        moments = [(chance.choice(events), chance.uniform(0, 2)) for _ in range(kills)]
        killed = Counter(event for event, seconds in moments if trial.kill_at(event, seconds))
        batched, answers = trial.finish("--batch")
    twice = len(service.bills) - len({bill.request for bill in service.bills})
    direct = sum(not bill.is_batched for bill in service.bills)
    is_same = (batched["run"], answers) == (plain["run"], plain_answers) and len(answers) == questions
    print(
        f"{provider}, {baseline}, {questions} questions, {killed.total()} kills {dict(killed)}: "
        f"{'the same' if is_same else 'OTHER'} answers, ${batched['cost']:.4f} against ${plain['cost']:.4f}, "
        f"billed ${owed(service):.4f}, {len(service.batches)} batches, {direct} direct, {twice} paid twice",
        flush=True,
    )
    return (
        is_same
        and killed.total() == kills
        and not twice
        and direct == 1
        and abs(batched["cost"] - owed(service)) < 1e-6
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("--questions", 1000), ("--agent-questions", 100), ("--kills", 20)):
        parser.add_argument(flag, type=int, default=default)
    parser.add_argument("--provider", choices=SERVICES, action="append")
    given = parser.parse_args()
    PROCESSES.set_forkserver_preload(["__main__"])
    passed = []
    with tempfile.TemporaryDirectory() as name:
        shutil.copytree(SAMPLE, (root := Path(name)) / "start/data")
        parse = ["eval", "--data", "data", "--task", "retrieval", "--retriever", "bm25", "--image-encoder", "none"]
        (process := PROCESSES.Process(target=in_a_process, args=(root / "start", parse))).start()
        process.join()
        trials = [
            ("kills", given.kills and QUESTIONS_FOR_KILLS),
            ("agent", given.agent_questions),
            ("rag", given.questions),
        ]
        for (kind, questions), provider in product(trials, given.provider or SERVICES):
            if questions:
                passed.append(compare(root, provider, kind, questions, given.kills if kind == "kills" else 0))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
