"""The parser, and how a failure is told.

Each command is a module with `add_arguments` and `run`. They import their work only inside `run`,
so that `--help` and a mistyped option cost no time.
"""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence

from voice_disorder import __version__
from voice_disorder.cli import (
    app,
    cache,
    calibrate,
    compare,
    evaluate,
    export,
    inspect,
    predict,
    push,
    serve,
    train,
    visits,
)
from voice_disorder.cli.arguments import is_first_process

logger = logging.getLogger("voice_disorder")

PROGRAM = "voice-disorder"
DESCRIPTION = (
    "Detect and rate voice disorders from a read sentence and a sustained vowel. "
    "A research and screening aid, not a diagnosis."
)
COMMANDS = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        predict,
        visits,
        app,
        serve,
        export,
        inspect,
        train,
        compare,
        evaluate,
        calibrate,
        push,
        cache,
    )
}
INTERRUPTED = 130
EXTRAS = {
    **dict.fromkeys(("onnx", "onnxruntime", "onnxscript"), "[onnx]"),
    **dict.fromkeys(("fastapi", "fastapi_offline", "starlette", "uvicorn"), "[serve]"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status. A fault that the user can mend is told without a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # not the code page
    arguments = parse(sys.argv[1:] if argv is None else argv)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not logger.handlers:
        logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO if is_first_process() else logging.ERROR)
    try:
        return COMMANDS[arguments.command].run(arguments) or 0
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, FloatingPointError) as error:
        print(f"{PROGRAM}: {error}", file=sys.stderr)
    except ModuleNotFoundError as error:
        print(f"{PROGRAM}: {_missing(error)}", file=sys.stderr)
    except _memory_errors():
        print(f"{PROGRAM}: Out of memory. Try a smaller batch or backbone.", file=sys.stderr)
    return 1


def parse(words: Sequence[str]) -> argparse.Namespace:
    """The command first, on its own: only a parser without subparsers takes words in any order."""
    parser = argparse.ArgumentParser(prog=PROGRAM, description=DESCRIPTION)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        commands.add_parser(name, help=module.__doc__)
    chosen = parser.parse_args(words[:1])
    module = COMMANDS[chosen.command]
    parser = argparse.ArgumentParser(
        prog=f"{PROGRAM} {chosen.command}", description=module.__doc__, allow_abbrev=False
    )
    module.add_arguments(parser)
    return parser.parse_intermixed_args(words[1:], chosen)


def _missing(error: ModuleNotFoundError) -> str:
    """The service's install has only what scores one session with an exported model."""
    package = str(error.name).partition(".")[0]
    return f'This needs {package}. Install it: pip install "{PROGRAM}{EXTRAS.get(package, "")}"'


def _memory_errors() -> tuple[type[BaseException], ...]:
    torch = sys.modules.get("torch")
    return (MemoryError, torch.OutOfMemoryError) if torch else (MemoryError,)
