"""Recordings as a `Dataset`, and several corpora as one."""

import hashlib
import logging
import mmap
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
from datasets import Audio, Dataset, DatasetInfo, Features, List, Value
from tqdm.auto import tqdm

from voice_disorder.corpora.listing import File
from voice_disorder.corpora.options import NAME_HINT
from voice_disorder.corpora.public.credits import CREDITS
from voice_disorder.corpora.reading import Converted, Findings, Reading, Recording
from voice_disorder.corpora.text import counted, listed, printable
from voice_disorder.corpora.timing import in_visit_order
from voice_disorder.storage import cache_folder, replacing

STANDARD_FEATURES = Features(
    audio=Audio(decode=False),
    recording_type=Value("string"),
    corpus=Value("string"),
    speaker=Value("string"),
    session=Value("string"),
    status=Value("string"),
    diagnosis=List(Value("string")),
    age=Value("float64"),
    sex=Value("string"),
    site=Value("string"),
    date=Value("string"),
    origin=Value("string"),
    source_speakers=List(Value("string")),
)
AUDIO_TYPE = STANDARD_FEATURES.arrow_schema.field("audio").type
# Training copies a Dataset's own bytes to every worker, so beyond this they go to files.
MAX_CARRIED_BYTES = 256 * 2**20


def as_reading(findings: Findings, name: str, scoring: bool) -> Reading:
    recordings = in_visit_order(findings.recordings) if scoring else findings.recordings
    left_out = {
        why: list(dict.fromkeys(items)) for why, items in findings.left_out.items() if items
    }
    dataset = _build_dataset(recordings, name, scoring=scoring)
    reading = Reading(dataset, name, left_out, findings.notes)
    if not recordings:
        raise ValueError(" ".join([f"{name} holds no recording to use.", *reading.remarks()]))
    return reading


def _build_dataset(recordings: list[Recording], name: str, *, scoring: bool) -> Dataset:
    columns: dict[str, list[Any]] = {
        column: [getattr(recording, column) for recording in recordings]
        for column in ("recording_type", "status", "diagnosis", "age", "sex", "site", "date")
    }
    columns["corpus"] = [name] * len(recordings)
    columns["origin"] = ["real"] * len(recordings)
    columns["speaker"] = [f"{name}:{recording.speaker}" for recording in recordings]
    columns["session"] = [f"{name}:{recording.session}" for recording in recordings]
    columns["source_speakers"] = [[speaker] for speaker in columns["speaker"]]

    arrays = {"audio": _audio_column([recording.audio for recording in recordings], scoring)}
    for field in STANDARD_FEATURES.arrow_schema:
        if field.name != "audio":
            arrays[field.name] = pa.array(columns[field.name], field.type)
    for column in dict.fromkeys(key for recording in recordings for key in recording.other):
        array = pa.array([recording.other.get(column) for recording in recordings])
        arrays[column] = array.cast(pa.string()) if pa.types.is_null(array.type) else array
    return as_dataset(pa.table(arrays))


def as_dataset(table: pa.Table) -> Dataset:
    features = Features.from_arrow_schema(table.schema.remove_metadata())
    features["audio"] = Audio(decode=False)
    table = pa.Table.from_arrays(table.columns, schema=features.arrow_schema)
    # A given fingerprint spares hashing the audio.
    return Dataset(table, DatasetInfo(features=features), fingerprint=uuid4().hex[:16])


