"""Parquet: Hugging Face's shards with embedded audio, and plain tables."""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from kervox.corpus.cells import JSON, from_cells, to_arrow
from kervox.corpus.columns import Columns
from kervox.corpus.notes import Notes
from kervox.errors import KervoxError, RecordingError, UsageError
from kervox.storage.locations import Location, open_bytes

AUDIO = "audio"
_AUDIO_TYPE = pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()})
# As Hugging Face's own shards have, so that a loader holds little at a time.
_GROUP_ROWS, _GROUP_BYTES = 100, 2**24
_MOST_CLIP_BYTES = 2**31 - 2**20


@contextmanager
def _opened(path: str | Location, error_type: type[KervoxError]) -> Iterator[Any]:
    with open_bytes(path) as file:
        try:
            yield pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        except (pyarrow.ArrowException, OSError) as error:
            raise error_type(f"{path}: not Parquet, or damaged: {error}") from None


def _audio_column(schema: Any) -> str | None:
    names = [f.name for f in schema if pyarrow.types.is_struct(f.type) and "bytes" in f.type.names]
    return AUDIO if AUDIO in names else next(iter(names), None)


def read_parquet(path: Location) -> tuple[Columns, Notes, bool]:
    """Return a file's columns, its notes, and whether it embeds audio, which is left unread."""
    with _opened(path, UsageError) as file:
        schema, audio = file.schema_arrow, _audio_column(file.schema_arrow)
        names = [name for name in schema.names if name != audio and not name.startswith("__index")]
        table = file.read([*names, *([f"{audio}.path"] if audio else [])], use_threads=False)
        columns = {name: table[name] for name in names}
        embeds = audio is not None and not _only_names_files(file, audio)
        if audio is not None:
            columns = {
                AUDIO if embeds else "audio_path": table.flatten()[f"{audio}.path"],
                **columns,
            }
    metadata = schema.metadata or {}
    for name in json.loads(metadata.get(b"kervox", b"[]")):
        columns[name] = from_cells(columns[name], JSON)
    features = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features", {})
    labels = {name: each for name, each in features.items() if "ClassLabel" in json.dumps(each)}
    return columns, {"features": labels}, embeds


def _only_names_files(file: Any, audio: str) -> bool:
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    chunks = (group.column(number) for group in groups for number in range(group.num_columns))
    return all(
        chunk.statistics is not None and chunk.statistics.null_count == chunk.num_values
        for chunk in chunks
        if chunk.path_in_schema == f"{audio}.bytes"
    )


def clips_from(path: str, row: int) -> Iterator[tuple[str, bytes | None]]:
    """Yield each row's number and audio, from the row group that holds `row`."""
    with _opened(path, RecordingError) as file:
        audio, number = _audio_column(file.schema_arrow), 0
        for group in range(file.num_row_groups):
            if number + (count := file.metadata.row_group(group).num_rows) <= row:
                number += count
                continue
            for batch in file.iter_batches(8, [group], [f"{audio}.bytes"], use_threads=False):
                for clip in batch[0].field("bytes").to_pylist():
                    yield str(number), clip
                    number += 1


def typed(columns: Columns, notes: Notes) -> tuple[Columns, dict[str, str]]:
    """Return columns as Arrow, with the metadata that all the shards of one corpus share."""
    converted = {name: to_arrow(column) for name, column in columns.items()}
    mixed = [name for name, (_, is_json) in converted.items() if is_json]
    labels = {name: each for name, each in notes.get("features", {}).items() if name in columns}
    features = {AUDIO: {"_type": "Audio"}, **labels}
    metadata = {
        "kervox": json.dumps(mixed),
        "huggingface": json.dumps({"info": {"features": features}}),
    }
    return {name: array for name, (array, _) in converted.items()}, metadata


def parquet_bytes(columns: Columns) -> Iterator[bytes]:
    arrays, metadata = typed(columns, {})
    table = pyarrow.table(arrays, metadata={"kervox": metadata["kervox"]})
    pyarrow.parquet.write_table(table, buffer := io.BytesIO())
    yield buffer.getvalue()


def write_shard(
    path: Path, columns: Columns, metadata: dict[str, str], clips: Iterable[tuple[str, int, Any]]
) -> None:
    """Write rows with their audio. Each clip is a name, a size and a file at its first byte."""
    table = pyarrow.table(columns)
    schema = table.schema.insert(0, pyarrow.field(AUDIO, _AUDIO_TYPE)).with_metadata(metadata)
    # Audio is not worth a dictionary or compressing, and its statistics would copy it.
    plain = {"use_dictionary": False, "compression": "none", "write_statistics": False}
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema, **plain) as writer:
        group, size, done = list[dict[str, Any]](), 0, 0
        for name, count, clip in clips:
            if count > _MOST_CLIP_BYTES:
                raise RecordingError(f"{name} is too large for Parquet's 2 GiB; use webdataset")
            group.append(
                {"bytes": clip.read(count), "path": name.encode(errors="replace").decode()}
            )
            size += count
            if len(group) == _GROUP_ROWS or size > _GROUP_BYTES or done + len(group) == len(table):
                rows = table.slice(done, len(group))
                arrays = [pyarrow.array(group, _AUDIO_TYPE), *rows.columns]
                writer.write_table(pyarrow.table(arrays, schema=schema))
                group, size, done = [], 0, done + len(group)
