"""Score a labelled corpus with a saved model, and report."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from voice_disorder.cli.arguments import (
    CORPUS,
    add_model,
    add_output_folder,
    add_table_options,
    corpus,
    path,
    picked,
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corpora", nargs="+", metavar="CORPUS", help=CORPUS)
    add_model(parser)
    add_output_folder(parser)
    parser.add_argument(
        "--robustness", action="store_true", help="also count labels changed by noise and codecs"
    )
    for flag, form, meaning in (
        ("--rooms", "DIR", "room responses: with --noise, scores each session in a real room too"),
        ("--noise", "DIR", "recordings of background noise, for --rooms"),
        ("--raters", "FILE", "each clinician's ratings, to set the model beside one of them"),
    ):
        parser.add_argument(flag, type=path, metavar=form, help=meaning)
    add_table_options(parser)


def run(arguments: Namespace) -> None:
    from voice_disorder.evaluation.run import evaluate_model, model_target

    options = picked(arguments, "robustness", "rooms", "noise", "raters", "overwrite", "device")
    sessions = corpus(arguments.corpora, arguments, model_target(arguments.model))
    metrics = evaluate_model(sessions, arguments.model, arguments.output, **options)
    print_results(metrics, arguments.output)


def print_results(metrics: dict[str, Any], output: Path) -> None:
    from voice_disorder.evaluation import summary_lines

    print("\n".join([*summary_lines(metrics), f"The report is {output / 'report.html'}"]))
