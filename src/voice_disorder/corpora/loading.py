"""From a path or a Hub name to a Dataset."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
from datasets import Dataset

from voice_disorder.audio.loading import AUDIO_SUFFIXES
from voice_disorder.corpora.dataset import as_reading, combine_corpora, mark_place
from voice_disorder.corpora.folders import read_folders
from voice_disorder.corpora.hub_dataset import read_hub_dataset
from voice_disorder.corpora.options import AUDIO_FOLDER_HINT, TableOptions
from voice_disorder.corpora.public.avfad import read_avfad
from voice_disorder.corpora.public.everyday import own_name, read_everyday
from voice_disorder.corpora.public.pvqd import read_pvqd
from voice_disorder.corpora.public.svd import read_svd
from voice_disorder.corpora.public.voiced import read_voiced
from voice_disorder.corpora.reading import Findings, Reading
from voice_disorder.corpora.sheets import TABLE_SUFFIXES
from voice_disorder.corpora.source import Source, absolute
from voice_disorder.corpora.table import read_table
from voice_disorder.corpora.text import counted

logger = logging.getLogger(__name__)

# Asked in turn. Each returns None for a source that is not its own.
READERS: tuple[Callable[[Source], Findings | None], ...] = (
    read_avfad,
    read_svd,
    read_voiced,
    read_pvqd,
    read_everyday,
    read_table,
    read_folders,
)


def load_corpus(source: str | Path | Sequence[str | Path], **options: Any) -> Dataset:
    """A folder, a zip, a table or a Hub dataset, or a list of them, as a row per recording.

    The options are those of `TableOptions`.
    """
    sources = [source] if isinstance(source, str | Path) else source
    readings = [read_corpus(item, TableOptions(**options)) for item in sources]
    for reading in readings:
        _log_remarks(reading)
    return combine_corpora([reading.dataset for reading in readings])


def read_corpus(source: str | Path, options: TableOptions | None = None) -> Reading:
    """One corpus, with what was left out of it and why."""
    return _read(source, options or TableOptions(), scoring=False)


def read_for_scoring(source: str | Path, options: TableOptions | None = None) -> Dataset:
    """Recordings to score. They need no label or speaker, and none is copied to a cache."""
    reading = _read(source, options or TableOptions(), scoring=True)
    _log_remarks(reading)
    return reading.dataset


def check_recordings(corpus: Dataset) -> None:
    """Raise one ValueError that lists every missing file."""
    audio = corpus.with_format("arrow")["audio"][:]
    is_pointer = pc.is_null(pc.struct_field(audio, "bytes"))
    paths = pc.struct_field(audio, "path").filter(is_pointer).to_pylist()
    if missing := [
        str(path) for path in dict.fromkeys(paths) if not (path and os.path.isfile(path))
    ]:
        raise ValueError(
            f"Missing: {counted(len(missing), 'recording')}. Mend the table, or say where the "
            f"files are with {AUDIO_FOLDER_HINT}.\n  " + "\n  ".join(missing)
        )


def _read(source: str | Path, options: TableOptions, *, scoring: bool) -> Reading:
    if not str(source) or not absolute(source).exists():
        if not _is_hub_name(source):
            raise FileNotFoundError(
                f"There is no folder, zip or table {str(source)!r}. A Hub dataset is named as "
                "owner/name."
            )
        return read_hub_dataset(str(source), options, scoring=scoring)
    local = Source(Path(source), options, scoring=scoring)
    findings = next(found for reader in READERS if (found := reader(local)))
    name = options.name or findings.public_name or own_name(local.name)
    reading = as_reading(findings, name, scoring)
    if not options.name and not findings.public_name:
        mark_place(reading.dataset, reading.name, local.home, findings.table or local.path)
    return reading


def _is_hub_name(source: str | Path) -> bool:
    """A mistyped path must not be sent to the Hub, so anything that could be one is not."""
    path = Path(source)
    return (
        bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", str(source)))
        and path.suffix.lower() not in TABLE_SUFFIXES | AUDIO_SUFFIXES | {".zip"}
        and not path.parent.exists()
    )


def _log_remarks(reading: Reading) -> None:
    for remark in reading.remarks():
        logger.warning("%s: %s", reading.name, remark)
