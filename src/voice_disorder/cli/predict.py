"""Score one session, or a folder or table of them."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from voice_disorder.cli.arguments import (
    CORPUS,
    add_language,
    add_model,
    add_table_options,
    corpus_source,
    pair,
    path,
    table_options,
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="*", metavar="SOURCE", help=f"recordings, each a session, or {CORPUS}"
    )
    for kind, what in (("sentence", "a read sentence"), ("vowel", "a sustained vowel")):
        parser.add_argument(
            f"--{kind}", action="extend", nargs="+", default=[], metavar="FILE", help=what
        )
    parser.add_argument(
        "--recording",
        action="append",
        default=[],
        type=pair,
        metavar="TYPE=FILE",
        help="one of a model's own types, such as ddk=pataka.wav",
    )
    add_model(parser)
    parser.add_argument(
        "--threshold",
        type=float,
        help="the score that counts as pathological, or as the second of two classes",
    )
    parser.add_argument(
        "--prevalence",
        type=float,
        metavar="SHARE",
        help="give the scores as chances in a group where this share, such as 0.05, has a disorder",
    )
    parser.add_argument(
        "--max-duration-s", type=float, metavar="S", help="refuse sessions that last longer"
    )
    parser.add_argument("--measures", action="store_true", help="add Praat's measures and AVQI")
    parser.add_argument(
        "--pitch-range",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="the F0 to look for, in Hz (else it is fitted to each voice)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--output", type=path, metavar="FILE", help="write the scores as CSV")
    parser.add_argument("--embeddings", type=path, metavar="FILE", help="write them as Parquet")
    parser.add_argument("--report", type=path, metavar="FILE", help="write a printable HTML page")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results")
    add_language(parser)
    add_table_options(parser)


def run(arguments: Namespace) -> int:
    from voice_disorder.audio.loading import AUDIO_SUFFIXES
    from voice_disorder.audio.sessions import RECORDING_TYPES, Session
    from voice_disorder.cli import scoring
    from voice_disorder.measures.praat import check_pitch_range, require_praat

    sources = arguments.sources
    typed = [(file, kind) for kind in RECORDING_TYPES for file in getattr(arguments, kind)]
    typed += [(file, kind) for kind, file in arguments.recording]
    if not sources and not typed:
        raise ValueError("Name what to score: --sentence and --vowel, a folder or a table.")
    if arguments.measures:
        require_praat()
    if arguments.pitch_range:
        check_pitch_range(arguments.pitch_range)
        if not (arguments.measures or arguments.report):
            raise ValueError("--pitch-range is for the measures: pass --measures too.")
    if arguments.embeddings and arguments.embeddings.suffix.lower() != ".parquet":
        raise ValueError(f"Give {arguments.embeddings} the ending .parquet.")
    are_recordings = all(Path(source).suffix.lower() in AUDIO_SUFFIXES for source in sources)
    if typed and (arguments.output or any(map(os.path.isdir, sources))):
        raise ValueError("Give either --sentence and --vowel, or a folder or table with --output.")
    if len(sources) > 1 and not (typed or are_recordings):
        raise ValueError("Give recordings, or else one folder or table.")

    if typed or (are_recordings and len(sources) == 1 and not arguments.output):
        session = Session([*typed, *((file, None) for file in sources)])
        return scoring.print_session(session, arguments)
    if arguments.output:
        _check_ending(arguments.output, arguments.json)

    from voice_disorder.audio.sessions import DatasetSessions
    from voice_disorder.corpora import read_for_scoring

    source = sources if are_recordings else corpus_source(sources[0])
    corpus = read_for_scoring(source, table_options(arguments))
    sessions = DatasetSessions(corpus)
    if are_recordings and len(sessions) == 1 and not arguments.output:
        return scoring.print_session(next(iter(sessions)), arguments)
    if arguments.report:
        raise ValueError("--report describes one session: pass --sentence and --vowel.")
    return scoring.write_rows(sessions, arguments)


def _check_ending(output: Path, as_json: bool) -> None:
    if as_json and output.suffix.lower() not in (".jsonl", ".json"):
        raise ValueError(f"--json writes JSON Lines: give {output} the ending .jsonl.")
    if not as_json and output.suffix.lower() != ".csv":
        raise ValueError(
            f"The scores are written as CSV: give {output} the ending .csv, or pass --json."
        )
