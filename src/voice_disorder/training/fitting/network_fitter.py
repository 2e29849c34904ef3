"""Models with a frame network: what its members are taught, and the model that they make up.

Each member is trained without a part of the clinics' speakers, and without some whole corpora of
healthy speakers. The model averages the members, and is calibrated on what each one did not hear.
"""

import copy
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from accelerate.utils import gather_object
from transformers import set_seed

from voice_disorder.corpora import assign_folds
from voice_disorder.evaluation.metrics.screening import healthy_corpora
from voice_disorder.model.experts import Expert
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.model.network import FrameNetwork
from voice_disorder.model.periodicity import Periodicity
from voice_disorder.model.task import HEALTHY, PATHOLOGICAL
from voice_disorder.training.clips import expert_types
from voice_disorder.training.data import TrainingData
from voice_disorder.training.fitting import heads
from voice_disorder.training.fitting.adapting import record_healthy_voices
from voice_disorder.training.fitting.calibration import set_false_alarm_rate
from voice_disorder.training.fitting.draws import draw_pairs, heard_afresh
from voice_disorder.training.fitting.features import ClipFeatures
from voice_disorder.training.fitting.fitter import MIN_HEALTHY_SPEAKERS, Fitter, Part
from voice_disorder.training.fitting.ratings import fit_ratings, true_ratings
from voice_disorder.training.fitting.start import fresh_copy, without_ratings
from voice_disorder.training.fitting.students import (
    RATING_UNIT,
    Student,
    Students,
    Targets,
    train_students,
)
from voice_disorder.training.fitting.teaching import label_weights, taught_ratings
from voice_disorder.training.processes import own_share, progress
from voice_disorder.training.recipe import Recipe

logger = logging.getLogger(__name__)

SCALER_DRAWS = 300
MIN_CLIPS = 2  # to standardise an expert's features by
# The teachers' share in each rating but the severity. They tell roughness from strain better than
# the network does, but a device sways them, so they have no say in what decides the label.
TEACHER_SHARE = 0.5


@dataclass
class Trained:
    """One model's network, the sessions that each member did not hear, and the clips' vectors."""

    student: Student
    teachers: list[VoiceDisorderModel]  # one for each member, if the model rates
    held_out: list[pd.DataFrame]
    vectors: torch.Tensor  # [clip, value], of the real clips


