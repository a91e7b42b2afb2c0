"""All that the page may ask for, packed into the report's own file."""

import base64
import gzip
import io
import json
from collections.abc import Collection, Mapping
from functools import partial
from typing import Literal, NamedTuple

from jinja2.utils import htmlsafe_json_dumps
from PIL import Image

from paperscope.report.web import resources
from paperscope.report.web.resources import resource_name
from paperscope.report.web.runs import OpenRun
from paperscope.terminal import progress, warn

_COMPRESSION = 2
"""On the text of papers, it takes a third of the time of the usual level, and a tenth more room."""
_IMAGE_SIDE = 1000
_IMAGE_BYTES = 60 * 2**20


class Blob(NamedTuple):
    form: Literal["json", "gzip", "webp", "alias"]
    content: str
    """It can stand in a `script` element as it is. An alias holds the name of a blob with the same content."""


class Embedder:
    def __init__(self) -> None:
        self.blobs: dict[str, Blob] = {}
        self._listed: dict[str, str] = {}
        self._image_bytes = 0

    def add_all(self, scorers: Mapping[OpenRun, Collection[str]]) -> dict[str, Blob]:
        """The lists come first, so that the page can show them while the rest of the file is read."""
        for opened, names in scorers.items():
            self._add_list(resource_name("questions", opened.run.name), resources.questions(opened))
            for scorer in names:
                self._add(resource_name("outcomes", opened.run.name, scorer), resources.outcomes(opened, scorer))
        with progress("Packing answers", len(scorers), "run") as bar:
            for opened, names in scorers.items():
                self._add_answers(opened, names)
                bar.update()
        return self.blobs

    def _add_answers(self, opened: OpenRun, scorers: Collection[str]) -> None:
        self._add(resource_name("replies", opened.run.name), resources.replies(opened))
        for name in opened.run.manifest.questions:
            details = resources.Details(opened, name, partial(self._image, opened))
            self._add(resource_name("trace", opened.run.name, name), details.trace(whole=False))
            for scorer in scorers:
                self._add(resource_name("answer", opened.run.name, scorer, name), details.answer(scorer))

    def _add(self, name: str, value: object) -> None:
        packed = gzip.compress(json.dumps(value).encode(), _COMPRESSION, mtime=0)
        self.blobs[name] = Blob("gzip", base64.b64encode(packed).decode())

    def _add_list(self, name: str, value: object) -> None:
        """Many runs have the same questions."""
        text = str(htmlsafe_json_dumps(value))
        first = self._listed.setdefault(text, name)
        self.blobs[name] = Blob("json", text) if first == name else Blob("alias", first)

    def _image(self, opened: OpenRun, url: str) -> str | None:
        """None for one that is not a file of the run, or for which the page has no room left."""
        if not (path := opened.run.image_file(url)):
            return None
        name = resource_name("image", path.name)  # the hash of its content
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
