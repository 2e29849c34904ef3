"""The settings of augmentation and synthesis, as recipes and calls give them."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, DirectoryPath, Field, ValidationError, field_validator

from voice_disorder.enrich.synthesizers.base import SYNTHESIZERS

Effect = Literal["noise", "pitch", "stretch"]

PAPER_SHARES = {"sentence": 0.3, "vowel": 0.2}


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: int = 0

    @classmethod
    def of(cls, settings: Self | Mapping[str, Any] | None, overrides: Mapping[str, Any]) -> Self:
        """`settings`, or the defaults, with a call's keyword arguments on top."""
        try:
            return cls(**{**dict(settings or {}), **overrides})
        except ValidationError as error:
            faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
            names = ", ".join(cls.model_fields)
            raise ValueError(f"Bad setting. {faults}. The settings are: {names}.") from None


class AugmentationSettings(Settings):
    method: Literal["paper", "channel"] = "paper"
    copies: int = Field(1, ge=0)
    share: float | None = Field(None, ge=0, le=1)
    vowel_share: float | None = Field(None, ge=0, le=1)

    # The rest are the paper method's. They describe sentences; vowels get `vowel_strength` of them.
    effects: tuple[Effect, ...] = Field(("noise", "pitch", "stretch"), min_length=1)
    noise_amplitude: float = Field(0.005, gt=0, le=1)
    noise_folder: DirectoryPath | None = None
    pitch_semitones: float = Field(4.0, gt=0, le=12)
    tempo_change: float = Field(0.2, gt=0, le=0.4)
    vowel_strength: float = Field(0.5, gt=0, le=1)

    def share_of(self, recording_type: str) -> float:
        """The chance that each of a recording's `copies` is made."""
        if recording_type == "vowel" and self.vowel_share is not None:
            return self.vowel_share
        if self.share is not None:
            return self.share
        return PAPER_SHARES[recording_type] if self.method == "paper" else 1.0


class SynthesisSettings(Settings):
    synthesizer: str = "source-filter"
    share: float | None = Field(None, ge=0, le=10)  # the limit catches a percentage
    balance: Literal["equal", "top-up"] = "equal"

    # The rest are XTTS's.
    accept_licence: bool = False
    checkpoint: str = "tts-hub/XTTS-v2"  # what coqui-tts itself downloads as XTTS v2
    language: str | None = None
    prompt: str | None = None

    @property
    def share_or_default(self) -> float:
        """Synthetic recordings per real one: in every class, or in the largest when topping up."""
        if self.share is not None:
            return self.share
        return 0.5 if self.balance == "equal" else 0.0

    @field_validator("synthesizer")
    @classmethod
    def _is_registered(cls, name: str) -> str:
        if name not in SYNTHESIZERS:
            raise ValueError(f"use one of {', '.join(SYNTHESIZERS)}")
        return name
