"""One model from one set of training speakers, and its answers for other sessions."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.corpora import assign_folds
from voice_disorder.evaluation.metrics.scope import is_counted
from voice_disorder.model.answer import answers
from voice_disorder.model.batching import WindowFeatures
from voice_disorder.model.loss import UNLABELLED
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.model.task import HEALTHY
from voice_disorder.screening.rows import answer_row
from voice_disorder.training.cohort import MIN_TRAINING_SPEAKERS, Problem
from voice_disorder.training.data import MIN_RATED_SPEAKERS, TrainingData
from voice_disorder.training.fitting import heads
from voice_disorder.training.fitting.adapting import keep_tolerance, stand_ins
from voice_disorder.training.fitting.calibration import (
    calibrate_scores,
    limit_sure_healthy,
    set_false_alarm_rate,
)
from voice_disorder.training.fitting.features import ClipFeatures, cached_features, fresh_features
from voice_disorder.training.fitting.ratings import (
    calibrate_ratings,
    fit_ratings,
    rated_speakers,
    rating_targets,
    true_ratings,
)
from voice_disorder.training.fitting.start import (
    can_teach,
    fresh_copy,
    number_scale,
    relabel,
    without_ratings,
)
from voice_disorder.training.fitting.trainer import (
    AnchoredTrainer,
    fine_tune,
    fit_scaler_for_tuning,
)
from voice_disorder.training.recipe import ExpertRecipe, Recipe

# Heads are cheap, so each inner fold is held out in turn. Fine-tuning holds one out for good.
FROZEN_INNER_FOLDS, TUNED_INNER_FOLDS, VALIDATION_FOLDS = 3, 5, 10
MIN_SOURCES, MIN_HEALTHY_SPEAKERS = 3, 10
CLIPS_TO_START_HEADS, CLIPS_FOR_DRIFT = 256, 64

# A model, and sessions that it was trained without.
Part = tuple[VoiceDisorderModel, pd.DataFrame]


class Fitter:
    """`start` is the untrained model, and `base` the one that it was made from, if any."""

    def __init__(
        self,
        start: VoiceDisorderModel,
        data: TrainingData,
        recipe: Recipe,
        base: VoiceDisorderModel | None = None,
    ) -> None:
        self.start, self.data, self.recipe = start, data, recipe
        inherits_ratings = base and base.config.labels and data.problem.task.labels
        self.base_ratings = list(base.config.ratings) if base and inherits_ratings else []
        # Only a detector can be held to another's answers for healthy strangers.
        same_task = base is not None and base.config.task == data.problem.task
        self.base = base if same_task and data.problem.task.positive is not None else None
        self.cached = {
            name: cached_features(
                start, name, data.clips, np.flatnonzero(data.clips.of_expert(name))
            )
            for name in (start.experts if recipe.mode == "frozen" else ())
        }

    def fit(self, speakers: set[str], checkpoints: Path) -> VoiceDisorderModel:
        """Train and calibrate a model on these speakers alone."""
        data, recipe = self.data, self.recipe
        if recipe.mode == "frozen":
            model = self._train(speakers)
            self._fit_conditions(model, speakers)
            parts = self._inner_models(model, speakers) if recipe.calibrate else []
        else:
            sessions = inner_folds(data, recipe, speakers)
            is_needed = recipe.calibrate or recipe.trainer.get("eval_strategy") != "no"
            held_out = sessions[(sessions["fold"] == 0) & is_needed]
            apart = speakers & data.speakers_apart_from(held_out)
            model = self._train(apart, held_out=held_out, checkpoints=checkpoints)
            parts = [(model, held_out)]
        if recipe.calibrate:
            self._calibrate(model, parts)
            if recipe.mode == "frozen" and (healthy := list(self._left_out_healthy(speakers))):
                set_false_alarm_rate(model, torch.cat(healthy), recipe.false_alarm_rate or 0)
        if self.base and not (recipe.sensitivity or recipe.specificity):
            keep_tolerance(model, self.base, self._drift(model, speakers))
        if recipe.calibrate:
            self._limit_sure_healthy(model, parts)
        return model

    def _inner_models(self, model: VoiceDisorderModel, speakers: set[str]) -> list[Part]:
        """For each inner fold, heads like `model`'s that were fitted without it."""
        parts = []
        for _, held_out in inner_folds(self.data, self.recipe, speakers).groupby("fold"):
            apart = speakers & self.data.speakers_apart_from(held_out)
            parts.append((self._train(apart, rates=bool(model.config.ratings)), held_out))
        return parts

    @torch.no_grad()
    def score(self, model: VoiceDisorderModel, sessions: pd.DataFrame) -> pd.DataFrame:
        """What the pipeline would answer for these sessions and for each recording alone."""
        features, config = self._features_by_type(model, sessions), model.config
        raw_logits, ratings = model.expert_outputs(features, len(sessions))
        logits, doubts = model.calibrate(raw_logits), model.doubts(features, len(sessions))
        outputs = [values.cpu().numpy() for values in (logits, ratings, doubts)]

        def rows_of(chosen: np.ndarray, outputs: list[np.ndarray]) -> pd.DataFrame:
            logits, ratings, doubts = (values[chosen] for values in outputs)
            names = sessions["session"][chosen]
            warnings = [self.data.clips.warnings.get(name, []) for name in names]
            answered = answers(config.rules, logits, ratings, warnings, doubts=doubts)
            return pd.DataFrame([answer_row(each, config.target) for each in answered], names)

        table = rows_of(np.ones(len(sessions), bool), outputs)
        for kind in RECORDING_TYPES:
            if kind in features and config.task.positive is not None:
                is_own = (np.array(config.recording_types) == kind)[:, None]
                alone = [np.where(is_own, values, np.nan) for values in outputs]
                rows = rows_of(sessions[f"has_{kind}"].to_numpy(), alone)
                shown = rows.filter(["predicted", "uncertain", "rating_severity"])
                table = table.join(shown.add_prefix(f"{kind}_"))
        return table.reset_index()

    def _train(
        self,
        speakers: set[str],
        rates: bool | None = None,
        held_out: pd.DataFrame | None = None,
        checkpoints: Path = Path(),
    ) -> VoiceDisorderModel:
        """The experts, uncalibrated. By default they rate if enough of `speakers` were rated."""
        data, model = self.data, fresh_copy(self.start, self.recipe)
        allowed, trained = data.clips_of(speakers), set(data.inherited)
        has_new_ratings = not data.ratings.keys() <= set(self.base_ratings)
        if has_new_ratings and not (self._has_ratings(speakers) if rates is None else rates):
            without_ratings(model)
        for stage, problem in enumerate(data.problems):
            task, examples = problem.task, data.examples(problem, allowed)
            if stage:
                relabel(model, task)
            if not task.labels:
                model.config.ratings[task.target] |= number_scale(examples["label"])
            for name in model.experts:
                own = examples[data.clips.of_expert(name)[examples.index]]
                if own["label"].nunique() < 2:
                    # From one class it could learn only that its recording exists.
                    model.experts[name].new_classifier(len(task.labels))
                    continue
                if held_out is None:
                    windows = self.cached[name].of(own.index.to_numpy())
                    settings = self.recipe.for_expert(name)
                    self._fit_heads(model, name, problem, own, windows, settings, name in trained)
                else:
                    folder = checkpoints / f"{name}-{task.name}"
                    self._tune(model, name, problem, own, held_out, folder, name in trained)
                if task.labels:
                    _stay_neutral_on_unseen(model.experts[name].classifier, _indices(problem, own))
                trained.add(name)
        if held_out is not None:
            _restore_checks(model, self.start)
        if not trained:
            raise ValueError(
                "No expert has training recordings of two classes. A derived row counts only if "
                "all its source_speakers are training speakers."
            )
        return model

    def _fit_heads(
        self,
        model: VoiceDisorderModel,
        name: str,
        problem: Problem,
        examples: pd.DataFrame,
        windows: ClipFeatures,
        settings: ExpertRecipe,
        anchored: bool,
    ) -> None:
        expert = model.experts[name]
        values, rows = windows.values.to(model.device), examples.loc[windows.clips]
        if not anchored:
            heads.fit_scaler(expert, values, settings)
        standard = values.sub_(expert.feature_mean).div_(expert.feature_scale)
        per_window = 1 / np.bincount(windows.clips)[windows.clips]
        if problem.task.labels:
            weights = _with_lighter_copies(rows, rows["weight"] * per_window, settings.copy_weight)
            # Derived clips add no speaker, so they do not loosen the prior.
            weights *= (
                rows[weights > 0].groupby(["session", "recording_type"]).ngroups / weights.sum()
            )
            rows = rows.assign(index=_indices(problem, rows), weight=weights, group=_alike(rows))
            kept = stand_ins(expert) if self.base and expert.healthy_voices else None
            heads.fit_classifier(expert, standard, rows, settings, anchored, kept)
        if model.config.ratings:
            fit_ratings(model, self.data, name, rows, standard, settings, anchored)

    def _tune(
        self,
        model: VoiceDisorderModel,
        name: str,
        problem: Problem,
        examples: pd.DataFrame,
        held_out: pd.DataFrame,
        folder: Path,
        is_trained: bool,
    ) -> None:
        def for_the_model(rows: pd.DataFrame) -> pd.DataFrame:
            labels = _indices(problem, rows) if problem.task.labels else rows["label"].astype(float)
            table = pd.DataFrame({"labels": labels, "weights": rows["weight"]}, rows.index)
            # A weight is that of the ratings too.
            table.loc[rows["weight"] == 0, ["labels", "weights"]] = UNLABELLED, 1.0
            if problem.task.labels and model.config.ratings:
                truth, weights = rating_targets(model, self.data, rows)
                # The loss has no weight for a rating, so only some presumed ones are given.
                chance = np.random.default_rng(self.recipe.seed).random((len(rows), 1))
                table["ratings"] = list(np.where(chance < weights, truth, np.nan))
            return table

        clips = self.data.clips
        tested = clips.table[(clips.table["origin"] == "real") & clips.of_expert(name)]
        scored = Problem(problem.task, problem.sessions, [0])
        validation = self.data.examples(scored, tested[tested["speaker"].isin(held_out["speaker"])])
        is_anchored = name in self.data.inherited and self._has_something_to_keep(name)
        # Features that are held in place cannot make up for heads that know nothing of the task.
        if not is_trained or (is_anchored and not self.base):
            self._start_heads(model, name, problem, examples, keep_scaler=is_trained)
        tables = for_the_model(examples), for_the_model(validation)
        if is_anchored:
            inherited = [each for each in self.base_ratings if each not in self.data.ratings]
            anchored = partial(AnchoredTrainer, self.start, inherited)
            fine_tune(model, name, clips, *tables, self.recipe, folder, anchored)
        else:
            fine_tune(model, name, clips, *tables, self.recipe, folder)

    def _has_something_to_keep(self, name: str) -> bool:
        """Whether an expert has inherited checks or ratings, which rest on its features."""
        return bool(self.base_ratings) or "max_distance" in self.start.config.experts[name]

    def _start_heads(
        self,
        model: VoiceDisorderModel,
        name: str,
        problem: Problem,
        examples: pd.DataFrame,
        keep_scaler: bool,
    ) -> None:
        """Fit the heads on a sample, or the first steps would move the backbone at random."""
        settings = self.recipe.for_expert(name)
        shuffled = examples[examples["weight"] > 0].sample(frac=1, random_state=self.recipe.seed)
        # Of each class alike: one that the sample lacked would start out impossible.
        rank = shuffled.groupby("label").cumcount().sort_values(kind="stable")
        sample = shuffled.loc[rank.index[:CLIPS_TO_START_HEADS]]
        sample["weight"] /= sample.groupby("label")["weight"].transform("sum")
        windows = self._features(model, name, sample.index.to_numpy())
        expert = model.experts[name]
        if keep_scaler:
            square_length = float(
                expert.standardise(windows.values.to(model.device)).square().sum(dim=1).mean()
            )
        else:
            square_length = fit_scaler_for_tuning(expert, windows.values)
        if settings.head_first:
            # The penalties are meant for rows of length 1.
            penalties = {key: getattr(settings, key) * square_length for key in ("l2", "rating_l2")}
            settings = settings.model_copy(update=penalties)
            self._fit_heads(model, name, problem, sample, windows, settings, anchored=True)

    def _drift(self, model: VoiceDisorderModel, speakers: set[str]) -> dict[str, torch.Tensor]:
        """By expert, how far fine-tuning has moved the features of some training clips."""
        if self.recipe.mode == "frozen":
            return {}
        allowed, drift = self.data.clips_of(speakers), {}
        for name in self.data.inherited:
            own = allowed[self.data.clips.of_expert(name)[allowed.index]]
            if len(own):
                sample = own.sample(min(len(own), CLIPS_FOR_DRIFT), random_state=0).index.to_numpy()
                before, after = (self._features(m, name, sample) for m in (self.start, model))
                drift[name] = after.values - before.values
        return drift

    def _has_ratings(self, speakers: set[str]) -> bool:
        sessions = self.data.problem.sessions
        sessions = sessions[sessions["speaker"].isin(speakers)]
        return all(
            rated_speakers(sessions, rating.column, self.start.experts) >= MIN_RATED_SPEAKERS / 4
            for rating in self.data.ratings.values()
        )

    def _fit_conditions(self, model: VoiceDisorderModel, speakers: set[str]) -> None:
        allowed = self.data.clips_of(speakers)
        for name, expert in model.experts.items() if self.data.spoilt else ():
            usual, *spoilt = (
                self.cached[name].of(allowed.index[allowed["split"].isin(splits)].to_numpy())
                for splits in (self.data.problem.splits, *([n] for n in self.data.spoilt.values()))
            )
            is_real = (allowed["origin"][usual.clips] == "real").to_numpy(copy=True)
            ordinary, *others = (
                expert.checked(expert.standardise(x.values.to(model.device)))
                for x in (usual, *spoilt)
            )
            if is_real.any():
                if (
                    "max_distance" not in expert.settings
                ):  # an inherited check has heard more than this corpus
                    heads.fit_conditions(expert, ordinary, is_real, others)
                heads.widen_familiar(expert, ordinary)

    def _calibrate(
        self, model: VoiceDisorderModel, parts: list[Part], by_severity: bool = False
    ) -> None:
        """With `by_severity`, the gate weighs the experts as the severity does."""
        problem, (sessions, logits, rated) = self.data.problem, self._held_out_outputs(parts)
        if model.config.ratings:
            truth, healthy = true_ratings(model, self.data, sessions), sessions["label"] == HEALTHY
            rates_patients_only = healthy.any() and np.isnan(truth[healthy]).all()
            calibrate_ratings(model, rated.numpy(), truth, rescale=not rates_patients_only)
        if problem.task.labels:
            # A corpus of one class would shift the scores by how easy it is to recognise.
            counted = is_counted(sessions, problem.task)
            shares = model.config.ratings["severity"].get("weights") if by_severity else None
            labels = _indices(problem, sessions[counted])
            calibrate_scores(model, logits[counted], labels, self.recipe, shares)

    def _limit_sure_healthy(self, model: VoiceDisorderModel, parts: list[Part]) -> None:
        task = self.data.problem.task
        if task.positive is None or not self.recipe.miss_rate:
            return
        sessions, logits, _ = self._held_out_outputs(parts)
        is_patient = is_counted(sessions, task) & (sessions["label"] != HEALTHY).to_numpy()
        corpora = sessions["corpus"].to_numpy()
        if by_corpus := [logits[is_patient & (corpora == n)] for n in set(corpora[is_patient])]:
            limit_sure_healthy(model, by_corpus, self.recipe.miss_rate)

    def _held_out_outputs(
        self, parts: list[Part]
    ) -> tuple[pd.DataFrame, torch.Tensor, torch.Tensor]:
        """The parts' scored sessions, with their uncalibrated logits and their ratings."""
        parts = [(fitted, part[part["is_scored"]]) for fitted, part in parts]
        logits, rated = map(torch.cat, zip(*(self._outputs(*part) for part in parts), strict=True))
        return pd.concat([part for _, part in parts]), logits, rated

    def _left_out_healthy(self, speakers: set[str]) -> Iterator[torch.Tensor]:
        """For each source, its healthy sessions' logits from a model trained on the others."""
        recipe, problem = self.recipe, self.data.problem
        if problem.task.positive is None or not recipe.sets_false_alarm_rate:
            return
        sessions = problem.sessions[problem.sessions["speaker"].isin(speakers)]
        healthy = sessions[(sessions["label"] == HEALTHY) & sessions["is_scored"]]
        sizes = healthy.groupby("corpus")["speaker"].nunique()
        sources = sizes.index[sizes >= MIN_HEALTHY_SPEAKERS]
        if len(sources) < MIN_SOURCES:
            return
        # A clinic's controls were examined and well recorded, so they are easier than strangers.
        everyday = sources[~sources.isin(sessions["corpus"][sessions["label"] != HEALTHY])]
        for name in everyday if len(everyday) > 1 else sources:
            others = speakers & self.data.speakers_apart_from(sessions[sessions["corpus"] == name])
            if can_teach(sessions[sessions["speaker"].isin(others)], problem.task):
                tested = healthy[healthy["corpus"] == name]
                yield self._outputs(self._train(others, rates=False), tested)[0]

    @torch.no_grad()
    def _outputs(
        self, model: VoiceDisorderModel, sessions: pd.DataFrame
    ) -> tuple[torch.Tensor, torch.Tensor]:
        logits, rated = model.expert_outputs(self._features_by_type(model, sessions), len(sessions))
        return logits.cpu(), rated.cpu()

    def _features_by_type(
        self, model: VoiceDisorderModel, sessions: pd.DataFrame
    ) -> dict[str, WindowFeatures]:
        """Of these sessions' real recordings."""
        table, features = self.data.clips.table, {}
        position = pd.Index(sessions["session"]).get_indexer(table["session"])
        for kind in model.config.scored_types:
            chosen = (
                (position >= 0) & (table["origin"] == "real") & (table["recording_type"] == kind)
            )
            if (name := model.config.expert_for(kind)) and chosen.any():
                windows = self._features(model, name, np.flatnonzero(chosen))
                numbers, lengths = map(torch.from_numpy, (position[windows.clips], windows.lengths))
                features[kind] = WindowFeatures(windows.values, numbers, lengths)
        return features

    def _features(self, model: VoiceDisorderModel, name: str, clips: np.ndarray) -> ClipFeatures:
        if name in self.cached:
            return self.cached[name].of(clips)
        return fresh_features(model, name, self.data.clips, clips)


