"""One web application: the HTTP service, and the clinic's page."""

import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

SERVER_PACKAGES = ("fastapi", "fastapi_offline", "python_multipart", "uvicorn")


def launch(model: str | Path | None = None, host: str = "127.0.0.1", port: int = 7860) -> None:
    """Serve the page, and the service's routes beside it, until interrupted.

    Args:
        model: A model's or a run's folder, or a Hub name; by default, the default model.
        host: The address to listen on. Any but loopback needs `$VOICE_DISORDER_TOKEN`.
        port: The port to listen on; 0 for any that is free.

    Example:
        >>> launch("runs/clinic", port=8000)
    """
    for name in SERVER_PACKAGES:
        if find_spec(name) is None:
            advice = 'Install it: pip install "voice-disorder[app]"'
            raise ValueError(f"The page needs {name}. {advice}")
    from voice_disorder.app.page import running_page

    with running_page(model, host, port) as url, suppress(KeyboardInterrupt):
        print(f"The page is at {url} (Ctrl+C stops it).", flush=True)
        while True:
            time.sleep(1)
