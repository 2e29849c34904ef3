"""A model's folder: weights, configuration, code and card, written whole or not at all."""

import importlib
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError
from safetensors.torch import save_file

from .feature_extraction import VoiceDisorderFeatureExtractor
from .publishing import CARD, check_destination, publish

if TYPE_CHECKING:
    # transformers copies the files that such lines name, and a model that was loaded without
    # its pipeline must still be able to save it.
    from .pipeline import VoiceDisorderPipeline  # noqa: F401

TASK = "voice-disorder"
CONFIG, WEIGHTS, PREPROCESSING = "config.json", "model.safetensors", "preprocessor_config.json"
OWN_CONFIG = b'"model_type": "voice-disorder"'
SCRATCH_PREFIX = ".partial-"
# What an earlier model may have left in a repo. Anything else there is its owner's.
MODEL_FILES = ("*.py", "*.safetensors", "*.safetensors.index.json", "pytorch_model*", CARD)
REMOTE_MODEL = {
    "auto_map": {
        "AutoConfig": "configuration.VoiceDisorderConfig",
        "AutoModel": "modeling.VoiceDisorderModel",
        "AutoModelForAudioClassification": "modeling.VoiceDisorderModel",
    },
    "custom_pipelines": {
        TASK: {"impl": "pipeline.VoiceDisorderPipeline", "pt": ["AutoModel"], "type": "audio"}
    },
}
REMOTE_EXTRACTOR = {
    "auto_map": {"AutoFeatureExtractor": "feature_extraction.VoiceDisorderFeatureExtractor"}
}


def save_model(
    model: Any,
    folder: Path,
    extractor: VoiceDisorderFeatureExtractor | None,
    self_contained: bool,
    with_code: bool,
) -> list[str]:
    """Return the names of the files written. An earlier model stays until they all are."""
    folder = folder.expanduser()
    here = Path(__file__).parent
    code = sorted([*here.glob("[!_]*.py"), *here.with_name("audio").glob("[!_]*.py")])
    ours = [CONFIG, WEIGHTS, CARD, *(file.name for file in code)]
    taken = [name for name in ours if (folder / name).exists()]
    if taken and not (CONFIG in taken and OWN_CONFIG in (folder / CONFIG).read_bytes()):
        raise FileExistsError(
            f"{folder} is not a voice-disorder model's folder, and saving there would overwrite "
            f"its {taken[0]}. Choose another folder."
        )
    texts = _descriptions(model, extractor, self_contained, with_code)
    if with_code:
        texts |= {
            file.name: file.read_text(encoding="utf-8").replace("from ..audio.", "from .")
            for file in code
        }
    weights = model.state_dict() if self_contained else model.own_weights()
    try:
        _write(folder, weights, texts, outdated=set(taken) - {WEIGHTS, *texts})
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise OSError(f"The model could not be saved in {folder}: {cause}.") from error
    return [WEIGHTS, *texts]


def push_model(
    model: Any,
    extractor: VoiceDisorderFeatureExtractor | None,
    repo_id: str,
    *,
    private: bool,
    token: str | None,
) -> str:
    """Publish a fresh save, so that nothing which lay beside the model can travel with it."""
    check_destination(repo_id, "model", private=private, token=token)
    with tempfile.TemporaryDirectory() as folder:
        names = save_model(model, Path(folder), extractor, self_contained=False, with_code=True)
        files = {name: Path(folder, name) for name in names}
        return publish(files, repo_id, "model", replaces=MODEL_FILES, private=private, token=token)


def _descriptions(
    model: Any,
    extractor: VoiceDisorderFeatureExtractor | None,
    self_contained: bool,
    with_code: bool,
) -> dict[str, str]:
    config = json.loads(model.config.to_json_string())
    config |= {"architectures": ["VoiceDisorderModel"], "dtype": str(model.dtype).split(".")[1]}
    for entry in config["backbones"].values():
        entry["stored"] |= self_contained
    preprocessing = (extractor or model.extractor).to_dict()
    texts = {
        CONFIG: _as_json(config, REMOTE_MODEL, with_code),
        PREPROCESSING: _as_json(preprocessing, REMOTE_EXTRACTOR, with_code),
    }
    if model.card:
        texts[CARD] = model.card
    elif with_code and __name__.startswith("voice_disorder."):
        # Found by name, since a copy on the Hub lacks the templates. It has its card already.
        texts[CARD] = importlib.import_module("voice_disorder.hub.cards").model_card(model.config)
    return texts


def _as_json(content: dict[str, Any], remote: dict[str, Any], with_code: bool) -> str:
    """Keys that begin with an underscore say where a copy was loaded from."""
    kept = {key: value for key, value in content.items() if key not in remote and key[0] != "_"}
    return json.dumps(kept | (remote if with_code else {}), indent=2, sort_keys=True) + "\n"


def _write(
    folder: Path, weights: dict[str, Any], texts: dict[str, str], outdated: set[str]
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for left_by_a_kill in folder.glob(f"{SCRATCH_PREFIX}*/"):
        shutil.rmtree(left_by_a_kill)
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=folder) as scratch:
        tensors = {name: tensor.contiguous() for name, tensor in weights.items()}
        save_file(tensors, Path(scratch, WEIGHTS), metadata={"format": "pt"})
        for name, text in texts.items():
            Path(scratch, name).write_text(text, encoding="utf-8", newline="\n")
        shutil.copymode(Path(scratch, CONFIG), Path(scratch, WEIGHTS))  # it is made owner-only
        names = [CONFIG, *sorted(texts.keys() - {CONFIG}), WEIGHTS]
        for name in names:
            with Path(scratch, name).open("r+b") as file:
                os.fsync(file.fileno())  # a network drive reports a full disk only now
        # Nothing loads without its weights, so the old ones go first and the new ones last.
        for name in (WEIGHTS, *outdated):
            (folder / name).unlink(missing_ok=True)
        for name in names:
            Path(scratch, name).replace(folder / name)
