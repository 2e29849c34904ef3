"""Making the task known to transformers, and loading a pipeline for the commands."""

from functools import cache
from pathlib import Path
from typing import Any

import torch
from transformers import (
    AutoConfig,
    AutoFeatureExtractor,
    AutoModel,
    AutoModelForAudioClassification,
)
from transformers.pipelines import PIPELINE_REGISTRY
from transformers.utils.logging import set_tqdm_hook

from voice_disorder.model.configuration import VoiceDisorderConfig
from voice_disorder.model.feature_extraction import VoiceDisorderFeatureExtractor
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.model.pipeline import VoiceDisorderPipeline
from voice_disorder.model.publishing import hub_errors
from voice_disorder.model.saving import TASK

DEFAULT_MODEL = Path(__file__).parent / "default_model"


def hide_loading_bars() -> None:
    """Loading takes a moment, and its bars would bury a command's answer. Downloads keep theirs."""

    def make_bar(factory: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        hidden = {"disable": True} if options.get("desc") == "Loading weights" else {}
        return factory(*args, **options | hidden)

    set_tqdm_hook(make_bar)


@cache
def register() -> None:
    AutoConfig.register(VoiceDisorderConfig.model_type, VoiceDisorderConfig)
    AutoModel.register(VoiceDisorderConfig, VoiceDisorderModel)
    AutoModelForAudioClassification.register(VoiceDisorderConfig, VoiceDisorderModel)
    AutoFeatureExtractor.register(VoiceDisorderConfig, VoiceDisorderFeatureExtractor)
    PIPELINE_REGISTRY.register_pipeline(
        TASK,
        VoiceDisorderPipeline,
        pt_model=AutoModel,
        default={"model": (str(DEFAULT_MODEL), "main")},
        type="audio",
    )


def model_source(model: str | Path | None) -> str:
    """The folder or Hub name behind "default", a run's folder, a model's folder or a name."""
    if model is None or (str(model) == "default" and not Path("default").is_dir()):
        return str(DEFAULT_MODEL)
    path = Path(model).expanduser()
    for folder in (path, path / "model"):
        if (folder / "config.json").is_file():
            return str(folder)
    if path.exists() or path.is_absolute() or str(model).count("/") != 1 or str(model)[0] == ".":
        raise FileNotFoundError(
            f"{model} is neither a folder with a saved model nor a Hub name like org/name."
        )
    return str(model)


def load_model(model: str | Path | None = None) -> VoiceDisorderModel:
    source = model_source(model)
    with hub_errors(f"Could not load {model}"):
        settings, _ = VoiceDisorderConfig.get_config_dict(source)
    if settings.get("model_type") != VoiceDisorderConfig.model_type:
        raise ValueError(f"{model} is not a voice-disorder model.")
    with hub_errors(f"Could not load {model or 'the default model'}"):
        return VoiceDisorderModel.from_pretrained(source)


def load_pipeline(model: str | Path | None = None, device: Any = None) -> VoiceDisorderPipeline:
    """As `transformers.pipeline`, but its errors come through as they are, without a traceback."""
    try:
        device = None if device is None else torch.empty(0, device=device).device
    except (AssertionError, RuntimeError) as error:
        raise ValueError(
            f"There is no device {device!r} here. Use cpu, or a GPU as cuda:0."
        ) from error
    return VoiceDisorderPipeline(load_model(model), task=TASK, device=device)
