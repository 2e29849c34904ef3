"""The clinic's page, and the HTTP service."""

from importlib.util import find_spec
from pathlib import Path


def launch(model: str | Path | None = None, host: str = "127.0.0.1", port: int = 7860) -> None:
    """Serve the page until interrupted.

    Args:
        model: A model's or a run's folder, or a Hub name; by default, the default model.
        host: The address to listen on. Any but loopback needs `$VOICE_DISORDER_TOKEN`.
        port: The port to listen on.

    Example:
        >>> launch("runs/clinic", port=8000)
    """
    if find_spec("gradio") is None:
        raise ValueError('The page needs Gradio. Install it: pip install "voice-disorder[app]"')
    from voice_disorder.app.page import start

    start(model, host, port).block_thread()
