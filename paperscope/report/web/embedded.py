"""All that the page may ask for, packed into the report's own file."""

import base64
import gzip
import io
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from jinja2.utils import htmlsafe_json_dumps
from PIL import Image
from pydantic_core import to_json

from paperscope.report.web import resources
from paperscope.report.web.forks import job_results
from paperscope.report.web.resources import resource_name
from paperscope.report.web.runs import OpenRun
from paperscope.terminal import progress, warn

_COMPRESSION = 2
"""On the text of papers, it takes a third of the time of the usual level, and a tenth more room."""
_IMAGE_SIDE = 1000
_IMAGE_BYTES = 60 * 2**20
_BATCH = 100
_FEWEST_FOR_FORKS = 500


class Blob(NamedTuple):
    form: Literal["json", "gzip", "webp", "alias"]
    content: str
    """It can stand in a `script` element as it is. An alias holds the name of a blob with the same content."""


class _Batch(NamedTuple):
    """Some questions of one run."""

    opened: OpenRun
    scorers: Collection[str]
    questions: list[str]

    def packed(self, image: Callable[[str], str | None]) -> dict[str, Blob]:
        blobs, run = {}, self.opened.run.name
        for name in self.questions:
            details = resources.Details(self.opened, name, image)
            blobs[resource_name("trace", run, name)] = _gzipped(details.trace(whole=False))
            for scorer in self.scorers:
                blobs[resource_name("answer", run, scorer, name)] = _gzipped(details.answer(scorer))
        return blobs

    def packed_with_every_image(self) -> tuple[dict[str, Blob], list[str]]:
        """As if the page had room for all its images, and the addresses of those."""
        urls = []

        def image(url: str) -> str | None:
            if not (path := self.opened.run.image_file(url)):
                return None
            urls.append(url)
            return _image_name(path)

        return self.packed(image), urls


class Embedder:
    def __init__(self) -> None:
        self.blobs: dict[str, Blob] = {}
        self._listed: dict[str, str] = {}
        self._image_bytes = 0

    def add_all(self, scorers: Mapping[OpenRun, Collection[str]]) -> dict[str, Blob]:
        """The lists come first, so that the page can show them while the rest of the file is read."""
        for opened, names in scorers.items():
            run = opened.run.name
            self._add_list(resource_name("questions", run), resources.questions(opened))
            for scorer in names:
                self.blobs[resource_name("outcomes", run, scorer)] = _gzipped(resources.outcomes(opened, scorer))
        batches = []
        for opened, names in scorers.items():
            self.blobs[resource_name("replies", opened.run.name)] = _gzipped(resources.replies(opened))
            ids = list(opened.run.manifest.questions)
            batches += [_Batch(opened, names, ids[at : at + _BATCH]) for at in range(0, len(ids), _BATCH)]
            # The first question reads the run's scores and dataset, which no fork then reads, or warns of, again.
            _Batch(opened, names, ids[:1]).packed_with_every_image()
        self._add_answers(batches)
        return self.blobs

    def _add_answers(self, batches: Sequence[_Batch]) -> None:
        total, jobs = sum(len(batch.questions) for batch in batches), [one.packed_with_every_image for one in batches]
        with (
            job_results(jobs, in_forks=total >= _FEWEST_FOR_FORKS) as results,
            progress("Packing answers", total, "answer") as bar,
        ):
            for batch, (blobs, urls) in zip(batches, results, strict=True):
                image = partial(self._image, batch.opened)
                self.blobs.update(blobs if all(map(image, urls)) else batch.packed(image))
                bar.update(len(batch.questions))

    def _add_list(self, name: str, value: object) -> None:
        """Many runs have the same questions."""
        text = str(htmlsafe_json_dumps(value))
        first = self._listed.setdefault(text, name)
        self.blobs[name] = Blob("json", text) if first == name else Blob("alias", first)

    def _image(self, opened: OpenRun, url: str) -> str | None:
        """None for one that is not a file of the run, or for which the page has no room left."""
        if not (path := opened.run.image_file(url)):
            return None
        name = _image_name(path)
        if name not in self.blobs and self._image_bytes < _IMAGE_BYTES:
            small = io.BytesIO()
            try:
                with Image.open(path, formats=["PNG"]) as image:
                    image.thumbnail((_IMAGE_SIDE, _IMAGE_SIDE))
                    image.save(small, "WEBP", quality=75, method=1)
            except (OSError, Image.DecompressionBombError):
                return None
            self.blobs[name] = Blob("webp", base64.b64encode(small.getvalue()).decode())
            self._image_bytes += small.tell()
            if self._image_bytes >= _IMAGE_BYTES:
                warn(f"Figures past the first {_IMAGE_BYTES >> 20} MiB are left out. `paperscope view` shows them all.")
        return name if name in self.blobs else None


def _image_name(path: Path) -> str:
    return resource_name("image", path.name)  # the hash of its content


def _gzipped(value: object) -> Blob:
    try:
        text = to_json(value)
    except ValueError:  # it is three times as quick, but refuses half a surrogate pair
        text = json.dumps(value).encode()
    return Blob("gzip", base64.b64encode(gzip.compress(text, _COMPRESSION, mtime=0)).decode())
