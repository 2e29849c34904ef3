"""`train`: cross-validate a recipe, fit the final model, and report."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from accelerate.utils import broadcast_object_list
from datasets import Dataset

from voice_disorder.corpora import load_corpus
from voice_disorder.corpora.splits import TEST
from voice_disorder.evaluation import learnt_nothing, write_evaluation
from voice_disorder.evaluation.held_out import SIGNATURES_FILE
from voice_disorder.evaluation.metrics.ratings import read_raters
from voice_disorder.evaluation.metrics.screening import screening_figures
from voice_disorder.evaluation.recordings import SIGNATURES
from voice_disorder.evaluation.robustness import real_room, simulated_room
from voice_disorder.hub.cards import model_card
from voice_disorder.model.feature_extraction import VoiceDisorderFeatureExtractor
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.model.saving import mark_run
from voice_disorder.screening.loading import load_model
from voice_disorder.storage import digest, write_table
from voice_disorder.training.data import TrainingData, read_training_data
from voice_disorder.training.description import applied_settings, base_model_caveat, run_facts
from voice_disorder.training.fitting.features import weights_digest
from voice_disorder.training.fitting.fitter import Fitter, inner_folds
from voice_disorder.training.fitting.network_fitter import NetworkFitter
from voice_disorder.training.fitting.start import check_backbones, starting_model
from voice_disorder.training.fitting.students import network_arguments
from voice_disorder.training.fitting.trainer import expert_arguments
from voice_disorder.training.folder import RunFolder
from voice_disorder.training.processes import processes
from voice_disorder.training.recipe import CLIP_KEYS, Recipe, RecipeSource, load_recipe
from voice_disorder.training.screening import corpora_to_leave_out, room_scores, screening_types

logger = logging.getLogger(__name__)


def train(
    corpus: Dataset | str | Path | Mapping[str, Dataset | str | Path],
    recipe: Recipe | RecipeSource = None,
    *,
    output: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Cross-validate a recipe, fit the final model, and return the metrics. A killed run resumes.

    A corpus with its own train and test split is trained on the one and scored on the other.

    Args:
        corpus: What `load_corpus` returns or takes, which is enriched as the recipe says; the
            same as `train` and `test` splits; or splits of which `real` is scored and the others
            are used as they are, with hoarse pairs added for a corpus without patients.
        recipe: A file, a shipped recipe's name or a mapping. By default, `default`.
        output: The run's folder.
        overrides: Single keys of the recipe, which may be dotted.
        overwrite: Whether to replace a run that `output` holds, once this one is finished.
        **settings: Further overrides.

    Example:
        >>> metrics = train("clinic.xlsx", output="runs/clinic", folds=5)
        >>> metrics["overall"]["metrics"]["auc"]
    """
    given = recipe.model_dump(mode="json") if isinstance(recipe, Recipe) else recipe
    recipe = load_recipe(given, {**(overrides or {}), **settings})
    folder = RunFolder(Path(output).expanduser(), recipe, overwrite)

    def loaded(source: Dataset | str | Path) -> Dataset:
        if isinstance(source, Dataset):
            return source
        return load_corpus(source, target=recipe.label_column)

    if isinstance(corpus, Mapping):
        metrics = run_recipe({name: loaded(each) for name, each in corpus.items()}, recipe, folder)
    else:
        metrics = run_recipe(loaded(corpus), recipe, folder)
    if reason := learnt_nothing(metrics):
        logger.warning(reason)
    return metrics


