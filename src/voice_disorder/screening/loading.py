"""Making the task known to transformers, and loading a pipeline for the commands."""

import logging
from functools import cache
from pathlib import Path
from typing import Any

import torch
from transformers import (
    AudioClassificationPipeline,
    AutoConfig,
    AutoFeatureExtractor,
    AutoModel,
    AutoModelForAudioClassification,
)
from transformers.pipelines import PIPELINE_REGISTRY

from voice_disorder.locations import hub_errors, hub_name
from voice_disorder.model.configuration import VoiceDisorderConfig
from voice_disorder.model.feature_extraction import VoiceDisorderFeatureExtractor
from voice_disorder.model.layout import CONFIG, MODEL_TYPE, TASK, model_folder
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.model.pipeline import VoiceDisorderPipeline
from voice_disorder.onnx import is_exported

DEFAULT_MODEL = Path(__file__).parent / "default_model"


class InstalledTask(dict[str, Any]):
    """A configuration's `custom_pipelines`, where the package is installed.

    `pipeline(model=...)` takes its task from the only key. It would then run remote code if the
    task were `in` here, and otherwise looks in its registry.
    """

    def __contains__(self, task: object) -> bool:
        return False


class PipelineByModel(AudioClassificationPipeline):
    """The Hub files our models under `audio-classification`, whose pipeline knows no threshold.

    Every other model gets that pipeline as before.
    """

    def __new__(cls, model: Any, **options: Any) -> Any:
        if isinstance(model, VoiceDisorderModel):
            return VoiceDisorderPipeline(model, **options | {"task": TASK})
        return AudioClassificationPipeline(model=model, **options)


@cache
def register() -> None:
    """Make the Auto classes and `pipeline` know this package's classes."""
    AutoConfig.register(MODEL_TYPE, VoiceDisorderConfig)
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
    VoiceDisorderConfig.custom_pipelines = InstalledTask({TASK: {}})  # type: ignore[attr-defined]
    PIPELINE_REGISTRY.supported_tasks["audio-classification"]["impl"] = PipelineByModel
    # transformers warns that a default model is not pinned. Ours is, by the package's version.
    logging.getLogger("transformers.pipelines").addFilter(
        lambda record: str(DEFAULT_MODEL) not in record.getMessage()
    )


def model_source(model: str | Path | None) -> str:
    """The folder or the Hub name that a user's `--model` means.

    Args:
        model: None or "default", a run's or a model's folder, `org/name` or `org/name@commit`.

    Example:
        >>> model_source("runs/clinic")
        'runs/clinic/model'
    """
    if model is None or (str(model) == "default" and not Path("default").is_dir()):
        return str(DEFAULT_MODEL)
    if hub_name(model):
        return str(model)
    if is_exported(model):
        raise ValueError(
            f"{model} is an exported model, which only predict, visits, app and serve take. "
            "Name the model that it was exported from."
        )
    folder = Path(model_folder(model)).expanduser()
    if not (folder / CONFIG).is_file():
        raise FileNotFoundError(
            f"{model} is neither a folder with a saved model nor a Hub name like org/name. "
            "If a Hub name looks like a folder here, write org/name@main."
        )
    return str(folder)


def load_model(model: str | Path | None = None) -> VoiceDisorderModel:
    """The model that `model_source` finds, or an error of one line."""
    source = model_source(model)
    source, revision = hub_name(source) or (source, None)
    with hub_errors(f"Could not load {model or 'the default model'}"):
        settings, _ = VoiceDisorderConfig.get_config_dict(source, revision=revision)
        if settings.get("model_type") == MODEL_TYPE:
            return VoiceDisorderModel.from_pretrained(source, revision=revision)
    raise ValueError(f"{model} is not a voice-disorder model.")


def load_pipeline(model: str | Path | None = None, device: Any = None) -> VoiceDisorderPipeline:
    """As `transformers.pipeline`, but its errors come through as they are, without a traceback."""
    try:
        device = None if device is None else torch.empty(0, device=device).device
    except (AssertionError, RuntimeError) as error:
        raise ValueError(
            f"There is no device {device!r} here. Use cpu, or a GPU as cuda:0."
        ) from error
    return VoiceDisorderPipeline(load_model(model), task=TASK, device=device)
