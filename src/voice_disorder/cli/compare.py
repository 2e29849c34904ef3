"""Cross-validate every recipe of a table, and tabulate the results."""

from argparse import ArgumentParser, Namespace

from voice_disorder.cli.arguments import (
    add_output_folder,
    add_recipe_and_data,
    add_table_options,
    corpus,
    is_first_process,
)
from voice_disorder.storage import write_text


def add_arguments(parser: ArgumentParser) -> None:
    meaning = "a table, such as recipes/cpu/table2.yaml, and overrides for all its rows"
    add_recipe_and_data(parser, "TABLE.yaml | KEY=VALUE", meaning)
    parser.add_argument("--corpus", help="for the paper's tables: svd, avfad or ipv")
    parser.add_argument("--row", action="append", metavar="NAME", help="run only this row")
    add_output_folder(parser)
    add_table_options(parser)


def run(arguments: Namespace) -> None:
    if arguments.recipe is None:
        raise ValueError("compare needs a table of recipes, such as recipes/cpu/table2.yaml.")

    from voice_disorder.training.recipe import parse_overrides
    from voice_disorder.training.tables import compare, load_table

    overrides = parse_overrides(arguments.overrides)
    rows = load_table(arguments.recipe, overrides, arguments.corpus, arguments.row)
    text = compare(corpus(arguments.data, arguments), rows, arguments.output, arguments.overwrite)
    if is_first_process():
        print(text)
        if not arguments.row:
            write_text(arguments.output / "table.md", text)
