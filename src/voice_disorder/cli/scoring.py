"""The work behind `predict`: one session in words, or many as rows."""

import json
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from voice_disorder import __version__
from voice_disorder.audio.errors import RecordingError
from voice_disorder.audio.sessions import DatasetSessions, Session
from voice_disorder.cli.arguments import is_first_process, picked
from voice_disorder.cli.ranks import Score, own_device, shared_answers
from voice_disorder.measures.praat import PRAAT_MISSING, has_praat
from voice_disorder.model.answer import ASSUMES_DISORDER, Answer, Refusal
from voice_disorder.model.scorer import Scorer
from voice_disorder.onnx import is_exported
from voice_disorder.screening import wording
from voice_disorder.screening.session import load_scorer, screen_session
from voice_disorder.screening.table import ResumableFile, csv_line, score_columns, score_row
from voice_disorder.screening.translation import Translator
from voice_disorder.storage import check_output, digest, write_text

logger = logging.getLogger(__name__)

SESSION_FACTS = ("speaker", "visit", "date")
ROW_BYTES, EMBEDDING_BYTES, REPORT_BYTES = 400, 16_000, 500_000
PIPELINE_OPTIONS = ("threshold", "prevalence", "max_duration_s")


def print_session(session: Session, arguments: Namespace) -> int:
    """Print one session's answer, write its report if asked, and return the exit status."""
    if not is_first_process():
        return 0
    if report := arguments.report:
        if report.suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"The report is a web page: give {report} the ending .html.")
        check_output(
            report, overwrite=arguments.overwrite, inputs=_files(session), needed_bytes=REPORT_BYTES
        )
    if arguments.embeddings:
        check_output(arguments.embeddings, overwrite=arguments.overwrite)
    pipe = load_scorer(arguments.model, arguments.device)
    options = _options(pipe, arguments)
    measures = arguments.measures or bool(report and has_praat())
    try:
        result = screen_session(
            pipe, session, measures=measures, pitch_range=arguments.pitch_range, **options
        )
    except RecordingError as error:
        if arguments.json:
            print(json.dumps({"error": error.as_dict()}, indent=2))
        else:
            print(error, file=sys.stderr)
        return 1
    if report:
        # Imported late: the drawing library takes a second to load.
        from voice_disorder.screening.report import report_html, result_html

        if not measures:
            logger.warning(PRAAT_MISSING)
        say = Translator(arguments.language)
        write_text(report, report_html(result, result_html(result, say), say))
        logger.info("Wrote the report to %s.", report)
    with _embeddings_file(pipe, [{"files": _files(session)}], arguments) as add_embeddings:
        add_embeddings(result.answer.pop("embeddings", {}))
    if not arguments.measures:
        result.answer.pop("measures", None)
    print(json.dumps(result.answer, indent=2) if arguments.json else wording.as_text(result))
    return 0


def write_rows(sessions: DatasetSessions, arguments: Namespace) -> int:
    """Write a line per session, to `--output` or else to the terminal; return the exit status."""
    device = arguments.device or (None if is_exported(arguments.model) else own_device())
    pipe, output = load_scorer(arguments.model, device), arguments.output
    score = _scoring(pipe, arguments)
    model = digest(pipe.identity["digest"], pipe.rules.threshold)  # which its own digest leaves out
    if not is_first_process():
        for _ in shared_answers(score, sessions, model):
            pass  # the first process writes them
        return 0

    names = [name for name in SESSION_FACTS if name in sessions.dataset.column_names]
    columns = score_columns(pipe.rules, pipe.scored_types, names, arguments.measures)
    facts = sessions.dataset.select_columns(names)
    settings = picked(arguments, "json", "pitch_range", *PIPELINE_OPTIONS)
    records, keys = [], [digest(model, pipe.identity["name"], __version__, columns, settings)]
    for session, rows in zip(sessions, sessions.rows.values(), strict=True):
        records.append({"session": session.name, **facts[rows[0]], "files": _files(session)})
        keys.append(digest(records[-1], [_state(*each) for each in session.recordings]))

    file = ResumableFile(output, keys) if output else None
    if file:
        _check_table(file, records, arguments)
    if arguments.embeddings:
        _check_embeddings(records, arguments)
        if file:
            file.start_over()  # a Parquet file cannot be continued
    done, refused = (max(file.done - 1, 0), file.refused) if file else (0, 0)
    if done:
        logger.info("Going on after the %d sessions that %s has.", done, output)
    answers = shared_answers(score, sessions, model, done)
    assumes_disorder = False
    with (
        file.writing() if file else nullcontext(),
        _embeddings_file(pipe, records, arguments) as add_embeddings,
    ):
        write = file.write if file else lambda line, refused=False: print(line, end="", flush=True)
        if not (file and file.done):
            write("" if arguments.json else csv_line(columns))
        progress = tqdm(answers, "Scoring", len(records), initial=done, unit="session", delay=2)
        for facts_and_files, answer in zip(records[done:], progress, strict=True):
            record: dict[str, Any] = facts_and_files | answer
            add_embeddings(record.pop("embeddings", {}))
            if arguments.json:
                line = json.dumps(record, default=str) + "\n"
            else:
                line = csv_line(map(score_row(record, pipe.rules.task.target).get, columns))
            write(line, "error" in record)
            refused += "error" in record
            assumes_disorder |= ASSUMES_DISORDER in record.get("warnings", [])

    destination = f" into {output}" if output else ""
    logger.info("Scored %d of %d sessions%s.", len(records) - refused, len(records), destination)
    if assumes_disorder:
        logger.warning(ASSUMES_DISORDER["message"])
    if refused:
        logger.warning("%d could not be scored: each row gives the reason under 'error'.", refused)
    return 1 if refused else 0


