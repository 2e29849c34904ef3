"""Cross-validate a recipe, then fit the final model."""

from argparse import ArgumentParser, Namespace

from voice_disorder.cli.arguments import (
    add_output_folder,
    add_recipe_and_data,
    add_table_options,
    corpus,
    is_first_process,
)
from voice_disorder.cli.evaluate import print_results


def add_arguments(parser: ArgumentParser) -> None:
    meaning = "a recipe (else the default one), and overrides such as folds=5"
    add_recipe_and_data(parser, "RECIPE.yaml | KEY=VALUE", meaning)
    add_output_folder(parser)
    add_table_options(parser)


def run(arguments: Namespace) -> None:
    from voice_disorder.training.folder import RunFolder
    from voice_disorder.training.recipe import load_recipe, parse_overrides

    recipe = load_recipe(arguments.recipe, parse_overrides(arguments.overrides))
    folder = RunFolder(arguments.output, recipe, arguments.overwrite)

    from voice_disorder.evaluation import learnt_nothing
    from voice_disorder.training.run import run_recipe

    metrics = run_recipe(corpus(arguments.data, arguments, recipe.label_column), recipe, folder)
    if is_first_process():
        print_results(metrics, arguments.output)
        if reason := learnt_nothing(metrics):
            raise ValueError(f"{reason} Do not use this model.")
