"""Synthetic recordings, conditioned on the real speakers of each class."""

import logging
from collections import Counter
from collections.abc import Mapping
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from datasets import Dataset

from voice_disorder.audio.loading import SAMPLING_RATE
from voice_disorder.audio.segments import normalise_level, voice_span
from voice_disorder.corpora import session_table, with_target
from voice_disorder.enrich.casting import Donors, Group, Take, Voice, group_voices, quotas, takes
from voice_disorder.enrich.rows import Row, audio_rows, derived_rows, flat_map
from voice_disorder.enrich.seeding import generator
from voice_disorder.enrich.settings import SynthesisSettings
from voice_disorder.enrich.sources import decode_sources, list_sources
from voice_disorder.enrich.store import Store, write_entry, write_flac
from voice_disorder.enrich.synthesizers.base import (
    Request,
    Synthesizer,
    UnusableOutputError,
    synthesizer_class,
)
from voice_disorder.storage import digest

logger = logging.getLogger(__name__)

CACHE_VERSION = 1  # raise it when the same input would give other audio
MAX_VOICE_S = 30
ROUNDS = 3  # dropped recordings are replaced, or the class that loses more would stand out


def synthesize(
    corpus: Dataset,
    settings: SynthesisSettings | Mapping[str, Any] | None = None,
    *,
    target: str = "status",
    classes: int | list[str] | None = None,
    folds: Mapping[str, int] | None = None,
    num_proc: int | None = None,
    **overrides: Any,
) -> Dataset:
    """The synthetic rows alone, each with the speaker, session and label of its source.

    `target` and `classes` give the classes, as in training. With `folds` (speaker to fold), only
    those speakers are used, and a donor comes from its source's fold where it can. Other keyword
    arguments override single `SynthesisSettings`.
    """
    settings = SynthesisSettings.of(settings, overrides)
    rows = audio_rows(corpus)
    synthesizer = synthesizer_class(settings.synthesizer)(settings)
    store = Store()
    sessions, _, _ = with_target(session_table(corpus), target, classes)
    labels = dict(zip(sessions["session"], sessions["label"], strict=True))
    voices = _voices(corpus, rows, labels, folds, store, num_proc)
    groups = group_voices(voices)
    # Asked for all at once, so that a setting that is missing for one corpus stops the call now.
    keys = {group: synthesizer.cache_key(group.recording_type, group.corpus) for group in groups}
    donors = Donors(voices, settings.seed) if synthesizer.needs_donor else None
    queues = {group: takes(members, donors, settings.seed) for group, members in groups.items()}

    missing = quotas(groups, settings)
    kept: list[tuple[Take, str]] = []
    dropped: Counter[tuple[str, str]] = Counter()
    for _ in range(ROUNDS):
        plan = [(group, take) for group in groups for take in islice(queues[group], missing[group])]
        results = flat_map(
            partial(_record, plan=plan, keys=keys, rows=rows, synthesizer=synthesizer, store=store),
            Dataset.from_dict({"take": range(len(plan))}),
            num_proc=num_proc if synthesizer.runs_in_workers else None,
            description="Synthesising",
        )
        for (group, take), result in zip(plan, results, strict=True):
            if "dropped" in result:
                dropped[group.label, result["dropped"]] += 1
            else:
                kept.append((take, result["path"]))
                missing[group] -= 1

    _report(len(kept), dropped, missing)
    kept.sort(key=lambda item: (item[0].source.row, item[0].source.part, item[0].number))
    return _as_rows(corpus, kept, synthesizer)