def run_recipe(
    corpus: Dataset | Mapping[str, Dataset], recipe: Recipe, folder: RunFolder
) -> dict[str, Any]:
    state = processes()
    # What the recipe can get wrong fails before any long work.
    if recipe.raters:
        read_raters(recipe.raters)
    room = real_room(recipe.rooms, recipe.noise) if recipe.rooms and recipe.noise else None
    if recipe.mode != "frozen":
        expert_arguments(recipe, recipe.experts[0], folder.work, evaluates=True)
    if recipe.network:
        network_arguments(recipe, folder.work)
    base = load_model(recipe.start_from) if recipe.start_from else None
    if base is None:
        with state.main_process_first():
            check_backbones(recipe)
    hearing = recipe.model_dump(include=CLIP_KEYS)
    extractor = base.extractor if base else VoiceDisorderFeatureExtractor(**hearing)
    extractor.own_types = recipe.own_types
    data = read_training_data(corpus, recipe, extractor)
    start = starting_model(data, recipe, base)
    sessions = data.problem.sessions

    fingerprint = _fingerprint(data, start)
    if metrics := folder.earlier_metrics(fingerprint):
        return metrics
    folds = {} if data.test_speakers else _folds_to_run(sessions, recipe)
    if data.test_speakers and not sessions["is_scored"][sessions["fold"] == TEST].any():
        raise ValueError(f"unscored_sessions={recipe.unscored_sessions} leaves nothing to score.")
    for speakers in list(map(data.speakers_apart_from, folds.values())) or [data.training_speakers]:
        if recipe.calibrate or recipe.mode != "frozen":
            inner_folds(data, recipe, speakers)
    screened = screening_types(data, start.config.scored_types)
    to_leave_out: dict[str, pd.DataFrame] = {}
    if recipe.leave_one_corpus_out and not data.test_speakers:
        to_leave_out, notes = corpora_to_leave_out(data, screened, in_pairs=bool(recipe.network))
        data.notes += notes
    has_final = bool(recipe.final_model or data.test_speakers)
    start.to(state.device)  # type: ignore[arg-type]
    fitter: Fitter
    if recipe.network:
        tested_parts = [*folds.values(), *to_leave_out.values()]
        speaker_sets = [data.speakers_apart_from(tested) for tested in tested_parts]
        if has_final:
            speaker_sets.append(data.training_speakers)
        fitter = NetworkFitter(start, data, recipe, speaker_sets, folder.work / "final" / "network")
    else:
        fitter = Fitter(start, data, recipe, base)
    state.wait_for_everyone()
    if state.is_main_process:
        folder.begin(fingerprint, _all_training_sessions(data), state.num_processes)

    def scores_of(model: VoiceDisorderModel, tested: pd.DataFrame) -> pd.DataFrame:
        tested = tested[tested["is_scored"]]
        scores = fitter.score(model, tested)
        if screened:
            in_rooms = room_scores(model, data, tested, screened, room or simulated_room)
            return scores.join(in_rooms, "session")
        return scores

    def held_out(part: str, title: str, tested: pd.DataFrame) -> pd.DataFrame:
        [scores] = broadcast_object_list([folder.scores(part) if state.is_main_process else None])
        logger.info("%s%s", title, "" if scores is None else ": done before")
        if scores is None:
            model = fitter.fit(data.speakers_apart_from(tested), folder.work / part)
            scores = scores_of(model, tested)
            if state.is_main_process and recipe.keep_fold_models:
                model.save_pretrained(folder.work / part / "model", with_code=False)
            if state.is_main_process:
                folder.write_scores(part, scores)
        return _with_scores(tested, scores)

    count = sessions["fold"].nunique()
    by_fold = [
        held_out(f"folds/{fold}", f"Fold {fold + 1} of {count}", tested)
        for fold, tested in folds.items()
    ]
    left_out = {
        name: held_out(f"left_out/{index}", f"Without the corpus {name}", tested)
        for index, (name, tested) in enumerate(to_leave_out.items())
    }
    final = None
    if has_final:
        logger.info("Training on the training split" if data.test_speakers else "Final model")
        final = fitter.fit(data.training_speakers, folder.work / "final")
        if data.test_speakers:
            tested = sessions[(sessions["fold"] == TEST) & sessions["is_scored"]]
            by_fold = [_with_scores(tested, scores_of(final, tested))]

        detects = final.config.task.positive is not None
        is_unset = detects and not (
            recipe.sensitivity or recipe.specificity or "false_alarm_rate" in final.config.training
        )
        is_tolerant = any(expert.healthy_voices for expert in final.experts.values())
        if is_unset and base and not is_tolerant:
            data.notes.append(
                "The model that training started from carries no healthy voices to keep its "
                "tolerance by, so this one may flag many more speakers of other sources."
            )
        elif is_unset and not base and recipe.false_alarm_rate and recipe.calibrate and left_out:
            data.notes.append(
                "The threshold is 0.5, and may not hold elsewhere: false_alarm_rate needs frozen "
                "experts and three corpora with healthy speakers (for a network, two without "
                "patients)."
            )

    if state.is_main_process:
        scored = pd.concat(by_fold).set_index("session")
        scored = scored.loc[sessions["session"][sessions["session"].isin(scored.index)]]
        scored, screening = scored.reset_index(), None
        if screened:
            severity = data.ratings["severity"].column if "severity" in data.ratings else None
            kind = "real" if room else "simulated"
            screening = screening_figures(scored, left_out, screened, kind, severity, recipe.seed)
        method = "The test split of" if data.test_speakers else "Cross-validation on"
        caveat, is_test = base_model_caveat(base, data) if base else (None, True)
        metrics = write_evaluation(
            scored,
            folder.work,
            task=data.problem.task,
            title=f"{method} {', '.join(scored['corpus'].unique())}",
            facts=run_facts(start.config, data, recipe),
            notes=data.notes,
            caveats=[caveat] if caveat else [],
            held_out=is_test,
            left_out_corpora={name: t[t["corpus"] == name] for name, t in left_out.items()},
            ratings={name: rating.column for name, rating in data.ratings.items()},
            raters=recipe.raters,
            screening=screening,
            losses=folder.losses(),
            training=data.trained_on(data.problem) if data.test_speakers else None,
            seed=recipe.seed,
        )
        # Also of the sessions that were trained on but not scored.
        write_table(folder.work / SIGNATURES_FILE, sessions[["session", SIGNATURES]])
        if final is not None and recipe.final_model:
            final.card = model_card(final.config, metrics, applied_settings(recipe, data))
            final.save_pretrained(folder.work / "model")
            mark_run(folder.work)
        folder.finish()
    return broadcast_object_list([metrics])[0]


