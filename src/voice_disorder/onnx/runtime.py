"""Scoring with an exported model, on ONNX Runtime."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from voice_disorder.audio.clips import PreparedSession
from voice_disorder.audio.settings import ClipSettings
from voice_disorder.model.answer import CONDITIONS, Answer, Refusal, Rules
from voice_disorder.model.periodicity import Periodicity
from voice_disorder.model.scorer import MAX_THREADS, Scorer, in_order
from voice_disorder.onnx import ExportedExpert, read_manifest


class ExportedModel(Scorer):
    """The folder that `voice-disorder export` wrote. It gives the pipeline's answers.

    Args:
        folder: The exported model.

    Example:
        >>> screen = ExportedModel("exported")
        >>> screen({"sentence": "reading.m4a", "vowel": "a.wav"})["label"]
        'healthy'
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        folder = Path(folder).expanduser()
        manifest = read_manifest(folder)
        self.identity = manifest["identity"]
        self.rules = Rules.of(manifest["config"])
        self.training = manifest["config"]["training"]
        self.clip_settings = ClipSettings(**manifest["clip_settings"])
        self.threads = min(os.cpu_count() or 1, MAX_THREADS)
        experts = {name: _Expert(folder, entry) for name, entry in manifest["experts"].items()}
        self.experts = {kind: experts[name] for kind, name in manifest["expert_for"]}
        self.scored_types = list(self.experts)

    def __call__(self, session: Any, **options: Any) -> Any:
        """The answer for one session or recording. The options are the pipeline's."""
        preparing, running, answering = self.checked_options(**options)
        prepared = self.preprocess(session, **preparing)
        outputs = self._run(prepared, **running) if isinstance(prepared, PreparedSession) else {}
        return next(self.answers_of({"sessions": [prepared], **outputs}, **answering))

    def stream(self, sessions: Iterable[Any], **options: Any) -> Iterator[Answer | Refusal]:
        """The answers one by one, in order and in flat memory."""
        items = self.safe_to_read_ahead(self.as_items(sessions), self.checked_options(**options)[0])
        with self.thread_pool(self.threads) as pool:
            yield from in_order(partial(self, **options), items, pool, 2 * self.threads)

    def _run(self, session: PreparedSession, embeddings: bool = False) -> dict[str, Any]:
        kinds = self.rules.recording_types
        logits, ratings, doubts = (
            np.full((1, len(kinds), len(each)), np.nan)
            for each in (self.rules.task.labels, self.rules.ratings, CONDITIONS)
        )
        vectors = {}
        for kind in dict.fromkeys(session.recording_types):
            pairs = zip(session.windows, session.recording_types, strict=True)
            at = np.s_[:, kinds.index(kind)]
            logits[at], ratings[at], doubts[at], vectors[kind] = self.experts[kind](
                [window for window, each in pairs if each == kind]
            )
            if not (np.isfinite(logits[at]).all() and np.isfinite(ratings[at]).all()):
                raise FloatingPointError(  # it would pass for a recording that is missing
                    f"The {kind} expert gave a non-finite score: the model's weights are damaged."
                )
        outputs = {"expert_logits": logits, "expert_ratings": ratings, "doubts": doubts}
        return outputs | ({"embeddings": vectors} if embeddings else {})


class _Expert:
    def __init__(self, folder: Path, entry: ExportedExpert) -> None:
        self.states, self.heads = _load(folder, entry["states"]), _load(folder, entry["heads"])
        self.periodicity = entry["periodicity"] and Periodicity(**entry["periodicity"])
        self.takes_contours = "contours" in [each.name for each in self.states.get_inputs()]

    def __call__(self, windows: list[np.ndarray]) -> list[np.ndarray]:
        """A session's logits, ratings, doubts and embedding, from its windows of one type."""
        features = np.stack([self._features(window) for window in windows])
        lengths = np.array([len(window) for window in windows], np.float32)
        return self.heads.run(None, {"features": features, "lengths": lengths})

    def _features(self, window: np.ndarray) -> np.ndarray:
        inputs, measures = {"window": window[None]}, np.empty(0, np.float32)
        if self.periodicity and self.takes_contours:
            measures, contours = self.periodicity.with_contours(window)
            inputs["contours"] = contours[None]
        elif self.periodicity:
            measures = self.periodicity(window)
        return np.append(self.states.run(None, inputs)[0][0], measures)


def _load(folder: Path, name: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # each core takes whole sessions instead
    options.enable_mem_pattern = False  # it would keep a plan for every length of window
    options.enable_cpu_mem_arena = False  # and this, the memory of the longest
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(folder / name, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no base class of their own
        raise ValueError(
            f"The model {folder} is damaged: {name} cannot be loaded. Export it again."
        ) from error
