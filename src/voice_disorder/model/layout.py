"""A model's folder: what it holds, how it is found, and how it goes to the Hub."""

import importlib
import os
from pathlib import Path
from typing import Any

MODEL_TYPE = TASK = "voice-disorder"
CONFIG, PREPROCESSING, CARD = "config.json", "preprocessor_config.json", "README.md"
WEIGHTS, WEIGHTS_INDEX = "model.safetensors", "model.safetensors.index.json"
# A new model lies in this folder until it has taken the old one's place.
WHOLE = ".new-model"
# The key of a run's config.json, which only says that the model lies in `model`.
RUN_KEY = "model_folder"

REMOTE_CLASSES = {
    "AutoConfig": "classes.VoiceDisorderConfig",
    "AutoFeatureExtractor": "classes.VoiceDisorderFeatureExtractor",
    "AutoModel": "classes.VoiceDisorderModel",
    "AutoModelForAudioClassification": "classes.VoiceDisorderModel",
}
REMOTE_PIPELINES = {
    TASK: {"impl": "classes.VoiceDisorderPipeline", "pt": ["AutoModel"], "type": "audio"}
}


class PrivatePushMixin:
    """transformers' two ways of pushing, private unless `private=False`. Put it first in bases."""

    def push_to_hub(self, repo_id: str, *, private: bool | None = True, **options: Any) -> str:
        """Publish a fresh save in one commit, and return the repo's URL.

        Args:
            repo_id: `org/name`.
            private: Only `False` makes a public repo, or pushes to one.
            **options: `token`, `commit_message`, `commit_description`, `revision`, `create_pr`,
                `tags`, and the options of `save_pretrained`, such as `max_shard_size`.

        Example:
            >>> pipeline("voice-disorder", model="runs/clinic").push_to_hub("org/clinic-model")
        """
        # By name, since a saved model carries no code that uploads: pushing needs the package.
        publishing = importlib.import_module("voice_disorder.hub.publishing")
        return publishing.push_saved(self, repo_id, private=private, **options)

    def save_pretrained(
        self, save_directory: str | os.PathLike[str], push_to_hub: bool = False, **options: Any
    ) -> Any:
        saved = super().save_pretrained(os.fspath(save_directory))  # type: ignore[misc]
        if push_to_hub:
            self.push_as_saved(save_directory, options)
        return saved

    def push_as_saved(self, folder: str | os.PathLike[str], options: dict[str, Any]) -> None:
        """The push of `save_pretrained(push_to_hub=True)`: to `repo_id`, or the folder's name."""
        self.push_to_hub(options.pop("repo_id", None) or Path(folder).name, **options)


def model_folder(source: str | os.PathLike[str]) -> str:
    """Where the model behind a path lies. Anything else, such as a Hub name, is left as it is.

    A run has its model in `model`. A save that was killed while moving in has it in `WHOLE`.
    """
    path = Path(source).expanduser()
    for folder in (path / WHOLE, path, path / "model" / WHOLE, path / "model"):
        if weights_in(folder):
            return os.fspath(source) if folder == Path(source) else str(folder)
    return os.fspath(source)


def check_not_mistyped(source: str | os.PathLike[str], revision: str | None) -> None:
    """transformers asks the Hub for any path that is missing, and a path can name a patient."""
    path = Path(source).expanduser()
    is_local = isinstance(source, os.PathLike) or path.is_absolute() or path.parent.is_dir()
    if is_local and revision is None and not path.exists():
        raise FileNotFoundError(
            f"There is no folder {source}. If it is a name on the Hub, add a revision: "
            "org/name@main, or revision='main' in `from_pretrained`."
        )


def model_name(source: str) -> str | None:
    """A Hub name, or the name of a model's or its run's folder without the path to it."""
    if not source or not Path(source).is_dir():
        return source or None
    folder = Path(source).resolve()
    folder = folder.parent if folder.name == WHOLE else folder
    if folder.name == "model" and any(folder.with_name(n).exists() for n in (CONFIG, "run.json")):
        return folder.parent.name
    return "default" if folder.parts[-2:] == ("screening", "default_model") else folder.name


def weights_in(folder: Path) -> str | None:
    """The name of the weights' file, or of their index, if the folder has one."""
    return next((name for name in (WEIGHTS, WEIGHTS_INDEX) if os.path.isfile(folder / name)), None)
