"""Listening on an address, and running an application there with uvicorn."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp


def listening(host: str, port: int) -> socket.socket:
    """A bound socket. It is opened before a model is loaded, so that a taken port is told early."""
    if not 0 <= port < 2**16:
        raise ValueError(f"The port must lie between 0 and 65535, not {port}.")
    host = host.strip("[]")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise OSError(
            f"Cannot listen on {host}, port {port}. The port may be in use: choose another "
            "with --port."
        ) from error
    # Or each answer's body would wait 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def url_of(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


def server_of(app: ASGIApp) -> uvicorn.Server:
    # No access log: a URL and its time tell who was screened when.
    return uvicorn.Server(
        uvicorn.Config(app, log_level="error", access_log=False, server_header=False, ws="none")
    )


@contextmanager
def in_background(app: ASGIApp, listener: socket.socket) -> Iterator[None]:
    """Serve from a thread, which also works beside a notebook's own event loop."""
    server = server_of(app)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise OSError("The server did not start.")
            time.sleep(0.02)
        yield
    finally:
        server.should_exit = True
        thread.join()