class NetworkFitter(Fitter):
    """Fits the models for `speaker_sets`. All their networks are trained when one is needed."""

    def __init__(
        self,
        start: VoiceDisorderModel,
        data: TrainingData,
        recipe: Recipe,
        speaker_sets: Sequence[set[str]],
        folder: Path,
    ) -> None:
        assert recipe.network is not None
        for speakers in speaker_sets:
            _check_enough_speakers(data, speakers, recipe.network.members)
        super().__init__(start, data, recipe)
        self.settings, self.folder = recipe.network, folder
        self.speaker_sets = [set(each) for each in dict.fromkeys(map(frozenset, speaker_sets))]
        [self.backbone] = start.backbones.values()
        [entry] = start.config.backbones.values()
        states = entry["num_layers"] + 1
        self.shape = {
            "states": states,
            "inputs": states * self.backbone.width + Periodicity().contour_size,
            **self.settings.model_dump(include={"members", "width"}),
        }
        self.trained: list[Trained] = []
        self.current: Trained | None = None

    def fit(self, speakers: set[str], checkpoints: Path) -> VoiceDisorderModel:
        self.trained = self.trained or self._train_networks()
        trained = self.current = self.trained[self.speaker_sets.index(speakers)]
        model = self._with_network(speakers, trained)
        untaught = self._untaught_experts(speakers)
        if untaught:
            for scale in model.config.ratings.values():
                scale["unrated_types"] = [kind for name in untaught for kind in expert_types(name)]
        members = []
        for member, held_out in enumerate(trained.held_out):
            alone = fresh_copy(model, self.recipe)
            _set_heads(alone, trained, [member], untaught)
            members.append((alone, held_out))
        _set_heads(model, trained, range(len(members)), untaught)
        if self.recipe.calibrate:
            self._calibrate(model, members, by_severity="severity" in model.config.ratings)
            strangers = list(self._strangers(members))
            if strangers and self.recipe.sets_false_alarm_rate:
                set_false_alarm_rate(model, torch.cat(strangers), self.recipe.false_alarm_rate or 0)
            self._limit_sure_healthy(model, members)
        return model

    def _train_networks(self) -> list[Trained]:
        data, recipe, settings = self.data, self.recipe, self.settings
        examples = data.examples(data.problem, data.clips_of(data.training_speakers))
        examples = examples[(examples["origin"] == "real") | examples["made_hoarse"]]
        experts = np.full(len(data.clips.table), -1)
        for number, name in enumerate(self.start.experts):
            experts[data.clips.of_expert(name)] = number
        examples = examples[experts[examples.index] >= 0]

        set_seed(recipe.seed)
        held_out = [self._held_out(speakers) for speakers in self.speaker_sets]
        plans = zip(progress(self.speaker_sets, "Teachers", "model"), held_out, strict=True)
        untrained, teachers = zip(
            *(self._student(speakers, parts, examples) for speakers, parts in plans), strict=True
        )
        students = Students(untrained, self.backbone, experts, settings).to(self.start.device)
        count = SCALER_DRAWS + settings.steps * settings.batch_size
        rated = true_ratings(self.start, data, examples)
        pairs = draw_pairs(examples, rated, count, recipe.seed)
        draws = heard_afresh(pairs, data.clips, Periodicity(), recipe.seed)
        students.fit_scalers(draws[:SCALER_DRAWS])
        logger.info("Training the networks of %d models", len(held_out))
        train_students(students, draws, recipe, self.folder)
        vectors = self._vectors(students, np.flatnonzero(experts >= 0))
        return list(map(Trained, students.students, teachers, held_out, vectors))

    def _held_out(self, speakers: set[str]) -> list[pd.DataFrame]:
        """For each member, the sessions that it is trained without."""
        sessions, members = self.data.problem.sessions, self.settings.members
        sessions = sessions[sessions["speaker"].isin(speakers)].drop(columns="fold")
        folds = assign_folds(sessions, members, self.recipe.seed, self.data.together)
        strangers = sessions[sessions["corpus"].isin(healthy_corpora(sessions))]
        if strangers["corpus"].nunique() > 1:
            # The largest first, each to the member that lacks the fewest healthy speakers so far.
            lacking = np.zeros(members)
            for corpus, size in strangers["corpus"].value_counts().items():
                folds[sessions["corpus"] == corpus] = lacking.argmin()
                lacking[lacking.argmin()] += size
        return [sessions[folds == member] for member in range(members)]

    def _student(
        self, speakers: set[str], held_out: list[pd.DataFrame], examples: pd.DataFrame
    ) -> tuple[Student, list[VoiceDisorderModel]]:
        """An untrained network with its members' targets, and the teachers that these came from."""
        data, teachers = self.data, []
        names = list(self.start.config.ratings) if self._has_ratings(speakers) else []
        shape = (len(data.clips.table), len(held_out))
        targets = Targets(
            is_used=np.zeros(shape, bool),
            ratings=np.zeros((*shape, len(names)), np.float32),
            rating_weights=np.zeros((*shape, len(names)), np.float32),
            labels=np.zeros(shape[0], np.float32),
            label_weights=np.zeros(shape, np.float32),
        )
        targets.labels[examples.index] = examples["label"] == PATHOLOGICAL
        for member, sessions in enumerate(held_out):
            own_speakers = speakers & data.speakers_apart_from(sessions)
            allowed = data.examples(data.problem, data.clips_of(own_speakers))
            own = allowed[allowed.index.isin(examples.index)]
            at, severity = (own.index, member), None
            if names:
                teachers.append(self._teacher(allowed))
                taught = taught_ratings(self.start, data, own, self._rated_by(teachers[-1], own))
                targets.ratings[at], targets.rating_weights[at] = taught
                severity = taught[0][:, names.index("severity")] if "severity" in names else None
            targets.is_used[at] = True
            targets.label_weights[at] = label_weights(data, own, severity)
        return Student(
            FrameNetwork(**self.shape), targets, len(self.start.experts), names
        ), teachers

    def _teacher(self, allowed: pd.DataFrame) -> VoiceDisorderModel:
        """A model whose linear raters were fitted on these examples."""
        teacher = fresh_copy(self.start, self.recipe)
        # A hoarse copy has no rating, and its clear twin adds nothing to its source.
        allowed = allowed[allowed["origin"] != "synthetic"]
        for name, expert in teacher.experts.items():
            windows = self.cached[name].of(allowed.index.to_numpy())
            if not len(windows.clips):
                continue
            values, settings = windows.values.to(teacher.device), self.recipe.for_expert(name)
            heads.fit_scaler(expert, values, settings)
            rows, standard = allowed.loc[windows.clips], expert.standardise(values)
            fit_ratings(teacher, self.data, name, rows, standard, settings, anchored=False)
        return teacher

    @torch.no_grad()
    def _rated_by(self, teacher: VoiceDisorderModel, examples: pd.DataFrame) -> np.ndarray:
        """Its ratings as shares of their scales, [example, rating]."""
        shares = pd.DataFrame(np.nan, examples.index, list(teacher.config.ratings))
        for name, expert in teacher.experts.items():
            windows = self.cached[name].of(examples.index.to_numpy())
            standard = expert.standardise(windows.values.to(teacher.device))
            shares.loc[windows.clips] = expert.rate(standard).cpu().numpy()
        return shares.to_numpy()

    @torch.no_grad()
    def _vectors(self, students: Students, clips: np.ndarray) -> torch.Tensor:
        """Each network's vector for each of these clips that is real, [student, clip, value]."""
        table, found = self.data.clips.table, []
        real = own_share(clips[table["origin"].to_numpy()[clips] == "real"])
        periodicity = Periodicity()
        for clip in progress(real, "Features (network)", "clip"):
            windows = self.data.clips.windows(clip)
            total = sum(map(len, windows))
            mean = torch.zeros(len(students.students), students.students[0].network.size)
            for window in windows:
                frames = students.frames([window], [periodicity.with_contours(window)[1]])
                vectors = torch.cat([each.network(*frames) for each in students.students])
                mean += vectors.cpu() * len(window) / total
            found.append((clip, mean.numpy()))
        vectors = torch.full((len(found[0][1]), len(table), found[0][1].shape[1]), torch.nan)
        for clip, mean in gather_object(found):
            vectors[:, clip] = torch.from_numpy(mean)
        return vectors

    def _with_network(self, speakers: set[str], trained: Trained) -> VoiceDisorderModel:
        """A model with the network, its scalers and its checks of a recording, but no opinion."""
        data, config = self.data, copy.deepcopy(self.start.config)
        [entry] = config.backbones.values()
        entry |= {"frame_network": self.shape, "stored": True}
        model = VoiceDisorderModel(config).to(self.start.device).eval()
        [backbone] = model.backbones.values()
        backbone.network, backbone.frame_network = self.backbone.network, trained.student.network
        model.extractor = self.start.extractor
        if not self._has_ratings(speakers):
            without_ratings(model)

        frozen, examples = fresh_copy(self.start, self.recipe), data.clips_of(speakers)
        examples = data.examples(data.problem, examples)
        for name, expert in frozen.experts.items():
            values = self.cached[name].of(examples.index.to_numpy()).values.to(model.device)
            if len(values):
                heads.fit_scaler(expert, values, self.recipe.for_expert(name))
        self._fit_conditions(frozen, speakers)

        real = examples[examples["origin"] == "real"]
        for name, expert in model.experts.items():
            own, checked = real[data.clips.of_expert(name)[real.index]], frozen.experts[name]
            if len(own) < MIN_CLIPS:
                continue
            vectors = trained.vectors[own.index.to_numpy(copy=True)].to(model.device)
            # Its part of a row has a length near 1, as the other features have together.
            scale = (vectors.std(dim=0) + 1e-6) * vectors.shape[1] ** 0.5
            expert.feature_mean.copy_(torch.cat([vectors.mean(dim=0), checked.feature_mean]))
            expert.feature_scale.copy_(torch.cat([scale, checked.feature_scale]))
            expert.conditions = checked.conditions
            expert.settings.update(checked.settings)

            healthy = own[own["label"] == HEALTHY].drop_duplicates("speaker")
            values = self._features(model, name, healthy.index.to_numpy()).values.to(model.device)
            weights = 1 / healthy.groupby("corpus")["corpus"].transform("size").to_numpy() ** 0.5
            record_healthy_voices(expert, expert.standardise(values), weights)
        return model

    def _untaught_experts(self, speakers: set[str]) -> list[str]:
        """Those whose recordings lie only in what was left out."""
        clips = self.data.clips_of(speakers)
        real = clips.index[clips["origin"] == "real"]
        counts = {name: self.data.clips.of_expert(name)[real].sum() for name in self.start.experts}
        return [name for name, count in counts.items() if count < MIN_CLIPS]

    def _strangers(self, members: list[Part]) -> Iterator[torch.Tensor]:
        """Each member's logits for the corpora without patients that it lacked, if it did."""
        everyone = pd.concat([sessions for _, sessions in members])
        sizes = everyone.groupby("corpus")["speaker"].nunique()
        corpora = [c for c in healthy_corpora(everyone) if sizes[c] >= MIN_HEALTHY_SPEAKERS]
        if len(corpora) < 2:
            return
        for member, sessions in members:
            strangers = sessions[sessions["corpus"].isin(corpora) & sessions["is_scored"]]
            if len(strangers):
                yield self._outputs(member, strangers)[0]

    def _features(self, model: VoiceDisorderModel, name: str, clips: np.ndarray) -> ClipFeatures:
        """Of the model that was fitted last, or of one of its members."""
        assert self.current is not None
        frozen = self.cached[name].of(clips)
        values = torch.cat([self.current.vectors[frozen.clips], frozen.values], dim=1)
        return ClipFeatures(values, frozen.clips, frozen.lengths)