def _options(pipe: Scorer, arguments: Namespace) -> dict[str, Any]:
    """A wrong one is refused here and now, before any output is touched."""
    options = picked(arguments, *PIPELINE_OPTIONS)
    options["embeddings"] = bool(arguments.embeddings)
    pipe.checked_options(**options)
    return options


def _scoring(pipe: Scorer, arguments: Namespace) -> Score:
    options = _options(pipe, arguments)
    if not arguments.measures:
        return partial(pipe.stream, on_error="record", **options)

    def measured(session: Session) -> Answer | Refusal:
        try:
            return screen_session(
                pipe, session, measures=True, pitch_range=arguments.pitch_range, **options
            ).answer
        except RecordingError as error:
            return {"error": error.as_dict()}

    return lambda sessions: map(measured, sessions)


def _embeddings_file(
    pipe: Scorer, records: list[dict[str, Any]], arguments: Namespace
) -> AbstractContextManager[Callable[[Any], None]]:
    if not arguments.embeddings:
        return nullcontext(lambda _: None)
    from voice_disorder.screening.embeddings import writing_embeddings

    return writing_embeddings(arguments.embeddings, records, pipe.scored_types, pipe.identity)


def _check_embeddings(records: list[dict[str, Any]], arguments: Namespace) -> None:
    from voice_disorder.screening.embeddings import holds_embeddings

    check_output(
        arguments.embeddings,
        overwrite=arguments.overwrite,
        inputs=_input_tables(arguments.embeddings, holds_embeddings, arguments),
        needed_bytes=EMBEDDING_BYTES * len(records),
    )


def _files(session: Session) -> list[str]:
    sources = (source for source, _ in session.recordings if source)
    names = (source["path"] if isinstance(source, dict) else source for source in sources)
    return [str(name) for name in names if name]


def _state(audio: dict[str, Any] | None, recording_type: str | None) -> str:
    """What changes when a recording does."""
    if audio and audio["bytes"] is None and os.path.isfile(audio["path"] or ""):
        status = os.stat(audio["path"])
        return digest(recording_type, status.st_size, status.st_mtime_ns)
    return digest(recording_type, audio)


def _input_tables(
    output: Path, may_be_ours: Callable[[Path], bool], arguments: Namespace
) -> list[Path]:
    """Among the recordings, any table but an earlier output may be the one that describes them."""
    sources = [Path(source).expanduser() for source in arguments.sources]
    inputs = [*sources, *filter(None, [arguments.table])]
    folders = [folder.resolve() for folder in (*sources, arguments.audio_folder) if folder]
    is_among = output.is_file() and any(map(output.resolve().is_relative_to, folders))
    return [*inputs, output] if is_among and not may_be_ours(output) else inputs


def _check_table(file: ResumableFile, records: list[dict[str, Any]], arguments: Namespace) -> None:
    inputs = _input_tables(file.path, _may_hold_scores, arguments)
    inputs += [name for record in records for name in record["files"]]
    check_output(
        file.path,
        overwrite=arguments.overwrite or bool(file.done),
        inputs=inputs,
        needed_bytes=ROW_BYTES * (len(records) - file.done),
    )


def _may_hold_scores(path: Path) -> bool:
    with path.open("rb") as file:
        first = file.readline(100_000).rstrip()
    return not first or first.endswith(b",error_code,error") or first.startswith(b'{"session": ')
