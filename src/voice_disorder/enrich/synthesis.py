"""Synthetic recordings, made from the real speakers of each class."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from datasets import Dataset, Features, Value, concatenate_datasets

from voice_disorder.audio.clips import unchecked_clip
from voice_disorder.audio.loading import SAMPLING_RATE
from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.corpora import assign_folds, session_table, with_target
from voice_disorder.corpora.sessions import Classes
from voice_disorder.enrich.rows import (
    Row,
    audio_cell,
    decode_parts,
    derive,
    generator,
    list_parts,
    undecoded,
)
from voice_disorder.enrich.settings import SYNTHESIZERS, SynthesisSettings
from voice_disorder.enrich.store import Store
from voice_disorder.enrich.synthesizers.base import (
    Request,
    Synthesizer,
    UnusableOutputError,
    synthesizer_class,
)
from voice_disorder.enrich.voices import (
    Donors,
    Group,
    Take,
    Voice,
    group_voices,
    healthy_quotas,
    quotas,
    takes,
)
from voice_disorder.model.task import HEALTHY, PATHOLOGICAL, STATUS

logger = logging.getLogger(__name__)

MAX_VOICE_S = 30
ROUNDS = 3  # dropped recordings are replaced, or the class that loses more would stand out
DEFAULT_FOLDS, DEFAULT_SEED = 10, 0  # those of `train`
# Columns that only the `map`s here use.
ROW, PART, CONTENT, TAKE, DROPPED = (
    f"__{x}" for x in ("row", "part", "content", "take", "dropped")
)


def synthesize(
    corpus: Dataset,
    settings: SynthesisSettings | Mapping[str, Any] | None = None,
    *,
    target: str = STATUS,
    classes: Classes = None,
    folds: Mapping[str, int] | None = None,
    num_proc: int | None = None,
    **overrides: Any,
) -> Dataset:
    """The synthetic rows alone, each with the speaker and session of its source.

    They have its label too, except that the `hoarse` synthesizer makes pathological voices.

    Args:
        corpus: What `load_corpus` gives.
        settings: The synthesizer, and how many recordings it makes.
        target: The column of the classes, as in training.
        classes: Which of them, as in training.
        folds: Speaker to fold. Only these speakers are used, and a donor comes from its source's
            fold where it can. By default, all speakers in the folds that `train` would make.
        num_proc: Processes for `Dataset.map`.
        **overrides: Single settings.

    Example:
        >>> pairs = synthesize(corpus, synthesizer="hoarse", quality="breathy", degree=0.8)
    """
    settings = SynthesisSettings.of(settings, overrides)
    rows = undecoded(corpus)
    synthesizer = synthesizer_class(settings.synthesizer)(settings)
    sessions, labels, _ = with_target(session_table(rows), target, classes)
    gives_status = any(synthesizer.statuses)
    if not labels or (gives_status and target != STATUS):
        wanted = "the target status" if gives_status else "a target with classes"
        raise ValueError(f"The {settings.synthesizer} synthesizer needs {wanted}, not {target}.")
    if gives_status and settings.balance == "top-up":
        with_patients = sessions["corpus"][sessions["label"] != HEALTHY]
        sessions = sessions[~sessions["corpus"].isin(with_patients)]
    sessions = sessions[sessions["label"] == HEALTHY] if gives_status else sessions
    voices = _voices(rows, _with_folds(sessions, folds), num_proc)
    groups = group_voices(voices)
    studio = Studio(rows, synthesizer, groups)
    donors = Donors(voices, settings.seed) if synthesizer.needs_donor else None
    queues = {group: takes(members, donors, settings.seed) for group, members in groups.items()}

    missing = (healthy_quotas if gives_status else quotas)(groups, settings)
    rounds, order = [], []
    dropped: Counter[tuple[str, str]] = Counter()
    for _ in range(ROUNDS):
        plan = [take for group in groups for take in islice(queues[group], missing[group])]
        made = studio.record(plan, num_proc if synthesizer.runs_in_workers else None)
        reasons = dict(zip(made[TAKE][:], made[DROPPED][:], strict=True))
        for number, reason in reasons.items():
            source = plan[number].source
            dropped.update([(source.label, reason)] if reason else [])
            missing[source.group] -= not reason
        kept = [index for index, number in enumerate(made[TAKE][:]) if not reasons[number]]
        rounds.append(made.select(kept))
        taken = (plan[number] for number in rounds[-1][TAKE][:])
        order += [(take.source.row, take.source.part, take.number) for take in taken]

    _report(len(order), dropped, missing)
    made = concatenate_datasets(rounds).select(sorted(range(len(order)), key=order.__getitem__))
    return made.remove_columns([TAKE, DROPPED]).cast_column("audio", corpus.features["audio"])


def licences_of(dataset: Dataset) -> list[str]:
    """The licences that these rows, and a model trained on them, inherit from a synthesizer.

    Args:
        dataset: What `synthesize` gave, or rows made from that.

    Example:
        >>> licences_of(synthesize(corpus))
        []
    """
    if "synthesizer" not in dataset.column_names:
        return []
    used = SYNTHESIZERS.keys() & set(dataset.with_format(None)["synthesizer"][:])
    return sorted({licence for name in used if (licence := synthesizer_class(name).licence)})


class Studio:
    """Makes takes, unless the cache has them or has the reason why they were dropped."""

    def __init__(
        self, rows: Dataset, synthesizer: Synthesizer, groups: Mapping[Group, object]
    ) -> None:
        self.rows, self.synthesizer, self.store = rows, synthesizer, Store()
        # Asked for at once, so that a setting that one corpus lacks stops the call now.
        self.keys = {g: synthesizer.cache_key(g.recording_type, g.corpus) for g in groups}
        self.features = Features(rows.features | {TAKE: Value("int64"), DROPPED: Value("string")})
        # A DatasetDict's splits need the same columns, so one is added only to carry a licence.
        if synthesizer.licence:
            self.features["synthesizer"] = Value("string")
        # Ratings and measures of the healthy voice do not hold for one that was made hoarse.
        self.outdated = [
            name
            for name, feature in rows.features.items()
            if name != "age" and getattr(feature, "dtype", "").startswith("float")
        ]

    def record(self, plan: list[Take], num_proc: int | None) -> Dataset:
        sources = self.rows.select([take.source.row for take in plan], keep_in_memory=True)
        return derive(
            sources.add_column(TAKE, np.arange(len(plan))) if plan else sources,
            lambda row: self._rows_of(plan[row[TAKE]]),
            self.features,
            num_proc=num_proc,
            description="Synthesising",
        )

    def _rows_of(self, take: Take) -> list[Row]:
        shared = {
            "recording_type": take.source.recording_type,
            "origin": "synthetic",
            "source_speakers": [voice.speaker for voice in (take.source, take.donor) if voice],
            "synthesizer": self.synthesizer.settings.synthesizer,
        }
        try:
            return [shared | cells for cells in self._recordings(take)]
        except UnusableOutputError as reason:
            return [{DROPPED: str(reason)}]

    def _recordings(self, take: Take) -> Iterator[Row]:
        (source, donor, number), synthesizer, store = take, self.synthesizer, self.store
        if synthesizer.needs_donor and donor is None:
            raise UnusableOutputError("no other speaker in its class")
        draw = (source.content, donor and donor.content, number, synthesizer.settings.seed)
        samples = cache(self._samples)

        def speak(key: object, status: str | None) -> np.ndarray:
            if reason := store.find(key, ".dropped"):
                raise UnusableOutputError(reason.read_text("utf-8"))
            voices = samples(source), samples(donor) if donor else None
            try:
                request = Request(source.recording_type, source.corpus, *voices, status)
                return synthesizer.speak(request, generator(draw))
            except UnusableOutputError as error:
                store.entry(key, ".dropped", str(error).encode)
                raise

        for status in synthesizer.statuses:
            key = (draw, source.recording_type, self.keys[source.group], status)
            path = store.recording(key, partial(speak, key, status))
            synthesizer.check(path, source.recording_type, source.corpus)
            cells: Row = {"audio": audio_cell(path)}
            if status == PATHOLOGICAL:
                cells |= dict.fromkeys(self.outdated) | {STATUS: status}
            yield cells

    def _samples(self, voice: Voice) -> np.ndarray:
        recording_type, samples = decode_parts(self.rows[voice.row])[voice.part]
        clip = unchecked_clip({"array": samples, "sampling_rate": SAMPLING_RATE}, recording_type)
        return clip.samples[: MAX_VOICE_S * SAMPLING_RATE]


def _with_folds(sessions: pd.DataFrame, folds: Mapping[str, int] | None) -> pd.DataFrame:
    if folds is not None:
        named = sessions[sessions["speaker"].isin(list(folds))]
        if named.empty and len(sessions):
            raise ValueError("No labelled session has a speaker who is named in `folds`.")
        return named.assign(fold=named["speaker"].map(folds))
    with suppress(ValueError):  # too few speakers for so many folds
        return sessions.assign(fold=assign_folds(sessions, DEFAULT_FOLDS, DEFAULT_SEED))
    return sessions.assign(fold=None)


def _voices(rows: Dataset, sessions: pd.DataFrame, num_proc: int | None) -> list[Voice]:
    """The real sentences and vowels of these sessions. No synthesizer makes another task."""
    facts = sessions.astype(object).where(sessions.notna(), None).set_index("session")
    cells = zip(rows["session"][:], rows["origin"][:], rows["recording_type"][:], strict=True)
    usable = [
        n
        for n, (name, origin, kind) in enumerate(cells)
        if origin == "real" and name in facts.index and kind in (None, *RECORDING_TYPES)
    ]
    store = Store()

    def parts_of(row: Row) -> Iterator[Row]:
        for number, (recording_type, content) in enumerate(list_parts(row, store)):
            yield {"recording_type": recording_type, PART: number, CONTENT: content}

    numbered = rows.add_column(ROW, np.arange(len(rows))).select(usable, keep_in_memory=True)
    texts = dict.fromkeys(("session", "recording_type", CONTENT), Value("string"))
    features = Features(texts | dict.fromkeys((ROW, PART), Value("int64")))
    by_session = facts[["speaker", "label", "corpus", "sex", "fold"]].to_dict("index")
    return [
        Voice(
            content=part[CONTENT],
            recording_type=part["recording_type"],
            row=part[ROW],
            part=part[PART],
            **by_session[part["session"]],
        )
        for part in derive(
            numbered, parts_of, features, num_proc=num_proc, description="Reading voices"
        ).to_list()
    ]


def _report(kept: int, dropped: Counter[tuple[str, str]], missing: dict[Group, int]) -> None:
    if kept:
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
