"""Say what a corpus holds, what is left out, and its confounds."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from voice_disorder.cli.arguments import CORPUS, add_table_options, table_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corpora", nargs="+", metavar="CORPUS", help=CORPUS)
    parser.add_argument("--target", default="status", help="the column to predict")
    add_table_options(parser)


def run(arguments: Namespace) -> None:
    from voice_disorder.corpora import read_corpus
    from voice_disorder.evaluation.inspection import inspect_corpora

    options = replace(table_options(arguments), target=arguments.target)
    readings = [read_corpus(source, options) for source in arguments.corpora]
    print("\n".join(inspect_corpora(readings, arguments.target)))
