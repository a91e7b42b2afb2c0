"""Reading a ranked list of papers out of what a model wrote."""

import re

from paperscope.data.catalog import LONGEST_TITLE, Catalog, title_key
from paperscope.data.fields import as_text, unpacked
from paperscope.records import Paper

_MOST_ENTRIES = 100
_MARKER = re.compile(r"\s*(?:#+ )?\**(?:[-*•]\s|\(?\d{1,3}[.)](?!\d)|\[\d{1,3}\])\s*")
_LABEL = re.compile(r"^[*\s]*(?:title|papers?(?: \d+)?)\**:", re.IGNORECASE)
# Where a title can end and a remark begin. A colon is not among them: it also starts a subtitle.
_BREAK = re.compile(r"""[,;()\[\]"“”*|—]+|\s[-–]\s|[.?!]\s|\s(?:and|by)\s""")
_MOST_BREAKS_IN_A_TITLE = 12


def listed_papers(text: str, catalog: Catalog) -> list[Paper | str]:
    """The entries in order. One that is no corpus paper stays a string, and so still takes up its place."""
    text = re.sub(r"^```\w*|```$", "", text.strip()).strip()
    structured = unpacked(text)
    if isinstance(structured, dict):
        structured = next((value for value in structured.values() if isinstance(value, list)), [structured])
    if isinstance(structured, list):
        return [_from_json(entry, catalog) for entry in structured[:_MOST_ENTRIES]]

    lines = [line for line in text.split("\n") if title_key(line[:LONGEST_TITLE])]
    if marked := [(len(line) - len(line.lstrip()), line[m.end() :]) for line in lines if (m := _MARKER.match(line))]:
        margin = marked[0][0] + 1  # bullets further in are remarks on the entry above
        return [_papers_in(line, catalog)[0] for indent, line in marked if indent <= margin][:_MOST_ENTRIES]
    lines = [line for line in lines if not line.rstrip("* ").endswith(":") or catalog.exact(line)]
    if len(lines) != 1:
        return [_papers_in(line, catalog)[0] for line in lines[:_MOST_ENTRIES]]
    if paper := catalog.resolve(lines[0]):
        return [paper]
    return [
        entry for part in lines[0].split(";")[:_MOST_ENTRIES] if part.strip() for entry in _papers_in(part, catalog)
    ]


def _from_json(entry: object, catalog: Catalog) -> Paper | str:
    if isinstance(entry, dict):
        return catalog.by_id.get(as_text(entry.get("id"))) or _papers_in(as_text(entry.get("title")), catalog)[0]
    return _papers_in(as_text(entry), catalog)[0]


def _papers_in(line: str, catalog: Catalog) -> list[Paper | str]:
    """The corpus papers that a line names between punctuation, or else the line itself."""
    line = line.strip()[: 5 * LONGEST_TITLE]
    if paper := catalog.resolve(line):
        return [paper]
    line = _LABEL.sub("", line)
    breaks = list(_BREAK.finditer(line))[: 10 * _MOST_BREAKS_IN_A_TITLE]
    starts, ends = [0, *(b.end() for b in breaks)], [*(b.start() for b in breaks), len(line)]
    found: list[Paper | str] = []
    at = 0
    while at < len(starts):
        # Longest first, so that a title with commas beats a shorter title inside it.
        for last in reversed(range(at, min(at + _MOST_BREAKS_IN_A_TITLE, len(ends)))):
            span = line[starts[at] : ends[last]]
            if paper := catalog.resolve(span) if not line[: starts[at]].strip('*"“ ') else catalog.exact(span):
                found.append(paper)
                at = last
                break
        at += 1
    return list(dict.fromkeys(found)) or [line]
