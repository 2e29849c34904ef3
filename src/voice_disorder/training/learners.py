"""The two ways to train an expert and to run it: on cached features, or from audio."""

import math
from typing import Protocol

import numpy as np
import pandas as pd
import torch
from accelerate.utils import gather_object

from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.training.clips import Clips
from voice_disorder.training.features import WindowFeatures, cached_features, compute_features
from voice_disorder.training.processes import own_share
from voice_disorder.training.recipe import Recipe
from voice_disorder.training.trainers import HeadObjective, fine_tune, train_head


class Learner(Protocol):
    def fit(
        self, model: VoiceDisorderModel, name: str, examples: pd.DataFrame, is_trained: bool
    ) -> None:
        """Train on `examples`, which has a `label` and a `weight` and is indexed by clip.

        An expert that `is_trained` already is moved on from where it stands.
        """

    def features(self, model: VoiceDisorderModel, name: str, indices: np.ndarray) -> WindowFeatures:
        """The features of these clips, in every process."""


class FrozenLearner:
    def __init__(self, model: VoiceDisorderModel, clips: Clips, recipe: Recipe) -> None:
        self.clips, self.recipe = clips, recipe
        self.cached = {
            name: cached_features(model, name, clips, np.flatnonzero(clips.of_expert(name)))
            for name in model.experts
        }

    def features(self, model: VoiceDisorderModel, name: str, indices: np.ndarray) -> WindowFeatures:
        cached = self.cached[name]
        rows = np.flatnonzero(np.isin(cached.clips, indices))
        values = cached.values.index_select(0, torch.from_numpy(rows))
        return WindowFeatures(values, cached.clips[rows], cached.lengths[rows])

    def fit(
        self, model: VoiceDisorderModel, name: str, examples: pd.DataFrame, is_trained: bool
    ) -> None:
        expert, windows = model.experts[name], self.features(model, name, examples.index.to_numpy())
        values = windows.values
        if not is_trained:
            expert.feature_mean.copy_(values.mean(dim=0))
        values -= expert.feature_mean.cpu()
        if not is_trained:
            spread = torch.stack([part.square().sum(dim=0) for part in values.split(256)]).sum(
                dim=0
            )
            # A row then has a length near 1, so that one l2 suits any number of features.
            expert.feature_scale.copy_(
                ((spread / len(values)).sqrt() + 1e-6) * math.sqrt(len(spread))
            )
        values /= expert.feature_scale.cpu()

        rows, table = examples.loc[windows.clips], self.clips.table.loc[windows.clips]
        # A take is what one session gave of one type, with its augmented copies.
        synthetic = np.where(table["origin"] == "synthetic", windows.clips, -1)
        takes = table.groupby(["session", "recording_type", synthetic]).ngroup().to_numpy()
        weights = rows["weight"].to_numpy() / np.bincount(windows.clips)[windows.clips]
        # Derived clips add no speaker, so they do not loosen the prior.
        weights *= table.groupby(["session", "recording_type"]).ngroups / weights.sum()
        tensors = {
            "labels": torch.tensor(rows["label"].to_numpy()),
            "weights": torch.tensor(weights, dtype=torch.float32),
            "takes": torch.tensor(takes),
        }
        anchors = (
            {k: w.detach().clone() for k, w in expert.named_parameters()} if is_trained else {}
        )
        objective = HeadObjective(expert, values, tensors, self.recipe.for_expert(name), anchors)
        train_head(objective, self.recipe.seed)


class FineTuner:
    def __init__(self, clips: Clips, recipe: Recipe) -> None:
        self.clips, self.recipe = clips, recipe

    def features(self, model: VoiceDisorderModel, name: str, indices: np.ndarray) -> WindowFeatures:
        own = compute_features(model, name, self.clips, own_share(indices))
        gathered = gather_object(
            [(index, values.numpy(), lengths) for index, values, lengths in own]
        )
        clips, values, lengths = zip(*sorted(gathered, key=lambda item: item[0]), strict=True)
        return WindowFeatures(
            torch.from_numpy(np.concatenate(values)),
            np.repeat(clips, [len(part) for part in lengths]),
            np.concatenate(lengths),
        )

    def fit(
        self, model: VoiceDisorderModel, name: str, examples: pd.DataFrame, is_trained: bool
    ) -> None:
        rows = list(examples[["label", "weight"]].itertuples(name=None))
        fine_tune(model, name, self.clips, rows, self.recipe.for_expert(name), self.recipe.seed)
