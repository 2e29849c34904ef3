"""Augmented and synthetic recordings, derived from a corpus's real ones."""

from voice_disorder.enrich.augmentation import augment
from voice_disorder.enrich.rows import usable_rows
from voice_disorder.enrich.settings import AugmentationSettings, SynthesisSettings
from voice_disorder.enrich.synthesis import licences_of, synthesize

__all__ = [
    "AugmentationSettings",
    "SynthesisSettings",
    "augment",
    "licences_of",
    "synthesize",
    "usable_rows",
]
