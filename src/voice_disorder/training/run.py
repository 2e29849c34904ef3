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
from voice_disorder.evaluation import write_evaluation
from voice_disorder.hub.cards import model_card
from voice_disorder.model.feature_extraction import VoiceDisorderFeatureExtractor
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.model.task import Task
from voice_disorder.screening.loading import load_pipeline, register
from voice_disorder.storage import digest
from voice_disorder.training.data import TrainingData, read_training_data
from voice_disorder.training.description import applied_settings, base_model_note, run_facts
from voice_disorder.training.features import weights_digest
from voice_disorder.training.fitting import Fitter, inner_folds
from voice_disorder.training.folder import RunFolder
from voice_disorder.training.processes import processes
from voice_disorder.training.recipe import Recipe, RecipeSource, load_recipe
from voice_disorder.training.start import MIN_SPEAKERS_TO_LEARN, starting_model

logger = logging.getLogger(__name__)


def train(
    corpus: Dataset | Mapping[str, Dataset] | str | Path,
    recipe: Recipe | RecipeSource = None,
    *,
    output: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Cross-validate `recipe` on `corpus`, fit the final model, and return the metrics.

    `corpus` is what `load_corpus` returns or takes, and is enriched as the recipe says; or splits,
    of which `real` is scored and the others are used as they are. `overrides`, whose keys may be
    dotted, and further keyword arguments change single keys of the recipe. A killed run resumes.
    """
    given = recipe.model_dump(mode="json") if isinstance(recipe, Recipe) else recipe
    recipe = load_recipe(given, {**(overrides or {}), **settings})
    folder = RunFolder(Path(output).expanduser(), recipe, overwrite)
    if not isinstance(corpus, Dataset | Mapping):
        corpus = load_corpus(corpus)
    return run_recipe(corpus, recipe, folder)


def run_recipe(
    corpus: Dataset | Mapping[str, Dataset], recipe: Recipe, folder: RunFolder
) -> dict[str, Any]:
    register()
    state = processes()
    base = load_pipeline(recipe.start_from, device="cpu") if recipe.start_from else None
    windows = recipe.model_dump(include={"sentence_window_s", "vowel_window_s"})
    extractor = base.feature_extractor if base else VoiceDisorderFeatureExtractor(**windows)
    data = read_training_data(corpus, recipe, extractor)
    start = starting_model(data, recipe, base.model if base else None)
    sessions = data.problem.sessions

    fingerprint = _fingerprint(data, start)
    folder.check(fingerprint)
    folds = _folds_to_run(sessions, recipe)
    for tested in folds.values() if recipe.calibrate else ():
        inner_folds(data, recipe, data.speakers_apart_from(tested))  # fails before anything is lost
    fitter = Fitter(start.to(state.device), data, recipe)
    state.wait_for_everyone()
    if state.is_main_process:
        folder.begin(fingerprint, _everyone_heard(data), state.num_processes)

    def held_out(part: str, title: str, tested: pd.DataFrame, keep_model: bool) -> pd.DataFrame:
        [scores] = broadcast_object_list([folder.scores(part) if state.is_main_process else None])
        logger.info("%s%s", title, "" if scores is None else ": done before")
        if scores is None:
            model = fitter.fit(data.speakers_apart_from(tested))
            scores = fitter.score(model, tested)
            if state.is_main_process and keep_model:
                destination = folder.path / part / "model"
                model.save_pretrained(destination, with_code=False, feature_extractor=extractor)
            if state.is_main_process:
                folder.write_scores(part, scores)
        return tested.drop(columns=scores.columns[1:], errors="ignore").merge(scores, on="session")

    count = sessions["fold"].nunique()
    by_fold = [
        held_out(f"folds/{fold}", f"Fold {fold + 1} of {count}", tested, recipe.keep_fold_models)
        for fold, tested in folds.items()
    ]
    left_out = {
        name: held_out(f"left_out/{index}", f"Without the corpus {name}", tested, keep_model=False)
        for index, (name, tested) in enumerate(_corpora_to_leave_out(data, recipe).items())
    }
    final = None
    if recipe.final_model:
        logger.info("Final model")
        final = fitter.fit(set(data.groups.index))

    metrics = None
    if state.is_main_process:
        scored = pd.concat(by_fold).set_index("session")
        metrics = write_evaluation(
            scored.loc[sessions["session"][sessions["session"].isin(scored.index)]].reset_index(),
            folder.path,
            task=Task.of(recipe.target, data.problem.labels),
            title=f"Cross-validation on {', '.join(sessions['corpus'].unique())}",
            facts=run_facts(start.config, data, recipe),
            notes=data.notes,
            caveats=[base_model_note(base.model.config, data)] if base else [],
            left_out_corpora=left_out,
            seed=recipe.seed,
        )
        if final is not None:
            final.card = model_card(final.config, metrics, applied_settings(recipe, data))
            final.save_pretrained(folder.path / "model", feature_extractor=extractor)
        folder.finish()
    return broadcast_object_list([metrics])[0]


def _everyone_heard(data: TrainingData) -> pd.DataFrame:
    sessions = data.problem.sessions
    if data.detection is None:
        return sessions
    others = data.detection.sessions
    return pd.concat(
        [sessions, others[~others["speaker"].isin(sessions["speaker"])].assign(fold="none")]
    )


def _folds_to_run(sessions: pd.DataFrame, recipe: Recipe) -> dict[int, pd.DataFrame]:
    folds = {
        int(fold): sessions[sessions["fold"] == fold] for fold in sorted(set(sessions["fold"]))
    }
    if unknown := set(recipe.only_folds or []) - set(folds):
        raise ValueError(f"only_folds names fold {min(unknown)}, but the folds are {list(folds)}.")
    return {fold: folds[fold] for fold in folds if fold in (recipe.only_folds or folds)}


def _corpora_to_leave_out(data: TrainingData, recipe: Recipe) -> dict[str, pd.DataFrame]:
    sessions, chosen = data.problem.sessions, {}
    if not recipe.leave_one_corpus_out or sessions["corpus"].nunique() < 2:
        return {}
    for name, tested in sessions.groupby("corpus", sort=False):
        others = sessions[sessions["speaker"].isin(data.speakers_apart_from(tested))]
        sizes = others.groupby("label")["speaker"].nunique()
        if len(sizes) > 1 and sizes.min() >= MIN_SPEAKERS_TO_LEARN:
            chosen[str(name)] = tested
        else:
            data.notes.append(f"{name} was not left out: the other corpora lack a class to learn.")
    return chosen


def _fingerprint(data: TrainingData, start: VoiceDisorderModel) -> str:
    """All but the recipe that shapes a fold's result."""
    clips = data.clips.table[["content", "part", "recording_type", "session", "source_speakers"]]
    columns = ["session", "speaker", "corpus", "label", "fold"]
    labels = [problem.sessions.filter(columns).to_json() for problem in data.problems]
    return digest(clips.to_json(), labels, weights_digest(start.state_dict()))
