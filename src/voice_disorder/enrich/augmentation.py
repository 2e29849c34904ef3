"""Altered copies of a corpus's recordings."""

import logging
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np
from datasets import Dataset

from voice_disorder.audio.loading import SAMPLING_RATE
from voice_disorder.enrich.channel import random_channel
from voice_disorder.enrich.effects import PaperEffects
from voice_disorder.enrich.rows import Row, audio_rows, derived_rows, flat_map
from voice_disorder.enrich.seeding import generator
from voice_disorder.enrich.settings import AugmentationSettings
from voice_disorder.enrich.sources import decode_sources, list_sources
from voice_disorder.enrich.store import Store, write_flac
from voice_disorder.storage import digest

logger = logging.getLogger(__name__)

CACHE_VERSION = 1  # raise it when the same input would give other audio


class RandomChannel:
    cache_key = "channel"

    def __call__(
        self, samples: np.ndarray, recording_type: str, rng: np.random.Generator
    ) -> np.ndarray:
        return random_channel(samples, SAMPLING_RATE, rng)


def augment(
    corpus: Dataset,
    settings: AugmentationSettings | Mapping[str, Any] | None = None,
    *,
    num_proc: int | None = None,
    **overrides: Any,
) -> Dataset:
    """The augmented rows alone, with the corpus's columns and their sources' speaker and session.

    Keyword arguments override single `AugmentationSettings`. The audio lies in the cache, so a
    second or an interrupted call makes only what is missing.
    """
    settings = AugmentationSettings.of(settings, overrides)
    rows = audio_rows(corpus)
    store = Store()
    method = PaperEffects(settings, store) if settings.method == "paper" else RandomChannel()
    made = flat_map(
        partial(_copies_of, settings=settings, method=method, store=store),
        rows,
        num_proc=num_proc,
        description="Augmenting",
    )
    logger.info("Augmentation gave %d recordings from %d.", len(made), len(rows))
    return derived_rows(corpus, made, origin=["augmented"] * len(made))


def _copies_of(
    row: Row, settings: AugmentationSettings, method: PaperEffects | RandomChannel, store: Store
) -> list[Row]:
    decoded = cache(lambda: decode_sources(row["audio"], row["recording_type"]))
    made = []
    for part, source in enumerate(list_sources(row["audio"], row["recording_type"], store)):
        for copy in range(settings.copies):
            draw = (source.content, settings.method, settings.seed, copy)
            if generator("chosen", draw).random() >= settings.share_of(source.recording_type):
                continue
            path = store.path(digest(draw, source.recording_type, method.cache_key, CACHE_VERSION))
            if not path.exists():
                recording_type, samples = decoded()[part]
                write_flac(path, method(samples.copy(), recording_type, generator(draw)))
            made.append({"path": str(path), "recording_type": source.recording_type})
    return made
