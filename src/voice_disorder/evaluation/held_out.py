"""Choosing, for every session, a model that never heard its speaker."""

from dataclasses import dataclass, field

import pandas as pd

from voice_disorder.corpora.text import counted
from voice_disorder.evaluation.training_speakers import (
    Folds,
    Run,
    find_run,
    known_speakers,
    namesakes,
)
from voice_disorder.evaluation.wording import listed
from voice_disorder.model.configuration import VoiceDisorderConfig


@dataclass
class Plan:
    """`models` and `folds` have an entry per session; a fold is missing for a new speaker."""

    models: pd.Series
    folds: pd.Series
    notes: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)


def plan_scoring(sessions: pd.DataFrame, source: str, config: VoiceDisorderConfig) -> Plan:
    plan = Plan(
        models=pd.Series(source, sessions.index, dtype=object),
        folds=pd.Series(None, sessions.index, dtype=object),
    )
    unchecked = set(config.training.get("corpora", []))
    if run := find_run(source):
        _hold_out(plan, sessions, run)
        unchecked -= {speaker.partition(":")[0] for speaker in run.sessions["speaker"]}
    if "base_corpora" in config.training:
        unchecked |= set(config.training["base_corpora"])
        plan.notes.append("The model started from another, whose speakers were not checked.")
    trained_on = {name.casefold() for name in unchecked}
    if names := [name for name in sessions["corpus"].unique() if name.casefold() in trained_on]:
        plan.caveats.append(
            f"This may not be a test: the model was trained on {listed(names)}, and there is no "
            "list of its speakers to check against. If it has heard any of these speakers, the "
            "figures are too good. Evaluate on other speakers, or give the folder of the "
            "training run as the model."
        )
    return plan


def _hold_out(plan: Plan, sessions: pd.DataFrame, run: Run) -> None:
    known = known_speakers(sessions, run)
    suspected = {s: folds for s, folds in namesakes(sessions, run).items() if s not in known}
    known_folds, suspected_folds = _with_fold_model(known, run), _with_fold_model(suspected, run)
    if stranded := sorted(known.keys() - known_folds.keys()):
        raise ValueError(
            f"This would not be a test: the model was trained on {len(stranded):,} of these "
            f"speakers, such as {stranded[0]}, and {run.folder / 'folds'} holds no model that "
            "never heard them. Evaluate on other speakers, or train with cross-validation."
        )
    plan.folds = sessions["speaker"].map(known_folds | suspected_folds).astype(object)
    for fold in plan.folds.dropna().unique():
        plan.models[plan.folds == fold] = str(run.fold_model(fold))

    speakers = sessions["speaker"].nunique()
    if known:
        plan.notes.append(
            f"The run was trained on {len(known):,} of the {counted(speakers, 'speaker')}. Each of "
            "those is scored with the fold model that never heard them, not with the final model."
        )
    if suspected_folds:
        plan.notes.append(
            f"{len(suspected_folds):,} of the {counted(speakers, 'speaker')} may be training "
            "speakers: their ids differ only in the corpus's name. Each is scored with the fold "
            "model that never heard that id, not with the final model."
        )
    if doubtful := len(suspected) - len(suspected_folds):
        plan.caveats.append(
            f"This may not be a test: {doubtful:,} of the {counted(speakers, 'speaker')} may be "
            "training speakers, as their ids differ only in the corpus's name, and the run has no "
            "fold model to score them with. If they are the same people, the figures are too good."
        )
    if not known and not suspected:
        plan.notes.append("No speaker id or recording here is among those of the training run.")


def _with_fold_model(speakers: Folds, run: Run) -> dict[str, str]:
    """A speaker who turns up in two folds was heard by every fold's model."""
    folds = {fold for folds in speakers.values() for fold in folds}
    saved = {fold for fold in folds if (run.fold_model(fold) / "model.safetensors").is_file()}
    return {
        speaker: min(folds)
        for speaker, folds in speakers.items()
        if len(folds) == 1 and folds <= saved
    }
