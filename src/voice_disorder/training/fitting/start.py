"""The model that every fold starts from: its experts and their weights."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from transformers import set_seed

from voice_disorder.audio.sessions import RECORDING_TYPES, is_held_vowel
from voice_disorder.locations import hub_name
from voice_disorder.model.answer import SHARED_EXPERT
from voice_disorder.model.checkpoints import (
    FROM_SCRATCH,
    build_backbone,
    describe_backbone,
    load_pretrained,
)
from voice_disorder.model.configuration import VoiceDisorderConfig
from voice_disorder.model.gates import RatingScale
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.model.periodicity import Periodicity
from voice_disorder.model.task import Task
from voice_disorder.training.data import MIN_RATED_SPEAKERS, TrainingData, heard_by
from voice_disorder.training.description import training_record
from voice_disorder.training.fitting.ratings import rated_speakers
from voice_disorder.training.recipe import Recipe

logger = logging.getLogger(__name__)

MIN_SPEAKERS_TO_LEARN = 2
# A numeric target may be predicted this share of its training range beyond that range.
RANGE_MARGIN = 0.25

Settings = dict[str, dict[str, Any]]
Ratings = dict[str, RatingScale]


def new_model(
    recipe: Recipe, names: Sequence[str], task: Task, ratings: Ratings
) -> VoiceDisorderModel:
    """Pre-trained backbones under new heads. Experts share a backbone unless they rewrite it."""
    members: dict[str, list[str]] = {}
    for name in names:
        shared_by = name if recipe.mode == "full" else recipe.for_expert(name).backbone
        members.setdefault(shared_by, []).append(name)
    backbones: Settings = {}
    experts: Settings = {}
    sources = {}
    for group in members.values():
        key = group[0] if len(group) == 1 or "shared" in backbones else "shared"
        wanted = {name: recipe.for_expert(name) for name in group}
        sources[key], revision = _name_and_revision(wanted[group[0]].backbone)
        layers = [settings.layers for settings in wanted.values()]
        depth = None if "last" in layers else max(int(n) for part in layers for n in part)
        entry = backbones[key] = describe_backbone(sources[key], revision, depth)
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
            if settings.periodicity:
                experts[name]["periodicity"] = asdict(Periodicity())
    model = _built(recipe, task, ratings, backbones, experts)
    for key, source in sources.items():
        if source not in FROM_SCRATCH:
            load_pretrained(model.backbones[key], source, backbones[key]["revision"])
    return model


def check_backbones(recipe: Recipe) -> None:
    """Fetch and read each backbone, so that one that is missing is named before any long work."""
    depths: dict[str, int] = {}
    for settings in map(recipe.for_expert, recipe.experts):
        depth = 0 if settings.layers == "last" else max(settings.layers)
        depths[settings.backbone] = max(depth, depths.get(settings.backbone, 0))
    for backbone, depth in depths.items():
        source, revision = _name_and_revision(backbone)
        if source not in FROM_SCRATCH:
            entry = describe_backbone(source, revision, depth)
            load_pretrained(build_backbone(entry), source, entry["revision"])


def continued_model(
    base: VoiceDisorderModel, recipe: Recipe, names: Sequence[str], task: Task, ratings: Ratings
) -> VoiceDisorderModel:
    """`base`'s experts with their weights, ready for this recipe's mode and labels."""
    is_frozen, same_task = recipe.mode == "frozen", task == base.config.task
    if base.config.labels and task.labels:
        inherited = copy.deepcopy(base.config.ratings)
        for scale in inherited.values():
            unrated = [n for n in names if n not in base.config.experts]
            if unrated := sorted({*unrated, *scale.get("unrated_types", [])}):
                scale["unrated_types"] = unrated
        ratings = inherited | ratings
    parents = {name: _parent_expert(base.config, name) for name in names}
    backbones: Settings = {}
    experts: Settings = {}
    for name in names:
        settings = experts[name] = dict(base.config.experts[parents[name]])
        settings.pop("max_log_odds", None)
        if parents[name] != name:
            for key in ("checks_conditions", "max_distance", "healthy_rank"):
                settings.pop(key, None)
        if settings["mode"] == "lora" and recipe.mode == "full":
            raise ValueError("A LoRA model goes on with mode=lora or mode=frozen, not mode=full.")
        entry = copy.deepcopy(base.config.backbones[settings["backbone"]])
        if recipe.mode == "full":
            settings["backbone"], entry["stored"] = name, True
        if recipe.mode == "lora" and settings["mode"] != "lora":
            settings["lora_rank"] = recipe.for_expert(name).lora_rank
        if not is_frozen:
            settings["mode"] = recipe.mode
        backbones[settings["backbone"]] = entry
    model = _built(recipe, task, ratings, backbones, experts)
    for name, settings in experts.items():
        old = base.backbones[base.config.experts[parents[name]]["backbone"]].state_dict()
        weights = {key.replace(".base_layer", ""): tensor for key, tensor in old.items()}
        with torch.no_grad():
            for key, tensor in model.backbones[settings["backbone"]].state_dict().items():
                tensor.copy_(weights.get(key.replace(".base_layer", ""), tensor))
        if parents[name] != name:
            continue  # a new type starts from the backbone alone
        kept: tuple[str, ...] = ("feature_", "hidden.", "conditions.", "healthy_voices.")
        kept += ("classifier.",) if same_task else ()
        head = {k: v for k, v in base.experts[name].state_dict().items() if k.startswith(kept)}
        model.experts[name].load_state_dict(head, strict=False)
        for row, rating in enumerate(ratings):
            if rating in base.config.ratings and (task.labels or same_task):
                theirs = list(base.config.ratings).index(rating)
                for key, tensor in model.experts[name].rater.state_dict().items():
                    tensor[row] = base.experts[name].rater.state_dict()[key][theirs]
    return model


def _parent_expert(base: VoiceDisorderConfig, name: str) -> str:
    """The expert itself or, for a type that is new to the model, the one most like it."""
    kindred = "vowel" if is_held_vowel(name) else "sentence"
    for parent in (
        (name,) if name in (*RECORDING_TYPES, SHARED_EXPERT) else (name, kindred, *base.experts)
    ):
        if parent in base.experts:
            return parent
    raise ValueError(
        f"The model to start from has no {name} expert. Set experts=[{', '.join(base.experts)}]."
    )


def fresh_copy(model: VoiceDisorderModel, recipe: Recipe) -> VoiceDisorderModel:
    """A copy to train. Frozen backbones never change, so they are not copied."""
    return copy.deepcopy(
        model, {id(model.backbones): model.backbones} if recipe.mode == "frozen" else {}
    )


def without_ratings(model: VoiceDisorderModel) -> None:
    model.config.ratings = {}
    for expert in model.experts.values():
        expert.rater = None


def relabel(model: VoiceDisorderModel, task: Task) -> None:
    """Give every expert an empty classifier for another task, and keep all below it."""
    model.config.target = task.target
    model.config.id2label = dict(enumerate(task.labels))
    model.config.label2id = {label: index for index, label in enumerate(task.labels)}
    for expert in model.experts.values():
        expert.new_classifier(len(task.labels))


def number_scale(values: pd.Series) -> RatingScale:
    """The range within which a model of these values answers. It goes below 0 only if they do."""
    low, high = float(values.min()), float(values.max())
    margin = RANGE_MARGIN * (high - low)
    return {"minimum": low - margin if low < 0 else max(low - margin, 0), "maximum": high + margin}


def _rating_scales(data: TrainingData) -> Ratings:
    task = data.problem.task
    if not task.labels:  # each fit sets the range from its own speakers
        return {task.target: {"column": task.target, "minimum": 0, "maximum": 1}}
    scales: Ratings = {}
    for name, rating in data.ratings.items():
        scale = RatingScale(column=rating.column, minimum=rating.minimum, maximum=rating.maximum)
        if name == "severity" and rating.presumed is not None:
            scale["normal"] = rating.presumed
        scales[name] = scale
    return scales


def _built(
    recipe: Recipe, task: Task, ratings: Ratings, backbones: Settings, experts: Settings
) -> VoiceDisorderModel:
    config = VoiceDisorderConfig(
        target=task.target,
        id2label=dict(enumerate(task.labels)),
        ratings=ratings,
        backbones=backbones,
        experts=experts,
        gate=recipe.gate,
    )
    model = VoiceDisorderModel(config).eval()
    for expert in model.experts.values():  # each starts from no opinion
        for head, bias in ((expert.classifier, 0), (expert.rater, 0.5)):
            if head is not None:
                torch.nn.init.zeros_(head.weight)
                torch.nn.init.constant_(head.bias, bias)
    return model


def _name_and_revision(backbone: str) -> tuple[str, str | None]:
    if backbone in FROM_SCRATCH:
        return backbone, None
    # An absolute path is never taken for a name on the Hub.
    return hub_name(backbone) or (str(Path(backbone).expanduser().absolute()), None)


def starting_model(
    data: TrainingData, recipe: Recipe, base: VoiceDisorderModel | None
) -> VoiceDisorderModel:
    said = len(data.notes)
    names = _teachable_experts(data, recipe)
    _drop_sessions_without_expert(data, names)
    if data.detection and not can_teach(data.trained_on(data.detection), data.detection.task):
        raise ValueError("detection_first needs healthy speakers as well as patients.")
    for name, rating in list(data.ratings.items()):
        if rated_speakers(data.trained_on(data.problem), rating.column, names) < MIN_RATED_SPEAKERS:
            del data.ratings[name]
            data.notes.append(
                f"{rating.column} is not learnt: that takes {MIN_RATED_SPEAKERS} rated speakers "
                "for each expert."
            )
    set_seed(recipe.seed)
    task, ratings = data.problems[0].task, _rating_scales(data)
    if base:
        model = continued_model(base, recipe, names, task, ratings)
        data.inherited = [name for name in names if name in base.config.experts]
    else:
        model = new_model(recipe, names, task, ratings)
    if base and (
        lost := [name for name in base.config.ratings if name not in model.config.ratings]
    ):
        data.notes.append(
            f"A model of a number gives no other rating, so this one lacks: {', '.join(lost)}."
        )
    for note in data.notes[said:]:
        logger.info(note)
    model.extractor = data.clips.extractor
    model.extractor.own_types = [name for name in recipe.own_types if name in names]
    backbones = [entry["config"]["model_type"] for entry in model.config.backbones.values()]
    if recipe.network and backbones != ["whisper"]:
        raise ValueError("A network needs one Whisper backbone for all experts.")
    is_linear = not all(settings["hidden_size"] for settings in model.config.experts.values())
    if recipe.detection_first and recipe.mode == "frozen" and is_linear:
        raise ValueError(
            "detection_first on a frozen backbone needs experts with a hidden_size: "
            "nothing of a linear head would carry over."
        )
    model.config.training = training_record(data, recipe, base.config if base else None)
    return model


def _teachable_experts(data: TrainingData, recipe: Recipe) -> list[str]:
    sessions = data.trained_on(data.problem)
    names: list[str] = []
    for name in recipe.experts:
        heard = sessions[heard_by(name, sessions)]
        if can_teach(heard, data.problem.task):
            names.append(name)
        elif len(heard):
            data.notes.append(f"There is no {name} expert: too few classes have {name} recordings.")
    if not names:
        raise ValueError(
            f"There is nothing for the {' or '.join(recipe.experts)} expert to learn from: "
            "it needs recordings of two speakers in each of two classes."
        )
    return names


def _drop_sessions_without_expert(data: TrainingData, names: list[str]) -> None:
    """Only after the folds are made, so that one expert is tested on the same folds as two."""
    sessions = data.problem.sessions
    heard = pd.concat([heard_by(name, sessions) for name in names], axis=1).any(axis=1)
    if not heard.all():
        counts = sessions["label"][~heard].value_counts()
        by_class = ", ".join(f"{count:,} {label}" for label, count in counts.items())
        by_class = by_class if data.problem.task.labels else f"{counts.sum():,}"
        data.notes.append(f"Left out the sessions without a {' or '.join(names)}: {by_class}.")
    data.problem.sessions = sessions[heard]


def can_teach(sessions: pd.DataFrame, task: Task, every_class: bool = False) -> bool:
    """Whether two classes, or else every one that is there, have enough speakers to learn from."""
    if not task.labels:
        return sessions["label"].nunique() > MIN_SPEAKERS_TO_LEARN
    enough = sessions.groupby("label")["speaker"].nunique() >= MIN_SPEAKERS_TO_LEARN
    return enough.sum() > 1 and (enough.all() or not every_class)
