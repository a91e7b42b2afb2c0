"""The choices that shape an index."""

from paperscope.records import Record

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_IMAGE_ENCODER = "google/siglip-base-patch16-224"


class IndexSettings(Record):
    encoder: str = DEFAULT_ENCODER
    image_encoder: str = DEFAULT_IMAGE_ENCODER
    scheduler: str | None = None
