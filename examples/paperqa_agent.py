"""PaperQA's own agent, parser and index, on the corpus's PDFs. See docs/guide/outside-agents.md."""

import asyncio
import fcntl
import hashlib
import json
import os
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # or the import downloads a table of prices

from paperqa import Docs, Settings
from paperqa.agents.main import run_agent
from paperqa.agents.models import AgentStatus
from paperqa.agents.search import get_directory_index

MODEL = "openai/paperscope"  # whatever the name, the endpoint in OPENAI_BASE_URL answers with --model
PDFS = Path(os.environ["PAPERSCOPE_PDFS"])
# The folder is new for each question, so the index is named after what is in it. The model writes its citations.
CONTENTS = [os.environ["PAPERSCOPE_MODEL"], sorted((pdf.name, pdf.stat().st_size) for pdf in PDFS.iterdir())]
INDEX = Path.home() / ".pqa" / "indexes" / f"paperscope-{hashlib.sha256(repr(CONTENTS).encode()).hexdigest()[:16]}"
SETTINGS = Settings(
    llm=MODEL,
    summary_llm=MODEL,
    embedding="sparse",  # the endpoint has no embeddings
    parsing={"use_doc_details": False, "multimodal": False},  # no look-ups on the web, and text only
    agent={
        "agent_llm": MODEL,
        "max_timesteps": 30,
        "timeout": 3600,
        "rebuild_index": False,
        "index": {"paper_directory": PDFS, "index_directory": INDEX.parent, "name": INDEX.name},
    },
)


async def index_once() -> None:
    """The first question builds it, while the others wait."""
    INDEX.parent.mkdir(parents=True, exist_ok=True)
    with INDEX.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (INDEX / "saved").exists():
            shutil.rmtree(INDEX, ignore_errors=True)  # a build that broke off has marked papers as unreadable
            index = await get_directory_index(settings=SETTINGS)
            await index.save_index()  # PaperQA can leave out the papers that it read during its own last save
            (INDEX / "saved").touch()


async def main() -> None:
    task = json.load(sys.stdin)
    SETTINGS.prompts.system += f"\n\n{task['instructions']}"
    with redirect_stdout(sys.stderr):
        await index_once()
        response = await run_agent(Docs(), task["question"], SETTINGS)
    if response.status == AgentStatus.FAIL:
        sys.exit("PaperQA's agent failed.")
    print(response.session.answer)


asyncio.run(main())
