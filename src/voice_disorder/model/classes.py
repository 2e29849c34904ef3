"""What a saved model's `config.json` points at. Its code is this file and all that it imports."""

from .configuration import VoiceDisorderConfig
from .feature_extraction import VoiceDisorderFeatureExtractor
from .modeling import VoiceDisorderModel
from .pipeline import VoiceDisorderPipeline

__all__ = [
    "VoiceDisorderConfig",
    "VoiceDisorderFeatureExtractor",
    "VoiceDisorderModel",
    "VoiceDisorderPipeline",
]
