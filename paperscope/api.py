"""`paperscope.evaluate`."""

import asyncio
import threading
from collections.abc import Coroutine, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from paperscope.plugins import Solver, Task, register

T = TypeVar("T")


def evaluate(
    *,
    task: str | Task | Sequence[str | Task] = (),
    model: str | Sequence[str] = (),
    baseline: str | Solver | Sequence[str | Solver] = (),
    **flags: Any,
) -> list[dict[str, Any]]:
    """Do what `paperscope eval` does, and return what its `--json` prints: a dict for each run.

    The other arguments are its flags with underscores, as in `data="folder", limit=20, option={"k": 5}`.
    """
    from paperscope.runs.estimate import estimate
    from paperscope.runs.evaluate import evaluate as run
    from paperscope.runs.options import Options, read_config

    def names(given: Any) -> list[str]:
        things = [given] if isinstance(given, str) or not isinstance(given, Sequence) else given
        return [thing if isinstance(thing, str) else register(thing) for thing in things]

    work = estimate if flags.pop("dry_run", False) else run
    flags = (read_config(Path(config)) if (config := flags.pop("config", None)) else {}) | flags
    given = {"task": names(task), "model": model, "baseline": names(baseline)}
    options = Options.checked(flags | {name: value for name, value in given.items() if value})

    async def collect() -> list[dict[str, Any]]:
        return [summary.model_dump(mode="json") async for summary in work(options)]

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_a_thread(collect())
    return asyncio.run(collect())


def _in_a_thread(work: Coroutine[Any, Any, T]) -> T:
    """A notebook's own event loop is already running, so ours needs a thread. An interruption is passed on to it."""
    started: Future[asyncio.Task[T]] = Future()
    ended = threading.Event()

    async def main() -> None:
        started.set_result(task := asyncio.create_task(work))
        await asyncio.wait([task])

    def run() -> None:
        try:
            asyncio.run(main())
        finally:
            ended.set()

    threading.Thread(target=run, daemon=True).start()
    task = started.result()
    try:
        ended.wait()
    except KeyboardInterrupt:
        with suppress(RuntimeError):  # its loop has just closed
            task.get_loop().call_soon_threadsafe(task.cancel)
        ended.wait()
        raise
    return task.result()
