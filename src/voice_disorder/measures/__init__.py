"""The clinical acoustic measures, through Praat. They play no part in a model's answer."""

from voice_disorder.measures.session import session_measures

__all__ = ["session_measures"]
