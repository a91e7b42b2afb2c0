"""What `view` answers with, from a results folder that runs are writing to."""

import json
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from paperscope.report.chart import Section
from paperscope.report.ranking.naming import system_labels
from paperscope.report.ranking.standings import Board, boards
from paperscope.report.web import resources
from paperscope.report.web.contents import contents_of
from paperscope.report.web.page import boards_part, changing_parts, whole_page
from paperscope.report.web.resources import resource_name
from paperscope.report.web.runs import NO_SCORER, OpenRun, ResultsFolder
from paperscope.storage import fingerprint


class Response(NamedTuple):
    kind: str
    content: bytes


class Site:
    """No part of an address becomes a path, but for an image's hash. Each is looked up among what the folder holds."""

    def __init__(self, folder: ResultsFolder, sections: Callable[[], Sequence[Section]], *, published: bool) -> None:
        self._folder, self._sections, self._published = folder, sections, published
        self._lock = threading.Lock()
        self._ranked: object = None
        self._boards: list[Board] = []
        self._boards_html = ""
        self._changes()

    def get(self, parts: list[str]) -> Response | None:
        with self._lock:
            match parts:
                case [""]:
                    changes = self._changes()
                    return _html(whole_page(self._boards_html, changes))
                case ["changes"]:
                    return _json(self._changes())
                case ["boards"]:
                    return _json(self._boards_html)
                case [kind, run, *rest] if run in self._folder.runs:
                    return _of_a_run(self._folder.runs[run], [kind, *rest])
        return None

    def _changes(self) -> dict[str, Any]:
        self._folder.refresh()
        runs = self._folder.runs
        results = [result for opened in runs.values() for result in opened.results]
        labels = system_labels(opened.run for opened in runs.values())
        ranked = results, [labels[result.system] for result in results]
        if is_stale := ranked != self._ranked:
            self._boards = boards(results, labels)
        contents = contents_of(self._boards, runs)
        if is_stale:
            self._boards_html = boards_part(contents, self._sections(), questions=True, published=self._published)
            self._ranked = ranked
        changing = changing_parts(contents, list(self._folder.unreadable), questions=True, live=True)
        return changing | {"version": fingerprint(self._boards_html)}


def _of_a_run(opened: OpenRun, parts: list[str]) -> Response | None:
    scorers, image = (NO_SCORER, *opened.scorers), partial(_image_name, opened)
    match parts:
        case ["questions"]:
            return _json(resources.questions(opened))
        case ["replies"]:
            return _json(resources.replies(opened))
        case ["outcomes", scorer] if scorer in scorers:
            return _json(resources.outcomes(opened, scorer))
        case ["answer", scorer, name] if scorer in scorers:
            return _json(resources.Details(opened, name, image).answer(scorer))
        case ["trace", name]:
            return _json(resources.Details(opened, name, image).trace(whole=True))
        case ["image", name] if path := opened.run.image_file(f"images/{name}"):
            return Response("image/png", path.read_bytes())
    return None


def _image_name(opened: OpenRun, url: str) -> str | None:
    path = opened.run.image_file(url)
    return resource_name("image", opened.run.name, path.name) if path else None


def _html(text: str) -> Response:
    return Response("text/html; charset=utf-8", text.encode(errors="replace"))


def _json(value: object) -> Response:
    """The keys are sorted, as in the page's first contents, since the page finds changes by comparing texts."""
    return Response("application/json", json.dumps(value, sort_keys=True).encode())
