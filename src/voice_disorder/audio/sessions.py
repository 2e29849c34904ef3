"""What callers may pass to the pipeline, brought to one form."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from itertools import groupby
from numbers import Real
from typing import Any

# The two that are recognised by their sound. A study may name others, such as `i` or `ddk`.
RECORDING_TYPES = ("sentence", "vowel")
OTHER_VOWELS = ("e", "i", "o", "u")
UNTYPED = "recordings"
RECORDING_KEYS = {"array", "raw", "waveform", "bytes", "path"}
RECORDING_COLUMNS = {*RECORDING_TYPES, UNTYPED, "audio", *RECORDING_KEYS}
TABLE_COLUMNS = {*RECORDING_COLUMNS, "sampling_rate", "recording_type", "session"}
TYPE_NAME = re.compile("[a-z][a-z0-9_]*")
SessionKey = tuple[Any, Any]  # whose it is, and its name


@dataclass
class Session:
    """Recordings with their types, None where the type is to be recognised."""

    recordings: list[tuple[Any, str | None]]
    name: str | None = None


def is_held_vowel(recording_type: str) -> bool:
    """Whether a type is named as a sustained vowel: `vowel`, `i`, `a_high`, `vowel_loud`."""
    return recording_type.partition("_")[0] in ("vowel", "a", *OTHER_VOWELS)


def with_standard_types(types: Iterable[str]) -> tuple[str, ...]:
    """`sentence` and `vowel`, then the others by name: the order of the experts' outputs."""
    return (*RECORDING_TYPES, *sorted(set(types).difference(RECORDING_TYPES)))


def as_sessions(inputs: Any, types: Collection[str] = ()) -> Iterable[Any] | None:
    """The sessions that a collection holds; None for one session or recording.

    `types` are the recording types that a key or column may name, beside the standard two.
    """
    if hasattr(inputs, "column_names") and hasattr(inputs, "features"):
        return DatasetSessions(inputs) if isinstance(inputs, Sized) else _streamed(inputs)
    if hasattr(inputs, "iloc") and inputs.ndim == 2:
        return _table_sessions(inputs, types)
    if is_rate_pair(inputs) or _is_table_row(inputs, types) or isinstance(inputs, Mapping):
        return None
    if hasattr(inputs, "__array__"):  # samples, or else a column of paths
        holds_samples = getattr(getattr(inputs, "dtype", None), "kind", "f") not in "OUT"
        return None if holds_samples or not inputs.ndim else list(inputs)
    if isinstance(inputs, str | bytes | bytearray | memoryview) or hasattr(inputs, "read"):
        return None
    if hasattr(inputs, "get_all_samples") or hasattr(inputs, "get_array_of_samples"):
        return None  # the decoder of a `datasets` audio column, or pydub's AudioSegment
    many: Any = inputs
    # A torch Dataset, such as a KeyDataset, need be no more than indexable.
    return many if isinstance(inputs, Iterable) or hasattr(inputs, "__getitem__") else None


def is_rate_pair(item: object) -> bool:
    """Whether this is scipy's and Gradio's (rate, samples), or librosa's (samples, rate)."""
    if not (isinstance(item, tuple | list) and len(item) == 2):
        return False
    return isinstance(item[0], Real) != isinstance(item[1], Real) and any(
        hasattr(each, "__array__") or isinstance(each, list)
        for each in item
        if not isinstance(each, Real)
    )


def as_session(item: Any, types: Collection[str] = ()) -> Session:
    """One session. `types` are as in `as_sessions`."""
    if isinstance(item, Session):
        return item
    if is_rate_pair(item):
        return Session([(item, None)])
    if _is_table_row(item, types):
        item = {key: cell for key, cell in item.dropna().items() if key in {*TABLE_COLUMNS, *types}}
        if "path" in item and not ({*RECORDING_COLUMNS, *types} - {"path"}) & set(item):
            item["audio"] = item.pop("path")
    if isinstance(item, list | tuple):
        raise ValueError(
            "A list holds sessions, not further lists. Give one session's recordings as "
            '{"sentence": ..., "vowel": [...]}.'
        )
    if not isinstance(item, Mapping) or RECORDING_KEYS & set(item):
        return Session([(item, None)])
    if "audio" in item:
        return Session([(item["audio"], item.get("recording_type"))], item.get("session"))
    keys = with_standard_types(types)
    if unknown := set(item) - {*keys, UNTYPED, "session"}:
        known = f"{', '.join(map(repr, keys[:-1]))} and {keys[-1]!r}"
        raise ValueError(f"A session has the keys {known}, not {min(map(repr, unknown))}.")
    recordings = [
        (source, None if key == UNTYPED else key)
        for key in (*keys, UNTYPED)
        for source in _listed(item.get(key))
        if source is not None
    ]
    return Session(recordings, item.get("session"))


def _listed(sources: Any) -> Sequence[Any]:
    return sources if isinstance(sources, list | tuple) and not is_rate_pair(sources) else [sources]


def _is_table_row(item: Any, types: Collection[str]) -> bool:
    """A pandas Series is a row if its labels name recordings, and otherwise a column."""
    is_series = hasattr(item, "iloc") and item.ndim == 1
    return is_series and not {*RECORDING_COLUMNS, *types}.isdisjoint(item.index)


def _table_sessions(table: Any, types: Collection[str]) -> list[Session]:
    """A DataFrame has a row per session, or rows of recordings that name their session."""
    if {*RECORDING_COLUMNS, *types}.isdisjoint(table.columns):
        raise ValueError("The table needs a 'sentence', 'vowel' or 'audio' column.")
    sessions: dict[SessionKey, Session] = {}
    for index, (_, row) in enumerate(table.iterrows()):
        part = as_session(row, types)
        key = _session_key(index, row.dropna())
        sessions.setdefault(key, Session([], part.name)).recordings += part.recordings
    return list(sessions.values())


class DatasetSessions:
    """A `datasets.Dataset`'s rows grouped by session, read one session at a time."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = _undecoded(dataset)
        self.rows: dict[SessionKey, list[int]] = {}
        names = [
            name for name in ("source_digest", "speaker", "session") if name in dataset.column_names
        ]
        columns = self.dataset.select_columns(names)[:]
        for index in range(len(dataset)):
            row = {name: values[index] for name, values in columns.items()}
            self.rows.setdefault(_session_key(index, row), []).append(index)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Session]:
        return map(self.session, self.rows)

    def session(self, key: SessionKey) -> Session:
        return _of_rows((self.dataset[index] for index in self.rows[key]), key[1])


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
    """Two speakers never share a session, though each may have a visit 1; nor do two clinics."""
    if row.get("session") is None:
        return (index,), str(index)
    return (row.get("source_digest"), row.get("speaker")), row["session"]


def _of_rows(rows: Iterable[Mapping[str, Any]], name: Any) -> Session:
    return Session([(row["audio"], row.get("recording_type")) for row in rows], name)
