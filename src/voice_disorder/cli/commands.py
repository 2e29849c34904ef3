"""What each command does with its parsed arguments, and how a failure is told."""

import logging
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from datasets import Dataset

    from voice_disorder.corpora import TableOptions

logger = logging.getLogger("voice_disorder")

INTERRUPTED = 130


def run(arguments: Namespace) -> int:
    """The exit status. A fault that the user can mend is told without a traceback."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not logger.handlers:
        logger.addHandler(logging.StreamHandler())
    # Under `accelerate launch`, the first process speaks for all.
    logger.setLevel(logging.INFO if _is_first_process() else logging.ERROR)
    try:
        return COMMANDS[arguments.command](arguments) or 0
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except (ValueError, OSError, FloatingPointError) as error:
        print(f"voice-disorder: {error}", file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and "out of memory" not in str(error):
            raise
        print("voice-disorder: Out of memory. Try a smaller batch or backbone.", file=sys.stderr)
        return 1


def _predict(arguments: Namespace) -> int:
    from voice_disorder.audio.loading import AUDIO_SUFFIXES
    from voice_disorder.cli.predict import predict_corpus, predict_session

    sources, typed = arguments.sources, [*arguments.sentence, *arguments.vowel]
    if not sources and not typed:
        raise ValueError("Name what to score: --sentence and --vowel, a folder or a table.")
    options = _picked(arguments, "model", "threshold", "measures", "overwrite", "device")
    options["as_json"] = arguments.json
    are_recordings = all(Path(source).suffix.lower() in AUDIO_SUFFIXES for source in sources)
    if typed or len(sources) > 1 or (are_recordings and not arguments.output):
        if arguments.output or any(Path(source).is_dir() for source in sources):
            raise ValueError(
                "Give either one session's recordings, or one folder or table with --output."
            )
        recordings = (arguments.sentence, arguments.vowel, sources)
        return predict_session(*recordings, report=arguments.report, **options)
    if arguments.report:
        raise ValueError("--report describes one session: pass --sentence and --vowel.")
    table = _table_options(arguments)
    return predict_corpus(sources[0], arguments.output, options=table, **options)


def _inspect(arguments: Namespace) -> None:
    from voice_disorder.corpora import read_corpus
    from voice_disorder.evaluation.inspection import inspect_corpora

    readings = [read_corpus(source, _table_options(arguments)) for source in arguments.corpora]
    print("\n".join(inspect_corpora(readings, arguments.target)))


def _train(arguments: Namespace) -> None:
    from voice_disorder.training.folder import RunFolder
    from voice_disorder.training.recipe import load_recipe, parse_overrides

    recipe = load_recipe(arguments.recipe, parse_overrides(arguments.overrides))
    folder = RunFolder(arguments.output.expanduser(), recipe, arguments.overwrite)

    from voice_disorder.training.run import run_recipe

    metrics = run_recipe(_corpus(arguments.data, arguments), recipe, folder)
    if _is_first_process():
        _print_results(metrics, arguments.output)


def _compare(arguments: Namespace) -> None:
    from voice_disorder.training.recipe import parse_overrides
    from voice_disorder.training.tables import load_table

    overrides = parse_overrides(arguments.overrides)
    rows = load_table(arguments.recipe, overrides, arguments.corpus, arguments.row)

    from voice_disorder.storage import write_text
    from voice_disorder.training.tables import compare

    text = compare(_corpus(arguments.data, arguments), rows, arguments.output, arguments.overwrite)
    if _is_first_process():
        print(text)
        if not arguments.row:
            write_text(arguments.output.expanduser() / "table.md", text)


def _evaluate(arguments: Namespace) -> None:
    from voice_disorder.evaluation.run import evaluate_model

    options = _picked(arguments, "robustness", "overwrite", "device")
    corpus = _corpus(arguments.corpora, arguments)
    metrics = evaluate_model(corpus, arguments.model, arguments.output, **options)
    _print_results(metrics, arguments.output)


def _push(arguments: Namespace) -> None:
    from voice_disorder.hub.push import push

    url = push(
        arguments.source,
        arguments.repo_id,
        private=not arguments.public,
        options=_table_options(arguments),
        keep_columns=arguments.keep_column,
        **_picked(arguments, "augment", "synthesize"),
    )
    print(url)


def _app(arguments: Namespace) -> None:
    from voice_disorder.app import launch

    launch(arguments.model, arguments.host, arguments.port)


COMMANDS = {
    "predict": _predict,
    "inspect": _inspect,
    "train": _train,
    "compare": _compare,
    "evaluate": _evaluate,
    "push": _push,
    "app": _app,
}


def _corpus(sources: list[str], arguments: Namespace) -> "Dataset":
    from voice_disorder.corpora import load_corpus

    return load_corpus(sources, **vars(_table_options(arguments)))


def _table_options(arguments: Namespace) -> "TableOptions":
    from voice_disorder.corpora import TableOptions

    return TableOptions(
        columns=dict(arguments.column),
        values=dict(arguments.value),
        **_picked(arguments, "audio_folder", "file_per_speaker", "sheet", "name", "table"),
    )


def _print_results(metrics: dict[str, Any], output: Path) -> None:
    from voice_disorder.evaluation import summary_lines

    print("\n".join([*summary_lines(metrics), f"The report is {output / 'report.html'}"]))


def _picked(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names}


def _is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"
