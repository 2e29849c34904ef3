"""Say what a corpus holds, what is left out, and its confounds."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from voice_disorder.cli.arguments import (
    CORPUS,
    add_table_options,
    corpus_source,
    path,
    table_options,
)
from voice_disorder.storage import check_output


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corpora", nargs="+", metavar="CORPUS", help=CORPUS)
    parser.add_argument("--target", default="status", help="the column to predict")
    parser.add_argument(
        "--manifest",
        type=path,
        metavar="FILE.csv",
        help="write what was read as a table, to mend and to pass to any command",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier manifest")
    add_table_options(parser)


def run(arguments: Namespace) -> None:
    if manifest := arguments.manifest:
        if len(arguments.corpora) > 1:
            raise ValueError("A manifest describes one corpus. Write one for each.")
        if manifest.suffix.lower() != ".csv":
            raise ValueError(f"A manifest is written as CSV: give {manifest} the ending .csv.")
        check_output(manifest, overwrite=arguments.overwrite, inputs=arguments.corpora)

    from voice_disorder.corpora import read_corpus
    from voice_disorder.evaluation.inspection import inspect_corpora

    options = replace(table_options(arguments), target=arguments.target)
    sources = map(corpus_source, arguments.corpora)
    readings = [read_corpus(source, options, manifest=manifest) for source in sources]
    print("\n".join(inspect_corpora(readings, arguments.target)))