def _with_scores(sessions: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    return sessions.drop(columns=scores.columns[1:], errors="ignore").merge(scores, on="session")


def _all_training_sessions(data: TrainingData) -> pd.DataFrame:
    sessions = data.problem.sessions
    if data.detection is None:
        return sessions
    others = data.trained_on(data.detection)
    return pd.concat(
        [sessions, others[~others["speaker"].isin(sessions["speaker"])].assign(fold="none")]
    )


def _folds_to_run(sessions: pd.DataFrame, recipe: Recipe) -> dict[int, pd.DataFrame]:
    folds = {
        int(fold): sessions[sessions["fold"] == fold]
        for fold in sorted(set(sessions["fold"][sessions["is_scored"]]))
    }
    if not folds:
        raise ValueError(f"unscored_sessions={recipe.unscored_sessions} leaves nothing to score.")
    if unknown := set(recipe.only_folds or []) - set(folds):
        raise ValueError(f"only_folds names fold {min(unknown)}, but the folds are {list(folds)}.")
    return {fold: folds[fold] for fold in folds if fold in (recipe.only_folds or folds)}


def _fingerprint(data: TrainingData, start: VoiceDisorderModel) -> str:
    """All but the recipe that shapes a fold's result."""
    clips = data.clips.table[["content", "part", "recording_type", "session", "source_speakers"]]
    columns = ["session", "speaker", "corpus", "label", "fold", "age"]
    columns += [rating.column for rating in data.ratings.values()]
    labels = [problem.sessions.filter(columns).to_json() for problem in data.problems]
    return digest(clips.to_json(), labels, weights_digest(start.state_dict()))
