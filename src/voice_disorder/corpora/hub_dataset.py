"""A dataset on the Hub: one that this toolkit pushed, or any with an audio column."""

import hashlib
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from datasets import Audio, ClassLabel, Dataset, load_dataset
from huggingface_hub import snapshot_download

from voice_disorder.corpora.dataset import as_dataset, as_reading, renamed, spooled
from voice_disorder.corpora.describing import Describer, Entry
from voice_disorder.corpora.layout import find_layout
from voice_disorder.corpora.listing import File
from voice_disorder.corpora.options import TableOptions
from voice_disorder.corpora.reading import Converted, Findings, Reading
from voice_disorder.corpora.sheets import Line, Sheet
from voice_disorder.locations import hub_errors

OWN_COLUMNS = {"audio", "corpus", "speaker", "session", "origin", "source_speakers"}


def read_hub_dataset(name: str, options: TableOptions, *, scoring: bool) -> Reading:
    if not scoring:
        from voice_disorder.hub.corpus import load_pushed_corpus  # which imports this package

        return read_splits(load_pushed_corpus(name), name, options, scoring=False)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        with hub_errors(f"Could not load the dataset {name}"):
            folder = snapshot_download(name, repo_type="dataset", cache_dir=scratch)
        try:
            splits = load_dataset(folder, cache_dir=scratch)
        except Exception as error:  # each file format's loader has errors of its own
            cause = " ".join(str(error.__cause__ or error).split())
            raise ValueError(f"The dataset {name} could not be read: {cause}") from error
        return read_splits(splits, name, options, scoring=True)


def read_splits(
    splits: Mapping[str, Dataset], name: str, options: TableOptions, *, scoring: bool
) -> Reading:
    """All splits as one corpus: folds are made by speaker, which a dataset's own may not be."""
    real = splits.get("real")
    if real is None or not set(real.column_names) >= OWN_COLUMNS:
        findings = _read_as_table(splits, name, options, scoring)
        return as_reading(findings, options.name or name, scoring)
    table = real.with_format("arrow")[:]
    names = pc.unique(table["corpus"]).to_pylist()
    if options.name and len(names) == 1:
        table, names = renamed(table, names[0], options.name), [options.name]
    if scoring:
        real = as_dataset(spooled(table.to_batches(), table.schema))
    elif options.name:
        real = as_dataset(table)
    derived = [f"{split} ({len(rows):,})" for split, rows in splits.items() if split != "real"]
    return Reading(real, ", ".join(names), {"derived splits": derived} if derived else {})


def _read_as_table(
    splits: Mapping[str, Dataset], name: str, options: TableOptions, scoring: bool
) -> Findings:
    features = next(iter(splits.values())).features
    audio_columns = [column for column, kind in features.items() if isinstance(kind, Audio)]
    if not audio_columns:
        raise ValueError(f"The dataset {name} has no audio column.")
    headers = list(features)
    entries: list[tuple[str, Entry]] = []
    rows: list[Line] = []
    for split_name, split in splits.items():
        table = split.with_format("arrow")[:]
        texts = [_texts(table[header], features[header]) for header in headers]
        for index, cells in enumerate(map(list, zip(*texts, strict=True))):
            rows.append((len(rows) + 1, cells))
            for column in audio_columns:
                if table[column][index].is_valid:
                    where = f"{name}/{split_name}/{index}/{column}"
                    audio = _audio(table[column][index], where, scoring)
                    entries.append((column, Entry(len(rows), cells, audio, where)))

    sheet, findings = Sheet(File.at(Path(name)), headers, rows), Findings()
    layout = find_layout(sheet, options, audio_columns=list(map(headers.index, audio_columns)))
    for column, entry in entries:
        entry.recording_type = layout.files.get(headers.index(column))
    used = [entry for column, entry in entries if headers.index(column) in layout.files]
    Describer(sheet, layout, options, findings, scoring).describe(used)
    return findings


def _texts(column: pa.ChunkedArray, feature: Any) -> list[str]:
    if isinstance(feature, Audio) or pa.types.is_struct(column.type):
        return [""] * len(column)
    values = column.to_pylist()
    if isinstance(feature, ClassLabel):
        return ["" if value is None or value < 0 else feature.names[value] for value in values]
    joined = [", ".join(map(str, value)) if isinstance(value, list) else value for value in values]
    return ["" if value is None else str(value).strip() for value in joined]


def _audio(cell: pa.StructScalar, where: str, scoring: bool) -> File | Converted:
    path = cell["path"].as_py() or ""
    named = Path(where, Path(path).name or "audio")
    if cell["bytes"].is_valid:
        content = cell["bytes"].as_buffer()
        version = hashlib.sha256(content).hexdigest()
        return Converted(named, content.size, version, partial(bytes, content))
    file = File.at(Path(path))
    return Converted.of(named, [file], file.read) if scoring and file.path.is_file() else file
