"""What a command is about to download and build, how large that is, and about how long it will take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from paperscope.environment import cores, home
from paperscope.text import counted, duration, file_size

# The sizes and speeds of downloads are guesses. Those of parsing were measured on conference papers of about 20 pages.
PDF_BYTES = 4_000_000
BYTES_A_SECOND = 2_000_000
"""From one host."""
PARSE_CPU_SECONDS = 0.8
PARSE_BYTES = 110_000

_PRIOR_SECONDS = 20
"""The weight of the constants above, in seconds of work. Timings on this machine soon outweigh it."""


class ModelDownload(NamedTuple):
    name: str
    size: int | None
    condition: str = ""
    """If the model is needed only sometimes, this says when. Such a model adds nothing to the estimated time."""


@dataclass(frozen=True)
class Outlook:
    """What a command does with the papers once they are here."""

    parses: bool = True
    unparsed: Sequence[Path] = ()
    """The PDFs that are here already, and still have to be parsed."""
    unindexed: int = 0
    """How many of the papers that are here still have to be indexed."""
    index_cpu_seconds: float = 0
    index_bytes: int = 0
    """This and `index_cpu_seconds` are for one paper. Both are 0 if the command needs no index."""
    models: Sequence[ModelDownload] = ()

    def papers_to_parse(self, downloads: int) -> int:
        return downloads + len(self.unparsed) if self.parses else 0

    def papers_to_index(self, downloads: int) -> int:
        return downloads + self.unindexed if self.index_cpu_seconds else 0

    def seconds_after_parsing(self, downloads: int) -> float:
        model_bytes = sum(model.size or 0 for model in self.models if not model.condition)
        return model_bytes / BYTES_A_SECOND + self.papers_to_index(downloads) * self.index_cpu_seconds / cores()

    def seconds(self, downloads: int = 0, download_seconds: float = 0) -> float:
        """Papers are parsed while others download."""
        parse_seconds = self.papers_to_parse(downloads) * PARSE_CPU_SECONDS / cores()
        return max(download_seconds, parse_seconds) + self.seconds_after_parsing(downloads)

    def describe(self, sources: Mapping[str, int], download_seconds: float = 0) -> str:
        """`sources` says how many papers each is asked for."""
        downloads, lines = sum(sources.values()), []
        if downloads:
            shares = ", ".join(f"{name} {count:,}" for name, count in sources.items())
            lines.append(f"Download {counted(downloads, 'paper')}, about {file_size(downloads * PDF_BYTES)}: {shares}")
        for model in self.models:
            size = file_size(model.size) if model.size else "size unknown"
            lines.append(", ".join(filter(None, (f"Download the model {model.name}", size, model.condition))))
        if parses := self.papers_to_parse(downloads):
            meanwhile = " as they arrive" if downloads else ""
            lines.append(f"Parse {counted(parses, 'paper')}{meanwhile}, about {file_size(parses * PARSE_BYTES)}")
        if indexed := self.papers_to_index(downloads):
            lines.append(f"Index {counted(indexed, 'paper')}, about {file_size(indexed * self.index_bytes)}")
        time = duration(self.seconds(downloads, download_seconds))
        heading = f"To do once, in about {time} on {counted(cores(), 'core')}:"
        ending = f"You can interrupt this: the same command continues. The cache folder is {home()}."
        return "\n".join([heading, *(f"  {line}" for line in lines), ending])


def transfer_seconds(papers: int) -> float:
    return papers * PDF_BYTES / BYTES_A_SECOND


class Rate:
    """How long work takes here, against how long it was expected to take."""

    def __init__(self) -> None:
        self._expected = self._taken = float(_PRIOR_SECONDS)

    def note(self, expected: float, taken: float) -> None:
        self._expected += expected
        self._taken += taken

    def seconds_for(self, expected: float) -> float:
        return expected * self._taken / self._expected
