"""`pipeline("voice-disorder")`: sessions in, answers out."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import torch
from transformers import Pipeline
from transformers.utils.logging import tqdm

from ..audio.errors import RecordingError
from ..audio.sessions import RECORDING_TYPES, Session, as_session, as_sessions
from .configuration import SHARED_EXPERT
from .gates import decide, surest_expert
from .saving import push_model

GPU_BATCH_SESSIONS = 32
ASSUMES_DISORDER = {
    "code": "assumes_disorder",
    "recording": None,
    "message": "This model was trained on patients only: it assumes that there is a disorder.",
}


@dataclass
class PreparedSession:
    name: str | None
    windows: list[torch.Tensor] = field(default_factory=list)
    recording_types: list[str] = field(default_factory=list)
    warnings: list[dict[str, Any]] = field(default_factory=list)
    error: RecordingError | None = None


class VoiceDisorderPipeline(Pipeline):
    """Scores a session (`{"sentence": ..., "vowel": ...}`), a recording, or many of either.

    Options: `threshold`, the score from which detection answers `pathological`; `on_error`,
    `"raise"` or `"record"`; and `batch_size`, in sessions.
    """

    _load_feature_extractor = True
    _load_image_processor = _load_video_processor = _load_processor = _load_tokenizer = False

    def __init__(self, model: Any, feature_extractor: Any = None, **kwargs: Any) -> None:
        extractor = feature_extractor or model.extractor
        super().__init__(model.eval(), feature_extractor=extractor, **kwargs)

    def __call__(self, inputs: Any, **options: Any) -> Any:
        """One answer for a session, a list for a list or dataset, an iterator for an iterator."""
        sessions = as_sessions(inputs)
        if sessions is None:
            return next(self.stream([inputs], **options))
        answers = self.stream(sessions, **options)
        if not isinstance(sessions, Sized):
            return answers
        return list(tqdm(answers, "Scoring", len(sessions), delay=3, leave=False, unit="session"))

    def stream(
        self, sessions: Iterable[Any], batch_size: int | None = None, **options: Any
    ) -> Iterator[dict[str, Any]]:
        """The answers one by one, in order and in flat memory."""
        options = self._postprocess_params | self._sanitize_parameters(**options)[2]
        on_cpu = self.device.type == "cpu"
        batch_size = batch_size or self._batch_size or (1 if on_cpu else GPU_BATCH_SESSIONS)
        sessions = as_sessions(sessions) or sessions
        return self._answers(self._prepare_ahead(sessions, batch_size), batch_size, options)

    def _sanitize_parameters(
        self, threshold: float | None = None, on_error: str | None = None, **unknown: Any
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        # `pipeline()` hands its loading options on to the class.
        unknown = {key: value for key, value in unknown.items() if key != "local_files_only"}
        if unknown:
            raise TypeError(
                f"Unknown option {min(unknown)!r}: use threshold, on_error or batch_size."
            )
        if threshold is not None and not self.model.config.is_detection:
            raise ValueError("A threshold applies to detection, and this model classifies.")
        if threshold is not None and not 0 <= threshold <= 1:
            raise ValueError(f"The threshold must lie between 0 and 1, not {threshold}.")
        if on_error not in (None, "raise", "record"):
            raise ValueError(f"on_error must be 'raise' or 'record', not {on_error!r}.")
        options = {"threshold": threshold, "on_error": on_error}
        return {}, {}, {key: value for key, value in options.items() if value is not None}

    def preprocess(self, item: Any) -> PreparedSession:
        session = as_session(item)
        try:
            return self._prepare(session)
        except RecordingError as error:
            return PreparedSession(session.name, error=error)

    def _prepare(self, session: Session) -> PreparedSession:
        if not session.recordings:
            raise RecordingError("no_recording", session.name or "session", "it has no recording")
        prepared = PreparedSession(session.name)
        for source, recording_type in session.recordings:
            recording = self.feature_extractor.prepare(source, recording_type)
            prepared.warnings += recording.warnings
            for clip in recording.clips:
                if self.model.config.expert_for(clip.recording_type) is None:
                    cause = f"this model has no expert for a {clip.recording_type}"
                    unused = RecordingError("no_expert", recording.name, cause)
                    prepared.warnings.append(unused.as_dict())
                    continue
                for window in self.feature_extractor.windows(clip):
                    prepared.windows.append(torch.from_numpy(window))
                    prepared.recording_types.append(clip.recording_type)
        if not prepared.windows:
            raise unused
        return prepared

    def _prepare_ahead(self, sessions: Iterable[Any], ahead: int) -> Iterator[PreparedSession]:
        """Decode the next sessions in threads while the model works."""
        if isinstance(sessions, Sized) and len(sessions) == 1:
            yield from map(self.preprocess, sessions)
            return
        waiting: deque[Future[PreparedSession]] = deque()
        with ThreadPoolExecutor(min(ahead, os.cpu_count() or 1, 4)) as pool:
            for item in sessions:
                waiting.append(pool.submit(self.preprocess, item))
                if len(waiting) > ahead:
                    yield waiting.popleft().result()
                if isinstance(sessions, Iterator) and not isinstance(item, Session):
                    wait(waiting)  # a generator may reuse the file or array once it is resumed
            while waiting:
                yield waiting.popleft().result()

    def _answers(
        self, prepared: Iterator[PreparedSession], batch_size: int, options: dict[str, Any]
    ) -> Iterator[dict[str, Any]]:
        while batch := list(islice(prepared, batch_size)):
            scorable = [session for session in batch if session.error is None]
            outputs = iter(self._forward(scorable) if scorable else [])
            for session in batch:
                yield self.postprocess(session, None if session.error else next(outputs), **options)

    def _forward(self, batch: list[PreparedSession]) -> list[tuple[torch.Tensor, torch.Tensor]]:
        with torch.no_grad():
            output = self.model(
                [window for session in batch for window in session.windows],
                [kind for session in batch for kind in session.recording_types],
                [index for index, session in enumerate(batch) for _ in session.windows],
            )
        return list(zip(output.logits, output.expert_logits, strict=True))

    def postprocess(
        self,
        session: PreparedSession,
        output: Any,
        threshold: float | None = None,
        on_error: str = "raise",
    ) -> dict[str, Any]:
        named = {} if session.name is None else {"session": session.name}
        if session.error is not None:
            if on_error == "raise":
                raise session.error
            return named | {"error": session.error.as_dict()}
        config = self.model.config
        logits, expert_logits = output
        if config.is_detection and threshold is None:
            threshold = config.threshold
        index, confidence = decide(logits[None], threshold)
        label, scores = config.labels[int(index)], self._scores(logits)
        surest = RECORDING_TYPES[int(surest_expert(self.model.weighted(expert_logits[None])))]
        return named | {
            "label": label,
            "score": scores[label],
            "scores": scores,
            "uncertain": float(confidence) < config.min_confidence,
            "expert": None if SHARED_EXPERT in config.experts else surest,
            "experts": {
                kind: self._scores(row)
                for kind, row in zip(RECORDING_TYPES, expert_logits, strict=True)
                if kind in session.recording_types
            },
            "warnings": session.warnings
            + ([] if config.is_detection else [dict(ASSUMES_DISORDER)]),
        }

    def _scores(self, logits: torch.Tensor) -> dict[str, float]:
        scores = logits.double().softmax(dim=-1).tolist()
        return dict(zip(self.model.config.labels, scores, strict=True))

    def save_pretrained(self, save_directory: str | os.PathLike[str], **options: Any) -> None:
        extractor = self.feature_extractor
        self.model.save_pretrained(save_directory, feature_extractor=extractor, **options)

    def push_to_hub(self, repo_id: str, *, private: bool = True, token: str | None = None) -> str:
        """Publish the weights, the code and the card; privately, unless told otherwise."""
        return push_model(self.model, self.feature_extractor, repo_id, private=private, token=token)
