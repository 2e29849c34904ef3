"""Writing a model's folder: its code, and how a new model takes an old one's place.

A saved model does not carry this file, so `modeling.py` imports it by name.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from .layout import CARD, CONFIG, MODEL_TYPE, PREPROCESSING, RUN_KEY, WHOLE, weights_in

OWN_WEIGHTS = re.compile(r"model(-\d{5}-of-\d{5})?\.safetensors(\.index\.json)?")
ANY_WEIGHTS = re.compile(r"[^/]*\.safetensors|pytorch_model[^/]*|tf_model\.h5|flax_model\.msgpack")
# A new model is written in this folder, which is renamed to `WHOLE` once it is.
PARTIAL = ".partial-model"

CODE_MARK = "# Saved with the model by voice-disorder, and replaced with it.\n"
CARD_MARK = "# where to load it from"
RELATIVE_IMPORT = re.compile(r"^(\s*from \.)(?:\.audio\.)?(\w+)(?= import )", re.MULTILINE)


def mark_run(folder: Path) -> None:
    """Let `pipeline` and the Auto classes take a run's folder: they go by its config.json."""
    content = {"model_type": MODEL_TYPE, RUN_KEY: "model"}
    (folder / CONFIG).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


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
def replacing_model(folder: Path, with_code: bool) -> Iterator[Path]:
    """Yield a scratch folder to save in. Whenever a kill comes, `folder` loads a whole model."""
    partial = folder / PARTIAL
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _move_in(folder)  # what a kill interrupted
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        yield partial
        if with_code and (partial / CONFIG).exists():
            _write_code(partial)
        for file in partial.iterdir():
            shutil.copymode(next(partial.glob("*.json")), file)  # the weights are made owner-only
            _flush(file)
        if weights_in(partial):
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


def _write_code(folder: Path) -> None:
    """Copy `classes.py` and all that it imports, flat, as transformers wants remote code."""
    here, names = Path(__file__).parent, ["classes"]
    for name in names:
        file = here / f"{name}.py"
        file = file if file.exists() else here.with_name("audio") / file.name
        code = file.read_text(encoding="utf-8")
        names += {imported for _, imported in RELATIVE_IMPORT.findall(code)} - set(names)
        flat = CODE_MARK + RELATIVE_IMPORT.sub(r"\1\2", code)
        (folder / file.name).write_text(flat, encoding="utf-8", newline="\n")


def _move_in(folder: Path) -> None:
    """Loaders read `WHOLE` for as long as it has its weights, so these move last."""
    whole = folder / WHOLE
    if last := weights_in(whole):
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


def _names_us(settings: bytes) -> bool:
    ours = rb'"model_type": *"voice-disorder"|"VoiceDisorderFeatureExtractor"'
    return bool(re.search(ours, settings)) and f'"{RUN_KEY}"'.encode() not in settings


def _flush(file: Path) -> None:
    with file.open("r+b") as opened:
        os.fsync(opened.fileno())  # a network drive reports a full disk only now