def inner_folds(data: TrainingData, recipe: Recipe, speakers: set[str]) -> pd.DataFrame:
    """These speakers' sessions, with the `fold` in which each is held out from training."""
    sessions = data.problem.sessions.drop(columns="fold")
    sessions = sessions[sessions["speaker"].isin(speakers)]
    classes = sessions["label"] if data.problem.task.labels else np.full(len(sessions), "a number")
    sizes = sessions["speaker_group"].groupby(classes).nunique()
    if sizes.min() < MIN_TRAINING_SPEAKERS:
        raise ValueError(
            f"Validation needs two training speakers of each class, but {sizes.idxmin()!r} "
            "has one. Add speakers or, if you cross-validate, use more folds."
        )
    tuned = TUNED_INNER_FOLDS if recipe.calibrate else VALIDATION_FOLDS
    count = min(FROZEN_INNER_FOLDS if recipe.mode == "frozen" else tuned, int(sizes.min()))
    return sessions.assign(fold=assign_folds(sessions, count, recipe.seed, data.together))


def _restore_checks(model: VoiceDisorderModel, start: VoiceDisorderModel) -> None:
    """Training a backbone clears them. They still hold, since the features were held in place."""
    for name, expert in start.experts.items():
        if "max_distance" in expert.settings:
            model.experts[name].conditions.load_state_dict(expert.conditions.state_dict())
            model.experts[name].settings["max_distance"] = expert.settings["max_distance"]


