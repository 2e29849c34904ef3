"""What a model and its report say about how it was trained. No path or speaker id belongs here."""

from pathlib import Path
from typing import Any

from voice_disorder.model.configuration import VoiceDisorderConfig
from voice_disorder.training.data import TrainingData
from voice_disorder.training.recipe import Recipe

MODES = {"frozen": "frozen", "lora": "with LoRA", "full": "trained in full"}


def training_record(
    data: TrainingData, recipe: Recipe, base: VoiceDisorderConfig | None
) -> dict[str, Any]:
    """`config.training`. A model inherits the corpora and licences of the one it starts from."""
    inherited = base.training if base else {}
    sessions = data.problem.sessions
    corpora = {name for problem in data.problems for name in problem.sessions["corpus"]}
    is_folder = recipe.start_from is not None and Path(recipe.start_from).expanduser().exists()
    return {
        "corpora": sorted({*corpora, *inherited.get("corpora", [])}),
        "speakers": sessions["speaker"].nunique(),
        "sessions": len(sessions),
        "licences": sorted({*data.licences, *inherited.get("licences", [])}),
        "prevalence": 0.5 if recipe.is_detection else None,
        "error_rate": recipe.error_rate if recipe.calibrate else None,
        "base_model": None if is_folder else recipe.start_from,
    } | ({"base_corpora": inherited.get("corpora", [])} if base else {})


def applied_settings(recipe: Recipe, data: TrainingData) -> dict[str, Any]:
    """The recipe, without what the caller's own splits or a starting model took the place of."""
    settings = recipe.model_dump(mode="json")
    if data.has_given_splits:
        del settings["augmentation"], settings["synthesis"]
    if recipe.start_from:
        del settings["sentence_window_s"], settings["vowel_window_s"]
    for section in ("expert", "sentence", "vowel") if recipe.start_from else ():
        for key in ("backbone", "layers", "pooling", "hidden_size"):
            settings[section].pop(key, None)
    return settings


def base_model_note(base: VoiceDisorderConfig, data: TrainingData) -> str:
    known = base.training.get("corpora", [])
    if shared := sorted(set(known) & set(data.problem.sessions["corpus"])):
        return (
            f"These figures are not a test: training started from a model that had already learnt "
            f"from {', '.join(shared)}, so it may know the speakers of every fold."
        )
    return (
        f"Training started from a model trained on {', '.join(known) or 'unknown corpora'}. "
        "The figures hold only if none of those speakers is in this corpus."
    )


def run_facts(config: VoiceDisorderConfig, data: TrainingData, recipe: Recipe) -> dict[str, str]:
    folds = data.problem.sessions["fold"].nunique()
    chosen = "" if recipe.only_folds is None else f"; only {recipe.only_folds} run"
    origins = data.clips.table["origin"][data.clips.table["split"].isin(data.problem.splits)]
    facts = {
        "Folds": f"{folds}, by speaker, seed {recipe.seed}{chosen}",
        "Training recordings": ", ".join(
            f"{n:,} {kind}" for kind, n in origins.value_counts().items()
        ),
    }
    for name, settings in config.experts.items():
        entry = config.backbones[settings["backbone"]]
        facts[f"Expert ({name})"] = (
            f"{entry['source'] or entry['config']['model_type']}, {MODES[recipe.mode]}; "
            f"{' and '.join(settings['pooling'])} of hidden states {settings['layers']}"
        )
    calibration = "calibrated on inner held-out speakers" if recipe.calibrate else "not calibrated"
    return facts | {"Gate": f"{recipe.gate}, {calibration}"}
