"""What callers may pass to the pipeline, brought to one form."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from torch.utils.data import Dataset as TorchDataset

RECORDING_TYPES = ("sentence", "vowel")
UNTYPED = "recordings"
RECORDING_KEYS = {"array", "raw", "bytes", "path"}
SessionKey = tuple[Any, Any]  # whose it is, and its name


@dataclass
class Session:
    """Recordings with their types, None where the type is to be recognised."""

    recordings: list[tuple[Any, str | None]]
    name: str | None = None


def as_sessions(inputs: Any) -> Iterable[Any] | None:
    """The sessions that a collection holds; None for one session or recording."""
    if hasattr(inputs, "column_names") and hasattr(inputs, "features"):
        return DatasetSessions(inputs) if isinstance(inputs, Sized) else _streamed(inputs)
    if hasattr(inputs, "iloc") and inputs.ndim == 1 and inputs.dtype.kind == "O":
        return list(inputs)  # a pandas column of paths
    if isinstance(inputs, str | bytes | bytearray | memoryview) or hasattr(inputs, "read"):
        return None
    many: Any = inputs
    return many if isinstance(inputs, Sequence | Iterator | TorchDataset) else None


def as_session(item: Any) -> Session:
    if isinstance(item, Session):
        return item
    if isinstance(item, list | tuple):
        raise ValueError(
            "A list holds sessions, not further lists. Give one session's recordings as "
            '{"sentence": ..., "vowel": [...]}.'
        )
    if not isinstance(item, Mapping) or RECORDING_KEYS & set(item):
        return Session([(item, None)])
    if "audio" in item:
        return Session([(item["audio"], item.get("recording_type"))], item.get("session"))
    unknown = set(item) - {*RECORDING_TYPES, UNTYPED, "session"}
    if unknown:
        raise ValueError(
            f"A session has the keys 'sentence' and 'vowel', not {min(map(repr, unknown))}."
        )
    recordings = [
        (source, None if key == UNTYPED else key)
        for key in (*RECORDING_TYPES, UNTYPED)
        for source in (item[key] if isinstance(item.get(key), list | tuple) else [item.get(key)])
        if source is not None
    ]
    return Session(recordings, item.get("session"))


class DatasetSessions:
    """A `datasets.Dataset`'s rows grouped by session, read one session at a time."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = _undecoded(dataset)
        self.rows: dict[SessionKey, list[int]] = {}
        names = [name for name in ("speaker", "session") if name in dataset.column_names]
        columns = self.dataset.select_columns(names)[:]
        for index in range(len(dataset)):
            row = {name: values[index] for name, values in columns.items()}
            self.rows.setdefault(_session_key(index, row), []).append(index)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Session]:
        for (_, name), indices in self.rows.items():
            yield _of_rows((self.dataset[index] for index in indices), name)


def _streamed(dataset: Any) -> Iterator[Session]:
    """The sessions of a `datasets.IterableDataset`, whose rows can be read only in order."""
    seen: set[SessionKey] = set()
    for key, rows in groupby(enumerate(_undecoded(dataset)), lambda pair: _session_key(*pair)):
        if key in seen:
            raise ValueError(
                f"The rows of the session {key[1]!r} lie apart in the stream. Load the dataset "
                "without streaming, or sort it by session."
            )
        seen.add(key)
        yield _of_rows((row for _, row in rows), key[1])


def _undecoded(dataset: Any) -> Any:
    if dataset.features is None:  # a stream may not know its columns
        return dataset
    if "audio" not in dataset.features:
        raise ValueError("The dataset needs an 'audio' column.")
    feature = dataset.features["audio"]
    if getattr(feature, "decode", False):
        # The library's own decoding needs a system FFmpeg.
        dataset = dataset.cast_column("audio", type(feature)(decode=False))
    return dataset.with_format(None)


def _session_key(index: int, row: Mapping[str, Any]) -> SessionKey:
    """Two speakers never share a session, though each may have a visit 1."""
    if row.get("session") is None:
        return (index,), str(index)
    return row.get("speaker"), row["session"]


def _of_rows(rows: Iterable[Mapping[str, Any]], name: Any) -> Session:
    return Session([(row["audio"], row.get("recording_type")) for row in rows], name)
