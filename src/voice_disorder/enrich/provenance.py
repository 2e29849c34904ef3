"""What a derived row owes to where it came from: the folds it may be used in, and its licence."""

from __future__ import annotations

from collections.abc import Iterable, Set
from typing import TYPE_CHECKING

import numpy as np

from voice_disorder.enrich.synthesizers.base import SYNTHESIZERS, synthesizer_class

if TYPE_CHECKING:
    from datasets import Dataset


def usable_rows(source_speakers: Iterable[list[str]], training_speakers: Set[str]) -> np.ndarray:
    """Which rows come from training speakers alone. One that names nobody is never usable."""
    return np.array(
        [
            speakers is not None and len(speakers) > 0 and set(speakers) <= training_speakers
            for speakers in source_speakers
        ],
        dtype=bool,
    )


def licences_of(dataset: Dataset) -> list[str]:
    """The licences that these rows, and a model trained on them, inherit from a synthesizer."""
    if "synthesizer" not in dataset.column_names:
        return []
    used = SYNTHESIZERS.keys() & set(dataset.with_format(None)["synthesizer"][:])
    return sorted({licence for name in used if (licence := synthesizer_class(name).licence)})
