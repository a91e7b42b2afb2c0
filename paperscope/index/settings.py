"""The choices that shape an index."""

from paperscope.records import Record

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class IndexSettings(Record):
    encoder: str = DEFAULT_ENCODER