def _voices(
    corpus: Dataset,
    rows: Dataset,
    labels: Mapping[str, str],
    folds: Mapping[str, int] | None,
    store: Store,
    num_proc: int | None,
) -> list[Voice]:
    """The real recordings of the labelled sessions whose speakers may be used."""
    wanted = {"session", "speaker", "corpus", "sex", "origin", "fold"} & set(corpus.column_names)
    table = corpus.with_format(None).select_columns(sorted(wanted)).to_list()
    usable = [
        index
        for index, row in enumerate(table)
        if row["origin"] == "real"
        and row["session"] in labels
        and (folds is None or row["speaker"] in folds)
    ]
    if not usable:
        raise ValueError("No labelled session has a speaker who is named in `folds`.")

    voices = []
    for found in flat_map(
        partial(_sources_of, store=store),
        rows.select(usable, keep_in_memory=True),
        num_proc=num_proc,
        description="Reading voices",
    ):
        index = usable[found.pop("row")]
        row = table[index]
        voices.append(
            Voice(
                **found,
                speaker=row["speaker"],
                label=labels[row["session"]],
                corpus=row["corpus"],
                sex=row.get("sex"),
                fold=row.get("fold") if folds is None else folds[row["speaker"]],
                row=index,
            )
        )
    return voices


def _sources_of(row: Row, store: Store) -> list[Row]:
    sources = list_sources(row["audio"], row["recording_type"], store)
    return [{**source._asdict(), "part": part} for part, source in enumerate(sources)]


def _record(
    job: Row,
    plan: list[tuple[Group, Take]],
    keys: dict[Group, str],
    rows: Dataset,
    synthesizer: Synthesizer,
    store: Store,
) -> list[Row]:
    """Make one take, unless the cache has it or has the reason why it was dropped."""
    group, (source, donor, number) = plan[job["take"]]
    if synthesizer.needs_donor and donor is None:
        return [{"dropped": "no other speaker in its class"}]
    draw = (source.content, donor and donor.content, number, synthesizer.settings.seed)
    path = store.path(digest(draw, source.recording_type, keys[group], CACHE_VERSION))
    verdict = path.with_suffix(".dropped")
    if not path.exists() and not verdict.exists():
        donor_samples = _samples(donor, rows) if donor else None
        request = Request(group.recording_type, group.corpus, _samples(source, rows), donor_samples)
        try:
            write_flac(path, synthesizer.speak(request, generator(draw)))
        except UnusableOutputError as reason:
            write_entry(verdict, str(reason).encode())
    if not path.exists():
        return [{"dropped": verdict.read_text("utf-8")}]
    try:
        synthesizer.check(path, group.recording_type, group.corpus)
    except UnusableOutputError as reason:
        return [{"dropped": str(reason)}]
    return [{"path": str(path)}]


def _samples(voice: Voice, rows: Dataset) -> np.ndarray:
    row = rows[voice.row]
    _, samples = decode_sources(row["audio"], row["recording_type"])[voice.part]
    return _without_pauses(samples)


def _without_pauses(samples: np.ndarray) -> np.ndarray:
    start, end = voice_span(samples, SAMPLING_RATE)
    return normalise_level(samples[start:end][: MAX_VOICE_S * SAMPLING_RATE])


def _report(kept: int, dropped: Counter[tuple[str, str]], missing: dict[Group, int]) -> None:
    logger.info("Synthesis gave %d recordings.", kept)
    if dropped:
        counts = (f"{n} {label} ({reason})" for (label, reason), n in sorted(dropped.items()))
        logger.warning("Dropped %d synthetic recordings: %s.", dropped.total(), ", ".join(counts))
    if short := [
        f"{n} {group.label} {group.recording_type}s of {group.corpus}"
        for group, n in missing.items()
        if n
    ]:
        logger.warning(
            "Synthesis fell short by %s, so the classes' shares are not as set.", ", ".join(short)
        )


def _as_rows(corpus: Dataset, kept: list[tuple[Take, str]], synthesizer: Synthesizer) -> Dataset:
    made = [
        {"row": take.source.row, "recording_type": take.source.recording_type, "path": path}
        for take, path in kept
    ]
    columns: dict[str, list[Any]] = {
        "origin": ["synthetic"] * len(kept),
        "source_speakers": [
            [voice.speaker for voice in (take.source, take.donor) if voice] for take, _ in kept
        ],
    }
    # A DatasetDict's splits need the same columns, so one is added only to carry a licence.
    if synthesizer.licence or "synthesizer" in corpus.column_names:
        columns["synthesizer"] = [synthesizer.settings.synthesizer] * len(kept)
    return derived_rows(corpus, made, **columns)
