"""Serve the page for recording and screening a voice."""

from argparse import ArgumentParser, Namespace

from voice_disorder.app import launch
from voice_disorder.cli.arguments import add_model


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser, device=False)
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    parser.add_argument("--port", type=int, default=7860)


def run(arguments: Namespace) -> None:
    launch(arguments.model, arguments.host, arguments.port)
