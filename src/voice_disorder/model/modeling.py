"""The mixture of experts, as a `PreTrainedModel`."""

import importlib
import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import torch
from safetensors import SafetensorError, safe_open
from torch import nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput, cached_file

from ..audio.sessions import RECORDING_TYPES
from .checkpoints import build_backbone, load_pretrained
from .configuration import VoiceDisorderConfig
from .experts import Expert, Summary
from .feature_extraction import VoiceDisorderFeatureExtractor
from .gates import GATES, weigh
from .products import fast_products
from .saving import push_model, save_model

CPU_BATCH_SAMPLES, GPU_BATCH_SAMPLES = 16_000 * 16, 16_000 * 240
MAX_PADDING = 0.1
# peft keeps the active adapter in the shared layers, so threads must take turns.
ADAPTER_LOCK = threading.RLock()


@dataclass
class VoiceDisorderOutput(ModelOutput):
    """`logits` is [session, label]; `expert_logits` is [session, recording type, label]."""

    logits: torch.Tensor | None = None
    expert_logits: torch.Tensor | None = None


class VoiceDisorderModel(PreTrainedModel):
    """An expert per recording type, and a gate between them."""

    config_class = VoiceDisorderConfig
    main_input_name = "windows"
    input_modalities = ("audio",)
    _supports_sdpa = True
    # `from_pretrained` below checks these itself: a backbone that is not stored is fetched.
    _keys_to_ignore_on_load_missing: ClassVar = [r"^backbones\."]

    def __init__(self, config: VoiceDisorderConfig) -> None:
        super().__init__(config)
        self.backbones: Any = nn.ModuleDict(
            {name: build_backbone(entry) for name, entry in config.backbones.items()}
        )
        self.experts: Any = nn.ModuleDict()
        for name, settings in config.experts.items():
            backbone: Any = self.backbones[settings["backbone"]]
            self.experts[name] = Expert(settings, backbone.width, config.num_labels)
            if settings["mode"] == "lora":
                _add_adapter(backbone, name, settings["lora_rank"])
        # They stay with the weights, which were trained on this extractor's windows.
        self.card: str | None = None
        self.extractor = VoiceDisorderFeatureExtractor()
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        """Every module initialises itself when it is built."""

    def forward(
        self,
        windows: Sequence[torch.Tensor],
        recording_types: Sequence[str],
        sessions: Sequence[int] | None = None,
    ) -> VoiceDisorderOutput:
        """Score unpadded windows from the feature extractor, numbered by session from 0."""
        sessions = [0] * len(windows) if sessions is None else sessions
        shape = (max(sessions) + 1, len(RECORDING_TYPES))
        totals, lengths = torch.zeros(*shape, self.config.num_labels), torch.zeros(*shape, 1)
        for column, recording_type in enumerate(RECORDING_TYPES):
            chosen = [index for index, kind in enumerate(recording_types) if kind == recording_type]
            name = self.config.expert_for(recording_type)
            if not chosen or name is None:
                continue
            expert = self.experts[name]
            features = self.features(name, [windows[index] for index in chosen])
            for index, row in zip(chosen, features, strict=True):
                logits = expert.calibrate(expert(row)).cpu()
                if not logits.isfinite().all():
                    raise FloatingPointError(
                        f"The {name} expert gave a non-finite score: the model's weights are "
                        "damaged, or its precision is too low."
                    )
                totals[sessions[index], column] += logits * len(windows[index])
                lengths[sessions[index], column] += len(windows[index])
        expert_logits = totals / lengths
        return VoiceDisorderOutput(logits=self.gate(expert_logits), expert_logits=expert_logits)

    def gate(self, expert_logits: torch.Tensor) -> torch.Tensor:
        return GATES[self.config.gate](self.weighted(expert_logits))

    def weighted(self, expert_logits: torch.Tensor) -> torch.Tensor:
        weights = [self.config.gate_weights.get(kind, 1.0) for kind in RECORDING_TYPES]
        return weigh(expert_logits, torch.tensor(weights))

    def features(
        self, expert_name: str, windows: Sequence[torch.Tensor], summary: Summary | None = None
    ) -> torch.Tensor:
        """What an expert's head is given: a row per window, whatever else is in the batch."""
        expert = self.experts[expert_name]
        summary, device = summary or expert.summary, expert.feature_mean.device
        rows: dict[int, torch.Tensor] = {}
        with self._backbone_of(expert_name) as backbone, fast_products(device):
            for batch in _batches(
                windows, CPU_BATCH_SAMPLES if device.type == "cpu" else GPU_BATCH_SAMPLES
            ):
                features = summary(backbone, [windows[index].to(device) for index in batch])
                rows.update(zip(batch, features, strict=True))
        return torch.stack([rows[index] for index in range(len(windows))])

    @contextmanager
    def _backbone_of(self, expert_name: str) -> Iterator[Any]:
        backbone = self.backbones[self.config.experts[expert_name]["backbone"]]
        if not hasattr(backbone.network, "peft_config"):
            yield backbone
            return
        with ADAPTER_LOCK:
            own = [expert_name] if expert_name in backbone.network.peft_config else []
            for module in backbone.modules():
                if hasattr(module, "lora_A"):
                    module.set_adapter(own)
            yield backbone

    @classmethod
    def from_pretrained(cls, source: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        """Load the model's own weights, then those of backbones that it names but does not hold."""
        wants_report = kwargs.pop("output_loading_info", False)
        fixed = {"output_loading_info": True, "use_safetensors": True, "use_kernels": False}
        try:
            model, report = super().from_pretrained(source, *args, **kwargs | fixed)
        except SafetensorError as error:
            raise ValueError(f"The model {source} is damaged: {error}.") from error
        if not model.experts:
            raise ValueError(f"The model {source} is damaged: its config.json names no expert.")
        hub = {
            key: kwargs[key] for key in ("cache_dir", "local_files_only", "token") if key in kwargs
        }
        here = hub | {key: kwargs[key] for key in ("revision", "subfolder") if key in kwargs}
        with safe_open(cached_file(source, "model.safetensors", **here), "pt") as file:
            missing = set(model.own_weights()) - set(file.keys())
        if missing:
            raise ValueError(f"The model {source} is damaged: it lacks {min(missing)}.")
        for name, entry in model.config.backbones.items():
            if not entry["stored"]:
                load_pretrained(model.backbones[name], entry["source"], entry["revision"], **hub)
        model.extractor = VoiceDisorderFeatureExtractor.from_pretrained(source, **here)
        card = cached_file(source, "README.md", _raise_exceptions_for_missing_entries=False, **here)
        model.card = Path(card).read_text(encoding="utf-8") if card else None
        return (model, report) if wants_report else model

    def own_weights(self) -> dict[str, torch.Tensor]:
        """All weights but those of backbones that are fetched by name."""
        fetched = tuple(
            f"backbones.{name}."
            for name, entry in self.config.backbones.items()
            if not entry["stored"]
        )
        return {
            name: tensor
            for name, tensor in self.state_dict().items()
            if "lora_" in name or not name.startswith(fetched)
        }

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        *,
        self_contained: bool = False,
        with_code: bool = True,
        feature_extractor: VoiceDisorderFeatureExtractor | None = None,
    ) -> None:
        """Save all that `pipeline` needs. `self_contained` adds the backbones, for use offline."""
        save_model(self, Path(save_directory), feature_extractor, self_contained, with_code)

    def push_to_hub(self, repo_id: str, *, private: bool = True, token: str | None = None) -> str:
        return push_model(self, None, repo_id, private=private, token=token)


def _add_adapter(backbone: Any, name: str, rank: int) -> None:
    # Imported by name, or every model on the Hub would require peft.
    peft = importlib.import_module("peft")
    config = peft.LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules=list(backbone.lora_targets)
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Already found a `peft_config`")
        peft.inject_adapter_in_model(config, backbone.network, adapter_name=name)


def _batches(windows: Sequence[torch.Tensor], max_samples: int) -> Iterator[list[int]]:
    """Indices of windows of like length that fit `max_samples` when padded; one at least."""
    batch: list[int] = []
    for index in sorted(range(len(windows)), key=lambda index: len(windows[index])):
        padded = (len(batch) + 1) * len(windows[index])
        padding = padded - sum(len(windows[other]) for other in [*batch, index])
        if batch and (padded > max_samples or padding > MAX_PADDING * max_samples):
            yield batch
            batch = []
        batch.append(index)
    yield batch
