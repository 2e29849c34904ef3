"""The model that every fold starts from: its experts and their weights."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from transformers import set_seed

from voice_disorder.model.checkpoints import FROM_SCRATCH, describe_backbone, load_pretrained
from voice_disorder.model.configuration import VoiceDisorderConfig
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.training.data import TrainingData
from voice_disorder.training.description import training_record
from voice_disorder.training.recipe import Recipe

Settings = dict[str, dict[str, Any]]


def new_model(recipe: Recipe, names: Sequence[str], labels: list[str]) -> VoiceDisorderModel:
    """Pre-trained backbones under new heads. Experts share a backbone unless they rewrite it."""
    members: dict[str, list[str]] = {}
    for name in names:
        shared_by = name if recipe.mode == "full" else recipe.for_expert(name).backbone
        members.setdefault(shared_by, []).append(name)
    backbones: Settings = {}
    experts: Settings = {}
    sources = {}
    for group in members.values():
        key = group[0] if len(group) == 1 else "shared"
        wanted = {name: recipe.for_expert(name) for name in group}
        sources[key], _, revision = _name_and_revision(wanted[group[0]].backbone)
        layers = [settings.layers for settings in wanted.values()]
        depth = None if "last" in layers else max(int(n) for part in layers for n in part)
        entry = backbones[key] = describe_backbone(sources[key], revision or None, depth)
        entry["stored"] |= recipe.mode == "full"
        for name, settings in wanted.items():
            last_only = settings.layers == "last" or sources[key] in FROM_SCRATCH
            experts[name] = {
                "backbone": key,
                "mode": recipe.mode,
                "layers": [entry["num_layers"]] if last_only else sorted(set(settings.layers)),
                "pooling": sorted(set(settings.pooling)),
                **settings.model_dump(include={"hidden_size", "lora_rank"}),
            }
    model = _built(recipe, labels, backbones, experts)
    for key, source in sources.items():
        if source not in FROM_SCRATCH:
            load_pretrained(model.backbones[key], source, backbones[key]["revision"])
    return model


def continued_model(
    base: VoiceDisorderModel, recipe: Recipe, names: Sequence[str], labels: list[str]
) -> VoiceDisorderModel:
    """`base`'s experts with their weights, ready for this recipe's mode and labels."""
    backbones: Settings = {}
    experts: Settings = {}
    for name in names:
        if name not in base.config.experts:
            raise ValueError(
                f"The model to start from has no {name} expert. "
                f"Set experts=[{', '.join(base.config.experts)}]."
            )
        settings = experts[name] = dict(base.config.experts[name])
        if settings["mode"] == "lora" and recipe.mode == "full":
            raise ValueError("A LoRA model goes on with mode=lora or mode=frozen, not mode=full.")
        entry = copy.deepcopy(base.config.backbones[settings["backbone"]])
        if recipe.mode == "full":
            settings["backbone"], entry["stored"] = name, True
        if recipe.mode == "lora" and settings["mode"] != "lora":
            settings["lora_rank"] = recipe.for_expert(name).lora_rank
        if recipe.mode != "frozen":
            settings["mode"] = recipe.mode
        backbones[settings["backbone"]] = entry
    model = _built(recipe, labels, backbones, experts)
    for name, settings in experts.items():
        old = base.backbones[base.config.experts[name]["backbone"]].state_dict()
        weights = {key.replace(".base_layer", ""): tensor for key, tensor in old.items()}
        with torch.no_grad():
            for key, tensor in model.backbones[settings["backbone"]].state_dict().items():
                tensor.copy_(weights.get(key.replace(".base_layer", ""), tensor))
        kept = ("feature_", "hidden.", *(["classifier."] if labels == base.config.labels else []))
        head = {k: v for k, v in base.experts[name].state_dict().items() if k.startswith(kept)}
        model.experts[name].load_state_dict(head, strict=False)
    return model


def fresh_copy(model: VoiceDisorderModel, recipe: Recipe) -> VoiceDisorderModel:
    """A copy to train. Frozen backbones never change, so they are not copied."""
    return copy.deepcopy(
        model, {id(model.backbones): model.backbones} if recipe.mode == "frozen" else {}
    )


def relabel(model: VoiceDisorderModel, target: str, labels: list[str]) -> None:
    """Give every expert an empty classifier for other labels, and keep all below it."""
    model.config.target = target
    model.config.id2label = dict(enumerate(labels))
    model.config.label2id = {label: index for index, label in enumerate(labels)}
    for expert in model.experts.values():
        expert.new_classifier(len(labels))


def _built(
    recipe: Recipe, labels: list[str], backbones: Settings, experts: Settings
) -> VoiceDisorderModel:
    config = VoiceDisorderConfig(
        target=recipe.target,
        id2label=dict(enumerate(labels)),
        backbones=backbones,
        experts=experts,
        gate=recipe.gate,
    )
    model = VoiceDisorderModel(config).eval()
    relabel(model, recipe.target, labels)
    return model


def _name_and_revision(backbone: str) -> tuple[str, str, str]:
    folder = Path(backbone).expanduser()
    return (str(folder), "", "") if folder.is_dir() else backbone.partition("@")


MIN_SPEAKERS_TO_LEARN = 2


def starting_model(
    data: TrainingData, recipe: Recipe, base: VoiceDisorderModel | None
) -> VoiceDisorderModel:
    names = _teachable_experts(data, recipe)
    if "all" not in names:
        _drop_unheard_sessions(data, names)
    if data.detection and not _can_teach(data.detection.sessions):
        raise ValueError("detection_first needs healthy speakers as well as patients.")
    set_seed(recipe.seed)
    labels = data.problems[0].labels
    model = (
        continued_model(base, recipe, names, labels) if base else new_model(recipe, names, labels)
    )
    is_linear = not all(settings["hidden_size"] for settings in model.config.experts.values())
    if recipe.detection_first and recipe.mode == "frozen" and is_linear:
        raise ValueError(
            "detection_first on a frozen backbone needs experts with a hidden_size: "
            "nothing of a linear head would carry over."
        )
    model.config.training = training_record(data, recipe, base.config if base else None)
    return model


def _teachable_experts(data: TrainingData, recipe: Recipe) -> list[str]:
    sessions = data.problem.sessions
    names: list[str] = []
    for name in recipe.experts:
        heard = sessions if name == "all" else sessions[sessions[f"has_{name}"]]
        if _can_teach(heard):
            names.append(name)
        elif len(heard):
            data.notes.append(f"There is no {name} expert: too few classes have {name} recordings.")
    if not names:
        raise ValueError(
            f"There is nothing for the {' or '.join(recipe.experts)} expert to learn from: "
            "it needs recordings of two speakers in each of two classes."
        )
    return names


def _drop_unheard_sessions(data: TrainingData, names: list[str]) -> None:
    """Only after the folds are made, so that one expert is tested on the same folds as two."""
    sessions = data.problem.sessions
    heard = sessions[[f"has_{name}" for name in names]].any(axis=1)
    if not heard.all():
        counts = sessions["label"][~heard].value_counts()
        by_class = ", ".join(f"{count:,} {label}" for label, count in counts.items())
        data.notes.append(f"Left out the sessions without a {' or '.join(names)}: {by_class}.")
    data.problem.sessions = sessions[heard]


def _can_teach(sessions: pd.DataFrame) -> bool:
    return (sessions.groupby("label")["speaker"].nunique() >= MIN_SPEAKERS_TO_LEARN).sum() > 1