def _stay_neutral_on_unseen(classifier: torch.nn.Linear, labels: np.ndarray) -> None:
    """An expert that never heard a class must not rule it out just because its recording exists."""
    seen = torch.from_numpy(np.isin(np.arange(classifier.out_features), labels))
    with torch.no_grad():
        for values in (classifier.weight, classifier.bias):
            values[~seen] = values[seen].mean(dim=0)


def _with_lighter_copies(rows: pd.DataFrame, weights: pd.Series, copy_weight: float) -> pd.Series:
    """Weight moves from augmented copies to the other rows of their corpus and class."""
    cells = [rows["corpus"], rows["label"]]
    lighter = weights * np.where(rows["origin"] == "augmented", copy_weight, 1)
    before, after = (each.groupby(cells).transform("sum") for each in (weights, lighter))
    return (lighter * before / after).fillna(0)


def _alike(rows: pd.DataFrame) -> np.ndarray:
    """Numbers the rows that should score alike: a take's, or a whole corpus's without patients.

    What sets such healthy voices apart is their words, rooms and devices.
    """
    is_healthy = rows["label"] == HEALTHY
    has_patients = (~is_healthy & ~rows["made_hoarse"]).groupby(rows["corpus"]).transform("any")
    corpora = rows["take"].max() + 1 + pd.factorize(rows["corpus"])[0]
    return np.where(is_healthy & ~has_patients, corpora, rows["take"])


def _indices(problem: Problem, rows: pd.DataFrame) -> np.ndarray:
    return pd.Index(problem.task.labels).get_indexer(rows["label"])
