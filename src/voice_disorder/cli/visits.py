"""Compare each patient's visits, in a page per patient and changes.csv."""

import logging
import re
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from voice_disorder.cli.arguments import (
    add_language,
    add_model,
    add_output_folder,
    add_table_options,
    corpus_source,
    table_options,
)
from voice_disorder.storage import check_output, write_text

if TYPE_CHECKING:
    from voice_disorder.audio.sessions import DatasetSessions, Session
    from voice_disorder.model.answer import Notice
    from voice_disorder.model.scorer import Scorer
    from voice_disorder.screening.visits import Visit

logger = logging.getLogger(__name__)

CHANGES = "changes.csv"
PAGE_BYTES = 40_000
MICROPHONE_COLUMNS = ("microphone", "mic", "device")

Facts = dict[str, Any]  # a session's cells in the table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="TABLE_OR_FOLDER", help="recordings of several visits")
    add_output_folder(parser)
    parser.add_argument(
        "--same-setup",
        action="store_true",
        help="each patient's visits share a room and a microphone, so smaller changes count",
    )
    add_model(parser)
    add_language(parser)
    add_table_options(parser)


def run(arguments: Namespace) -> int:
    from tqdm import tqdm

    from voice_disorder.audio.sessions import DatasetSessions
    from voice_disorder.corpora import read_for_scoring
    from voice_disorder.measures.praat import PRAAT_MISSING, has_praat
    from voice_disorder.screening.report import patient_html
    from voice_disorder.screening.session import load_scorer
    from voice_disorder.screening.table import csv_line
    from voice_disorder.screening.translation import Translator
    from voice_disorder.screening.visits import change_columns, change_row, follow_up

    corpus = read_for_scoring(corpus_source(arguments.source), table_options(arguments))
    sessions = DatasetSessions(corpus)
    patients = _patients(sessions)
    table, pages = arguments.output / CHANGES, _page_files(patients, arguments.output)
    check_output(
        table,
        *pages.values(),
        overwrite=arguments.overwrite,
        inputs=filter(None, [arguments.source, arguments.table]),
        needed_bytes=PAGE_BYTES * len(pages),
    )
    if not has_praat():
        logger.warning(PRAAT_MISSING)
    pipe, say = load_scorer(arguments.model, arguments.device), Translator(arguments.language)
    rules, rows, refused = pipe.rules, [], 0
    for speaker, facts in tqdm(patients.items(), "Comparing", unit="patient", delay=2):
        scored = [
            _scored(pipe, sessions.session(each["key"]), name, each)
            for name, each in zip(_visit_names(facts), facts, strict=True)
        ]
        visits = [visit for visit, _ in scored]
        for visit in visits:
            visit.same_setup = arguments.same_setup
        page = patient_html(_own_id(facts[0]), scored, rules, pipe.identity, say)
        write_text(pages[speaker], page)
        rows += [change_row(speaker, each) for each in follow_up(visits, rules)]
        refused += sum(not each.recording_types for each in visits)

    columns = change_columns(rules)
    write_text(table, csv_line(columns) + "".join(csv_line(map(row.get, columns)) for row in rows))
    verdicts = ", ".join(f"{n} {word}" for word, n in Counter(r["verdict"] for r in rows).items())
    logger.info("Wrote %s and a page per patient: %s.", table, verdicts)
    return 1 if refused else 0


def _patients(sessions: "DatasetSessions") -> dict[str, list[Facts]]:
    """Each speaker's sessions, which are in the order of the visits already."""
    from voice_disorder.corpora.text import listed

    table, patients = sessions.dataset.remove_columns("audio"), {}  # type: ignore[var-annotated]
    for key, rows in sessions.rows.items():
        facts = table[rows[0]] | {"key": key}
        patients.setdefault(facts["speaker"], []).append(facts)
    single = [_own_id(visits[0]) for visits in patients.values() if len(visits) == 1]
    if len(single) == len(patients):
        raise ValueError(
            "No speaker has two visits. Name the files like P01_pre.wav and P01_post.wav, say "
            'what their names hold, as in --pattern "{speaker}_{visit}", or give a table with '
            "the columns speaker and visit or date."
        )
    if single:
        names = listed(single, 5)
        logger.warning("Speakers with a single visit have no row in %s: %s", CHANGES, names)
    return patients


def _own_id(facts: Facts) -> str:
    """The speaker's id without the corpus's name."""
    return str(facts["speaker"]).removeprefix(f"{facts['corpus']}:")


def _page_files(patients: dict[str, list[Facts]], folder: Path) -> dict[str, Path]:
    """Names that differ on every file system."""
    files, taken = {}, Counter[str]()
    for speaker, visits in patients.items():
        name = re.sub(r"[^\w-]+", "-", _own_id(visits[0])).strip("-")[:60] or "patient"
        taken[name.casefold()] += 1
        count = taken[name.casefold()]
        files[speaker] = folder / (f"{name}.html" if count == 1 else f"{name}.{count}.html")
    return files


def _visit_names(sessions: list[Facts]) -> list[str]:
    """By the first columns that tell all of a speaker's visits apart, or else by their order."""
    for columns in (["visit"], ["date"], ["visit", "date"]):
        cells = ([each.get(column) for column in columns] for each in sessions)
        names = [" ".join(map(str, filter(None, found))) for found in cells]
        if all(names) and len(set(names)) == len(names):
            return names
    return [str(number) for number in range(1, len(sessions) + 1)]


def _scored(
    pipe: "Scorer", session: "Session", name: str, facts: Facts
) -> tuple["Visit", list["Notice"]]:
    """The visit, with its warnings or with the reason that it was refused."""
    from voice_disorder.measures.praat import has_praat
    from voice_disorder.screening.visits import Visit, visit_of

    answer = pipe(session, measures=has_praat(), on_error="record")
    if "error" in answer:
        logger.warning("Not scored: %s", answer["error"]["message"])
        return Visit(name), [answer["error"]]
    named = (value for column, value in facts.items() if column.lower() in MICROPHONE_COLUMNS)
    microphone = " ".join(str(value) for value in named if value is not None)
    cautions = answer.get("measures", {}).get("cautions", [])
    notices = [*answer["warnings"], *({"recording": None, **each} for each in cautions)]
    return visit_of(answer, pipe.rules, name, microphone), notices
