"""What a model and its report say about how it was trained. No path or speaker id belongs here."""

from pathlib import Path
from typing import Any

from voice_disorder.evaluation.held_out import (
    corpora_trained_on,
    sample_signatures,
    shares_speakers,
)
from voice_disorder.locations import hub_name
from voice_disorder.model.configuration import VoiceDisorderConfig
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.model.task import PATHOLOGICAL, STATUS, Classification
from voice_disorder.training.data import TrainingData
from voice_disorder.training.recipe import CLIP_KEYS, Recipe

MODES = {"frozen": "frozen", "lora": "with LoRA", "full": "trained in full"}


def training_record(
    data: TrainingData, recipe: Recipe, base: VoiceDisorderConfig | None
) -> dict[str, Any]:
    """`config.training`. A model inherits the corpora and licences of the one it starts from."""
    inherited = base.training if base else {}
    sessions = data.trained_on(data.problem)
    classes = len(data.problem.task.labels)
    corpora = {name for problem in data.problems for name in data.trained_on(problem)["corpus"]}
    start = recipe.start_from or ""
    is_named = hub_name(start) or (start == "default" and not Path(start).exists())
    record = {
        "corpora": sorted({*corpora, *inherited.get("corpora", [])}),
        "speakers": sessions["speaker"].nunique(),
        "sessions": len(sessions),
        "licences": sorted({*data.licences, *inherited.get("licences", [])}),
        "prevalence": 1 / classes if recipe.calibrate and classes else None,
        "error_rate": recipe.error_rate if recipe.calibrate else None,
        "base_model": start if is_named else None,
        "signatures": inherited.get("signatures", {}) | sample_signatures(sessions),
    } | ({"base_corpora": inherited.get("corpora", [])} if base else {})
    if isinstance(data.problem.task, Classification):
        record["patients_only"] = bool(sessions[STATUS].isin([PATHOLOGICAL]).all())
    if data.test_speakers:
        record["test_speakers"] = data.problem.sessions["speaker"].nunique() - record["speakers"]
    return record | ({"class_groups": recipe.class_groups} if recipe.class_groups else {})


def applied_settings(recipe: Recipe, data: TrainingData) -> dict[str, Any]:
    """The recipe, without what the caller's own splits or a starting model took the place of."""
    settings = recipe.model_dump(mode="json")
    if data.has_given_splits:
        del settings["augmentation"], settings["synthesis"]
    if data.test_speakers:
        del settings["folds"], settings["only_folds"], settings["leave_one_corpus_out"]
    if recipe.start_from:
        settings = {key: value for key, value in settings.items() if key not in CLIP_KEYS}
    for section in ("expert", "sentence", "vowel") if recipe.start_from else ():
        for key in ("backbone", "layers", "pooling", "periodicity", "hidden_size"):
            settings[section].pop(key, None)
    return settings


def base_model_caveat(base: VoiceDisorderModel, data: TrainingData) -> tuple[str, bool]:
    """What the report must say of the model that training started from, and if it is a test."""
    training, sessions = base.config.training, data.problem.sessions
    if corpora_trained_on(sessions, training) or shares_speakers(sessions, str(base.name_or_path)):
        return (
            "These figures are not a test: training started from a model that was trained on some "
            "of these speakers, or on their corpus."
        ), False
    corpora = ", ".join(training.get("corpora", [])) or "unknown corpora"
    return (
        f"Training started from a model trained on {corpora}. "
        "The figures hold only if none of those speakers is in this corpus."
    ), True


def run_facts(config: VoiceDisorderConfig, data: TrainingData, recipe: Recipe) -> dict[str, str]:
    folds = data.problem.sessions["fold"].nunique()
    chosen = "" if recipe.only_folds is None else f"; only {recipe.only_folds} run"
    clips = data.clips_of(data.training_speakers)
    origins = clips["origin"][clips["split"].isin(data.problem.splits)]
    testing = {"Folds": f"{folds}, by speaker, seed {recipe.seed}{chosen}"}
    if tested := config.training.get("test_speakers"):
        trained = config.training["speakers"]
        testing = {"Split": f"the study's own: {trained:,} training and {tested:,} test speakers"}
    facts = testing | {
        "Training recordings": ", ".join(
            f"{n:,} {kind}" for kind, n in origins.value_counts().items()
        ),
    }
    for name, settings in config.experts.items():
        entry = config.backbones[settings["backbone"]]
        facts[f"Expert ({name})"] = (
            f"{entry['source'] or entry['config']['model_type']}, {MODES[recipe.mode]}; "
            f"{' and '.join(settings['pooling'])} of hidden states {settings['layers']}"
            + (", and periodicity" if "periodicity" in settings else "")
        )
    if network := recipe.network:
        facts["Network"] = f"{network.members} members of width {network.width}, on those states"
    calibration = "calibrated on inner held-out speakers" if recipe.calibrate else "not calibrated"
    return facts | {"Gate": f"{recipe.gate}, {calibration}"}
