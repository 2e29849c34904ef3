"""One model from one set of training speakers, and its scores for other sessions."""

import numpy as np
import pandas as pd
import torch

from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.corpora import assign_folds
from voice_disorder.enrich import usable_rows
from voice_disorder.evaluation import in_scope
from voice_disorder.model.gates import decide
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.model.task import Task
from voice_disorder.training.calibration import calibrate, calibrated
from voice_disorder.training.data import Problem, TrainingData
from voice_disorder.training.learners import FineTuner, FrozenLearner, Learner
from voice_disorder.training.recipe import Recipe
from voice_disorder.training.start import fresh_copy, relabel
from voice_disorder.training.weighting import class_weights

# Heads are cheap, so each inner fold is held out in turn. Fine-tuning holds one out for good.
INNER_FOLDS = {"frozen": 3, "lora": 5, "full": 5}


class Fitter:
    def __init__(self, start: VoiceDisorderModel, data: TrainingData, recipe: Recipe) -> None:
        self.start, self.data, self.recipe = start, data, recipe
        self.learner: Learner = (
            FrozenLearner(start, data.clips, recipe)
            if recipe.mode == "frozen"
            else FineTuner(data.clips, recipe)
        )

    def fit(self, speakers: set[str]) -> VoiceDisorderModel:
        """A finished model, of which nothing has seen anyone but `speakers`."""
        if not self.recipe.calibrate:
            return self._train(speakers)
        sessions = inner_folds(self.data, self.recipe, speakers)
        task = Task.of(self.recipe.target, self.data.problem.labels)
        folds, counted = sessions["fold"].to_numpy(), in_scope(sessions, task)
        is_frozen = self.recipe.mode == "frozen"
        held_out, logits = [], []
        for fold in np.unique(folds) if is_frozen else [0]:
            model = self._train(speakers & self.data.speakers_apart_from(sessions[folds == fold]))
            held_out.append(sessions[(folds == fold) & counted])
            logits.append(self._raw_logits(model, held_out[-1]))
        model = self._train(speakers) if is_frozen else model
        labels = _label_indices(self.data.problem, pd.concat(held_out))
        calibrate(model, torch.cat(logits), labels, self.recipe)
        return model

    def score(self, model: VoiceDisorderModel, sessions: pd.DataFrame) -> pd.DataFrame:
        """What the pipeline would answer for these sessions, a row each."""
        config = model.config
        expert_logits = calibrated(model, self._raw_logits(model, sessions))
        logits = model.gate(expert_logits)
        predicted, confidence = decide(
            logits.numpy(), config.threshold if config.is_detection else None
        )
        columns = {
            "session": sessions["session"].to_numpy(),
            "predicted": np.array(config.labels)[predicted],
            "uncertain": confidence < config.min_confidence,
        }
        by_prefix = {f"{kind}_": expert_logits[:, i] for i, kind in enumerate(RECORDING_TYPES)}
        for prefix, values in ({"": logits} | by_prefix).items():
            if not values.isnan().all():
                scores = values.double().softmax(dim=-1).numpy().T
                columns |= {
                    f"{prefix}score_{x}": s for x, s in zip(config.labels, scores, strict=True)
                }
        return pd.DataFrame(columns)

    def _train(self, speakers: set[str]) -> VoiceDisorderModel:
        model, table = fresh_copy(self.start, self.recipe), self.data.clips.table
        allowed = usable_rows(table["source_speakers"], speakers) & table["speaker"].isin(speakers)
        trained = set(model.experts if self.recipe.start_from else [])
        for stage, problem in enumerate(self.data.problems):
            if stage:
                relabel(model, problem.target, problem.labels)
            sessions = problem.sessions.set_index("session")
            usable = (
                allowed
                & table["split"].isin(problem.splits)
                & table["session"].isin(sessions.index)
            )
            for name in model.experts:
                chosen = table[usable & self.data.clips.of_expert(name)]
                labels = _label_indices(problem, sessions.loc[chosen["session"]])
                if len(set(labels)) < 2:
                    # From one class it could learn only that its recording exists.
                    model.experts[name].new_classifier(len(problem.labels))
                    continue
                examples = pd.DataFrame({"label": labels}, chosen.index)
                by_type = examples["label"].groupby(chosen["recording_type"])
                examples["weight"] = by_type.transform(lambda part: class_weights(part.to_numpy()))
                self.learner.fit(model, name, examples, name in trained)
                _stay_neutral_on_unseen(model.experts[name].classifier, labels)
                trained.add(name)
        if not trained:
            raise ValueError(
                "No expert has training recordings of two classes. A derived row counts only if "
                "all its source_speakers are training speakers."
            )
        return model

    def _raw_logits(self, model: VoiceDisorderModel, sessions: pd.DataFrame) -> torch.Tensor:
        """[session, recording type, label], from real recordings; NaN where a type is lacking."""
        table = self.data.clips.table
        position = pd.Index(sessions["session"]).get_indexer(table["session"])
        logits = torch.full(
            (len(sessions), len(RECORDING_TYPES), model.config.num_labels), torch.nan
        )
        for column, kind in enumerate(RECORDING_TYPES):
            name = model.config.expert_for(kind)
            chosen = (
                (position >= 0) & (table["origin"] == "real") & (table["recording_type"] == kind)
            )
            if name is None or not chosen.any():
                continue
            windows = self.learner.features(model, name, np.flatnonzero(chosen))
            with torch.no_grad():
                by_window = model.experts[name](windows.values.to(model.device)).cpu()
            if not by_window.isfinite().all():
                raise FloatingPointError(f"The {name} expert gave a non-finite score: it diverged.")
            rows = torch.from_numpy(position[windows.clips])
            lengths = torch.from_numpy(windows.lengths).float()[:, None]
            totals = torch.zeros_like(logits[:, column]).index_add(0, rows, by_window * lengths)
            logits[:, column] = totals / torch.zeros(len(sessions), 1).index_add(0, rows, lengths)
        return logits


def inner_folds(data: TrainingData, recipe: Recipe, speakers: set[str]) -> pd.DataFrame:
    """These speakers' sessions, with the `fold` in which each is held out for calibration."""
    sessions = data.problem.sessions.drop(columns="fold")
    sessions = sessions[sessions["speaker"].isin(speakers)]
    sizes = sessions["speaker"].map(data.groups).groupby(sessions["label"]).nunique()
    if sizes.min() < 2:
        raise ValueError(
            f"Calibration needs two training speakers of each class, but {sizes.idxmin()!r} "
            "has one in a fold. Add speakers, use more folds, or pass calibrate=false."
        )
    count = min(INNER_FOLDS[recipe.mode], int(sizes.min()))
    return sessions.assign(fold=assign_folds(sessions, count, recipe.seed, data.together))


def _stay_neutral_on_unseen(classifier: torch.nn.Linear, labels: np.ndarray) -> None:
    """An expert that never heard a class must not rule it out just because its recording exists."""
    seen = torch.from_numpy(np.isin(np.arange(classifier.out_features), labels))
    with torch.no_grad():
        for values in (classifier.weight, classifier.bias):
            values[~seen] = values[seen].mean(dim=0)


def _label_indices(problem: Problem, sessions: pd.DataFrame) -> np.ndarray:
    return pd.Index(problem.labels).get_indexer(sessions["label"])
