"""A model's folder: what it holds, and how a new model takes an old one's place in it."""

import importlib
import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers.utils.logging import set_tqdm_hook

MODEL_TYPE = TASK = "voice-disorder"
CONFIG, PREPROCESSING, CARD = "config.json", "preprocessor_config.json", "README.md"
WEIGHTS, WEIGHTS_INDEX = "model.safetensors", "model.safetensors.index.json"
OWN_WEIGHTS = re.compile(r"model(-\d{5}-of-\d{5})?\.safetensors(\.index\.json)?")
ANY_WEIGHTS = re.compile(r"[^/]*\.safetensors|pytorch_model[^/]*|tf_model\.h5|flax_model\.msgpack")
# A new model is written in the first of these, which gets the second name once it is whole.
PARTIAL, WHOLE = ".partial-model", ".new-model"
# The key of a run's config.json, which only says that the model lies in `model`.
RUN_KEY = "model_folder"

CODE_MARK = "# Saved with the model by voice-disorder, and replaced with it.\n"
CARD_MARK = "# where to load it from"
RELATIVE_IMPORT = re.compile(r"^(\s*from \.)(?:\.audio\.)?(\w+)(?= import )", re.MULTILINE)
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
        if _has_weights(folder):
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


def mark_run(folder: Path) -> None:
    """Let `pipeline` and the Auto classes take a run's folder: they go by its config.json."""
    content = {"model_type": MODEL_TYPE, RUN_KEY: "model"}
    (folder / CONFIG).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def model_name(source: str) -> str | None:
    """A Hub name, or the name of a model's or its run's folder without the path to it."""
    if not source or not Path(source).is_dir():
        return source or None
    folder = Path(source).resolve()
    folder = folder.parent if folder.name == WHOLE else folder
    if folder.name == "model" and any(folder.with_name(n).exists() for n in (CONFIG, "run.json")):
        return folder.parent.name
    return "default" if folder.parts[-2:] == ("screening", "default_model") else folder.name


def write_code(folder: Path) -> None:
    """Copy `classes.py` and all that it imports, flat, as transformers wants remote code."""
    here, names = Path(__file__).parent, ["classes"]
    for name in names:
        file = here / f"{name}.py"
        file = file if file.exists() else here.with_name("audio") / file.name
        code = file.read_text(encoding="utf-8").removeprefix(CODE_MARK)
        names += {imported for _, imported in RELATIVE_IMPORT.findall(code)} - set(names)
        flat = CODE_MARK + RELATIVE_IMPORT.sub(r"\1\2", code)
        (folder / file.name).write_text(flat, encoding="utf-8", newline="\n")


def outdated_files(
    place: str, present: Collection[str], new: Collection[str], read: Callable[[str], bytes]
) -> list[str]:
    """What an earlier model left in a folder or repo, and a new one has not. Nothing else.

    Raises `FileExistsError` if the place holds another model, or files that would be overwritten.
    """
    owned = [n for n in (CONFIG, PREPROCESSING) if n in present and _names_us(read(n))]
    if CONFIG not in owned:
        taken = [n for n in present if n in new or n == CONFIG or ANY_WEIGHTS.fullmatch(n)]
        if taken := sorted(set(taken) - set(owned)):
            raise FileExistsError(
                f"{place} holds {taken[0]}, which is not a voice-disorder model's and would be "
                "overwritten or mistaken for one's. Choose another place."
            )
    if not any(map(OWN_WEIGHTS.fullmatch, new)):
        return []  # a configuration or an extractor alone
    return [
        name
        for name in present
        if name not in new
        and "/" not in name
        and (
            OWN_WEIGHTS.fullmatch(name)
            or (name.endswith(".py") and read(name).startswith(CODE_MARK.encode()))
            or (name == CARD and CARD_MARK.encode() in read(name))
        )
    ]


@contextmanager
def replacing_model(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder to save in. Whenever a kill comes, `folder` loads a whole model."""
    partial = folder / PARTIAL
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _move_in(folder)  # what a kill interrupted
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        yield partial
        for file in partial.iterdir():
            shutil.copymode(next(partial.glob("*.json")), file)  # the weights are made owner-only
            _flush(file)
        if _has_weights(partial):
            _outdated_in(folder, partial)
            partial.rename(folder / WHOLE)
            _move_in(folder)
        else:  # an adapter or a `variant` of the weights, which goes beside what is there
            for file in list(partial.iterdir()):
                os.replace(file, folder / file.name)
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()).rstrip(".")
        kind = FileExistsError if isinstance(error, FileExistsError) else OSError
        raise kind(f"The model could not be saved in {folder}: {cause}.") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def without_bars() -> Iterator[None]:
    """Hide transformers' bars for reading and writing weights. Downloads keep theirs."""
    previous = set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(previous)


def _move_in(folder: Path) -> None:
    """Loaders read `WHOLE` for as long as it has its weights, so these move last."""
    whole = folder / WHOLE
    if last := _has_weights(whole):
        for name in _outdated_in(folder, whole):
            (folder / name).unlink()
        # The configuration first: it is what marks the other files as ours.
        for file in sorted(whole.iterdir(), key=lambda file: file.name != CONFIG):
            if file.name != last:
                copy = shutil.copy(file, folder / f"{PARTIAL}-file")
                _flush(Path(copy))
                os.replace(copy, folder / file.name)
        os.replace(whole / last, folder / last)
    shutil.rmtree(whole, ignore_errors=True)


def _outdated_in(folder: Path, new: Path) -> list[str]:
    present = [file.name for file in folder.iterdir() if file.is_file()]
    return outdated_files("it", present, os.listdir(new), lambda name: (folder / name).read_bytes())


def _has_weights(folder: Path) -> str | None:
    return next((name for name in (WEIGHTS, WEIGHTS_INDEX) if os.path.isfile(folder / name)), None)


def _names_us(settings: bytes) -> bool:
    ours = rb'"model_type": *"voice-disorder"|"VoiceDisorderFeatureExtractor"'
    return bool(re.search(ours, settings)) and f'"{RUN_KEY}"'.encode() not in settings


def _flush(file: Path) -> None:
    with file.open("r+b") as opened:
        os.fsync(opened.fileno())  # a network drive reports a full disk only now
