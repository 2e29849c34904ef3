"""What an expert's head is given for each window, and the cache of it for frozen backbones."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from voice_disorder.model.experts import POOLINGS, Summary
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.storage import cache_folder, digest, replacing
from voice_disorder.training.clips import Clips
from voice_disorder.training.processes import own_share, processes, progress

CACHE_VERSION = 1  # raise it when the same input would give other features
CHUNK_WINDOWS = 64


@dataclass
class WindowFeatures:
    """A row per window, with the clip that it is from and its length in samples."""

    values: torch.Tensor
    clips: np.ndarray
    lengths: np.ndarray


def compute_features(
    model: VoiceDisorderModel,
    name: str,
    clips: Clips,
    indices: Sequence[int],
    summary: Summary | None = None,
) -> Iterator[tuple[int, torch.Tensor, list[int]]]:
    """For each clip: its index, its windows' features and their lengths."""
    for chunk in _chunks(clips, indices):
        with torch.no_grad():
            values = model.features(name, [w for part in chunk.values() for w in part], summary)
        if not values.isfinite().all():
            raise FloatingPointError(
                f"The {name} expert's backbone gave non-finite values: its weights are damaged, "
                "or its learning_rate was too high."
            )
        parts = values.cpu().split([len(windows) for windows in chunk.values()])
        for (index, windows), part in zip(chunk.items(), parts, strict=True):
            yield index, part, [len(window) for window in windows]


def _chunks(clips: Clips, indices: Sequence[int]) -> Iterator[dict[int, list[torch.Tensor]]]:
    chunk: dict[int, list[torch.Tensor]] = {}
    for index in indices:
        chunk[index] = clips.windows(index)
        if sum(map(len, chunk.values())) >= CHUNK_WINDOWS:
            yield chunk
            chunk = {}
    if chunk:
        yield chunk


def cached_features(
    model: VoiceDisorderModel, name: str, clips: Clips, indices: np.ndarray
) -> WindowFeatures:
    """The features of a frozen expert. The processes share the work on those not yet cached."""
    summary = model.experts[name].summary
    width = model.backbones[model.config.experts[name]["backbone"]].width
    sizes = summary.part_sizes(width)
    paths = _cache_paths(model, name, clips, indices)
    # Every lower layer and pooling is kept too, so that another head finds them.
    wide = Summary(range(max(summary.layers) + 1), list(POOLINGS))
    wide_sizes = wide.part_sizes(width)

    def fill(wanted: np.ndarray) -> None:
        missing = [index for index in wanted if _window_lengths(paths[index], sizes) is None]
        computed = compute_features(model, name, clips, missing, wide)
        for index, values, lengths in progress(
            computed, f"Features ({name})", "clip", len(missing)
        ):
            parts = zip(wide_sizes, values.split(list(wide_sizes.values()), dim=1), strict=True)
            tensors = {
                key: part.clone(memory_format=torch.contiguous_format) for key, part in parts
            }
            with replacing(paths[index]) as scratch:
                scratch.write_bytes(save(tensors | {"lengths": torch.tensor(lengths)}))

    fill(own_share(indices))
    processes().wait_for_everyone()
    if processes().num_processes > 1:
        fill(indices)  # on another machine, the others' shares lie in another cache
    lengths = [_window_lengths(paths[index], sizes) or [] for index in indices]
    # A linear head gives the mean of the windows' logits for the mean of their features.
    is_linear = not model.config.experts[name]["hidden_size"]
    lengths = [[sum(part)] for part in lengths] if is_linear else lengths
    counts = [len(part) for part in lengths]
    values = torch.empty(sum(counts), sum(sizes.values()))
    for index, rows in zip(indices, values.split(counts), strict=True):
        with safe_open(paths[index], "pt") as file:
            windows = torch.cat([file.get_tensor(key) for key in sizes], dim=1)
            shares = file.get_tensor("lengths")[:, None] / file.get_tensor("lengths").sum()
        rows.copy_((windows * shares).sum(dim=0) if is_linear else windows)
    return WindowFeatures(values, np.repeat(indices, counts), np.concatenate(lengths))


def weights_digest(weights: dict[str, torch.Tensor]) -> str:
    hashed = hashlib.sha256()
    for tensor in weights.values():
        hashed.update(tensor.cpu().float().contiguous().numpy().data)
    return hashed.hexdigest()


def _cache_paths(
    model: VoiceDisorderModel, name: str, clips: Clips, indices: np.ndarray
) -> dict[int, Path]:
    settings = model.config.experts[name]
    entry = model.config.backbones[settings["backbone"]]
    if entry["stored"] or settings["mode"] == "lora":
        weights = weights_digest(model.backbones[settings["backbone"]].state_dict())
        backbone = digest(weights, entry["config"], settings["mode"] == "lora" and name)
    else:
        backbone = digest(entry["source"], entry["revision"])
    folder = cache_folder("features") / digest(backbone, CACHE_VERSION)
    keys = (
        digest(row.content, row.slot, int(row.part), clips.extractor.window_s(row.recording_type))
        for row in clips.table.loc[indices].itertuples()
    )
    return {
        i: folder / key[:2] / f"{key}.safetensors" for i, key in zip(indices, keys, strict=True)
    }


def _window_lengths(path: Path, parts: dict[str, int]) -> list[int] | None:
    """None unless the file is whole and holds every part."""
    try:
        with safe_open(path, "pt") as file:
            return file.get_tensor("lengths").tolist() if parts.keys() <= set(file.keys()) else None
    except (FileNotFoundError, SafetensorError):
        return None
