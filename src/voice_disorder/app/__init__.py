"""The web page, its printable report and its acoustic measures."""

from importlib.util import find_spec
from pathlib import Path


def launch(model: str | Path | None = None, host: str = "127.0.0.1", port: int = 7860) -> None:
    """Serve the page until interrupted."""
    if find_spec("gradio") is None:
        raise ValueError('The page needs Gradio. Install it: pip install "voice-disorder[app]"')
    # Imported late: the report and the measures live here too, and need no Gradio.
    from voice_disorder.app.page import start

    start(model, host, port).block_thread()
