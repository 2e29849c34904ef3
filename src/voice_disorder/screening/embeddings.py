"""Sessions' embeddings as a Parquet file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from voice_disorder.storage import replacing

GROUP_ROWS = 512

Vectors = Mapping[str, Sequence[float]]  # by recording type


def holds_embeddings(path: Path) -> bool:
    return b"model_digest" in (pq.read_schema(path).metadata or {})


@contextmanager
def writing_embeddings(
    path: Path,
    facts: Sequence[Mapping[str, Any]],
    recording_types: Sequence[str],
    model: Mapping[str, Any],
) -> Iterator[Callable[[Vectors], None]]:
    """Yield a function that takes each session's vectors in turn. The file appears once whole.

    Args:
        path: The file.
        facts: For each session, the cells that its row starts with.
        recording_types: Each gets a column `embedding_<type>`, null where a session lacks it.
        model: Its `name` and `digest` go into the file's metadata.
    """
    table, vector = pa.Table.from_pylist(list(facts)), pa.list_(pa.float32())
    schema = pa.schema(
        [*table.schema, *((f"embedding_{kind}", vector) for kind in recording_types)],
        {f"model_{key}": str(value) for key, value in model.items()},
    )
    waiting: list[list[pa.Array]] = []
    written = 0

    def add(vectors: Vectors) -> None:
        nonlocal written
        waiting.append([pa.array([vectors.get(kind)], vector) for kind in recording_types])
        if len(waiting) == GROUP_ROWS or written + len(waiting) == len(table):
            columns = table.slice(written, len(waiting)).columns
            columns += map(pa.concat_arrays, zip(*waiting, strict=True))
            writer.write_table(pa.table(columns, schema=schema))
            written += len(waiting)
            waiting.clear()

    with replacing(path) as scratch, pq.ParquetWriter(scratch, schema) as writer:
        yield add
