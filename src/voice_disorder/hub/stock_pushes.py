"""A stock `Trainer`'s and a `PeftModel`'s pushes of our model, held to the rules of our own.

Both create their repo, public by default, without calling the model, and neither has a hook
before that. So the package wraps one method of each. Other models go through as before.
"""

import inspect
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from transformers import TrainerCallback, TrainingArguments

from voice_disorder.corpora.text import listed
from voice_disorder.hub.publishing import Destination, without_own_names
from voice_disorder.model.configuration import VoiceDisorderConfig
from voice_disorder.model.layout import CARD, CONFIG, PREPROCESSING
from voice_disorder.model.saving import CODE_MARK, OWN_WEIGHTS

# What a Trainer does not upload, and what it, peft or TensorBoard writes beside the model.
NOT_UPLOADED = re.compile(r"_|checkpoint-|\.git/|\.cache/huggingface/")
TRAINERS_OWN = re.compile(
    r"training_args\.bin|trainer_state\.json|(train|eval|test|predict|all)_results\.json"
    r"|adapter_config\.json|adapter_model\.safetensors|\.gitattributes"
    r"|runs/.+/events\.out\.tfevents[^/]*"
)


class OnlyTheModel(TrainerCallback):
    """A Trainer uploads its whole output folder, so that must hold nothing but the model."""

    def on_push_begin(self, args: TrainingArguments, *_: Any, **__: Any) -> None:
        folder = Path(args.output_dir or "")
        if others := [name for name in _uploaded(folder) if not _is_the_models(folder, name)]:
            raise PermissionError(
                f"A Trainer would upload all of {folder}, with {listed(others)}, so nothing was "
                "pushed. Give it an output_dir of its own, or call model.push_to_hub, which sends "
                "the model alone."
            )


def init_trainer_repo(
    init: Callable[..., None], trainer: Any, args: Sequence[Any], options: dict[str, Any]
) -> None:
    """Wraps `Trainer.init_hf_repo`, which comes before any of a Trainer's uploads."""
    config, settings = getattr(trainer.model, "config", None), trainer.args
    if isinstance(config, VoiceDisorderConfig):
        given = inspect.signature(init).bind(*args, **options).arguments
        if settings.hub_private_repo is None:
            settings.hub_private_repo = True
        if trainer.is_world_process_zero():
            OnlyTheModel().on_push_begin(settings)
            name = settings.hub_model_id or Path(settings.output_dir).absolute().name
            private = (
                settings.hub_private_repo if given.get("private") is None else given["private"]
            )
            Destination(name, "model", private, given.get("token") or settings.hub_token)
            trainer.remove_callback(OnlyTheModel)
            trainer.add_callback(OnlyTheModel)
        config.training = without_own_names(config.training)
    init(*args, **options)


def push_adapter(
    push: Callable[..., Any], model: Any, args: Sequence[Any], options: dict[str, Any]
) -> Any:
    """Wraps `PeftModel.push_to_hub`, which does not go through the base model's."""
    if isinstance(getattr(model, "config", None), VoiceDisorderConfig):
        options = options | {"private": options.get("private") is not False}
        name = args[0] if args else options["repo_id"]
        Destination(name, "model", options["private"], options.get("token"))
    return push(*args, **options)


def _uploaded(folder: Path) -> list[str]:
    names = (file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    return sorted(name for name in names if not NOT_UPLOADED.match(name))


def _is_the_models(folder: Path, name: str) -> bool:
    if name.endswith(".py"):
        return (folder / name).read_bytes().startswith(CODE_MARK.encode())
    return name in (CONFIG, PREPROCESSING, CARD) or any(
        pattern.fullmatch(name) for pattern in (OWN_WEIGHTS, TRAINERS_OWN)
    )
