"""The command line's arguments. The work is imported only once they are parsed."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from voice_disorder import __version__

DESCRIPTION = (
    "Detect and classify voice disorders from a read sentence and a sustained vowel. "
    "A research and screening aid, not a diagnosis."
)
CORPUS = "a folder, a zip, a table or a Hub dataset"


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(argv)

    from voice_disorder.cli.commands import run

    return run(arguments)


def parse(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    if arguments.command in ("train", "compare"):
        # The recipe and overrides may stand anywhere, also straight after the corpora.
        words = [*arguments.recipe, *(word for word in rest if not word.startswith("-"))]
        words += [word for word in arguments.data if word.endswith((".yaml", ".yml"))]
        arguments.data = [word for word in arguments.data if word not in words]
        rest = [word for word in rest if word.startswith("-")]
        arguments.overrides = [word for word in [*arguments.data, *words] if _is_override(word)]
        arguments.data = [word for word in arguments.data if not _is_override(word)]
        recipes = [word for word in words if not _is_override(word)]
        arguments.recipe, rest = (recipes[0] if recipes else None), rest + recipes[1:]
        if arguments.command == "compare" and not recipes:
            parser.error("compare needs a table of recipes")
        if not arguments.data:
            parser.error("--data needs a corpus")
    if rest:
        hint = "; a recipe's key is set as key=value" if "overrides" in arguments else ""
        parser.error(f"unrecognized arguments: {' '.join(rest)}{hint}")
    return arguments


def _is_override(word: str) -> bool:
    return "=" in word and not Path(word[:255]).exists()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="voice-disorder", description=DESCRIPTION)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    predict = command("predict", "score one session, or a folder or table of them")
    predict.add_argument(
        "sources", nargs="*", metavar="SOURCE", help=f"one session's recordings, or {CORPUS}"
    )
    for kind, what in (("sentence", "a read sentence"), ("vowel", "a sustained vowel")):
        predict.add_argument(
            f"--{kind}", action="extend", nargs="+", default=[], metavar="FILE", help=what
        )
    predict.add_argument("--output", type=Path, metavar="FILE", help="write the scores as CSV")
    predict.add_argument("--json", action="store_true", help="print JSON")
    predict.add_argument("--threshold", type=float, help="the score that counts as pathological")
    predict.add_argument("--report", type=Path, metavar="FILE", help="write a printable HTML page")
    predict.add_argument("--measures", action="store_true", help="add Praat's acoustic measures")

    inspect = command("inspect", "say what a corpus holds, what is left out, and its confounds")
    inspect.add_argument("corpora", nargs="+", metavar="CORPUS", help=CORPUS)
    inspect.add_argument("--target", default="status", help="the column to predict")

    train = command("train", "cross-validate a recipe, then fit the final model")
    train.add_argument(
        "recipe",
        nargs="*",
        metavar="RECIPE.yaml | KEY=VALUE",
        help="a recipe (else the default one), and overrides such as folds=5",
    )

    compare = command("compare", "cross-validate every recipe of a table, and tabulate the results")
    compare.add_argument(
        "recipe",
        nargs="*",
        metavar="TABLE.yaml | KEY=VALUE",
        help="a table, such as recipes/cpu/table2.yaml, and overrides for all its rows",
    )
    compare.add_argument("--corpus", help="for the paper's tables: svd, avfad or ipv")
    compare.add_argument("--row", action="append", metavar="NAME", help="run only this row")

    evaluate = command("evaluate", "score a labelled corpus with a saved model, and report")
    evaluate.add_argument("corpora", nargs="+", metavar="CORPUS", help=CORPUS)
    evaluate.add_argument(
        "--robustness", action="store_true", help="also count labels changed by noise and codecs"
    )

    push = command("push", "publish a run's model, or a corpus, on the Hugging Face Hub")
    push.add_argument("source", metavar="DIR_OR_CORPUS")
    push.add_argument("repo_id", metavar="org/name")
    push.add_argument("--public", action="store_true", help="the repo is private otherwise")
    push.add_argument(
        "--keep-column", action="append", default=[], metavar="NAME", help="push this column too"
    )
    push.add_argument("--augment", action="store_true", help="add a corpus's augmented split")
    push.add_argument("--synthesize", action="store_true", help="add a corpus's synthetic split")

    app = command("app", "serve the page for recording and screening a voice")
    app.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    app.add_argument("--port", type=int, default=7860)

    for each in (predict, evaluate, app):
        each.add_argument("--model", help="a folder or Hub name (else the default model)")
    for each in (predict, evaluate):
        each.add_argument("--device", help="such as cpu or cuda:0 (else a GPU, if there is one)")
    for each in (train, compare):
        each.add_argument(
            "--data", action="extend", nargs="+", required=True, metavar="CORPUS", help=CORPUS
        )
    for each in (train, compare, evaluate):
        each.add_argument("--output", type=Path, required=True, metavar="DIR")
    for each in (predict, train, compare, evaluate):
        each.add_argument("--overwrite", action="store_true", help="replace earlier results")
    for each in (predict, inspect, train, compare, evaluate, push):
        _add_table_options(each)
    return parser


def _add_table_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading your own table")
    group.add_argument("--audio-folder", type=Path, metavar="DIR", help="where the recordings are")
    group.add_argument("--table", type=Path, metavar="FILE", help="the table for a folder")
    group.add_argument("--sheet", help="the sheet of a workbook")
    for flag, form, example in (
        ("--column", "NAME=HEADER", 'speaker="Pat Nr"'),
        ("--value", "YOURS=STANDARD", "1=pathological"),
    ):
        group.add_argument(
            flag, action="append", default=[], type=_pair, metavar=form, help=f"such as {example}"
        )
    group.add_argument("--file-per-speaker", action="store_true", help="each file is one speaker")
    group.add_argument("--name", help="the corpus's name in ids, reports and cards")


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} lacks an equals sign")
    return key, value
