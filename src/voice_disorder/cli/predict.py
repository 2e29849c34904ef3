"""The work behind `voice-disorder predict`: one session in words, or a corpus as a table."""

import json
import logging
import sys
from collections.abc import Iterator
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from voice_disorder.audio.errors import RecordingError
from voice_disorder.audio.sessions import UNTYPED, DatasetSessions, Session, as_session
from voice_disorder.measures.examination import ExaminedRecording, examine, session_measures
from voice_disorder.measures.voice import PRAAT_MISSING, has_praat, require_praat
from voice_disorder.model.answer import ASSUMES_DISORDER
from voice_disorder.screening import wording
from voice_disorder.screening.loading import load_pipeline
from voice_disorder.screening.table import (
    check_output,
    csv_line,
    line_writer,
    score_columns,
    score_row,
)
from voice_disorder.storage import write_text

if TYPE_CHECKING:
    from voice_disorder.corpora import TableOptions

logger = logging.getLogger(__name__)

SESSION_FACTS = ("speaker", "visit", "date")


def predict_session(
    sentences: list[str],
    vowels: list[str],
    recordings: list[str],
    *,
    model: str | Path | None = None,
    threshold: float | None = None,
    as_json: bool = False,
    report: Path | None = None,
    measures: bool = False,
    overwrite: bool = False,
    device: Any = None,
) -> int:
    """Print one session's answer and return the exit status. `recordings` have no stated type."""
    session = as_session({"sentence": sentences, "vowel": vowels, UNTYPED: recordings})
    if not session.recordings:
        raise ValueError("Name a recording, a folder or a table, or pass --sentence and --vowel.")
    if measures:
        require_praat()
    if report is not None:
        report = Path(report).expanduser()
        if report.suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"The report is a web page: give {report} the ending .html.")
        check_output(report, [source for source, _ in session.recordings], overwrite=overwrite)
    pipe = load_pipeline(model, device)
    answer = pipe(session, threshold=threshold, on_error="record")
    if "error" in answer:
        if as_json:
            print(json.dumps(answer, indent=2))
        else:
            print(answer["error"]["message"], file=sys.stderr)
        return 1
    examined = list(_examined(pipe, session)) if measures or report else []
    if measures:
        answer["measures"] = session_measures(examined)
    config = pipe.model.config
    print(json.dumps(answer, indent=2) if as_json else wording.as_text(answer, config, threshold))
    if report is not None:
        # Imported late: the drawing library takes a second to load.
        from voice_disorder.screening.report import render_report, render_result

        if not has_praat():
            logger.warning(PRAAT_MISSING)
        result = render_result(answer, examined, config, threshold)
        write_text(report, render_report(result, model, config))
        logger.info("Wrote the report to %s.", report)
    return 0


def predict_corpus(
    source: str | Path,
    output: Path | None,
    *,
    options: "TableOptions | None" = None,
    model: str | Path | None = None,
    threshold: float | None = None,
    as_json: bool = False,
    measures: bool = False,
    overwrite: bool = False,
    device: Any = None,
) -> int:
    """Write a line per session, to `output` or else to the terminal; return the exit status."""
    # Imported late: one session needs no `datasets`.
    from voice_disorder.corpora import read_for_scoring

    if measures:
        require_praat()
    output = None if output is None else Path(output).expanduser()
    if output is not None:
        _check_format(output, as_json)
    corpus = read_for_scoring(source, options)
    if output is not None:
        folders = [source, options and options.audio_folder]
        inputs = _inputs(source, options, corpus)
        check_output(output, inputs, overwrite=overwrite, input_folders=filter(None, folders))
    pipe = load_pipeline(model, device)
    if not pipe.model.config.is_detection:
        logger.warning(ASSUMES_DISORDER["message"])

    sessions = DatasetSessions(corpus)
    to_score, to_describe = tee(sessions)
    answers = pipe.stream(to_score, threshold=threshold, on_error="record")
    facts = corpus.select_columns([name for name in SESSION_FACTS if name in corpus.column_names])
    columns = score_columns(pipe.model.config, facts.column_names, measures)
    failed = 0
    with line_writer(output) as write:
        if not as_json:
            write(csv_line(columns))
        scored = zip(answers, to_describe, sessions.rows.values(), strict=True)
        for answer, session, rows in tqdm(
            scored, "Scoring", len(sessions), unit="session", delay=2
        ):
            files = [audio["path"] for audio, _ in session.recordings if audio and audio["path"]]
            record = {"session": session.name, **facts[rows[0]], "files": files}
            record |= _with_measures(pipe, session, answer) if measures else answer
            failed += "error" in record
            if as_json:
                write(json.dumps(record, default=str) + "\n")
            else:
                write(csv_line(map(score_row(record).get, columns)))
    destination = f" into {output}" if output else ""
    logger.info("Scored %d of %d sessions%s.", len(sessions) - failed, len(sessions), destination)
    if failed:
        logger.warning("%d could not be scored: each row gives the reason under 'error'.", failed)
    return 1 if failed else 0


def _examined(pipe: Any, session: Session) -> Iterator[ExaminedRecording]:
    return (examine(pipe, source, kind) for source, kind in session.recordings)


def _with_measures(pipe: Any, session: Session, answer: dict[str, Any]) -> dict[str, Any]:
    if "error" in answer:
        return answer
    try:
        return answer | {"measures": session_measures(_examined(pipe, session))}
    except RecordingError as error:  # the file has gone or changed since it was scored
        return {"error": error.as_dict()}


def _check_format(output: Path, as_json: bool) -> None:
    if as_json and output.suffix.lower() not in (".jsonl", ".json"):
        raise ValueError(f"--json writes JSON Lines: give {output} the ending .jsonl.")
    if not as_json and output.suffix.lower() != ".csv":
        raise ValueError(
            f"The scores are written as CSV: give {output} the ending .csv, or pass --json."
        )


def _inputs(source: str | Path, options: "TableOptions | None", corpus: Any) -> Iterator[Any]:
    yield source
    if options and options.table:
        yield options.table
    for batch in corpus.select_columns("audio").iter(32):
        yield from (audio["path"] for audio in batch["audio"] if audio and audio["path"])