def spooled(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    """A table in a mapped file without a name: it takes no heap, and no kill leaves it behind."""
    with tempfile.TemporaryFile() as spool:
        with pa.ipc.new_stream(spool, schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
        spool.flush()
        mapped = mmap.mmap(spool.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()


def _audio_column(audio: list[File | Converted], scoring: bool) -> pa.Array | pa.ChunkedArray:
    packed = [item for item in audio if not _is_on_disk(item)]
    if not packed:
        return pa.array([_cell(item.path) for item in audio], AUDIO_TYPE)
    progress = tqdm(audio, desc="Unpacking", unit="file", delay=2, leave=False, disable=None)
    if not scoring and sum(item.size for item in packed) > MAX_CARRIED_BYTES:
        paths = [item.path if _is_on_disk(item) else _cached(item) for item in progress]
        return pa.array([_cell(path) for path in paths], AUDIO_TYPE)
    schema = pa.schema({"audio": AUDIO_TYPE})
    cells = (_cell(item.path, _content(item, scoring)) for item in progress)
    batches = (pa.record_batch([pa.array([cell], AUDIO_TYPE)], schema=schema) for cell in cells)
    return spooled(batches, schema)["audio"]


def _cell(path: Path, content: bytes | None = None) -> dict[str, Any]:
    return {"bytes": content, "path": printable(str(path))}


def _content(audio: File | Converted, scoring: bool) -> bytes | None:
    try:
        return None if _is_on_disk(audio) else audio.read()
    except ValueError:
        if not scoring:
            raise
        return b""  # scoring goes on, and this row then records that it is damaged


def _is_on_disk(audio: File | Converted) -> bool:
    """Whether a cell can point to it: Arrow holds no path that is not valid Unicode."""
    path = str(audio.path)
    return isinstance(audio, File) and audio.archive is None and printable(path) == path


def _cached(audio: File | Converted) -> Path:
    """The audio as a file in the cache. A zip's own folder names play no part in its path."""
    key = hashlib.sha256(audio.version.encode(errors="replace")).hexdigest()[:32]
    path = cache_folder("unpacked") / key / printable(audio.path.name).replace(":", "_")
    if not path.exists():
        with replacing(path) as scratch:
            scratch.write_bytes(audio.read())
    return path


logger = logging.getLogger(__name__)

PLACE_PREFIX = "read from "


def mark_place(dataset: Dataset, name: str, folder: Path, table: Path) -> None:
    """Note where a corpus named after its folder lies, as digests, which give no path away."""
    digests = [hashlib.sha256(os.fsencode(p.resolve())).hexdigest()[:16] for p in (folder, table)]
    dataset.info.description = f"{PLACE_PREFIX}{digests[0]} {digests[1]} {name}"


def combine_corpora(datasets: Sequence[Dataset]) -> Dataset:
    """Corpora from different folders of one name get different names. Parts of one corpus
    keep their ids, and a recording that two parts hold is kept once."""
    if not datasets:
        raise ValueError("There is no corpus to read. Name a folder, a zip or a table.")
    if len(datasets) == 1:
        return datasets[0]
    taken = {name for dataset in datasets for name in dataset["corpus"][:]}
    names: dict[str, dict[str, str]] = {}  # name: {folder: the name that it gets}
    tables_of_speakers: dict[str, str] = {}
    marks, tables = [], []
    for dataset in datasets:
        table, places = dataset.with_format("arrow")[:], _places(dataset)
        for name in pc.unique(table["corpus"]).to_pylist():
            folder, source = places.get(name, ("", ""))
            known = names.setdefault(name, {folder: name})
            if folder not in known:
                known[folder] = _free_name(name, taken)
            table = renamed(table, name, known[folder])
            if folder:
                marks.append(f"{PLACE_PREFIX}{folder} {source} {known[folder]}")
                _check_tables_share_no_id(table, known[folder], source, tables_of_speakers)
        tables.append(table)
    combined = as_dataset(pa.concat_tables(_aligned(_without_repeats(tables))))
    combined.info.description = "\n".join(marks)
    return combined


def renamed(table: pa.Table, old: str, new: str) -> pa.Table:
    if old == new:
        return table

    def in_id(text: str) -> str:
        return new + text[len(old) :] if text == old or text.startswith(f"{old}:") else text

    for column in ("corpus", "speaker", "session", "source_speakers"):
        values = [
            [in_id(item) for item in value] if isinstance(value, list) else in_id(value)
            for value in table[column].to_pylist()
        ]
        array = pa.array(values, table[column].type)
        table = table.set_column(table.column_names.index(column), column, array)
    return table


def _places(dataset: Dataset) -> dict[str, tuple[str, str]]:
    lines = [line for line in dataset.info.description.split("\n") if line.startswith(PLACE_PREFIX)]
    fields = [line.removeprefix(PLACE_PREFIX).split(" ", 2) for line in lines]
    return {name: (folder, table) for folder, table, name in fields}


def _free_name(name: str, taken: set[str]) -> str:
    free = next(f"{name}-{n}" for n in range(2, len(taken) + 3) if f"{name}-{n}" not in taken)
    taken.add(free)
    logger.warning(
        "Two corpora are called %r, so the later one is %r and its speakers are other people. "
        "If they are parts of one corpus, pass %s.",
        name,
        free,
        NAME_HINT,
    )
    return free


def _check_tables_share_no_id(
    table: pa.Table, name: str, source: str, seen: dict[str, str]
) -> None:
    speakers = pc.unique(table["speaker"].filter(pc.equal(table["corpus"], name))).to_pylist()
    if shared := [speaker for speaker in speakers if seen.setdefault(speaker, source) != source]:
        raise ValueError(
            f"Two tables in one folder both have {listed(shared)}. If an id means the same person "
            f"in both, pass {NAME_HINT}. If not, give each table a folder of its own."
        )


def _without_repeats(tables: list[pa.Table]) -> list[pa.Table]:
    facts: dict[str, tuple[str, str | None]] = {}
    seen: set[tuple[str, str]] = set()
    kept = []
    for table in tables:
        sessions = table["session"].to_pylist()
        given = zip(table["speaker"].to_pylist(), table["status"].to_pylist(), strict=True)
        for session, fact in zip(sessions, given, strict=True):
            if facts.setdefault(session, fact) != fact:
                raise ValueError(
                    f"Two sources give {session} a different speaker or status. Mend one of them, "
                    "or tell the visits apart with a visit or date column."
                )
        paths = pc.struct_field(table["audio"], "path").to_pylist()
        keys = [_identity(s, path or "") for s, path in zip(sessions, paths, strict=True)]
        is_new = [not key[1] or key not in seen for key in keys]
        seen.update(keys)
        if not all(is_new):
            logger.warning("Left out %s given twice.", counted(is_new.count(False), "recording"))
            table = table.filter(pa.array(is_new))
        kept.append(table)
    return kept


def _identity(session: str, path: str) -> tuple[str, str]:
    """A public corpus's files are the same in every copy and format; a user's are known by path."""
    return session, Path(path).stem if session.partition(":")[0] in CREDITS else path


def _aligned(tables: list[pa.Table]) -> list[pa.Table]:
    """The same columns in all. One that is numbers here and text there becomes text."""
    types: dict[str, pa.DataType] = {}
    for field in (field for table in tables for field in table.schema):
        known = types.setdefault(field.name, field.type)
        if known != field.type and not pa.types.is_nested(known):
            numeric = all(
                pa.types.is_integer(t) or pa.types.is_floating(t) for t in (known, field.type)
            )
            types[field.name] = pa.float64() if numeric else pa.string()

    def column(table: pa.Table, name: str) -> pa.Array | pa.ChunkedArray:
        if name not in table.column_names:
            return pa.nulls(len(table), types[name])
        return table[name].cast(types[name])

    return [pa.table({name: column(table, name) for name in types}) for table in tables]
