"""Augmented and synthetic recordings, derived from a corpus's real ones."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from voice_disorder.enrich.settings import AugmentationSettings, SynthesisSettings

if TYPE_CHECKING:
    from voice_disorder.enrich.augmentation import augment
    from voice_disorder.enrich.provenance import licences_of, usable_rows
    from voice_disorder.enrich.synthesis import synthesize

__all__ = [
    "AugmentationSettings",
    "SynthesisSettings",
    "augment",
    "licences_of",
    "synthesize",
    "usable_rows",
]

# Imported on first use, so that checking a recipe does not wait for `datasets` and SciPy.
_MODULES = {
    "augment": "augmentation",
    "synthesize": "synthesis",
    "licences_of": "provenance",
    "usable_rows": "provenance",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
