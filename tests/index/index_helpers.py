"""Small corpora of abstracts, and the ways in which the files of their index go wrong."""

import json

import safetensors.numpy
from helpers import write_rows

from paperscope.data.dataset import open_dataset
from paperscope.fetch.supply import open_library
from paperscope.index.build import open_index
from paperscope.index.settings import IndexSettings


def opened(folder, **settings):
    return open_index(open_library(open_dataset(folder, "corpus_1", None)), IndexSettings(**settings))


def abstracts(folder, texts):
    write_rows(folder / "corpus_1.jsonl", [{"id": id, "title": "Note", "abstract": text} for id, text in texts.items()])
    return folder


def notes(folder, texts):
    return opened(abstracts(folder, texts))


def text(page, words, section="3 Method"):
    return {"kind": "text", "page": page, "text": words, "section": section}


def parsed(folder, papers):
    """The index of papers that come already parsed. They are given as their elements, by their titles."""
    write_rows(folder / "corpus_1.jsonl", [{"id": paper, "title": paper} for paper in papers])
    (folder / "documents").mkdir()
    for paper, elements in papers.items():
        document = {"title": paper, "pages": max(element["page"] for element in elements), "elements": elements}
        (folder / "documents" / f"{paper}.json").write_text(json.dumps(document))
    return opened(folder)


def _in_place(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


DAMAGES = {
    "start zeroed": _in_place(lambda content: content[len(content) // 2 :].rjust(len(content), b"\0")),
    "end zeroed": _in_place(lambda content: content[: len(content) // 2].ljust(len(content), b"\0")),
    "truncated": _in_place(lambda content: content[:-9]),
    "empty": _in_place(lambda _: b""),
    "bit flipped": _in_place(lambda content: content[:-20] + bytes([content[-20] ^ 1]) + content[-19:]),
    "deleted": lambda path: path.unlink(),
}


def without_checksums(home):
    """Make the index as releases before checksums stored it. Returns its segment, which was a folder."""
    for path in home.glob("shards/*/*"):
        arrays = safetensors.numpy.load(path.read_bytes())
        del arrays["crc32"]
        path.write_bytes(safetensors.numpy.save(arrays))
    (segment,) = home.glob("indexes/*/*.index")
    segment.unlink()
    segment.with_suffix("").mkdir()
    return segment.with_suffix("")
