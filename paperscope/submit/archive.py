"""Writing a submission's ZIP the same way every time, and reading one that may be hostile. Nothing is extracted."""

import hashlib
import io
import json
import stat
import struct
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeVar
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from pydantic import ValidationError

from paperscope.clutter import is_clutter
from paperscope.errors import PaperScopeError, first_problem
from paperscope.records import Record
from paperscope.submit.package import COVER, FORMAT, IMAGE, MANIFEST, Prediction, Submission

R = TypeVar("R", bound=Record)
MIB = 2**20
MAX_ARCHIVE = 1024 * MIB
MAX_UNPACKED = 4096 * MIB
MAX_RATIO = 100
"""Of unpacked to packed size, once there is more than `MAX_LINE` to unpack."""
MAX_LINE = 32 * MIB
MAX_FILES = 50_000
MAX_ROWS = 500_000


class Package(NamedTuple):
    manifest: Submission
    predictions: dict[str, list[Prediction]]
    """By file, without their traces."""


def zipped(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):
            entry = ZipInfo(name)  # dated 1980
            entry.create_system, entry.external_attr = 3, (stat.S_IFREG | 0o644) << 16
            archive.writestr(entry, content, ZIP_DEFLATED)
    return buffer.getvalue()


def read_package(path: Path) -> Package:
    if not path.is_file():
        raise PaperScopeError(f"{path} is not a file. Name the ZIP that `paperscope submit pack` wrote.")
    try:
        if path.stat().st_size > MAX_ARCHIVE:
            raise ValueError(f"it is larger than the limit of {MAX_ARCHIVE // MIB} MiB")
        return parse_package(path, path.stat().st_size)
    except (BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError, OverflowError, OSError) as error:
        problem = f"it cannot be read as a ZIP ({error})"
    except ValueError as error:
        problem = str(error)
    raise PaperScopeError(f"{path} is refused: {problem[:400]}. Make it again with `paperscope submit pack`.")


def parse_package(source: Path | io.BytesIO, size: int) -> Package:
    """A `ValueError` says what is wrong with it."""
    with ZipFile(source) as archive:
        if len(archive.infolist()) > MAX_FILES:
            raise ValueError(f"it has more than the limit of {MAX_FILES:,} files")
        entries = list(filter(_is_content, archive.infolist()))
        _check_entries(entries, size)
        names = {entry.filename for entry in entries}
        if MANIFEST not in names:
            raise ValueError(f"it has no {MANIFEST} at its top")
        with archive.open(MANIFEST) as file:
            fields = _json(file.read(MAX_LINE + 1), MANIFEST)
        if isinstance(fields, dict) and isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
            raise PaperScopeError("The package was made by a newer PaperScope. Upgrade to open it.")
        manifest = _record(Submission, fields, MANIFEST)
        expected = {MANIFEST, COVER, *manifest.prediction_files, *filter(IMAGE.fullmatch, manifest.checksums)}
        for problem, odd in (("does not belong in it", names - expected), ("is missing", expected - names)):
            if odd:
                raise ValueError(f"the file {min(odd)[:200]!r} {problem}")
        for name in sorted(names - {MANIFEST}):
            digest = hashlib.sha256()
            with archive.open(name) as file:
                while chunk := file.read(MIB):
                    digest.update(chunk)
            if digest.hexdigest() != manifest.checksums.get(name):
                raise ValueError(f"{name} does not match its checksum, so it was changed or damaged")
        predictions: dict[str, list[Prediction]] = {name: [] for name in manifest.prediction_files}
        rows = ((file, row) for file in predictions for row in _rows(archive, file))
        for count, (name, row) in enumerate(rows):
            if count == MAX_ROWS:
                raise ValueError(f"it has more than the limit of {MAX_ROWS:,} predictions")
            predictions[name].append(row)
        return Package(manifest, predictions)


def _is_content(entry: ZipInfo) -> bool:
    """A package that was unpacked and compressed again gains entries for its folders and, on a Mac, clutter."""
    return entry.filename not in ("predictions/", "images/") and not is_clutter(PurePosixPath(entry.filename))


def _check_entries(entries: list[ZipInfo], size: int) -> None:
    """By the declared sizes, beyond which `zipfile` does not read."""
    unpacked = sum(entry.file_size for entry in entries)
    if unpacked > min(MAX_UNPACKED, max(MAX_LINE, MAX_RATIO * size)):
        limits = f"{MAX_UNPACKED // MIB} MiB, or {MAX_RATIO} times its size"
        raise ValueError(f"it unpacks to {unpacked // MIB:,} MiB, which is past the limit of {limits}")
    counts = Counter(entry.filename for entry in entries)
    for entry in entries:
        faults = {
            "is there twice": counts[entry.filename] > 1,
            "has a name with a hidden part": entry.orig_filename != entry.filename,
            "is a link or a folder": stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG),
            "is encrypted": entry.flag_bits & 1,
            "uses another compression than deflate": entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED),
        }
        for fault in filter(faults.get, faults):
            raise ValueError(f"the file {entry.filename[:200]!r} {fault}")


def _rows(archive: ZipFile, name: str) -> Iterator[Prediction]:
    with io.BufferedReader(archive.open(name), MIB) as file:  # type: ignore[type-var]
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), b""), 1):
            where = f"{name}, line {number}"
            yield _record(Prediction, _json(line, where), where).model_copy(update={"messages": []})


def _json(content: bytes, where: str) -> Any:
    if len(content) > MAX_LINE:
        raise ValueError(f"{where} is longer than the limit of {MAX_LINE // MIB} MiB")
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise ValueError(f"{where} is not valid JSON, or is nested too deeply") from None


def _record(kind: type[R], fields: object, where: str) -> R:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise ValueError(f"{where} is malformed ({': '.join(first_problem(error))})") from None
    except RecursionError:
        raise ValueError(f"{where} is nested too deeply") from None
