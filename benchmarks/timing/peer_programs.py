"""The peers' side of peers.py. Each runs in an environment that has its package.

usage: peer_programs.py paperqa|inspect DATA COUNT
"""

import asyncio
import json
import sys
from pathlib import Path

AT_ONCE = 8
"""As many questions as PaperScope has in flight by default."""


async def paperqa(data: Path, rows: list[dict[str, str]]) -> None:
    """Its `agent_query` also files each answer in an index, which fails when several questions end at once."""
    from paperqa import Docs, Settings
    from paperqa.agents.main import run_agent
    from paperqa.agents.search import get_directory_index

    settings = Settings(
        parsing={"use_doc_details": False, "multimodal": False},
        agent={"rebuild_index": False, "index": {"paper_directory": data / "pdfs", "index_directory": Path("index")}},
    )
    index = await get_directory_index(settings=settings)
    if await index.count < len(await index.index_files):  # it can leave out the papers read during its last save
        await index.save_index()
    slots = asyncio.Semaphore(AT_ONCE)

    async def ask(question: str) -> None:
        async with slots:
            assert "42" in (await run_agent(Docs(), question, settings)).session.answer

    await asyncio.gather(*(ask(row["question"]) for row in rows))


def inspect(rows: list[dict[str, str]]) -> None:
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import includes
    from inspect_ai.solver import generate

    task = Task([Sample(row["question"], target=row["answer"]) for row in rows], solver=generate(), scorer=includes())
    (log,) = eval(task, model="openai-api/instant/m")
    assert log.results and log.results.completed_samples == len(rows)


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    lines = (folder / "reasoning_corpus_1.jsonl").read_bytes().splitlines()[: int(sys.argv[3])]
    questions = list(map(json.loads, lines))
    asyncio.run(paperqa(folder, questions)) if sys.argv[1] == "paperqa" else inspect(questions)
