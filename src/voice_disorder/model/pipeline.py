"""`pipeline("voice-disorder")`: sessions in, answers out."""

import copy
import hashlib
import importlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import torch
from transformers import Pipeline
from transformers.utils.logging import tqdm

from ..audio.clips import PreparedSession
from ..audio.errors import RecordingError
from ..audio.sessions import Session, as_session, as_sessions
from .answer import Answer, Refusal, answers
from .feature_extraction import VoiceDisorderFeatureExtractor
from .layout import PrivatePushMixin, model_name
from .task import Detection

GPU_BATCH_SESSIONS = 32
MAX_DECODING_THREADS = 4
MOVED_THRESHOLD = (
    "\n**This copy was saved with a threshold of {}.** Sensitivity, specificity and the share of "
    "sure answers above were measured at {:.3g}.\n"
)

Options = dict[str, Any]


@dataclass
class RefusedSession:
    name: str | None
    error: RecordingError


class VoiceDisorderPipeline(PrivatePushMixin, Pipeline):
    """Scores a session (`{"sentence": ..., "vowel": ...}`), a recording, or many of either.

    The options go to a call, or to `pipeline()` for every call.

    Args:
        threshold: The score from which detection answers `pathological`.
        on_error: `"raise"`, or `"record"` to give a refused session an `error` and go on.
        top_k: Keep only so many of `scores`, the highest first.
        measures: Whether to add Praat's measures of the voice.
        embeddings: Whether to add each expert's features, averaged over the session.
        batch_size: Sessions per batch: 1 on a CPU, 32 on a GPU.
        num_workers: Threads that decode while the model works; 0 for none.

    Example:
        >>> screen = pipeline("voice-disorder")
        >>> screen({"sentence": "reading.m4a", "vowel": "a.wav"})["label"]
        'healthy'
    """

    model: Any  # also one under peft
    feature_extractor: VoiceDisorderFeatureExtractor
    # The model comes with the extractor that it was trained with.
    _load_feature_extractor = _load_processor = _load_tokenizer = False  # type: ignore[assignment]
    _load_image_processor = _load_video_processor = False  # type: ignore[assignment]

    def __init__(self, model: Any, feature_extractor: Any = None, **kwargs: Any) -> None:
        if isinstance(feature_extractor, str):
            feature_extractor = model.extractor.from_pretrained(feature_extractor)
        super().__init__(
            model.eval(), feature_extractor=feature_extractor or model.extractor, **kwargs
        )
        self.defaults = {
            name: value
            for name, value in kwargs.items()
            if name in ("threshold", "batch_size", "num_workers") and value is not None
        }

    @cached_property
    def identity(self) -> dict[str, Any]:
        """The model's name, and a digest of its weights and of how it hears and decides."""
        parts = f"{self.model.digest()}{self.feature_extractor.settings}"
        digest = hashlib.sha256(parts.encode()).hexdigest()[:16]
        return {"name": model_name(self.model.name_or_path), "digest": digest}

    def __call__(self, inputs: Any, *args: Any, **options: Any) -> Any:
        """One answer for a session, a list for a list or dataset, an iterator for an iterator."""
        if args:
            raise TypeError(
                'Give one session as {"sentence": ..., "vowel": ...}, or a list of them.'
            )
        types = self.model.config.scored_types
        sessions = as_sessions(inputs, types)
        if sessions is None:
            return super().__call__(_as_item(inputs, types), **options)
        results = self.stream(sessions, **options)
        if not isinstance(sessions, Sized):
            return results
        return list(tqdm(results, "Scoring", len(sessions), delay=3, leave=False, unit="session"))

    def stream(
        self,
        sessions: Iterable[Any],
        batch_size: int | None = None,
        num_workers: int | None = None,
        **options: Any,
    ) -> Iterator[Answer | Refusal]:
        """The answers one by one, in order and in flat memory."""
        usual = 1 if self.device.type == "cpu" else GPU_BATCH_SESSIONS
        size = self.defaults.get("batch_size", usual) if batch_size is None else batch_size
        if num_workers is None:
            spare = min(size, os.cpu_count() or 1, MAX_DECODING_THREADS)
            num_workers = self.defaults.get("num_workers", spare)
        if size < 1:
            raise ValueError(f"batch_size must be at least 1, not {size}.")
        types = self.model.config.scored_types
        sessions = as_sessions(sessions, types) or sessions
        # A collection's items can be read ahead, which `Session` tells `_prepared`.
        items = (
            sessions
            if isinstance(sessions, Iterator)
            else map(partial(_as_item, types=types), sessions)
        )
        generator = (item for item in items)
        return iter(
            super().__call__(generator, batch_size=size, num_workers=num_workers, **options)
        )

    def get_iterator(
        self,
        inputs: Iterable[Any],
        num_workers: int,
        batch_size: int,
        preprocess_params: Options,
        forward_params: Options,
        postprocess_params: Options,
    ) -> Iterator[Answer | Refusal]:
        """Batches of whole sessions. The stock collator would pad windows, and change scores."""
        prepare = partial(self.preprocess, **preprocess_params)
        prepared = _prepared(prepare, inputs, num_workers, max(batch_size, num_workers))
        while batch := list(islice(prepared, batch_size)):
            yield from self._answers(self.forward(batch, **forward_params), **postprocess_params)

    def _sanitize_parameters(
        self,
        threshold: float | None = None,
        on_error: str | None = None,
        top_k: int | None = None,
        measures: bool | None = None,
        embeddings: bool | None = None,
        local_files_only: bool | None = None,  # `pipeline()` hands this loading option on
        **unknown: Any,
    ) -> tuple[Options, Options, Options]:
        if unknown:
            raise TypeError(
                f"Unknown option {min(unknown)!r}: use threshold, on_error, top_k, measures, "
                "embeddings, batch_size or num_workers."
            )
        if threshold is not None and not isinstance(self.model.config.task, Detection):
            task = self.model.config.task.name
            raise ValueError(f"A threshold applies to detection, and this model does {task}.")
        if threshold is not None and not 0 <= threshold <= 1:
            raise ValueError(f"The threshold must lie between 0 and 1, not {threshold}.")
        if on_error not in (None, "raise", "record"):
            raise ValueError(f"on_error must be 'raise' or 'record', not {on_error!r}.")
        if top_k is not None and top_k < 1:
            raise ValueError(f"top_k must be at least 1, not {top_k}.")
        return (
            _given(measures=measures),
            _given(embeddings=embeddings),
            _given(threshold=threshold, on_error=on_error, top_k=top_k, measures=measures),
        )

    def preprocess(  # type: ignore[override]
        self, item: Any, measures: bool = False
    ) -> PreparedSession | RefusedSession:
        """Decode and check a session. The pipeline takes the result in the session's place."""
        types = self.model.config.scored_types
        session = _as_item(item, types)
        if not isinstance(session, Session):
            return session
        try:
            return self.feature_extractor.prepare_session(
                session, scored_types=types, keep_original=measures
            )
        except RecordingError as error:
            return RefusedSession(session.name, error)

    def _forward(self, prepared: Any, embeddings: bool = False) -> Options:  # type: ignore[override]
        batch = prepared if isinstance(prepared, list) else [prepared]
        scored = [session for session in batch if isinstance(session, PreparedSession)]
        if not scored:
            return {"sessions": batch}
        output = self.model(
            windows=[torch.from_numpy(window) for session in scored for window in session.windows],
            recording_types=[kind for session in scored for kind in session.recording_types],
            sessions=[index for index, session in enumerate(scored) for _ in session.windows],
            output_embeddings=embeddings,
        )
        return {"sessions": batch, **output}

    def postprocess(self, model_outputs: Options, **options: Any) -> Answer | Refusal:
        return next(self._answers(model_outputs, **options))

    def _answers(
        self,
        outputs: Options,
        threshold: float | None = None,
        on_error: str = "raise",
        top_k: int | None = None,
        measures: bool = False,
    ) -> Iterator[Answer | Refusal]:
        rules = self.model.config.rules
        rules = rules if threshold is None else replace(rules, threshold=threshold)
        scored: Iterator[tuple[int, Answer]] = iter([])
        if "logits" in outputs:
            warnings = [s.warnings for s in outputs["sessions"] if isinstance(s, PreparedSession)]
            logits, ratings = outputs["expert_logits"].numpy(), outputs["expert_ratings"].numpy()
            doubts = outputs["doubts"].numpy()
            scored = enumerate(
                answers(rules, logits, ratings, warnings, doubts=doubts, **self.identity)
            )
        for session in outputs["sessions"]:
            named: Any = {} if session.name is None else {"session": session.name}
            if isinstance(session, RefusedSession):
                if on_error == "raise":
                    raise session.error
                yield named | {"error": session.error.as_dict()}
                continue
            row, answer = next(scored)
            if top_k is not None:
                ranked = sorted(answer["scores"].items(), key=lambda pair: -pair[1])
                answer["scores"] = dict(ranked[:top_k])
            if measures:
                # By name: Praat's measures come with the package, not with a saved model.
                praat = importlib.import_module("voice_disorder.measures")
                answer["measures"] = praat.session_measures(session.recordings)
            if "embeddings" in outputs:
                vectors = outputs["embeddings"]
                answer["embeddings"] = {k: vectors[k][row].tolist() for k in answer["experts"]}
            yield named | answer

    def save_pretrained(  # type: ignore[override]
        self, save_directory: str | os.PathLike[str], **options: Any
    ) -> None:
        """Save the model with this pipeline's extractor and threshold. See the model's method."""
        model, threshold = self.model, self.defaults.get("threshold", self.model.config.threshold)
        if threshold != model.config.threshold:
            model = copy.copy(model)  # another pipeline may share it
            if model.card:
                model.card += MOVED_THRESHOLD.format(threshold, model.config.threshold)
            model.config = copy.deepcopy(model.config)
            model.config.threshold = threshold
        model.save_pretrained(save_directory, feature_extractor=self.feature_extractor, **options)


def _given(**options: Any) -> Options:
    return {name: value for name, value in options.items() if value is not None}


def _as_item(item: Any, types: list[str]) -> Session | PreparedSession | RefusedSession:
    return item if isinstance(item, PreparedSession | RefusedSession) else as_session(item, types)


def _prepared(
    prepare: Callable[[Any], Any], items: Iterable[Any], threads: int, ahead: int
) -> Iterator[Any]:
    """Decode the next sessions while the model works. Unlike processes, threads copy nothing."""
    if not threads:
        yield from map(prepare, items)
        return
    waiting: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            waiting.append(pool.submit(prepare, item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
            if not isinstance(item, Session):
                wait(waiting)  # a generator may reuse the file or array once it is resumed
        while waiting:
            yield waiting.popleft().result()
