"""Corpora on the Hub: pushing them under pseudonyms, and loading them back."""

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset, Features
from tqdm.auto import tqdm

from voice_disorder.audio.errors import RecordingError
from voice_disorder.corpora.hub import load_pushed_corpus as load_pushed_corpus
from voice_disorder.enrich import licences_of
from voice_disorder.hub.dataset_card import dataset_card
from voice_disorder.hub.pseudonyms import Row, bare_audio, pseudonymised, shared_features
from voice_disorder.hub.publishing import Destination
from voice_disorder.model.saving import CARD

REQUIRED_COLUMNS = ("audio", "corpus", "speaker", "session", "origin")
SHARD_BYTES = 128 * 2**20
ROWS_PER_GROUP = 100


def push_corpus(
    corpus: Dataset | Mapping[str, Dataset],
    repo_id: str,
    *,
    private: bool = True,
    keep_columns: Sequence[str] = (),
    token: str | None = None,
) -> str:
    """Publish a corpus and its card, and return the URL. A `Dataset` is split by `origin`."""
    splits = _checked_splits(corpus)
    features = shared_features(
        splits, [keep_columns] if isinstance(keep_columns, str) else keep_columns
    )
    destination = Destination(repo_id, "dataset", private=private, token=token)
    tables = pseudonymised(splits, features)
    licences = sorted({licence for split in splits.values() for licence in licences_of(split)})
    card = dataset_card({name: list(t.values()) for name, t in tables.items()}, features, licences)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            files = _write_shards(splits, tables, features, Path(scratch))
            files[CARD] = Path(scratch, CARD)
            files[CARD].write_text(card, encoding="utf-8")
        except OSError as error:
            raise OSError(
                f"Nothing was pushed, since the corpus could not be written to {scratch}: "
                f"{error.strerror or error}. Free some space, or set TMPDIR to another folder."
            ) from error
        old = [name for name in destination.files if name.startswith("data/") and name not in files]
        return destination.upload(Path(scratch), old)


def _checked_splits(corpus: Dataset | Mapping[str, Dataset]) -> dict[str, Dataset]:
    splits = {"real": corpus} if isinstance(corpus, Dataset) else corpus
    splits = {str(name): split.with_format(None) for name, split in splits.items() if len(split)}
    if not splits:
        raise ValueError("The corpus has no recordings to push.")
    for name, split in splits.items():
        if not re.fullmatch(r"\w+", name, re.ASCII):
            raise ValueError(f"A split's name takes letters, digits and '_', so not {name!r}.")
        for column in REQUIRED_COLUMNS:
            if column not in split.features or (column != "audio" and None in split[column][:]):
                raise ValueError(f"Some rows have no {column}: read the corpus with load_corpus.")
    if not isinstance(corpus, Dataset):
        return splits
    origins = splits["real"]["origin"][:]
    rows = {
        name: [i for i, o in enumerate(origins) if o == name] for name in dict.fromkeys(origins)
    }
    return _checked_splits(
        {name: corpus.select(indices, keep_in_memory=True) for name, indices in rows.items()}
    )


def _write_shards(
    splits: dict[str, Dataset], tables: dict[str, dict[int, Row]], features: Features, folder: Path
) -> dict[str, Path]:
    files: dict[str, Path] = {}
    unreadable: list[RecordingError] = []
    for name, split in splits.items():
        rows = _with_bare_audio(split, tables[name], name, unreadable)
        for number, shard in enumerate(_shards(rows)):
            file = folder / f"data/{name}-{number:05}.parquet"
            file.parent.mkdir(exist_ok=True)
            table = pa.Table.from_pylist(shard, schema=features.arrow_schema)
            pq.write_table(table, file, row_group_size=ROWS_PER_GROUP)
            files[f"data/{file.name}"] = file
    if unreadable:
        listed = "".join(f"\n  {line}" for line in sorted(map(str, unreadable)))
        raise ValueError(f"Nothing was pushed, since these recordings cannot be read:{listed}")
    return files


def _with_bare_audio(
    split: Dataset, rows: dict[int, Row], name: str, unreadable: list[RecordingError]
) -> Iterator[Row]:
    cells = split.select_columns("audio").with_format("arrow")
    for index, row in tqdm(rows.items(), f"Encoding {name}", delay=3, leave=False):
        try:
            yield row | {"audio": bare_audio(cells[index]["audio"][0].as_py())}
        except RecordingError as error:
            unreadable.append(error)


def _shards(rows: Iterator[Row]) -> Iterator[list[Row]]:
    shard: list[Row] = []
    size = 0
    for row in rows:
        shard.append(row)
        size += len(row["audio"]["bytes"])
        if size >= SHARD_BYTES:
            yield shard
            shard, size = [], 0
    if shard:
        yield shard
