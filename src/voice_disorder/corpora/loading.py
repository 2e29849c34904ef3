"""From a path or a Hub name to a Dataset."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from datasets import Dataset

from voice_disorder.corpora.clinic.folders import read_files, read_folders
from voice_disorder.corpora.clinic.table import read_table
from voice_disorder.corpora.dataset import Reading, as_reading
from voice_disorder.corpora.hub import opened_dataset, read_splits
from voice_disorder.corpora.pooling import combine_corpora
from voice_disorder.corpora.public.avfad import read_avfad
from voice_disorder.corpora.public.everyday import own_name, read_everyday
from voice_disorder.corpora.public.pvqd import read_pvqd
from voice_disorder.corpora.public.svd import read_svd
from voice_disorder.corpora.public.voiced import read_voiced
from voice_disorder.corpora.records import Findings, TableOptions
from voice_disorder.corpora.source import Source, absolute
from voice_disorder.corpora.splits import with_split_names
from voice_disorder.locations import hub_name
from voice_disorder.storage import digest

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
    """Read recordings and their facts as a `Dataset` with a row per recording.

    What is left out is logged. Whatever is ambiguous raises a `ValueError` that says what to pass.

    Args:
        source: A folder, a zip, a table or a Hub dataset's name, or a list of them.
        **options: The fields of `TableOptions`. They hold for every source.

    Example:
        >>> corpus = load_corpus("patients.xlsx", columns={"speaker": "Pat Nr"})
    """
    sources = [source] if isinstance(source, str | Path) else source
    readings = [read_corpus(item, TableOptions(**options)) for item in sources]
    datasets = [_logged(reading) for reading in readings]
    return combine_corpora(with_split_names(datasets, list(map(absolute, sources))))


def read_corpus(source: str | Path, options: TableOptions | None = None) -> Reading:
    """Read one corpus, and keep the account of what was left out of it.

    Args:
        source: A folder, a zip, a table or a Hub dataset's name.
        options: What the table's own words don't tell.

    Example:
        >>> print(*read_corpus("clinic").lines(), sep="\\n")
    """
    return _read(source, options or TableOptions(), scoring=False)


def read_for_scoring(
    source: str | Path | Sequence[str | Path], options: TableOptions | None = None
) -> Dataset:
    """Read recordings to score, with each speaker's visits in order.

    They need no label or speaker, and none is copied to the cache.

    Args:
        source: What `read_corpus` takes, or a list of audio files, which are grouped into
            speakers and sessions as they would be in a folder without a table.
        options: What the table's own words don't tell.

    Example:
        >>> list(read_for_scoring(["P01_post.wav", "P01_pre.wav"])["visit"])
        ['pre', 'post']
    """
    options = options or TableOptions()
    if isinstance(source, str | Path):
        return _logged(_read(source, options, scoring=True))
    name, findings = read_files([absolute(path) for path in source], options)
    return _logged(as_reading(findings, options.name or name, scoring=True))


def _read(source: str | Path, options: TableOptions, *, scoring: bool) -> Reading:
    if str(source) and absolute(source).exists():
        local = Source(Path(source), options, scoring=scoring)
        findings = _find(local)
        if name := options.name or findings.public_name:
            return as_reading(findings, name, scoring=scoring)
        places = (local.home, findings.table or local.path)
        findings.source_digest = " ".join(digest(str(path.resolve()))[:16] for path in places)
        return as_reading(findings, own_name(local.name), scoring=scoring)
    remote = hub_name(source) if str(source) else None
    if remote is None:
        raise FileNotFoundError(
            f"There is no folder, zip or table {str(source)!r}. A Hub dataset is named as "
            "owner/name."
        )
    with opened_dataset(remote.repo_id, remote.revision, keep=not scoring) as content:
        if not isinstance(content, Path):
            return read_splits(content, remote.repo_id, options, scoring=scoring)
        findings = _find(Source(content, options, scoring=scoring))
        if scoring:
            findings.carry_audio()
        name = options.name or findings.public_name or remote.repo_id
        return as_reading(findings, name, scoring=scoring)


def _find(source: Source) -> Findings:
    return next(found for reader in READERS if (found := reader(source)))


def _logged(reading: Reading) -> Dataset:
    for remark in reading.remarks():
        logger.warning("%s: %s", reading.name, remark)
    return reading.dataset