def _check_enough_speakers(data: TrainingData, speakers: set[str], members: int) -> None:
    sessions = data.problem.sessions[data.problem.sessions["speaker"].isin(speakers)]
    sizes = sessions.groupby("label")["speaker_group"].nunique()
    if sizes.min() < members:
        raise ValueError(
            f"A network of {members} members needs as many training speakers in each class, but "
            f"{sizes.idxmin()!r} has {sizes.min()}. For so few, train with network=null."
        )


@torch.no_grad()
def _set_heads(
    model: VoiceDisorderModel, trained: Trained, members: Sequence[int], untaught: Sequence[str]
) -> None:
    """Make the model answer as the mean of these members. Untaught experts have no opinion."""
    student = trained.student
    shares = student.head_biases.new_zeros(student.network.members)
    shares[list(members)] = 1 / len(members)
    count, size = student.rating_count, student.network.size
    for number, (name, expert) in enumerate(model.experts.items()):
        if name in untaught:
            expert.new_classifier(len(model.config.labels))
            continue
        weights = (student.head_weights[number] * shares[:, None, None]).flatten(0, 1).T
        biases = shares @ student.head_biases[number] + weights @ expert.feature_mean[:size]
        weights = weights * expert.feature_scale[:size]
        if count:
            rated = weights[:count] * RATING_UNIT, (biases[:count] + 1) * RATING_UNIT
            _set_linear(expert.rater, *rated)
            teachers = [trained.teachers[member].experts[name] for member in members]
            _mix_in_teachers(expert, teachers, list(model.config.ratings))
        halves, row = weights.new_tensor([-0.5, 0.5]) * student.odds_factor, student.odds_output
        _set_linear(expert.classifier, halves[:, None] * weights[row], halves * biases[row])


def _mix_in_teachers(expert: Expert, teachers: Sequence[Expert], names: Sequence[str]) -> None:
    """Give the teachers' mean its `TEACHER_SHARE`. They read the features after the network's."""
    rater, size = expert.rater, expert.summary.network_size
    share = rater.bias.new_tensor([0 if name == "severity" else TEACHER_SHARE for name in names])
    rater.weight *= 1 - share[:, None]
    rater.bias *= 1 - share
    for teacher in teachers:
        # Each has standardised its features in its own way.
        slopes = teacher.rater.weight * expert.feature_scale[size:] / teacher.feature_scale
        at_mean = teacher.rate(teacher.standardise(expert.feature_mean[size:]))
        rater.weight[:, size:] += slopes * share[:, None] / len(teachers)
        rater.bias += at_mean * share / len(teachers)


def _set_linear(head: torch.nn.Linear, weights: torch.Tensor, biases: torch.Tensor) -> None:
    """`weights` are those of the network's features, and the head reads no others."""
    head.weight.zero_()
    head.weight[:, : weights.shape[1]] = weights
    head.bias.copy_(biases)
