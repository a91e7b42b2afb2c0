"""What searching a corpus for the first time will cost, so that a command can say so before it starts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from paperscope.fetch.outlook import ModelDownload, Outlook
from paperscope.index.encoder import fastest_encoder
from paperscope.index.settings import DEFAULT_ENCODER, DEFAULT_IMAGE_ENCODER, HOSTED, IndexSettings
from paperscope.parse.library import Library
from paperscope.runs.code.retrievers import RetrieverChoice

# For one paper of about 20 pages, once it is parsed. The costs of downloading and parsing are in fetch/outlook.py.
SHARD_CPU_SECONDS, SHARD_BYTES = 0.06, 150_000
"""What any command builds before its first search."""
PASSAGES_CPU_SECONDS, PASSAGES_BYTES = 3.0, 80_000
FIGURES_CPU_SECONDS, FIGURES_BYTES = 6.0, 10_000
"""What `paperscope index` builds in addition."""

_MODEL_BYTES = {
    "Xenova/all-MiniLM-L6-v2": 24_000_000,
    DEFAULT_ENCODER: 92_000_000,
    DEFAULT_IMAGE_ENCODER: 816_000_000,
}


def outlook_for(
    settings: IndexSettings, choices: Sequence[RetrieverChoice | None], library: Library, ahead: bool = False
) -> Outlook:
    """For a command that searches with these retrievers, or that builds the whole index `ahead`."""
    needs = {need for choice in choices for need in (choice.needs if choice else ["search"])}
    encoder = fastest_encoder(settings.encoder) if needs and not settings.encoder.startswith(HOSTED) else None
    has_pdfs = bool(library.pdfs or library.missing)
    with_images = "search" in needs and has_pdfs and settings.image_encoder.casefold() != "none"
    models = {encoder.weights.name: ""} if encoder else {}
    if with_images:
        models[settings.image_encoder] = "" if ahead else "only if a search asks how a figure looks"
    lacking = [
        ModelDownload(name, _MODEL_BYTES.get(name), when) for name, when in models.items() if not _is_downloaded(name)
    ]
    outlook = Outlook(parses=not settings.scheduler, models=lacking)
    if "search" not in needs or not encoder or settings.scheduler:
        return outlook
    from paperscope.index.shards import ShardBuilder

    builder = ShardBuilder(library.store.fingerprint, encoder, None)
    path_of = builder.vectors_path if ahead else builder.shard_path
    stored = {path.stem for path in path_of("any").parent.glob(f"*{path_of('any').suffix}")}
    unindexed = sum(
        library.content_key(paper) not in stored and not library.store.failure(library.hashes[paper.id])
        for paper in library.present
        if library.has_full_text(paper.id)  # an abstract alone takes almost no time
    )
    seconds, size = SHARD_CPU_SECONDS, SHARD_BYTES
    if ahead:
        seconds += PASSAGES_CPU_SECONDS + (FIGURES_CPU_SECONDS if with_images else 0)
        size += PASSAGES_BYTES + (FIGURES_BYTES if with_images else 0)
    return replace(outlook, unindexed=unindexed, index_cpu_seconds=seconds, index_bytes=size)


def _is_downloaded(model: str) -> bool:
    """A model's configuration is downloaded long before its weights, so only those count."""
    from huggingface_hub import constants

    snapshots = Path(constants.HF_HUB_CACHE, f"models--{model.replace('/', '--')}", "snapshots")
    has_weights = any(file.suffix in (".safetensors", ".bin", ".onnx") for file in snapshots.rglob("*"))
    return has_weights or Path(model).expanduser().is_dir()
